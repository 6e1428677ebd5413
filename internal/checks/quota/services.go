package quota

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/service"
	"k8sdiag/kube"
)

// MissingService is a Service that does not exist, although something needs it.
type MissingService struct {
	Name     string
	NeededBy kube.Ref
	// Serves is the workload that it would lead to, if that is known.
	Serves kube.Ref
	Since  time.Time
}

func servicesUse(q *corev1.ResourceQuota) (_ inspect.QuotaUse, full bool) {
	for _, use := range inspect.QuotaUses(q) {
		if use.Counts(corev1.ResourceServices) && use.Full() {
			return use, true
		}
	}
	return inspect.QuotaUse{}, false
}

// RefusedServices lists, by name, the Services that are needed and missing while a quota has no room for them.
// A person or a deployer that is refused leaves no event, so this is inferred.
func RefusedServices(s *kube.Snapshot, ref kube.Ref) []MissingService {
	q := s.Quota(ref.Namespace, ref.Name)
	if _, full := servicesUse(q); !full || !s.Listed(kube.KindService) {
		return nil
	}
	missing := map[string]MissingService{}
	need := func(name string, by, serves kube.Ref, since time.Time) {
		if _, known := missing[name]; !known && name != "" && s.Service(ref.Namespace, name) == nil {
			missing[name] = MissingService{name, by, serves, inspect.Later(since, q.CreationTimestamp.Time)}
		}
	}
	for _, ingress := range s.Ingresses(ref.Namespace) {
		for _, backend := range service.Backends(ingress) {
			need(backend.Name, kube.Ref{Kind: kube.KindIngress, Namespace: ref.Namespace, Name: ingress.Name}, kube.Ref{}, ingress.CreationTimestamp.Time)
		}
	}
	running := servers(s, ref.Namespace)
	for _, caller := range running {
		for _, address := range caller.Template.Spec.Addresses {
			// Settings often name what is not installed. That is needed only if its pods are there.
			to := service.Resolve(s, ref.Namespace, caller.Template.Spec, address.Host)
			if to.Namespace != ref.Namespace || s.Has(to.Ref) {
				continue
			}
			if i := slices.IndexFunc(running, func(w *kube.Workload) bool { return w != caller && goesBy(w, to.Name) && !exposed(s, w) }); i >= 0 {
				need(to.Name, caller.Ref(), running[i].Ref(), inspect.Later(caller.Created, running[i].Created))
			}
		}
		if set := caller.StatefulSet; set != nil && inspect.Replicas(caller) > 1 && caller.Created.After(q.CreationTimestamp.Time) {
			need(set.Spec.ServiceName, caller.Ref(), caller.Ref(), caller.Created)
		}
	}
	return slices.SortedFunc(maps.Values(missing), func(a, b MissingService) int { return cmp.Compare(a.Name, b.Name) })
}

// servers lists a namespace's workloads that are meant to keep running.
func servers(s *kube.Snapshot, namespace string) (running []*kube.Workload) {
	for w := range s.CurrentWorkloads() {
		if w.Namespace == namespace && w.Deleting.IsZero() && (w.DaemonSet != nil || (w.Deployment != nil || w.StatefulSet != nil) && inspect.Replicas(w) > 0) {
			running = append(running, w)
		}
	}
	return running
}

func goesBy(w *kube.Workload, name string) bool {
	return w.Name == name || w.Template.Labels["app"] == name || w.Template.Labels["app.kubernetes.io/name"] == name
}

func exposed(s *kube.Snapshot, w *kube.Workload) bool {
	pod := &kube.Pod{Meta: kube.Meta{Namespace: w.Namespace, Labels: w.Template.Labels}}
	return slices.ContainsFunc(s.Services(w.Namespace), func(other *corev1.Service) bool { return inspect.ServiceSelects(other, pod) })
}
