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

// Index finds the Services of many workloads, and walks each namespace only once.
type Index struct {
	v *survey
	// leading has, by namespace, the Services that select each pod, and those whose broken selector was meant for a workload.
	leading map[string]map[kube.Ref][]*corev1.Service
}

// NewIndex returns one that is empty until it is asked.
func NewIndex(s *kube.Snapshot) *Index {
	return &Index{newSurvey(s, report.Options{}), map[string]map[kube.Ref][]*corev1.Service{}}
}

func (x *Index) leadingIn(namespace string) map[kube.Ref][]*corev1.Service {
	if x.leading[namespace] == nil {
		leading := map[kube.Ref][]*corev1.Service{}
		for _, service := range x.v.servicesIn(namespace) {
			for _, p := range x.v.backends(service) {
				leading[p.Ref()] = append(leading[p.Ref()], service)
			}
			if meant := x.v.meantFor(service); meant != (kube.Ref{}) {
				leading[meant] = append(leading[meant], service)
			}
		}
		x.leading[namespace] = leading
	}
	return x.leading[namespace]
}

// Of lists the Services that select the pods or the template of a workload, or a pod, and those whose broken selector was meant to.
func (x *Index) Of(ref kube.Ref) (services []kube.Ref) {
	pods, top, leading := podsOf(x.v.s, ref), ref, x.leadingIn(ref.Namespace)
	if ref.Kind == kube.KindPod && len(pods) > 0 {
		top = x.v.s.TopOwner(pods[0])
	}
	leads := map[*corev1.Service]bool{}
	for _, service := range leading[top] {
		leads[service] = true
	}
	for _, p := range pods {
		for _, service := range leading[p.Ref()] {
			leads[service] = true
		}
	}
	labels := x.v.labelsOf(ref)
	for _, service := range x.v.servicesIn(ref.Namespace) {
		if leads[service] || matches(service.Spec.Selector, labels) {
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
