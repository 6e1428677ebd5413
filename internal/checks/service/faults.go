package service

import (
	"context"
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Fault is an object whose report has a cause that does harm.
type Fault struct {
	// Object is the Service, the Ingress, or the workload with a wrong address.
	Object kube.Ref
	Labels map[string]string
	Code   report.Code
	// Workload is the one behind the Service or with the address, and may be zero.
	Workload kube.Ref
	// Called tells that something is known to call the Service.
	Called bool
	// Hidden tells that the workload's pods fail, so that their own signal has the cause, or that what shows the fault is stale.
	Hidden bool
}

// Faults looks at all Services, Ingresses and workloads.
func Faults(ctx context.Context, s *kube.Snapshot) (faults []Fault) {
	v := newSurvey(s, report.Options{})
	// The Services of a workload at zero have one fault.
	stopped := map[kube.Ref]int{}
	for ref := range s.Refs(kube.KindService) {
		service := s.Service(ref.Namespace, ref.Name)
		if ctx.Err() != nil || service.DeletionTimestamp != nil || v.closing(ref.Namespace) {
			continue
		}
		found := v.judge(service)
		if found.harm < hurts && found.Code != CodePort {
			continue
		}
		f := Fault{Object: ref, Labels: service.Labels, Code: found.Code, Workload: found.workload, Called: found.harm == cutsOff, Hidden: found.harm < hurts}
		switch at, seen := stopped[f.Workload]; {
		case f.Code != CodeScaledToZero:
			faults = append(faults, f)
		case !seen:
			stopped[f.Workload], faults = len(faults), append(faults, f)
		case f.Called && !faults[at].Called:
			faults[at] = f
		}
	}
	for ref := range s.Refs(kube.KindIngress) {
		ingress := s.Ingress(ref.Namespace, ref.Name)
		if ctx.Err() != nil || ingress.DeletionTimestamp != nil || v.closing(ref.Namespace) {
			continue
		}
		if found := v.judgeIngress(ingress); found.harm >= hurts {
			faults = append(faults, Fault{Object: ref, Labels: ingress.Labels, Code: found.Code, Hidden: found.Code == CodeIngressClass && !s.Fresh(kube.KindIngressClass)})
		}
	}
	return append(faults, v.addressFaults(ctx)...)
}

func (v *survey) closing(namespace string) bool {
	meta := v.s.Namespace(namespace)
	return meta != nil && !meta.Deleting.IsZero()
}

// addressFaults leaves out Jobs, which show by failing that an address matters.
func (v *survey) addressFaults(ctx context.Context) (faults []Fault) {
	for w := range v.s.CurrentWorkloads() {
		if ctx.Err() != nil || w.Template.Spec == nil || len(w.Template.Spec.Addresses) == 0 || w.Job != nil || w.CronJob != nil || atZero(w) ||
			!w.Deleting.IsZero() || topOf(w).Kind == kube.KindDeployment && w.Deployment == nil || v.closing(w.Namespace) {
			continue
		}
		ref := topOf(w)
		verdicts := v.judgeClient(client{ref, w.Template.Spec})
		at := slices.IndexFunc(verdicts, func(found *verdict) bool { return found.harm >= hurts })
		if at < 0 || slices.ContainsFunc(faults, func(f Fault) bool { return f.Object == ref }) {
			continue
		}
		runs := slices.ContainsFunc(podsOf(v.s, ref), func(p *kube.Pod) bool {
			_, looping := inspect.Crashing(p, v.s.Now, false)
			return p.Ready() && !looping && hasAll(p.Spec.Addresses, w.Template.Spec.Addresses)
		})
		faults = append(faults, Fault{Object: ref, Labels: w.Labels, Code: verdicts[at].Code, Workload: ref, Hidden: !runs})
	}
	return faults
}

// hasAll allows for the addresses of an injected sidecar.
func hasAll(has, wanted []kube.Address) bool {
	return !slices.ContainsFunc(wanted, func(a kube.Address) bool { return !slices.Contains(has, a) })
}
