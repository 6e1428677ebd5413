package kube

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/cluster/cow"
)

// Pod finds a pod.
func (s *Snapshot) Pod(namespace, name string) *Pod { return s.pods.get(objectKey{namespace, name}) }

// Pods walks all pods.
func (s *Snapshot) Pods() iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, namespace := range s.PodNamespaces() {
			for pod := range s.pods.byNamespace.Get(namespace).All() {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

// PodsIn walks the pods of one namespace.
func (s *Snapshot) PodsIn(namespace string) iter.Seq[*Pod] {
	return s.pods.byNamespace.Get(namespace).All()
}

// PodsNamed walks the pods of one namespace whose names start with a prefix.
func (s *Snapshot) PodsNamed(namespace, prefix string) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for pod := range s.pods.byNamespace.Get(namespace).From(objectKey{namespace, prefix}.amongPods) {
			if !strings.HasPrefix(pod.Name, prefix) || !yield(pod) {
				return
			}
		}
	}
}

// PodNamespaces lists the namespaces that have pods. A dump with only one was
// probably taken without -A, and then lacks pods that fill the nodes.
func (s *Snapshot) PodNamespaces() []string {
	return slices.Sorted(slices.Values(s.pods.byNamespace.Keys()))
}

// PodsOn lists the pods bound to a node, finished ones too.
func (s *Snapshot) PodsOn(node string) []*Pod { return s.pods.byNode.Get(node).Slice() }

// PodsOf lists the pods whose direct controller has that kind and name.
func (s *Snapshot) PodsOf(owner Ref) []*Pod { return s.pods.byOwner.Get(owner).Slice() }

// PendingPods lists the pods in phase Pending, bound or not.
func (s *Snapshot) PendingPods() []*Pod { return s.pods.pending.Slice() }

// NominatedTo lists the unbound pods for which the scheduler is making room on a node.
func (s *Snapshot) NominatedTo(node string) []*Pod { return s.pods.nominated.Get(node).Slice() }

// TroubledPods lists the unfinished pods that are not Ready or have restarted.
func (s *Snapshot) TroubledPods() []*Pod { return s.pods.troubled.Slice() }

// PodsWithAntiAffinity lists the unfinished pods, bound or nominated, that have required anti-affinity terms.
func (s *Snapshot) PodsWithAntiAffinity() []*Pod { return s.pods.antiAffinity.Slice() }

// Requested sums the requests of a node's unfinished pods. Its Pods is their number.
func (s *Snapshot) Requested(node string) Resources { return s.pods.requested.Get(node) }

// podIndex keeps what answers need up to date, so that their cost follows the
// number of problems and not of pods.
type podIndex struct {
	byNamespace, byNode, nominated  cow.Groups[string, *Pod]
	byOwner                         cow.Groups[Ref, *Pod]
	pending, troubled, antiAffinity cow.List[*Pod]
	requested                       cow.Map[string, Resources]
}

func (x *podIndex) get(key objectKey) *Pod {
	return x.byNamespace.Get(key.namespace).Get(key.amongPods)
}

func (x *podIndex) update(g cow.Generation, pod *Pod) bool {
	key := keyOfObject(pod)
	old := x.get(key)
	if old != nil && reflect.DeepEqual(old, pod) {
		return false
	}
	x.byNamespace.Put(g, key.namespace, key.amongPods, pod)
	x.reindex(g, key, old, pod)
	return true
}

func (x *podIndex) remove(g cow.Generation, key objectKey) bool {
	x.reindex(g, key, x.get(key), nil)
	return x.byNamespace.Remove(g, key.namespace, key.amongPods)
}

// podPlaces says in which indexes a pod is.
type podPlaces struct {
	node, nominated                 string
	owner                           Ref
	pending, troubled, antiAffinity bool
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
		places.antiAffinity = len(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	}
	return places
}

// reindex moves a pod from where old was to where it belongs. Either may be nil.
func (x *podIndex) reindex(g cow.Generation, key objectKey, old, pod *Pod) {
	from, to := placesOf(old), placesOf(pod)
	regroup(g, &x.byNode, key, pod, from.node, to.node)
	regroup(g, &x.nominated, key, pod, from.nominated, to.nominated)
	regroup(g, &x.byOwner, key, pod, from.owner, to.owner)
	relist(g, &x.pending, key, pod, from.pending, to.pending)
	relist(g, &x.troubled, key, pod, from.troubled, to.troubled)
	relist(g, &x.antiAffinity, key, pod, from.antiAffinity, to.antiAffinity)
	// Most writes are to the status, and leave the node's total as it is.
	if old == nil || pod == nil || old.Spec != pod.Spec || from.node != to.node || old.Finished() != pod.Finished() {
		x.count(g, old, -1)
		x.count(g, pod, 1)
	}
}

// regroup takes a pod from one group to another. The zero key stands for no group.
func regroup[K comparable](g cow.Generation, groups *cow.Groups[K, *Pod], key objectKey, pod *Pod, from, to K) {
	var none K
	if from != none && from != to {
		groups.Remove(g, from, key.amongPods)
	}
	if to != none {
		groups.Put(g, to, key.amongPods, pod)
	}
}

func relist(g cow.Generation, list *cow.List[*Pod], key objectKey, pod *Pod, was, is bool) {
	if is {
		list.Put(g, key.amongPods, pod)
	} else if was {
		list.Remove(g, key.amongPods)
	}
}

func (x *podIndex) count(g cow.Generation, pod *Pod, sign int64) {
	if pod == nil || pod.NodeName == "" || pod.Finished() {
		return
	}
	if total := plusPod(x.requested.Get(pod.NodeName), pod.Spec.Requests, sign); total.Pods == 0 {
		x.requested.Delete(g, pod.NodeName)
	} else {
		x.requested.Set(g, pod.NodeName, total)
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
