package detect

import (
	"context"

	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

func evictionLoops(ctx context.Context, in search) (found []Problem) {
	for _, loop := range eviction.Loops(ctx, in.snapshot, "") {
		ref, e := loop.Workload, loop.Explain(in.snapshot, in.options)
		p := Problem{
			Signal: rules.Signal{Kind: rules.EvictionLoop, Common: rules.Common{
				ObjectKind: string(ref.Kind), Namespace: ref.Namespace, Name: ref.Name, Workload: ref.Name, WorkloadKind: string(ref.Kind), Culprit: e.Culprit.Label(),
			}},
			About: ref, Since: loop.Since, Target: kindTarget(ref), Culprit: e.Culprit, Evident: true,
			diagnose: func(_ context.Context, s *kube.Snapshot, o report.Options) report.Report { return loop.Report(s, o) },
		}
		if w := in.snapshot.Workload(ref); w != nil {
			p.Signal.Labels = w.Labels
		}
		p.setCause(e.Finding)
		found = append(found, p)
	}
	return found
}
