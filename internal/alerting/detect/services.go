package detect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/checks/webhook"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

type brokenPath struct {
	object kube.Ref
	code   report.Code
}

// brokenPaths finds what keeps traffic from pods that work. No object says since when, so the wait starts when a fault is first seen.
func brokenPaths(ctx context.Context, in search) (found []Problem) {
	s, since := in.snapshot, map[brokenPath]time.Time{}
	abandoned := webhook.AllAbandoned(s)
	for _, f := range service.Faults(ctx, s) {
		// The webhook's own signal tells of its Service, and has the way out.
		told := slices.ContainsFunc(abandoned, func(a webhook.Abandoned) bool { return a.Service == f.Object }) && !blindSpots(s, nil)[rules.WebhookDown]
		ref, key := f.Object, brokenPath{f.Object, f.Code}
		signal, ask, about := rules.WrongAddress, service.Addresses, ref
		switch {
		case f.Code == service.CodeScaledToZero:
			signal, ask, about = rules.ServiceBroken, service.Service, f.Workload
		case ref.Kind == kube.KindService:
			signal, ask = rules.ServiceBroken, service.Service
		case ref.Kind == kube.KindIngress:
			signal, ask = rules.IngressBroken, service.Ingress
		}
		since[key] = cmp.Or(in.brokenSince[key], s.Now)
		found = append(found, Problem{
			Signal: rules.Signal{Kind: signal, Common: rules.Common{
				ObjectKind: string(ref.Kind), Namespace: ref.Namespace, Name: ref.Name, Labels: f.Labels,
				Workload: f.Workload.Name, WorkloadKind: string(f.Workload.Kind),
			}},
			About: about, Since: since[key], Target: kindTarget(ref), Evident: true, Undecided: f.Hidden || told,
			cutOff: f.Called, alike: fmt.Sprint(signal, key, f.Called),
			diagnose: func(ctx context.Context, s *kube.Snapshot, o report.Options) report.Report {
				return ask(ctx, s, ref, o)
			},
		})
	}
	in.brokenSince = since
	return found
}
