package patch

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// RaiseMemoryLimit returns the fixes for a container that needs more than its limit, wherever that came from.
func RaiseMemoryLimit(s *kube.Snapshot, p *kube.Pod, c *corev1.Container, o report.Options) []report.Fix {
	more := RoundBytes(2 * c.Resources.Limits.Memory().Value())
	guess := fmt.Sprintf("%s is a guess: Kubernetes does not record the need", &more)
	if !inspect.LimitRangeSet(p, c.Name, corev1.ResourceMemory) {
		return []report.Fix{Resize(s, p, c.Name, corev1.ResourceMemory, resource.Quantity{}, more, "Raise the memory limit ("+guess+"). If the use only ever grows, look for a leak.", o)}
	}
	// The request is given too: a limit alone would become the request.
	own := Resize(s, p, c.Name, corev1.ResourceMemory, *c.Resources.Requests.Memory(), more, "Give "+c.Name+" a memory limit of its own, within the LimitRange's max ("+guess+").", o)
	return []report.Fix{own, report.Advice("Raise the LimitRange's default, which holds for every container of the namespace without a limit, and have the pod created again.",
		o.Kubectl(p.Namespace, "describe", "limitrange"))}
}
