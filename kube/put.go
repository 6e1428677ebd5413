package kube

import (
	"reflect"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/watch"
	"k8sdiag/internal/cluster/writes"
)

// Put adds or replaces an object, typed or unstructured, and marks its kind as
// covered. It ignores the kinds that the model lacks. It records no history:
// for that, use NewReplayCache.
func (s *Snapshot) Put(obj runtime.Object) {
	if kind, typed := model.Typed(obj); kind != nil {
		s.put(typed)
		s.SetCovered(kind.Kind)
	}
}

// Delete removes an object.
func (s *Snapshot) Delete(obj runtime.Object) {
	if kind, typed := model.Typed(obj); kind != nil {
		s.remove(kind.Kind, keyOfObject(typed))
	}
}

// put reports whether anything but a heartbeat changed.
func (s *Snapshot) put(obj model.APIObject) bool {
	c := &s.compactor
	switch obj := obj.(type) {
	case *corev1.Pod:
		return s.pods.update(s.generation, c.Pod(obj))
	case *watch.Pod:
		return s.pods.update(s.generation, c.PodWith(&obj.Pod, obj.Compact))
	case *corev1.Node:
		if s.Journal != s.cacheJournal {
			writes.RecordNode(s.Journal, time.Time{}, "list", obj)
		}
		return s.putNode(c.Node(obj))
	case *corev1.Event:
		e := c.Event(obj)
		return e != nil && s.events.update(s.generation, e)
	case *coordinationv1.Lease:
		if obj.Spec.RenewTime != nil {
			lease := nodeLease{renewed: obj.Spec.RenewTime.UTC()}
			if seconds := obj.Spec.LeaseDurationSeconds; seconds != nil {
				lease.duration = time.Duration(*seconds) * time.Second
			}
			s.leases.Set(s.generation, keyOfObject(obj), lease)
		}
		return false
	}
	kind, compact := c.Compact(obj)
	return compact != nil && s.putObject(kind, compact)
}

func (s *Snapshot) putNode(node *Node) bool {
	key := keyOfObject(node)
	old := s.nodes.Get(key.amongNodes)
	s.nodes.Put(s.generation, key.amongNodes, node)
	if old == nil {
		return true
	}
	withHeartbeat := *old
	withHeartbeat.Heartbeat = node.Heartbeat
	return !reflect.DeepEqual(&withHeartbeat, node)
}

// remove reports whether the object was there.
func (s *Snapshot) remove(kind Kind, key objectKey) bool {
	s.alterations.Delete(s.generation, Ref{Kind: kind, Namespace: key.namespace, Name: key.name})
	switch kind {
	case KindPod:
		return s.pods.remove(s.generation, key)
	case KindNode:
		return s.nodes.Remove(s.generation, key.amongNodes)
	case KindEvent:
		return s.events.remove(s.generation, key)
	case KindLease:
		return s.leases.Delete(s.generation, key)
	}
	return s.removeObject(kind, key)
}

// keys names the objects of a kind, in no particular order.
func (s *Snapshot) keys(kind Kind) (keys []objectKey) {
	switch kind {
	case KindPod:
		for pod := range s.Pods() {
			keys = append(keys, keyOfObject(pod))
		}
	case KindNode:
		for node := range s.nodes.All() {
			keys = append(keys, keyOfObject(node))
		}
	case KindEvent:
		return s.events.byName.Keys()
	case KindLease:
		return s.leases.Keys()
	default:
		for obj := range s.objects.Get(kind).All() {
			keys = append(keys, keyOfObject(obj))
		}
	}
	return keys
}
