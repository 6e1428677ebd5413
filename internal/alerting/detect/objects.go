package detect

import (
	"context"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// objectProblem is a plain failure of an object, which a check explains.
func objectProblem(s *kube.Snapshot, signal string, ref kube.Ref, since time.Time, ask func(context.Context, *kube.Snapshot, kube.Ref, report.Options) report.Report) Problem {
	return Problem{
		Signal: rules.Signal{Kind: signal, Common: rules.Common{ObjectKind: string(ref.Kind), Namespace: ref.Namespace, Name: ref.Name}},
		About:  ref, Since: since, Target: kindTarget(ref), Evident: true,
		Undecided: s.Covers(ref.Kind) && !s.Fresh(ref.Kind),
		alike:     signal + " " + ref.String(),
		diagnose: func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
			return ask(ctx, s, ref, o)
		},
	}
}
