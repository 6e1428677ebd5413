package kube

import (
	"iter"
	"maps"
	"reflect"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Put adds or replaces an object, typed or unstructured, and marks its kind as
// covered. It ignores the kinds that the model lacks. It records no history:
// for that, use NewReplayCache.
func (s *Snapshot) Put(obj runtime.Object) {
	if kind, typed := modelled(obj); kind != nil {
		s.put(typed)
		s.SetCovered(kind.kind)
	}
}

// Delete removes an object.
func (s *Snapshot) Delete(obj runtime.Object) {
	if kind, typed := modelled(obj); kind != nil {
		s.indexOf(kind.kind).remove(keyOfObject(typed))
	}
}

// put reports whether anything but a heartbeat changed.
func (s *Snapshot) put(obj apiObject) bool {
	c := &s.compactor
	switch obj := obj.(type) {
	case *corev1.Pod:
		return s.pods.update(c.pod(obj))
	case *wirePod:
		return s.pods.update(c.podWith(&obj.Pod, obj.compact))
	case *corev1.Node:
		s.Journal.sawNode(time.Time{}, "list", obj)
		return s.putNode(c.node(obj))
	case *corev1.Event:
		return keepsEvent(obj) && s.events.update(c.event(obj))
	case *corev1.Namespace:
		return s.namespaces.update(c.namespace(obj))
	case *appsv1.Deployment:
		return s.putWorkload(c.deployment(obj))
	case *appsv1.ReplicaSet:
		return s.putWorkload(c.replicaSet(obj))
	case *appsv1.StatefulSet:
		return s.putWorkload(c.statefulSet(obj))
	case *appsv1.DaemonSet:
		return s.putWorkload(c.daemonSet(obj))
	case *batchv1.Job:
		return s.putWorkload(c.job(obj))
	case *batchv1.CronJob:
		return s.putWorkload(c.cronJob(obj))
	case *corev1.PersistentVolumeClaim:
		return s.claims.update(c.claim(obj))
	case *corev1.PersistentVolume:
		return s.volumes.update(c.volume(obj))
	case *storagev1.StorageClass:
		return s.storageClasses.update(c.storageClass(obj))
	case *storagev1.CSINode:
		return s.csiNodes.update(c.csiNode(obj))
	case *resourcev1.ResourceClaim:
		return s.resourceClaims.update(c.resourceClaim(obj))
	case *policyv1.PodDisruptionBudget:
		return s.budgets.update(c.budget(obj))
	case *corev1.Service:
		return s.services.update(c.service(obj))
	case *coordinationv1.Lease:
		if obj.Spec.RenewTime != nil {
			s.leases[keyOfObject(obj)] = obj.Spec.RenewTime.UTC()
		}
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
