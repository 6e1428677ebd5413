package kube

import (
	"iter"
	"strings"

	"k8sdiag/internal/cluster/model"
)

// maxOwnerDepth ends the walk up a chain of owners that loops.
const maxOwnerDepth = 8

// Workload finds a controller.
func (s *Snapshot) Workload(ref Ref) *Workload {
	if index := s.workloads[ref.Kind]; index != nil {
		return index.get(objectKey{ref.Namespace, ref.Name})
	}
	return nil
}

// Workloads walks all controllers, kind by kind.
func (s *Snapshot) Workloads() iter.Seq[*Workload] {
	return func(yield func(*Workload) bool) {
		for _, kind := range model.WorkloadKinds {
			for _, w := range s.workloads[kind].ordered {
				if !yield(w) {
					return
				}
			}
		}
	}
}

// Children lists the controllers that another owns: a Deployment's ReplicaSets, a CronJob's Jobs.
func (s *Snapshot) Children(owner Ref) []*Workload {
	var children []*Workload
	for _, kind := range model.WorkloadKinds {
		children = append(children, s.workloads[kind].byOwner[owner]...)
	}
	return children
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

// workloadIndex holds the controllers of one kind.
type workloadIndex struct {
	ordered[*Workload]
	byOwner grouped[Ref, *Workload]
}

func newWorkloadIndexes() map[Kind]*workloadIndex {
	indexes := map[Kind]*workloadIndex{}
	for _, kind := range model.WorkloadKinds {
		indexes[kind] = &workloadIndex{byOwner: grouped[Ref, *Workload]{}}
	}
	return indexes
}

func (s *snapshotContents) putWorkload(w *Workload) bool {
	x, key := s.workloads[w.Kind], keyOfObject(w)
	var oldOwner Ref
	if old := x.get(key); old != nil {
		oldOwner = ownerRef(&old.Meta)
	}
	if !x.update(w) {
		return false
	}
	x.byOwner.move(key, w, oldOwner, ownerRef(&w.Meta))
	return true
}

func (x *workloadIndex) remove(key objectKey) bool {
	if old := x.get(key); old != nil {
		x.byOwner.remove(ownerRef(&old.Meta), key)
	}
	return x.ordered.remove(key)
}
