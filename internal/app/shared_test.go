package app_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// await makes Deployments in shop whose one pod has no node, and may use only the nodes with these labels.
func (c *cluster) await(selector map[string]string, apps ...string) {
	for _, app := range apps {
		c.deploy("shop", app, 1, unschedulable)
		pod := c.podsOf(app)[0]
		pod.Spec.NodeSelector = selector
		pod.Spec.Tolerations = nil
		c.put(pod)
	}
}

func (c *cluster) taintAll(key string, nodes ...string) {
	for _, name := range nodes {
		c.node(name).Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		c.put(c.node(name))
	}
}

func TestADeadZoneIsOneThreadWithThePodsThatWaitForIt(t *testing.T) {
	inWorld(t, "", func(w *world) {
		zone := map[string]string{corev1.LabelTopologyZone: "zone-b"}
		for _, name := range []string{"n2", "n3"} {
			w.node(name).Labels[corev1.LabelTopologyZone] = "zone-b"
			w.put(w.node(name))
		}
		for _, name := range []string{"n2", "n3"} {
			w.setReady(name, corev1.ConditionUnknown)
			w.pass(2 * time.Minute)
		}
		w.pass(time.Hour)
		w.await(zone, "a", "b")
		w.pass(5 * time.Minute)
		w.says(w.oneThread("zone zone-b is down"), "Bring back zone zone-b")
		w.says(w.slack.Ask("scan"), "zone zone-b is down", "2 workloads cannot start", "!results")
	})
}

func TestALongDeadNodeIsNotBlamedForAPodThatItWouldNotTake(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "a", 1, "n1")
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(time.Hour)
		w.deploy("shop", "a", 2, unschedulable)
		w.pass(5 * time.Minute)
		w.channel(alerts, "Node n1", "shop/a")
	})
}

func TestWhatAllNodesLackIsOneThread(t *testing.T) {
	all := append([]string{"gpu-1"}, workers...)
	for cause, fail := range map[string]func(*world){
		"network plugin .CNI.": func(w *world) {
			w.reportNotReady(noNetwork, all...)
			w.taintAll(corev1.TaintNodeNotReady, all...)
		},
		"no cloud controller manager runs": func(w *world) { w.taintAll("node.cloudprovider.kubernetes.io/uninitialized", all...) },
		"certificates have probably expired": func(w *world) {
			for _, name := range all {
				w.node(name).CreationTimestamp = metav1.NewTime(w.at().Add(-365 * 24 * time.Hour))
				w.setReady(name, corev1.ConditionUnknown)
				w.pass(2 * time.Minute)
			}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				fail(w)
				w.await(nil, "a", "b", "c")
				w.pass(6 * time.Minute)
				w.says(w.oneThread(cause), "!Repair or replace")
				w.says(w.slack.Ask("scan"), "3 workloads", "!results")
				for _, name := range all {
					w.setReady(name, corev1.ConditionTrue)
				}
				for _, app := range []string{"a", "b", "c"} {
					w.fix(app)
				}
				w.pass(10 * time.Minute)
				w.oneThread("Resolved")
			})
		})
	}
}
