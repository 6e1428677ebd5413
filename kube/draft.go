package kube

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"k8sdiag/internal/cluster/cow"
	"k8sdiag/internal/cluster/model"
)

// Draft is a snapshot with changes that are only thought of. They do not alter which kinds it covers.
type Draft struct {
	*Snapshot
}

// Draft returns a copy to change, in constant time. It counts as a read, and is valid until the next write to s.
func (s *Snapshot) Draft() Draft {
	draft := *s
	draft.snapshotContents = new(*s.snapshotContents)
	draft.compactor, draft.cacheJournal, draft.generation = model.Compactor{}, s.Journal, cow.NewGeneration()
	return Draft{&draft}
}

// Add adds or replaces an object.
func (d Draft) Add(obj runtime.Object) {
	if kind, typed := model.Typed(obj); kind != nil {
		d.put(typed)
	}
}

// SetPod adds or replaces a pod.
func (d Draft) SetPod(p *Pod) { d.pods.update(d.generation, p) }

// RemovePod removes a pod.
func (d Draft) RemovePod(p *Pod) { d.pods.remove(d.generation, keyOfObject(p)) }

// SetNode adds or replaces a node.
func (d Draft) SetNode(n *Node) { d.putNode(n) }

// SetWorkload adds or replaces a controller.
func (d Draft) SetWorkload(w *Workload) { d.putObject(w.Kind, w) }

// Bind adds or replaces a claim and a volume, bound to each other.
func (d Draft) Bind(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) {
	claim, volume = claim.DeepCopy(), volume.DeepCopy()
	claim.Spec.VolumeName, claim.Status.Phase = volume.Name, corev1.ClaimBound
	volume.Spec.ClaimRef, volume.Status.Phase = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}, corev1.VolumeBound
	d.put(claim)
	d.put(volume)
}
