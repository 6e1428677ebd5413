package app_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/internal/testenv/apistandin"
)

func TestDiagnoseAgainOnABlockedDrain(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 1, "n1")
		w.put(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
			Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
			Status:     policyv1.PodDisruptionBudgetStatus{DesiredHealthy: 1, CurrentHealthy: 1, ExpectedPods: 1},
		})
		w.node("n1").Spec.Unschedulable = true
		w.put(w.node("n1"))
		w.pass(6 * time.Minute)
		w.says(w.slack.Click(ann, w.only("drain blocked"), "diagnose_again"), "n1 cannot be drained: PodDisruptionBudget shop/web", "!normal control loop")
	})
}

// barePod runs a pod of the app in shop, which another pod may own.
func (c *cluster) barePod(name, app string, owner *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "main", Image: app}}},
	}
	if owner == nil {
		c.run(pod, "n1")
	} else {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: owner.Name, UID: owner.UID, Controller: new(true)}}
		pod.Spec.NodeSelector, pod.Status.Phase = map[string]string{"pool": "gpu"}, corev1.PodPending
		c.setCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: "False", Reason: corev1.PodReasonUnschedulable})
	}
	c.put(pod)
	return pod
}

func TestAPodIsNotCalledPendingForThePodsThatItOwns(t *testing.T) {
	inWorld(t, "", func(w *world) {
		driver := w.barePod("driver", "driver", nil)
		w.barePod("exec-1", "exec", driver)
		w.barePod("exec-2", "exec", driver)
		w.pass(4 * time.Minute)
		w.says(w.thread(w.only("Pod shop/driver: 2 pods that it owns Pending")), "shop/exec-1 has been Pending", "change in Pod shop/driver")
	})
}

// onAPIServer prepares a world whose bot watches the API server's stand-in.
func onAPIServer(t *testing.T) *world {
	time.Sleep(time.Until(dawn))
	w := prepare(t, "", "prod")
	w.clock.Store(nil)
	w.server, w.watchLog = apistandin.Start(t, apistandin.Options{}), w.log
	for _, o := range w.objects {
		w.server.Put(o)
	}
	return w
}

func TestScanSaysWhatItCouldNotRead(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := onAPIServer(t)
		w.server.Refuse(http.StatusForbidden, "/cronjobs", "/services", "/ingresses", "/horizontalpodautoscalers")
		w.start()
		w.pass(5 * time.Second)
		const gaps = "Not checked, because they were not read: CronJobs, Services, Ingresses and HorizontalPodAutoscalers in cluster prod"
		w.says(w.slack.Ask("scan"), "no problem in what I could read", gaps, "!Nothing is wrong")
		w.deploy("shop", "web", 1, unschedulable)
		w.pass(5 * time.Second)
		w.says(w.slack.Ask("scan"), "has been Pending", gaps, "!no problem")
	})
}

// evictAndReplace evicts a Deployment's pods, with an event of the tool if reason is given, and runs new ones on a node.
func (w *world) evictAndReplace(app, reason, message, node string) {
	for _, pod := range w.podsOf(app) {
		w.setCondition(pod, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: "True", Reason: "EvictionByEvictionAPI"})
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(w.now())), new(int64(0))
		w.put(pod)
		if reason != "" {
			w.put(&corev1.Event{
				ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name + ".evicted"},
				InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
				Type:           corev1.EventTypeNormal, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(w.now()),
			})
		}
	}
	w.replace(app, node)
	w.skip(20 * time.Second)
	w.skip(20 * time.Second)
	w.skip(20 * time.Second)
}

func TestEvictionsWithoutEffectAreHeardOnce(t *testing.T) {
	for name, c := range map[string]struct{ reason, message, cause string }{
		"VPA":         {"EvictedByVPA", "Pod was evicted by VPA Updater to apply resource recommendation.", "vpa.k8s.io, is not registered"},
		"descheduler": {"LowNodeUtilization", "pod evicted from n1 node by sigs.k8s.io/descheduler", "puts the new ones on n1 again"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				w.version = 10_000 // pods' names then end in five characters, by which a new process knows their owner
				w.deploy("shop", "web", 2, "n1")
				w.skip(time.Hour)
				w.evictAndReplace("web", c.reason, c.message, "n1")
				w.channel(alerts)
				for round := range 6 {
					if w.evictAndReplace("web", c.reason, c.message, "n1"); round == 3 {
						w.start()
					}
				}
				alert := w.only(`^\[warning.*shop/web: evicted over and over.*` + c.cause)
				w.says(w.slack.Click(ann, alert, "diagnose_again"), "over and over")
				w.says(w.slack.Ask("scan"), "keeps losing its pods")
				w.pass(15 * time.Minute)
				w.only("Resolved.*evicted over and over")
			})
		})
	}
}

func TestOneVPAWithoutItsWebhookIsOneThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		apps := []string{"web", "cart", "api"}
		for _, app := range apps {
			w.deploy("shop", app, 1, "n1")
		}
		for range 4 {
			for _, app := range apps {
				w.evictAndReplace(app, "EvictedByVPA", "Pod was evicted by VPA Updater to apply resource recommendation.", "n1")
			}
		}
		w.only("3 workloads are evicted over and over")
	})
}

func TestARollingNodeUpgradeIsNoLoop(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 2, "n1")
		for round := range 7 {
			node := w.node(fmt.Sprint("n", round%3+1))
			node.Spec.Unschedulable = true
			w.put(node)
			w.evictAndReplace("web", "", "", fmt.Sprint("n", (round+1)%3+1))
			node.Spec.Unschedulable = false
			w.put(node)
		}
		w.channel(alerts)
		w.says(w.slack.Ask("evicted node/n1"), "Node n1 lost 6 pods", "was cordoned then")
	})
}
