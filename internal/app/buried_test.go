package app_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These timelines put one problem behind another, or behind a silence, and check what the channel is told.

func TestAnOutageThatFollowsFromADeadNodeIsHeardOnce(t *testing.T) {
	for name, settings := range map[string]string{"default": "", "nodes are warnings": "rules: [{id: node-not-ready, severity: warning}]"} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, settings, func(w *world) {
				w.serve("kube-system", "coredns", "kube-dns", 2, "n1")
				w.setReady("n1", corev1.ConditionUnknown)
				w.pass(5 * time.Minute)
				w.evict("n1", "DeletionByTaintManager")
				w.deploy("kube-system", "coredns", 4, unschedulable)
				w.pass(3*time.Minute + 20*time.Second)
				w.channel(alerts, "Node n1: not ready. Cluster DNS is down", "Worse: Cluster DNS is down.*Pending")
				w.start()
				w.pass(20 * time.Minute)
				w.channel(alerts, "Node n1", "Worse")
			})
		})
	}
}

func TestAnOutageThatFollowsFromANodeInASummaryIsNamed(t *testing.T) {
	inWorld(t, "storm: {threads: 1}", func(w *world) {
		// With one node alive, the others share no cause.
		w.addNodes("n4")
		w.serve("kube-system", "coredns", "kube-dns", 2, "n1")
		for _, node := range []string{"n2", "n3", "gpu-1", "n1"} {
			w.setReady(node, corev1.ConditionUnknown)
			w.pass(50 * time.Second)
		}
		w.deploy("kube-system", "coredns", 4, unschedulable)
		w.pass(4 * time.Minute)
		w.channel(alerts, "Node n2", "Node n3", "Node gpu-1", "Node n1", "Cluster DNS is down.*Pending")
	})
}

func TestWhatFollowsFromADeadNodeIsHeardWhenItBecomesCritical(t *testing.T) {
	for channel, settings := range map[string]string{alerts: "", "ops": "routes: [{match: 'namespace=shop severity=critical', channel: '#ops'}]"} {
		t.Run(channel, func(t *testing.T) {
			inWorld(t, settings, func(w *world) {
				w.serve("shop", "web", "web", 1, "n2")
				w.deploy("shop", "web", 2, "n1")
				w.setReady("n1", corev1.ConditionUnknown)
				w.deploy("shop", "web", 3, unschedulable)
				w.pass(10 * time.Minute)
				w.only("Node n1")
				before := len(w.slack.Messages(channel))
				w.remove(w.podsOf("web")[0])
				w.pass(20 * time.Second)
				w.expect("what the channel got since", w.slack.Messages(channel)[before:], []string{"shop/web: 1 pod Pending, 0 of 1 ready"})
			})
		})
	}
}

func TestClusterDNSIsNotJustOneMoreVictim(t *testing.T) {
	inWorld(t, "rules: [{id: pod-pending, severity: critical, for: 0s}]", func(w *world) {
		w.serve("kube-system", "coredns", "kube-dns", 2, "n1")
		w.lackSecret("shop", "a", "ca")
		w.lackSecret("shop", "b", "ca")
		w.pass(time.Minute)
		w.lack("coredns", "CreateContainerConfigError", `secret "ca" not found`)
		w.pass(20 * time.Second)
		w.channel(alerts, `^\[critical.*Cluster DNS is down. 3 workloads cannot start`, "Worse: Cluster DNS is down")
	})
}

func TestANodeThatFlapsAndThenStaysDownIsCalledDown(t *testing.T) {
	inWorld(t, "", func(w *world) {
		for range 3 {
			w.setReady("n1", corev1.ConditionUnknown)
			w.pass(time.Minute)
			w.setReady("n1", corev1.ConditionTrue)
			w.pass(30 * time.Second)
		}
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(6 * time.Minute)
		w.channel(alerts, "Node n1", "Back again", "This time it lasts: Node n1: not ready")
	})
}

func TestACrashLoopWhosePodCannotBeReplacedIsNotResolved(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.serve("shop", "web", "web", 1, "n1")
		w.crash("web", true)
		w.pass(2 * time.Minute)
		set := w.objects["*v1.ReplicaSet shop/web-rs"].(*appsv1.ReplicaSet)
		set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: "True", Message: webhookDown, LastTransitionTime: metav1.NewTime(w.now())}}
		w.put(set)
		w.pass(2 * time.Second)
		w.scaleToZero("web")
		w.pass(4 * time.Minute)
		w.channel(alerts, "Moved.*crash-looping", "shop/web.*policy.example.com")
	})
}

func TestASilenceOnACulpritOutlastsItsVictims(t *testing.T) {
	inWorld(t, "rules: [{id: workload-stuck, for: 0s}]", func(w *world) {
		w.deploy("bank", "gate", 1, "n1")
		w.expose("bank", "gate")
		w.crash("gate", true)
		w.refuse(webhookDown, "a")
		w.pass(time.Minute)
		w.slack.Click(ann, w.only("bank/gate.*so 1 workload"), "silence_8h")
		w.remove(w.objects["*v1.ReplicaSet shop/a-rs"])
		w.remove(w.objects["*v1.Deployment shop/a"])
		w.pass(time.Minute)
		w.only("bank/gate.*Silenced")
	})
}

func TestWhatASilenceDoesNotCoverIsNotCalledItsEnd(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.serve("shop", "web", "web", 1, "n1")
		w.deploy("shop", "web", 2, unschedulable)
		w.pass(4 * time.Minute)
		w.slack.Click(ann, w.only("Pending"), "silence_8h")
		pod := w.podsOf("web")[0]
		pod.Status.ContainerStatuses[0].Ready = false
		w.setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: "False"})
		w.put(pod)
		w.pass(11 * time.Minute)
		w.channel(alerts, "shop/web", "No silence covers this.*1 pod not ready")
	})
}

func TestANodesThreadInAConfinedChannelListsNothingQuietFromElsewhere(t *testing.T) {
	const settings = `
rules: [{id: eviction, verdict: digest}]
routes: [{match: rule=node-not-ready, channel: '#shop'}]
access: {channels: [{channel: '#shop', namespaces: [shop]}]}`
	inWorld(t, settings, func(w *world) {
		w.deploy("bank", "ledger", 1, "n1")
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(time.Minute)
		w.evict("n1", "DeletionByTaintManager")
		w.pass(time.Minute)
		w.says(w.thread(w.channel("shop", "Node n1")[0]), "!bank", "!ledger")
	})
}

func TestReadyNodesThatNoCloudControllerInitialisesAreHeard(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.taintAll("node.cloudprovider.kubernetes.io/uninitialized", "n1", "n2")
		w.pass(20 * time.Minute)
		w.channel(alerts, "2 nodes are unfit for pods: the cloud controller manager")
		w.setReady("n1", corev1.ConditionTrue)
		w.setReady("n2", corev1.ConditionTrue)
		w.pass(10 * time.Minute)
		w.channel(alerts, "Resolved")
	})
}
