package detect

import (
	"context"

	"k8sdiag/internal/checks/autoscaler"
	"k8sdiag/rules"
)

func troubledAutoscalers(ctx context.Context, in search) (found []Problem) {
	s := in.snapshot
	for _, troubled := range autoscaler.AllTroubled(ctx, s) {
		p := objectProblem(s, rules.Autoscaler, troubled.Ref, troubled.Since, autoscaler.Autoscaler)
		p.Signal.Workload, p.Signal.WorkloadKind = troubled.Target.Name, string(troubled.Target.Kind)
		if hpa := s.Autoscaler(troubled.Ref.Namespace, troubled.Ref.Name); hpa != nil {
			p.Signal.Labels = hpa.Labels
		}
		found = append(found, p)
	}
	return found
}
