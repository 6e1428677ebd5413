package model

import (
	"maps"
	"slices"
	"sync"
	"weak"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Retired is a Deployment's ReplicaSet that has no pods and wants none. A cluster has ten of these for
// each that is in use, and they are read only to compare revisions, so they stay packed until then.
type Retired struct {
	Namespace, Name string
	Owner           *Owner
	// packed is the ReplicaSet in protobuf, without its name, its owner, and its template's spec and annotations.
	packed      string
	spec        specParts
	annotations map[string]uint64

	mu       sync.Mutex
	unpacked weak.Pointer[Workload]
}

// GetNamespace returns the namespace, as API objects do.
func (r *Retired) GetNamespace() string { return r.Namespace }

// GetName returns the name, as API objects do.
func (r *Retired) GetName() string { return r.Name }

func (c *Compactor) replicaSetOrRetired(in *appsv1.ReplicaSet) Object {
	owner, wanted := c.owner(&in.ObjectMeta), in.Spec.Replicas
	if owner == nil || owner.Kind != KindDeployment || wanted == nil || *wanted > 0 || in.Status.Replicas > 0 || len(in.Status.Conditions) > 0 || in.DeletionTimestamp != nil {
		return c.replicaSet(in)
	}
	rest := appsv1.ReplicaSet{Spec: in.Spec, Status: in.Status, ObjectMeta: metav1.ObjectMeta{
		UID: in.UID, Generation: in.Generation, CreationTimestamp: in.CreationTimestamp, Labels: in.Labels, Annotations: c.annotations(in.Annotations, keepsAnnotation),
	}}
	rest.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: in.Spec.Template.Labels}}
	c.fingerprint(&rest) // which leaves it encoded in the buffer
	r := &Retired{Namespace: c.text(in.Namespace), Name: in.Name, Owner: owner, packed: string(c.buffer)}
	r.spec, r.annotations = c.parts(&in.Spec.Template.Spec), c.digestsOf(in.Spec.Template.Annotations)
	return r
}

// Workload unpacks the ReplicaSet. Calls return the same one for as long as somebody holds it.
func (r *Retired) Workload() *Workload {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.unpacked.Value(); w != nil {
		return w
	}
	var in appsv1.ReplicaSet
	_ = in.Unmarshal([]byte(r.packed)) // it is our own
	w := &Workload{
		Meta: Meta{
			Namespace: r.Namespace, Name: r.Name, UID: string(in.UID), Labels: in.Labels, Annotations: in.Annotations,
			Owner: r.Owner, Generation: in.Generation, Created: in.CreationTimestamp.UTC(),
		},
		Kind: KindReplicaSet, Selector: in.Spec.Selector,
		Template: Template{Labels: in.Spec.Template.Labels, Annotations: r.annotations, Spec: r.spec.assemble()},
	}
	in.Spec.Template = corev1.PodTemplateSpec{}
	w.ReplicaSet = &State[appsv1.ReplicaSetSpec, appsv1.ReplicaSetStatus]{in.Spec, in.Status}
	r.unpacked = weak.Make(w)
	return w
}

// Same reports whether two states of one ReplicaSet are equal.
func (r *Retired) Same(other *Retired) bool {
	return r.packed == other.packed && *r.Owner == *other.Owner && maps.Equal(r.annotations, other.annotations) &&
		r.spec.rest.key == other.spec.rest.key && r.spec.inits == other.spec.inits &&
		slices.EqualFunc(r.spec.containers, other.spec.containers, func(a, b containerPart) bool {
			return a.image == b.image && a.body.key == b.body.key && a.digests == b.digests
		})
}
