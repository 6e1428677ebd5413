package app_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// awaitNode makes Deployments whose pods fit no present node.
func (c *cluster) awaitNode(apps ...string) {
	for _, app := range apps {
		c.deploy("shop", app, 1, unschedulable)
		pod := c.podsOf(app)[0]
		pod.Spec.NodeSelector = nil
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"example.com/fpga": resource.MustParse("1")}
		c.put(pod)
	}
}

func (c *cluster) autoscalerSays(reason, message string, apps ...string) {
	now := metav1.NewTime(c.at())
	for _, app := range apps {
		pod := c.podsOf(app)[0]
		c.put(&corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: pod.Name + "." + reason}, Type: corev1.EventTypeNormal, Reason: reason, Message: message,
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "shop", Name: pod.Name, UID: pod.UID}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
		})
	}
}

func TestWorkloadsThatWaitForOneCloudQuotaAreOneThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		const asked = "pod triggered scale-up: [{fpga 0->3 (max: 5)}]"
		w.awaitNode("patient")
		w.autoscalerSays("TriggeredScaleUp", asked, "patient")
		w.pass(6 * time.Minute)
		w.fix("patient")
		w.pass(time.Minute)
		w.channel(alerts)

		apps := []string{"cart", "orders", "search"}
		w.awaitNode(apps...)
		w.autoscalerSays("TriggeredScaleUp", asked, apps...)
		w.pass(time.Minute)
		w.autoscalerSays("FailedScaleUp", "Node scale up in zones a associated with this pod failed: GCE quota exceeded.", apps...)
		w.pass(5 * time.Minute)
		w.only("3 workloads cannot start: cluster-autoscaler adds no node, as a quota of the cloud account is used up")

		w.autoscalerSays("TriggeredScaleUp", asked, apps...)
		w.pass(3 * time.Minute)
		for _, app := range apps {
			w.fix(app)
		}
		w.pass(10 * time.Minute)
		w.only("Resolved: 3 workloads")
	})
}
