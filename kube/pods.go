package kube

import (
	"iter"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Pod finds a pod.
func (s *Snapshot) Pod(namespace, name string) *Pod { return s.pods.get(objectKey{namespace, name}) }

// Pods walks all pods.
func (s *Snapshot) Pods() iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, namespace := range s.PodNamespaces() {
			for _, pod := range s.pods.byNamespace[namespace] {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

// PodsIn walks the pods of one namespace.
func (s *Snapshot) PodsIn(namespace string) iter.Seq[*Pod] {
	return slices.Values(s.pods.byNamespace[namespace].all())
}

// PodNamespaces lists the namespaces that have pods. A dump with only one was
// probably taken without -A, and then lacks pods that fill the nodes.
func (s *Snapshot) PodNamespaces() []string { return slices.Sorted(maps.Keys(s.pods.byNamespace)) }

// PodsOn lists the pods bound to a node, finished ones too.
func (s *Snapshot) PodsOn(node string) []*Pod { return s.pods.byNode[node].all() }

// PodsOf lists the pods whose direct controller has that kind and name.
func (s *Snapshot) PodsOf(owner Ref) []*Pod { return s.pods.byOwner[owner].all() }

// PendingPods lists the pods in phase Pending, bound or not.
func (s *Snapshot) PendingPods() []*Pod { return s.pods.pending.all() }

// NominatedTo lists the unbound pods for which the scheduler is making room on a node.
func (s *Snapshot) NominatedTo(node string) []*Pod { return s.pods.nominated[node].all() }

// TroubledPods lists the unfinished pods that are not Ready or have restarted.
func (s *Snapshot) TroubledPods() []*Pod { return s.pods.troubled.all() }

// PodsWithAntiAffinity lists the unfinished pods, bound or nominated, that have required anti-affinity terms.
func (s *Snapshot) PodsWithAntiAffinity() []*Pod { return s.pods.repelling.all() }

// Requested sums the requests of a node's unfinished pods. Its Pods is their number.
func (s *Snapshot) Requested(node string) Resources { return s.pods.requested[node] }

// podIndex keeps what answers need up to date, so that their cost follows the
// number of problems and not of pods.
type podIndex struct {
	byNamespace, byNode, nominated grouped[string, *Pod]
	byOwner                        grouped[Ref, *Pod]
	pending, troubled, repelling   ordered[*Pod]
	requested                      map[string]Resources
}

func newPodIndex() podIndex {
	return podIndex{
		byNamespace: grouped[string, *Pod]{}, byNode: grouped[string, *Pod]{}, nominated: grouped[string, *Pod]{},
		byOwner: grouped[Ref, *Pod]{}, requested: map[string]Resources{},
	}
}

func (x *podIndex) get(key objectKey) *Pod { return x.byNamespace[key.namespace].get(key) }

func (x *podIndex) update(pod *Pod) bool {
	old := x.get(keyOfObject(pod))
	if old != nil && reflect.DeepEqual(old, pod) {
		return false
	}
	x.byNamespace.put(pod.Namespace, pod)
	x.reindex(keyOfObject(pod), old, pod)
	return true
}

func (x *podIndex) remove(key objectKey) bool {
	old := x.get(key)
	if old == nil {
		return false
	}
	x.byNamespace.remove(key.namespace, key)
	x.reindex(key, old, nil)
	return true
}

func (x *podIndex) keys() iter.Seq[objectKey] {
	return func(yield func(objectKey) bool) {
		for _, pods := range x.byNamespace {
			for key := range pods.keys() {
				if !yield(key) {
					return
				}
			}
		}
	}
}

// podPlaces says in which indexes a pod stands.
type podPlaces struct {
	node, nominated              string
	owner                        Ref
	pending, troubled, repelling bool
}

func placesOf(p *Pod) podPlaces {
	if p == nil {
		return podPlaces{}
	}
	places := podPlaces{node: p.NodeName, owner: ownerRef(&p.Meta), pending: p.Phase == corev1.PodPending}
	if p.Finished() {
		return places
	}
	if p.NodeName == "" {
		places.nominated = p.NominatedNode
	}
	restarted := func(c ContainerStatus) bool { return c.Restarts > 0 }
	places.troubled = !p.Ready() || slices.ContainsFunc(p.Containers, restarted) || slices.ContainsFunc(p.InitContainers, restarted)
	if affinity := p.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil && (p.NodeName != "" || p.NominatedNode != "") {
		places.repelling = len(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	}
	return places
}

// reindex moves a pod from where old stood to where it belongs. Either may be nil.
func (x *podIndex) reindex(key objectKey, old, pod *Pod) {
	from, to := placesOf(old), placesOf(pod)
	x.byNode.move(key, pod, from.node, to.node)
	x.nominated.move(key, pod, from.nominated, to.nominated)
	x.byOwner.move(key, pod, from.owner, to.owner)
	x.pending.move(key, pod, from.pending, to.pending)
	x.troubled.move(key, pod, from.troubled, to.troubled)
	x.repelling.move(key, pod, from.repelling, to.repelling)
	x.count(old, -1)
	x.count(pod, 1)
}

func (x *podIndex) count(pod *Pod, sign int64) {
	if pod == nil || pod.NodeName == "" || pod.Finished() {
		return
	}
	if total := plusPod(x.requested[pod.NodeName], pod.Spec.Requests, sign); total.Pods == 0 {
		delete(x.requested, pod.NodeName)
	} else {
		x.requested[pod.NodeName] = total
	}
}

// plusPod returns the total with one pod's requests added (sign 1) or taken away (sign -1).
// It copies Scalar before changing it, so that totals handed out earlier stay as they were.
func plusPod(r Resources, requests Resources, sign int64) Resources {
	r.MilliCPU += sign * requests.MilliCPU
	r.Memory += sign * requests.Memory
	r.EphemeralStorage += sign * requests.EphemeralStorage
	r.Pods += sign
	if len(requests.Scalar) == 0 {
		return r
	}
	scalar := make(map[corev1.ResourceName]int64, len(r.Scalar)+len(requests.Scalar))
	maps.Copy(scalar, r.Scalar)
	for name, amount := range requests.Scalar {
		if scalar[name] += sign * amount; scalar[name] == 0 {
			delete(scalar, name)
		}
	}
	if r.Scalar = scalar; len(scalar) == 0 {
		r.Scalar = nil
	}
	return r
}
