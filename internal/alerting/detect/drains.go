package detect

import (
	"context"

	"k8sdiag/diagnose"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

func blockedDrains(ctx context.Context, in search) (found []Problem) {
	for _, drain := range diagnose.BlockedDrains(in.snapshot, in.options) {
		n := in.snapshot.Node(drain.Node)
		if n == nil {
			continue
		}
		p := nodeProblem(in.snapshot, n, rules.DrainBlocked, diagnose.CodeDrainBlocked, drain.Since)
		p.Signal.Confidence, p.Evident = string(drain.Report.Cause().Confidence), false
		p.diagnose = func(ctx context.Context, s *kube.Snapshot, o diagnose.Options) diagnose.Report {
			if o.Visible == nil {
				return drain.Report
			}
			for _, confined := range diagnose.BlockedDrains(s, o) {
				if confined.Node == n.Name {
					return confined.Report
				}
			}
			return diagnose.Report{Summary: "The drain of " + n.Name + " is blocked."}
		}
		found = append(found, p)
	}
	return found
}
