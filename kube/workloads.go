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
	return find[*Workload](s, ref.Kind, ref.Namespace, ref.Name)
}

// Workloads walks all controllers, kind by kind.
func (s *Snapshot) Workloads() iter.Seq[*Workload] {
	return func(yield func(*Workload) bool) {
		for _, kind := range model.WorkloadKinds {
			for w := range s.objects.Get(kind).All() {
				if !yield(w.(*Workload)) {
					return
				}
			}
		}
	}
}

// Children lists the controllers that another owns: a Deployment's ReplicaSets, a CronJob's Jobs.
func (s *Snapshot) Children(owner Ref) []*Workload {
	return slices.Clone(s.children.Get(owner).Slice())
}

// indexChild follows a change of an object, if it is a workload. Either state may be nil.
func (s *Snapshot) indexChild(old, obj model.Object) {
	if w, ok := old.(*Workload); ok {
		s.children.Remove(s.generation, ownerRef(&w.Meta), amongSiblings(w))
	}
	if w, ok := obj.(*Workload); ok && w.Owner != nil {
		s.children.Put(s.generation, ownerRef(&w.Meta), amongSiblings(w), w)
	}
}

func amongSiblings(w *Workload) cow.Position[*Workload] {
	return func(other *Workload) int {
		return cmp.Or(slices.Index(model.WorkloadKinds, other.Kind)-slices.Index(model.WorkloadKinds, w.Kind), strings.Compare(other.Name, w.Name))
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
