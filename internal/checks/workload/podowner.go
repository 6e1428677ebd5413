package workload

import (
	"context"
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// withTheirPods adds the pods that these own, as a driver does its executors.
func withTheirPods(s *kube.Snapshot, pods []*kube.Pod) []*kube.Pod {
	all := slices.Clone(pods)
	for _, p := range pods {
		all = append(all, s.PodsOf(p.Ref())...)
	}
	return all
}

// podWithTroubledPods answers for a pod that is well while pods that it owns are not.
func podWithTroubledPods(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) (report.Report, bool) {
	owned := inspect.LivePods(s.PodsOf(p.Ref()))
	trouble := probes.Troubles(ctx, s, owned, o)
	if len(trouble) == 0 || len(probes.Troubles(ctx, s, []*kube.Pod{p}, o)) > 0 {
		return report.Report{}, false
	}
	c := &workloadCase{ctx: ctx, s: s, o: o, ref: p.Ref()}
	e := c.podsAtFault(trouble)
	r := e.Report(s, c.ref, c.ref.String()+" shows no fault itself, and owns "+words.Count(len(owned), "pod"))
	r.Sections, r.Progress, r.Facts.Impact = append(r.Sections, c.sections...), c.progress, c.impact
	return r, true
}
