package detect

import (
	"context"
	"fmt"
	"slices"

	"k8sdiag/internal/checks/quota"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// exhaustedQuotas finds the quotas that keep out a Service. What they do to pods and claims shows in those who lack them.
func exhaustedQuotas(_ context.Context, in search) (found []Problem) {
	s := in.snapshot
	for ref := range s.Refs(kube.KindQuota) {
		missing := quota.RefusedServices(s, ref)
		if len(missing) == 0 {
			continue
		}
		found = append(found, Problem{
			Signal: rules.Signal{Kind: rules.QuotaExhausted, Common: rules.Common{
				ObjectKind: string(ref.Kind), Namespace: ref.Namespace, Name: ref.Name, Labels: s.Quota(ref.Namespace, ref.Name).Labels,
			}},
			About: ref, Target: kindTarget(ref), Evident: true,
			Since: slices.MinFunc(missing, func(a, b quota.MissingService) int { return a.Since.Compare(b.Since) }).Since,
			alike: fmt.Sprint(rules.QuotaExhausted, ref),
			diagnose: func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
				return quota.Quota(ctx, s, ref, o)
			},
		})
	}
	return found
}
