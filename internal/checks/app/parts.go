package app

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"k8sdiag/internal/checks/autoscaler"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/service"
	"k8sdiag/kube"
)

// parts are the objects of one app, in the order in which they were reached.
type parts struct {
	s    *kube.Snapshot
	all  []kube.Ref
	seen map[kube.Ref]bool
	// services is shared by all its workloads, of which a namespace may have thousands.
	services *service.Index
	// pods counts those of its workloads.
	pods int
}

// partsOf walks from any object to its app's workloads, and from those to all that they use and that leads to them.
func partsOf(s *kube.Snapshot, ref kube.Ref) *parts {
	p := &parts{s: s, seen: map[kube.Ref]bool{}, services: service.NewIndex(s)}
	p.add(ref)
	for _, workload := range p.workloadsOf(ref) {
		p.addWorkload(workload)
	}
	if ref.Kind != kube.KindIngress {
		p.addIngresses()
	}
	if ref.Namespace != "" && s.Namespace(ref.Namespace) != nil {
		p.add(kube.Ref{Kind: kube.KindNamespace, Name: ref.Namespace})
	}
	return p
}

func (p *parts) add(refs ...kube.Ref) {
	for _, ref := range refs {
		if !p.seen[ref] {
			p.seen[ref], p.all = true, append(p.all, ref)
		}
	}
}

func (p *parts) named(kind kube.Kind) (names []string) {
	for _, ref := range p.all {
		if ref.Kind == kind {
			names = append(names, ref.Name)
		}
	}
	return names
}

// workloadsOf also adds the objects that lie on the way to them.
func (p *parts) workloadsOf(ref kube.Ref) (workloads []kube.Ref) {
	s := p.s
	switch ref.Kind {
	case kube.KindIngress:
		for _, service := range backends(s.Ingress(ref.Namespace, ref.Name)) {
			if s.Service(service.Namespace, service.Name) != nil {
				p.add(service)
				workloads = append(workloads, p.workloadsOf(service)...)
			}
		}
	case kube.KindService:
		return service.Behind(s, ref)
	case kube.KindAutoscaler:
		if workload := inspect.ScaleTarget(s.Autoscaler(ref.Namespace, ref.Name)); Exists(s, workload) {
			return []kube.Ref{workload}
		}
	case kube.KindClaim:
		for pod := range s.PodsIn(ref.Namespace) {
			if !pod.Finished() && slices.Contains(claimsOf(s, pod), ref) {
				workloads = append(workloads, s.TopOwner(pod))
			}
		}
	case kube.KindPod:
		return []kube.Ref{s.TopOwner(s.Pod(ref.Namespace, ref.Name))}
	case kube.KindNamespace:
		return p.contentsOf(ref.Name)
	case kube.KindNode, kube.KindVolume, kube.KindQuota, kube.KindValidatingWebhooks, kube.KindMutatingWebhooks:
	default:
		return []kube.Ref{ref}
	}
	return workloads
}

// contentsOf leaves out the Services that belong to no workload: those are unused.
func (p *parts) contentsOf(namespace string) (workloads []kube.Ref) {
	for _, kind := range []kube.Kind{kube.KindIngress, kube.KindAutoscaler, kube.KindClaim, kube.KindQuota} {
		for ref := range p.s.Refs(kind) {
			if ref.Namespace == namespace {
				p.add(ref)
			}
		}
	}
	for w := range p.s.CurrentWorkloads() {
		if w.Namespace == namespace && (w.Owner == nil || p.s.Workload(inspect.Controller(w.Meta)) == nil && w.ReplicaSet == nil) {
			workloads = append(workloads, w.Ref())
		}
	}
	for pod := range p.s.PodsIn(namespace) {
		if owner := p.s.TopOwner(pod); p.s.Workload(owner) == nil && len(p.ownedBy(owner)) == 0 && !slices.Contains(workloads, owner) {
			workloads = append(workloads, owner)
		}
	}
	return workloads
}

// ownedBy lists the workloads that an operator's object owns. A ReplicaSet is only a revision of its owner.
func (p *parts) ownedBy(ref kube.Ref) (workloads []kube.Ref) {
	if p.s.Workload(ref) != nil {
		return nil
	}
	for _, child := range p.s.Children(ref) {
		if child.ReplicaSet == nil {
			workloads = append(workloads, child.Ref())
		}
	}
	return workloads
}

func (p *parts) addWorkload(ref kube.Ref) {
	s := p.s
	if p.seen[ref] && ref != p.all[0] {
		return
	}
	p.add(ref)
	pods := inspect.PodsUnder(s, ref)
	if owned := p.ownedBy(ref); len(owned) > 0 {
		pods = s.PodsOf(ref)
		for _, child := range owned {
			p.addWorkload(child)
		}
	} else if pod := s.Pod(ref.Namespace, ref.Name); pod != nil && ref.Kind == kube.KindPod {
		pods = append(pods, pod)
	}
	p.add(p.services.Of(ref)...)
	p.add(autoscaler.Of(s, ref)...)
	for _, pod := range pods {
		if !pod.Deleting.IsZero() && pod.Deleting.Before(s.Now) {
			// Its controller no longer counts it.
			p.add(pod.Ref())
		}
		if pod.Finished() {
			continue
		}
		p.pods++
		p.add(claimsOf(s, pod)...)
		if n := s.Node(pod.NodeName); n != nil {
			p.add(n.Ref())
		}
	}
}

func (p *parts) addIngresses() {
	for _, ingress := range p.s.Ingresses(p.all[0].Namespace) {
		if slices.ContainsFunc(backends(ingress), func(service kube.Ref) bool { return p.seen[service] }) {
			p.add(kube.Ref{Kind: kube.KindIngress, Namespace: ingress.Namespace, Name: ingress.Name})
		}
	}
}

func backends(ingress *networkingv1.Ingress) (services []kube.Ref) {
	for _, backend := range service.Backends(ingress) {
		services = append(services, service.Named(ingress.Namespace, backend.Name))
	}
	return services
}

// claimsOf lists those of a pod's claims that exist. The pod's own check tells of one that is missing.
func claimsOf(s *kube.Snapshot, pod *kube.Pod) (claims []kube.Ref) {
	for i := range pod.Spec.Volumes {
		if name := inspect.ClaimName(pod, &pod.Spec.Volumes[i]); s.Claim(pod.Namespace, name) != nil {
			claims = append(claims, kube.Ref{Kind: kube.KindClaim, Namespace: pod.Namespace, Name: name})
		}
	}
	return claims
}

// Exists reports whether there is anything to explain: the object itself, or pods or workloads that it owns.
func Exists(s *kube.Snapshot, ref kube.Ref) bool {
	if len(s.ChildRefs(ref)) > 0 || len(inspect.PodsUnder(s, ref)) > 0 && !s.Listed(ref.Kind) {
		return true
	}
	if ref.Kind == kube.KindNamespace && !s.Listed(ref.Kind) {
		return slices.Contains(s.PodNamespaces(), ref.Name)
	}
	return s.Has(ref)
}
