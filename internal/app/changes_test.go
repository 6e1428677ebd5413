package app_test

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// startRollout gives Deployment shop/web another image and readiness path, and one new pod that runs and is not ready yet.
func (c *cluster) startRollout(revision int, path string) *corev1.Pod {
	deployment := c.objects["*v1.Deployment shop/web"].(*appsv1.Deployment)
	template := deployment.Spec.Template.DeepCopy()
	template.Spec.Containers[0].Image = fmt.Sprint("web:", revision)
	template.Spec.Containers[0].ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(80)}}}
	deployment.Spec.Template = *template
	deployment.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "helm", Time: new(metav1.NewTime(c.at())), FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:template":{}}}`)}}
	c.put(deployment)
	ownedBy := func(name, kind string, owner object) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: template.Labels, OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)},
		}}
	}
	set := &appsv1.ReplicaSet{ObjectMeta: ownedBy(fmt.Sprint("web-rs", revision), "Deployment", deployment), Spec: appsv1.ReplicaSetSpec{Template: *template}}
	set.Annotations = map[string]string{"deployment.kubernetes.io/revision": fmt.Sprint(revision)}
	c.put(set)
	pod := &corev1.Pod{ObjectMeta: ownedBy(set.Name+"-abcde", "ReplicaSet", set), Spec: *template.Spec.DeepCopy()}
	c.run(pod, "n2")
	pod.Status.ContainerStatuses[0].Ready = false
	c.setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: "False"})
	c.put(pod)
	return pod
}

// finishRollout lets the new pod become ready, and removes the others.
func (c *cluster) finishRollout(pod *corev1.Pod) {
	c.run(pod, "n2")
	c.put(pod)
	for _, old := range c.podsOf("web") {
		if old != pod {
			c.remove(old)
		}
	}
}

// serveRevision2 leaves web with one pod that has long been ready.
func (w *world) serveRevision2() *corev1.Pod {
	w.deploy("shop", "web", 1, "n1")
	w.skip(time.Minute)
	pod := w.startRollout(2, "/ready")
	w.pass(20 * time.Second)
	w.finishRollout(pod)
	w.skip(time.Hour)
	return pod
}

func TestAReleaseThatHasPlainlyFailedIsHeardEarly(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.serveRevision2()
		broken := w.startRollout(3, "/redy")
		w.pass(100 * time.Second)
		w.channel(alerts)
		w.pass(time.Minute)
		parent := w.only(`shop/web.*(?s).*This follows a release at .* by helm \(image web:2 → web:3 and readinessProbe HTTP GET /ready on port 80 → HTTP GET /redy`)
		evidence := w.slack.Replies(parent)[0].PlainText()
		w.says(evidence, "What changed", "rollout undo deployment/web --to-revision=2", "revision 2 still has 1 ready pod")

		w.skip(time.Hour)
		if later := w.only("shop/web"); len(w.slack.Replies(later)) != 1 || w.slack.Replies(later)[0].PlainText() != evidence {
			t.Errorf("the thread moved with the clock: %v", w.slack.Replies(later))
		}
		w.remove(broken)
		w.pass(5 * time.Minute)
		w.only("(?i)resolved")
	})
}

func TestASlowRolloutIsNoAlert(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.serveRevision2()
		slow := w.startRollout(3, "/ready")
		w.pass(8 * time.Minute)
		w.finishRollout(slow)
		w.skip(time.Hour)
		// A new path is no fault while the pod takes no longer than its predecessor did.
		slow = w.startRollout(4, "/healthz")
		w.pass(8 * time.Minute)
		w.finishRollout(slow)
		w.pass(5 * time.Minute)
		w.channel(alerts)
	})
}

func TestARollbackSkipsTheBrokenRevisionBefore(t *testing.T) {
	inWorld(t, "", func(w *world) {
		good := w.serveRevision2()
		first := w.startRollout(3, "/ready")
		w.remove(good)
		w.crash("web", true)
		w.pass(time.Minute)
		parent := w.only(`(?s)crash-looping.*This follows a release .*\(image web:2 → web:3\)`)
		w.startRollout(4, "/ready")
		w.remove(first)
		w.crash("web", true)
		w.pass(time.Minute)
		w.says(w.slack.Replies(parent)[0].PlainText(), "image web:2 → web:4", "--to-revision=2", "!--to-revision=3")
	})
}

func TestABrokenServicesAlertNamesTheChange(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.install()
		service := w.objects["*v1.Service shop/orders"].(*corev1.Service)
		service.Spec.Selector = map[string]string{"app": "ordres"}
		w.put(service)
		w.pass(10 * time.Minute)
		w.only(`(?s)This follows a change of Service shop/orders at .*\(selector app: orders → ordres\)`)
	})
}
