package eviction

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// detailNUMA is the finer kind of admission-rejected that the kubelet's topology manager gives.
const detailNUMA report.Detail = "numa-alignment"

// Rejected reports a pod that its kubelet did not admit.
func Rejected(p *kube.Pod) bool {
	return p.Phase == corev1.PodFailed && kubeletCause(p.Reason, p.Message) == report.CodeAdmissionRejected
}

// byTopologyManager allows for the first kubelets that had one, which wrote the reason with spaces.
func byTopologyManager(reason string) bool {
	return strings.ReplaceAll(reason, " ", "") == "TopologyAffinityError"
}

func (c *departureCase) topologyRefusal() report.Explanation {
	node := c.nodeName()
	e := report.Explain(report.CodeAdmissionRejected, report.Confirmed, "the kubelet of "+node+" cannot align its resources with the NUMA nodes",
		"The topology manager of %s refused the pod: the node has enough in total, but not within the NUMA nodes that its policy allows. The scheduler sees only the total, and may send each replacement there again.", node)
	e.Detail = detailNUMA
	for _, container := range inspect.Containers(&c.Pod.Spec.PodSpec) {
		var amounts []string
		for _, name := range slices.Sorted(maps.Keys(container.Resources.Limits)) {
			if limit := container.Resources.Limits[name]; name != corev1.ResourceEphemeralStorage {
				amounts = append(amounts, string(name)+" "+limit.String())
			}
		}
		if len(amounts) > 0 {
			e.Note("container %s has the limits %s", container.Name, words.List(amounts, 4))
		}
	}
	e.Fixes = []report.Fix{
		report.Advice("Make room within one NUMA node of " + node + " by moving a pod that holds CPUs or devices there, or send this one to nodes with larger NUMA nodes.").As(report.FixRestore),
		report.Advice("Ask for no more CPUs, memory and devices than one NUMA node has free.").GivingUp("The pod gets less than its author asked for."),
		report.Advice("Set the kubelet's topologyManagerPolicy to best-effort.").GivingUp("No pod on that node is then sure of aligned CPUs, memory and devices."),
	}
	return e
}
