package inspect

import (
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"k8sdiag/kube"
)

// Unreachable reports a node whose kubelet has stopped reporting.
func Unreachable(n *kube.Node) bool { return n.Conditions.Get("Ready").Status == "Unknown" }

// NodeRemover names the autoscaler whose taint says that it is removing the node.
func NodeRemover(n *kube.Node) string {
	for _, taint := range n.Taints {
		switch taint.Key {
		case "ToBeDeletedByClusterAutoscaler":
			return ClusterAutoscaler
		case "karpenter.sh/disrupted", "karpenter.sh/disruption":
			return Karpenter
		}
	}
	return ""
}

// CordonTime is when the node was closed to new pods, or zero if nothing says.
func CordonTime(s *kube.Snapshot, n *kube.Node) time.Time {
	for _, taint := range n.Taints {
		if seconds, err := strconv.ParseInt(taint.Value, 10, 64); err == nil && taint.Key == "ToBeDeletedByClusterAutoscaler" {
			return time.Unix(seconds, 0)
		}
		if taint.Key == corev1.TaintNodeUnschedulable && taint.TimeAdded != nil {
			return taint.TimeAdded.Time
		}
	}
	if e := NewestEvent(NodeEvents(s, n.Name), ReasonIs("NodeNotSchedulable", "DisruptionTerminating")); e != nil {
		return e.Last
	}
	return n.Deleting
}

// The autoscalers that remove nodes, as answers name them.
const (
	ClusterAutoscaler = "cluster-autoscaler"
	Karpenter         = "Karpenter"
)

// taintStates explains the taints that report a node's state, which no fix may tolerate.
var taintStates = map[string]string{
	corev1.TaintNodeNotReady:                         "the node is NotReady",
	corev1.TaintNodeUnreachable:                      "its kubelet has stopped reporting",
	corev1.TaintNodeUnschedulable:                    "the node is or was just cordoned",
	corev1.TaintNodeMemoryPressure:                   "the node has MemoryPressure",
	corev1.TaintNodeDiskPressure:                     "the node has DiskPressure",
	corev1.TaintNodePIDPressure:                      "the node has PIDPressure",
	corev1.TaintNodeNetworkUnavailable:               "the node's network is not set up",
	corev1.TaintNodeOutOfService:                     "the node is marked out of service",
	"node.cloudprovider.kubernetes.io/uninitialized": "no cloud controller manager has initialised the node",
	"node.cloudprovider.kubernetes.io/shutdown":      "the machine is shut down",
	"ToBeDeletedByClusterAutoscaler":                 "the cluster autoscaler is removing the node",
	"DeletionCandidateOfClusterAutoscaler":           "the cluster autoscaler may remove the node",
	"karpenter.sh/disrupted":                         "Karpenter is removing the node",
	"karpenter.sh/disruption":                        "Karpenter is removing the node",
	"karpenter.sh/unregistered":                      "Karpenter has not registered the node yet",
	"cloud.google.com/impending-node-termination":    "the machine is about to be stopped",
}

// TaintState says what state of the node a taint reports, or "" if it reserves the node.
func TaintState(key string) string {
	switch state := taintStates[key]; {
	case state != "":
		return state
	case strings.HasSuffix(key, "not-ready"), strings.HasPrefix(key, "startup-taint."):
		return "an agent on the node is not ready yet"
	case strings.HasPrefix(key, "aws-node-termination-handler/"):
		return "the machine is about to be stopped"
	}
	return ""
}

// ControlPlaneKey reports the key of a label or taint that marks the control plane.
func ControlPlaneKey(key string) bool {
	role, ok := strings.CutPrefix(key, RolePrefix)
	return ok && (role == "master" || role == "control-plane" || role == "controlplane" || role == "etcd")
}

// ControlPlaneNode reports a node whose labels give it that role.
func ControlPlaneNode(n *kube.Node) bool {
	for key, value := range n.Labels {
		if ControlPlaneKey(key) || key == "kubernetes.io/role" && ControlPlaneKey(RolePrefix+value) {
			return true
		}
	}
	return false
}

// RolePrefix starts the labels and taints that give a node its role.
const RolePrefix = "node-role.kubernetes.io/"

// Tolerates reports whether any of the tolerations matches the taint.
func Tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	// A server stores the operators Lt and Gt only where they are turned on.
	return corev1helpers.TolerationsTolerateTaint(klog.Logger{}, tolerations, taint, true)
}

// KeepsOff reports whether a taint stops the scheduler from placing a pod.
func KeepsOff(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !Tolerates(tolerations, taint)
}
