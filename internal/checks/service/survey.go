package service

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// survey is one look at a snapshot. It builds each index when that is first needed, so that judging all Services costs one walk of the pods.
type survey struct {
	s *kube.Snapshot
	o report.Options

	pods      map[labelKey]map[string][]*kube.Pod
	services  map[string][]*corev1.Service
	workloads map[string][]*kube.Workload
	loose     map[string][]candidate
	callers   map[kube.Ref][]caller
	departed  map[string][]kube.Departure
	misses    map[missKey]miss
}

type labelKey struct{ namespace, key string }

func newSurvey(s *kube.Snapshot, o report.Options) *survey {
	return &survey{
		s: s, o: o,
		pods: map[labelKey]map[string][]*kube.Pod{}, services: map[string][]*corev1.Service{},
		loose: map[string][]candidate{}, misses: map[missKey]miss{},
	}
}

func refOf(service *corev1.Service) kube.Ref { return Named(service.Namespace, service.Name) }

func (v *survey) servicesIn(namespace string) []*corev1.Service {
	if _, ok := v.services[namespace]; !ok {
		v.services[namespace] = v.s.Services(namespace)
	}
	return v.services[namespace]
}

func (v *survey) podsLabelled(namespace, key, value string) []*kube.Pod {
	byValue := v.pods[labelKey{namespace, key}]
	if byValue == nil {
		byValue = map[string][]*kube.Pod{}
		for p := range v.s.PodsIn(namespace) {
			if has, ok := p.Labels[key]; ok && !inspect.Leaving(p) {
				byValue[has] = append(byValue[has], p)
			}
		}
		v.pods[labelKey{namespace, key}] = byValue
	}
	return byValue[value]
}

// backends lists the pods that a Service selects, and that are not leaving.
func (v *survey) backends(service *corev1.Service) []*kube.Pod {
	return v.selected(service.Namespace, service.Spec.Selector)
}

func (v *survey) selected(namespace string, selector map[string]string) (fewest []*kube.Pod) {
	for key, value := range selector {
		pods := v.podsLabelled(namespace, key, value)
		if len(pods) == 0 {
			return nil
		}
		if fewest == nil || len(pods) < len(fewest) {
			fewest = pods
		}
	}
	return slices.DeleteFunc(slices.Clone(fewest), func(p *kube.Pod) bool { return !matches(selector, p.Labels) })
}

func matches(selector, labels map[string]string) bool {
	for key, value := range selector {
		if has, ok := labels[key]; !ok || has != value {
			return false
		}
	}
	return len(selector) > 0
}

// workloadsIn lists a namespace's controllers, without those that stand for another of them.
func (v *survey) workloadsIn(namespace string) []*kube.Workload {
	if v.workloads == nil {
		v.workloads = map[string][]*kube.Workload{}
		for w := range v.s.CurrentWorkloads() {
			if w.Deleting.IsZero() && w.Template.Spec != nil && (w.Owner == nil || v.s.Workload(inspect.Controller(w.Meta)) == nil) {
				v.workloads[w.Namespace] = append(v.workloads[w.Namespace], w)
			}
		}
	}
	return v.workloads[namespace]
}

// templatesOf lists the workloads whose pods the Service would select.
func (v *survey) templatesOf(service *corev1.Service) (found []*kube.Workload) {
	for _, w := range v.workloadsIn(service.Namespace) {
		if matches(service.Spec.Selector, w.Template.Labels) {
			found = append(found, w)
		}
	}
	return found
}

// topOf names a workload as people know it: a ReplicaSet goes by its owner.
func topOf(w *kube.Workload) kube.Ref {
	if w.ReplicaSet != nil && w.Owner != nil {
		return inspect.Controller(w.Meta)
	}
	return w.Ref()
}

// podsOf lists the pods of a workload, or the pod itself, that are not leaving.
func podsOf(s *kube.Snapshot, ref kube.Ref) []*kube.Pod {
	if p := s.Pod(ref.Namespace, ref.Name); p != nil && ref.Kind == kube.KindPod {
		return inspect.LivePods([]*kube.Pod{p})
	}
	return inspect.LivePods(inspect.PodsUnder(s, ref))
}

// lastDeparture is the latest of a pod that the Service selected. Only the running bot knows of any.
func (v *survey) lastDeparture(service *corev1.Service) (kube.Departure, bool) {
	if v.departed == nil {
		v.departed = map[string][]kube.Departure{}
		for d := range v.s.EachDeparture(0) {
			v.departed[d.Pod.Namespace] = append(v.departed[d.Pod.Namespace], d)
		}
	}
	for _, d := range slices.Backward(v.departed[service.Namespace]) {
		if inspect.ServiceSelects(service, d.Pod) {
			return d, true
		}
	}
	return kube.Departure{}, false
}

// Knows reports whether the snapshot has all that there is of a kind in a namespace. A dump may be of other namespaces only.
func Knows(s *kube.Snapshot, kind kube.Kind, namespace string) bool {
	return s.Listed(kind) && s.Fresh(kind) && s.ReadsNamespace(namespace) && (s.Live || hasPods(s, namespace))
}
