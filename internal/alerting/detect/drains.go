package detect

import (
	"context"

	"k8sdiag/internal/checks/drain"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

func blockedDrains(ctx context.Context, in search) (found []Problem) {
	for _, blocked := range drain.BlockedDrains(ctx, in.snapshot, in.options) {
		n := in.snapshot.Node(blocked.Node)
		if n == nil {
			continue
		}
		p := nodeProblem(ctx, in.snapshot, n, rules.DrainBlocked, report.CodeDrainBlocked, blocked.Since)
		p.Signal.Confidence, p.Evident = string(blocked.Report.Cause().Confidence), false
		p.diagnose = func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
			if o.Visible == nil {
				return blocked.Report
			}
			for _, confined := range drain.BlockedDrains(ctx, s, o) {
				if confined.Node == n.Name {
					return confined.Report
				}
			}
			return report.Report{Summary: "The drain of " + n.Name + " is blocked."}
		}
		found = append(found, p)
	}
	return found
}
