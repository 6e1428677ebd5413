package service

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Called lists the Services that exist, and that the literal env of a workload or a pod names. They may be in any namespace.
func Called(s *kube.Snapshot, ref kube.Ref) (services []kube.Ref) {
	from, ok := clientOf(s, ref)
	if !ok {
		return nil
	}
	for _, a := range from.spec.Addresses {
		if to := Resolve(s, ref.Namespace, from.spec, a.Host).Ref; s.Service(to.Namespace, to.Name) != nil && !slices.Contains(services, to) {
			services = append(services, to)
		}
	}
	return services
}

// Of lists the Services that select the pods or the template of a workload, or a pod, and those whose broken selector was meant to.
func Of(s *kube.Snapshot, ref kube.Ref) (services []kube.Ref) {
	v, pods, top := newSurvey(s, report.Options{}), podsOf(s, ref), ref
	if ref.Kind == kube.KindPod && len(pods) > 0 {
		top = s.TopOwner(pods[0])
	}
	labels := v.labelsOf(ref)
	for _, service := range v.servicesIn(ref.Namespace) {
		if matches(service.Spec.Selector, labels) || slices.ContainsFunc(pods, func(p *kube.Pod) bool { return inspect.ServiceSelects(service, p) }) ||
			v.meantFor(service) == top {
			services = append(services, refOf(service))
		}
	}
	return services
}

// Behind lists the workloads that a Service leads to, or that its broken selector was meant for.
func Behind(s *kube.Snapshot, ref kube.Ref) []kube.Ref {
	if service := s.Service(ref.Namespace, ref.Name); service != nil {
		if meant := newSurvey(s, report.Options{}).meantFor(service); meant != (kube.Ref{}) {
			return []kube.Ref{meant}
		}
	}
	return inspect.WorkloadsBehind(s, ref)
}

// meantFor is zero unless the Service selects nothing, and has a near miss.
func (v *survey) meantFor(service *corev1.Service) kube.Ref {
	if len(service.Spec.Selector) > 0 && len(v.backends(service)) == 0 && len(v.templatesOf(service)) == 0 {
		if m, ok := v.nearest(service); ok {
			return m.ref
		}
	}
	return kube.Ref{}
}
