package inspect

import (
	"slices"

	"k8sdiag/kube"
)

// troubleConditions are those of Kubernetes and of node-problem-detector that are bad when true.
var troubleConditions = []string{
	"NetworkUnavailable", "KernelDeadlock", "ReadonlyFilesystem", "CorruptDockerOverlay2", "ContainerRuntimeUnhealthy", "KubeletUnhealthy",
	"FrequentKubeletRestart", "FrequentContainerdRestart", "FrequentDockerRestart", "FrequentUnregisterNetDevice",
}

// BadConditions lists what a node reports to be wrong with it, beside readiness and pressure.
func BadConditions(n *kube.Node) (bad []kube.Condition) {
	for _, c := range n.Conditions {
		if c.Status == "True" && slices.Contains(troubleConditions, c.Type) {
			bad = append(bad, c)
		}
	}
	return bad
}

// SpotNotice reports an event in which Karpenter, the AWS Node Termination Handler or AKS says that the cloud takes a machine back.
func SpotNotice(e *kube.Event) bool {
	return e.Reason == "SpotInterrupted" || e.Reason == "SpotInterruption" || e.Reason == "PreemptScheduled"
}

// Maintainer names the tool that is updating or rebooting a node, and will lift its cordon. It is "" if none says so.
func Maintainer(n *kube.Node) string {
	switch {
	case n.Annotations["weave.works/kured-reboot-in-progress"] != "":
		return "kured"
	case n.Annotations["machineconfiguration.openshift.io/state"] == "Working":
		return "the Machine Config Operator"
	}
	return ""
}
