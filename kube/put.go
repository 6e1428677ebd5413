package kube

import (
	"iter"
	"maps"
	"reflect"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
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
		s.indexOf(kind.Kind).remove(keyOfObject(typed))
	}
}

// put reports whether anything but a heartbeat changed.
func (s *Snapshot) put(obj apiObject) bool {
	c := &s.compactor
	switch obj := obj.(type) {
	case *corev1.Pod:
		return s.pods.update(c.Pod(obj))
	case *watch.Pod:
		return s.pods.update(c.PodWith(&obj.Pod, obj.Compact))
	case *corev1.Node:
		writes.RecordNode(s.Journal, time.Time{}, "list", obj)
		return s.putNode(c.Node(obj))
	case *corev1.Event:
		e := c.Event(obj)
		return e != nil && s.events.update(e)
	case *coordinationv1.Lease:
		if obj.Spec.RenewTime != nil {
			s.leases[keyOfObject(obj)] = obj.Spec.RenewTime.UTC()
		}
	}
	switch _, obj := c.Compact(obj); obj := obj.(type) {
	case *Workload:
		return s.putWorkload(obj)
	case *Meta:
		return s.namespaces.update(obj)
	case *corev1.PersistentVolumeClaim:
		return s.claims.update(obj)
	case *corev1.PersistentVolume:
		return s.volumes.update(obj)
	case *storagev1.StorageClass:
		return s.storageClasses.update(obj)
	case *storagev1.CSINode:
		return s.csiNodes.update(obj)
	case *resourcev1.ResourceClaim:
		return s.resourceClaims.update(obj)
	case *policyv1.PodDisruptionBudget:
		return s.budgets.update(obj)
	case *corev1.Service:
		return s.services.update(obj)
	}
	return false
}

func (s *snapshotContents) putNode(node *Node) bool {
	old := s.nodes.get(keyOfObject(node))
	s.nodes.put(node)
	if old == nil {
		return true
	}
	beating := *old
	beating.Heartbeat = node.Heartbeat
	return !reflect.DeepEqual(&beating, node)
}

// kindIndex is what deleting and relisting need of the index of any kind.
type kindIndex interface {
	keys() iter.Seq[objectKey]
	remove(key objectKey) bool
}

func (s *snapshotContents) indexOf(kind Kind) kindIndex {
	switch kind {
	case KindPod:
		return &s.pods
	case KindNode:
		return &s.nodes
	case KindEvent:
		return &s.events
	case KindNamespace:
		return &s.namespaces
	case KindClaim:
		return &s.claims
	case KindVolume:
		return &s.volumes
	case KindStorageClass:
		return &s.storageClasses
	case KindCSINode:
		return &s.csiNodes
	case KindResourceClaim:
		return &s.resourceClaims
	case KindPodDisruptionBudget:
		return &s.budgets
	case KindService:
		return &s.services
	case KindLease:
		return s.leases
	default:
		return s.workloads[kind]
	}
}

// leaseIndex holds the time of each node Lease's last renewal.
type leaseIndex map[objectKey]time.Time

func (x leaseIndex) keys() iter.Seq[objectKey] { return maps.Keys(x) }

func (x leaseIndex) remove(key objectKey) bool {
	_, found := x[key]
	delete(x, key)
	return found
}
