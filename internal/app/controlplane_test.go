package app_test

import (
	"net/http"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// submit makes Deployments in shop whose pods no scheduler has seen.
func (c *cluster) submit(change func(*corev1.PodSpec), apps ...string) {
	for _, app := range apps {
		c.deploy("shop", app, 1, "n1")
		pod := c.podsOf(app)[0]
		c.remove(pod)
		pod = pod.DeepCopy()
		pod.Name, pod.Spec.NodeName, pod.Status = pod.Name+"x", "", corev1.PodStatus{Phase: corev1.PodPending}
		change(&pod.Spec)
		c.put(pod)
	}
}

func asItIs(*corev1.PodSpec) {}

// staticPod runs a part of the control plane on a node.
func (c *cluster) staticPod(program, node string) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "kube-system", Name: program + "-" + node, Labels: map[string]string{"app": program + "-" + node},
			Annotations:     map[string]string{corev1.MirrorPodAnnotationKey: "hash"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "main", Image: program}}},
	}
	c.run(pod, node)
	c.put(pod)
}

// observe sets how far the controller has followed a Deployment in shop.
func (c *cluster) observe(app string, observed, generation int64) {
	d := c.objects["*v1.Deployment shop/"+app].(*appsv1.Deployment)
	d.Generation, d.Status.ObservedGeneration = generation, observed
	c.put(d)
}

func TestAStoppedSchedulerIsOneCriticalThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.submit(asItIs, fiveApps...)
		w.pass(90 * time.Second)
		w.only("🔴.*scheduler has probably stopped")
		w.pass(5 * time.Minute)
		w.says(w.oneThread("🔴.*so 5 workloads cannot start"), "kube-scheduler", "shop/e")
		w.says(w.slack.Ask("scan"), "scheduler has probably stopped, so 5 workloads cannot start", "!results")
		for _, app := range fiveApps {
			w.fix(app)
		}
		w.pass(10 * time.Minute)
		w.only("Resolved")
	})
}

func TestPodsThatAreNotTheSchedulersSayNothingOfIt(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.submit(asItIs, "quick")
		w.pass(40 * time.Second)
		w.fix("quick")
		w.submit(func(spec *corev1.PodSpec) { spec.SchedulerName = "batch" }, "other")
		w.submit(func(spec *corev1.PodSpec) { spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} }, "gated")
		w.pass(2 * time.Minute)
		w.channel(alerts)
		w.says(w.slack.Ask("scan"), "!has probably stopped")
	})
}

func TestTheSchedulerHasStoppedOnlyOnceAllItsPodsFail(t *testing.T) {
	t.Run("one of two", func(t *testing.T) {
		inWorld(t, "", func(w *world) {
			w.staticPod("kube-scheduler", "n1")
			w.staticPod("kube-scheduler", "n2")
			w.crash("kube-scheduler-n1", true)
			w.pass(5 * time.Minute)
			w.says(w.only("kube-scheduler-n1.*crash-looping").PlainText(), "!stopped")
		})
	})
	t.Run("the only one", func(t *testing.T) {
		inWorld(t, "", func(w *world) {
			w.staticPod("kube-scheduler", "n1")
			w.pass(time.Minute)
			w.crash("kube-scheduler-n1", true)
			w.pass(5 * time.Minute)
			w.only("🔴.*scheduler has stopped.*kube-scheduler-n1.*exits with code 1")
		})
	})
}

func TestAStoppedControllerManagerIsOneCriticalThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "a", 1, "n1")
		w.deploy("shop", "b", 1, "n1")
		w.pass(time.Hour)
		w.observe("a", 1, 2)
		w.pass(10 * time.Second)
		w.observe("a", 2, 2)
		w.pass(5 * time.Minute)
		w.channel(alerts)

		w.observe("a", 2, 3)
		w.observe("b", 1, 2)
		w.pass(2 * time.Minute)
		w.only("🔴.*controller manager has probably stopped.*shop/a and Deployment shop/b")
		w.observe("a", 3, 3)
		w.observe("b", 2, 2)
		w.pass(10 * time.Minute)
		w.only("Resolved")
	})
}

func TestAStoppedControllerManagerStaysOpenWhileDeploymentsCannotBeRead(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := onAPIServer(t)
		w.start()
		w.deploy("shop", "a", 1, "n1")
		w.pass(5 * time.Minute)
		w.observe("a", 1, 2)
		w.pass(3 * time.Minute)
		w.only("🔴.*controller manager has probably stopped")
		w.server.Refuse(http.StatusForbidden, "/deployments")
		w.pass(30 * time.Minute)
		w.says(w.slack.Ask("scan"), "not read: Deployments")
		w.only("🔴.*controller manager has probably stopped")
	})
}
