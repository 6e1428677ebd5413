package detect

import (
	"context"

	"k8sdiag/internal/checks/deletion"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

func stuckDeletions(ctx context.Context, in search) (found []Problem) {
	s := in.snapshot
	for _, overdue := range deletion.AllOverdue(ctx, s) {
		ref := overdue.Ref
		p := objectProblem(s, rules.DeletionStuck, ref, overdue.Since, deletion.Stuck)
		p.Signal.Labels, p.BecauseOf, p.alike = overdue.Labels, overdue.DeadNode, rules.DeletionStuck+" "+overdue.Alike
		if pod := s.Pod(ref.Namespace, ref.Name); ref.Kind == kube.KindPod {
			p.Signal = podSignal(rules.DeletionStuck, pod, s.TopOwner(pod))
		}
		found = append(found, p)
	}
	return found
}
