package detect

import (
	"context"
	"fmt"
	"slices"

	"k8sdiag/internal/checks/webhook"
	"k8sdiag/internal/checks/workload"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

var controllers = []kube.Kind{
	kube.KindDeployment, kube.KindReplicaSet, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindJob, kube.KindCronJob,
}

// Unseen reports whether the snapshot cannot tell how a workload's controller is doing.
func Unseen(s *kube.Snapshot, about kube.Ref) bool {
	return slices.Contains(controllers, about.Kind) && !s.Fresh(about.Kind)
}

func stuckWorkloads(ctx context.Context, in search) (found []Problem) {
	s := in.snapshot
	// A report must not outlive the webhook that it tells somebody to relax.
	closedWebhooks := webhook.Closed(s)
	for _, stuck := range workload.StuckWorkloads(ctx, s) {
		ref := stuck.Ref
		common := rules.Common{
			ObjectKind: string(ref.Kind), Namespace: ref.Namespace, Name: ref.Name,
			Workload: ref.Name, WorkloadKind: string(ref.Kind),
		}
		var generation int64
		if w := s.Workload(ref); w != nil {
			common.Labels, generation = w.Labels, w.Generation
		}
		found = append(found, Problem{
			Signal: rules.Signal{Kind: rules.WorkloadProblem, Common: common},
			About:  ref, Since: stuck.Since, Target: kindTarget(ref),
			BecauseOf: in.losses.blame(ref, stuck.Since), Undecided: Unseen(s, ref) && s.Live,
			Evident: workload.Refused(s, ref),
			alike:   fmt.Sprint(rules.WorkloadProblem, ref, generation, closedWebhooks),
			diagnose: func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
				return workload.Workload(ctx, s, ref, o)
			},
		})
	}
	in.markRepeats(s, found)
	return found
}
