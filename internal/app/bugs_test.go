package app_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// corrupt breaks the model's promise that a pod has a spec, which stands for any bug that one object sets off.
func (w *world) corrupt(pod *corev1.Pod) (repair func()) {
	w.caches[0].View(func(s *kube.Snapshot) {
		cached := s.Pod(pod.Namespace, pod.Name)
		spec := cached.Spec
		cached.Spec, repair = nil, func() { cached.Spec = spec }
	})
	return repair
}

func TestAnAlertGoesOutWhenItsDiagnosisPanics(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("bank", "ledger", 1, "n1")
		w.deploy("shop", "web", 1, unschedulable)
		pod := w.podsOf("web")[0]
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
		w.put(pod)
		w.pass(time.Second)
		repair := w.corrupt(w.podsOf("ledger")[0])

		w.pass(4 * time.Minute)
		w.says(w.slack.Alerts("shop/web")[0].PlainText(), "1 pod Pending", "could not be explained", "!nil pointer")
		w.says(w.metrics(), `k8sdiag_diagnosis_panics_total{cluster="prod"}`, `!k8sdiag_diagnosis_panics_total{cluster="prod"} 0`)
		w.says(w.slack.Ask("pending deploy/web"), "could not be explained")
		w.says(w.slack.Ask("scan"), "shop/"+pod.Name+" could not be explained")

		repair()
		w.pass(time.Minute)
		w.says(w.slack.Alerts("shop/web")[0].PlainText(), "nvidia.com/gpu", "!could not be explained")
	})
}

func TestAPanicInDetectionIsAnnouncedAndResolvesNothing(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.broken("web")
		w.corrupt(w.podsOf("web")[0])
		w.setReady("n2", corev1.ConditionUnknown)
		w.pass(10 * time.Minute)
		posted := w.channel(alerts, "shop/web", "hit a bug while looking for pod-pending, pod-crashing, pod-unready", "Node n2: not ready")
		w.says(posted[0].PlainText(), "Pending", "!Resolved")
		w.says(w.slack.Ask("scan"), "while looking for pod-pending", "n2")
	})
}

func TestAlertsGoOnWhileAnAnswerIsWorkedOut(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.caches[0].View(func(before *kube.Snapshot) {
			w.setReady("n2", corev1.ConditionUnknown)
			w.pass(time.Minute)
			w.only("Node n2: not ready")
			w.says(w.metrics(), `k8sdiag_incidents_open{cluster="prod",severity="critical"} 1`)
			if !before.Node("n2").Ready() {
				w.Error("the snapshot changed while it was being read")
			}
		})
	})
}

func TestDiagnoseAgainNeverAnswersAboutAnotherPod(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 1, unschedulable)
		pod := w.podsOf("web")[0]
		w.pass(4 * time.Minute)
		message := w.only("shop/web")

		w.remove(pod)
		w.pass(time.Minute)
		similar := pod.DeepCopy()
		similar.Name += "0"
		w.put(similar)
		w.says(w.slack.Click(ann, message, "diagnose_again"),
			pod.Name+" is gone", similar.Name, "!has been Pending")
	})
}

func TestAFailedDiagnosisResolvesNoIncidentOfARuleOnTheCause(t *testing.T) {
	inWorld(t, "rules: [{id: tainted, signal: pod-pending, when: cause == 'taint', verdict: alert}]\nroutes: [{match: rule=tainted, channel: '#ops'}]\n", func(w *world) {
		w.deploy("bank", "ledger", 1, "n1")
		w.deploy("shop", "web", 1, unschedulable)
		pod := w.podsOf("web")[0]
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
		w.put(pod)
		w.pass(time.Minute)
		w.corrupt(w.podsOf("ledger")[0])
		w.pass(4 * time.Minute)
		w.says(w.slack.Alerts("could not be explained")[0].PlainText(), "shop/web")
		w.thread(w.channel("ops", "shop/web: 1 pod Pending")[0])
	})
}
