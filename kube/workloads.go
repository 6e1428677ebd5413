package kube

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"k8sdiag/internal/cluster/cow"
	"k8sdiag/internal/cluster/model"
)

// maxOwnerDepth ends the walk up a chain of owners that loops.
const maxOwnerDepth = 8

// Workload finds a controller.
func (s *Snapshot) Workload(ref Ref) *Workload {
	return asWorkload(find[model.Object](s, ref.Kind, ref.Namespace, ref.Name))
}

func asWorkload(obj model.Object) *Workload {
	if retired, ok := obj.(*model.Retired); ok {
		return retired.Workload()
	}
	w, _ := obj.(*Workload)
	return w
}

// Workloads walks all controllers, kind by kind.
func (s *Snapshot) Workloads() iter.Seq[*Workload] { return s.workloads(true) }

// CurrentWorkloads is Workloads without the empty ReplicaSets of Deployments that were read, and so is far quicker.
func (s *Snapshot) CurrentWorkloads() iter.Seq[*Workload] {
	return s.workloads(!s.Covers(KindDeployment))
}

func (s *Snapshot) workloads(withRetired bool) iter.Seq[*Workload] {
	return func(yield func(*Workload) bool) {
		for _, kind := range model.WorkloadKinds {
			for obj := range s.objects.Get(kind).All() {
				if _, retired := obj.(*model.Retired); (withRetired || !retired) && !yield(asWorkload(obj)) {
					return
				}
			}
		}
	}
}

// Children lists the controllers that another owns: a Deployment's ReplicaSets, a CronJob's Jobs.
func (s *Snapshot) Children(owner Ref) (children []*Workload) {
	for obj := range s.children.Get(owner).All() {
		children = append(children, asWorkload(obj))
	}
	return children
}

// CurrentChildren is Children without a Deployment's empty ReplicaSets.
func (s *Snapshot) CurrentChildren(owner Ref) (children []*Workload) {
	for obj := range s.children.Get(owner).All() {
		if w, ok := obj.(*Workload); ok {
			children = append(children, w)
		}
	}
	return children
}

// ChildRefs names the Children, which is quicker than reading them.
func (s *Snapshot) ChildRefs(owner Ref) (refs []Ref) {
	for obj := range s.children.Get(owner).All() {
		child, _ := lineageOf(obj)
		refs = append(refs, child)
	}
	return refs
}

// lineageOf names a controller and its owner. The owner is zero for any other object, and for nil.
func lineageOf(obj model.Object) (child, owner Ref) {
	switch w := obj.(type) {
	case *Workload:
		return w.Ref(), ownerRef(&w.Meta)
	case *model.Retired:
		return Ref{Kind: KindReplicaSet, Namespace: w.Namespace, Name: w.Name}, Ref{Kind: w.Owner.Kind, Namespace: w.Namespace, Name: w.Owner.Name}
	}
	return Ref{}, Ref{}
}

// indexChild follows a change of an object, if it is a workload. Either state may be nil.
func (s *Snapshot) indexChild(old, obj model.Object) {
	if child, owner := lineageOf(old); owner != (Ref{}) {
		s.children.Remove(s.generation, owner, amongSiblings(child))
	}
	if child, owner := lineageOf(obj); owner != (Ref{}) {
		s.children.Put(s.generation, owner, amongSiblings(child), obj)
	}
}

func amongSiblings(child Ref) cow.Position[model.Object] {
	return func(obj model.Object) int {
		other, _ := lineageOf(obj)
		return cmp.Or(slices.Index(model.WorkloadKinds, other.Kind)-slices.Index(model.WorkloadKinds, child.Kind), strings.Compare(other.Name, child.Name))
	}
}

// TopOwner names the last controller in a pod's chain of owners, which may be
// of a kind that the model lacks. A bare or static pod is its own top owner.
func (s *Snapshot) TopOwner(p *Pod) Ref {
	if p.Owner == nil || p.Owner.Kind == KindNode {
		return p.Ref()
	}
	top := ownerRef(&p.Meta)
	if top.Kind == KindReplicaSet && s.Workload(top) == nil {
		top = ownerByTemplateHash(top, p.Labels)
	}
	for range maxOwnerDepth {
		w := s.Workload(top)
		if w == nil || w.Owner == nil {
			break
		}
		top = ownerRef(&w.Meta)
	}
	return top
}

// ownerByTemplateHash names the owner of a ReplicaSet that is not at hand: not
// covered, deleted, or not yet delivered by its own watch.
func ownerByTemplateHash(replicaSet Ref, podLabels map[string]string) Ref {
	for _, owner := range []struct {
		kind  Kind
		label string
	}{{KindDeployment, "pod-template-hash"}, {"Rollout", "rollouts-pod-template-hash"}} {
		if hash := podLabels[owner.label]; hash != "" {
			if name, found := strings.CutSuffix(replicaSet.Name, "-"+hash); found {
				return Ref{Kind: owner.kind, Namespace: replicaSet.Namespace, Name: name}
			}
		}
	}
	return replicaSet
}

// ownerRef is the zero Ref for an object without a controller.
func ownerRef(m *Meta) Ref {
	if m.Owner == nil {
		return Ref{}
	}
	return Ref{Kind: m.Owner.Kind, Namespace: m.Namespace, Name: m.Owner.Name}
}
