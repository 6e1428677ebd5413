// Package probes answers for a pod that is not well, or for many, by asking the check
// that fits the pod's state.
package probes

import (
	"context"

	"k8sdiag/internal/checks/containers"
	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Probes says why a pod restarts or stays unready: a probe, the kernel's
// out-of-memory killer, the program itself, or a kubelet that has failed the whole pod.
func Probes(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) report.Report {
	if r, failed := eviction.ByKubelet(ctx, s, p, o); failed {
		return r
	}
	return containers.Explain(ctx, s, p, o)
}
