package kube

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"

	"k8sdiag/internal/cluster/model"
)

// Snapshot is what is known of one cluster at one time. Any number of
// goroutines may read it while none writes.
//
// The objects in it never change and may be kept. The slices that it returns
// must not be changed, and are valid until the next write: for a live snapshot,
// until Cache.View returns. They are in order of namespace and name unless a
// method says otherwise. A lookup that finds nothing returns nil.
type Snapshot struct {
	Cluster string
	// Now is the present or, for a dump, its newest timestamp of something that has happened.
	Now time.Time
	// Version is the API server's. VersionInferred tells that it is only the newest kubelet's.
	Version         Version
	VersionInferred bool
	// Live tells a cluster from a dump.
	Live bool
	// Journal holds the writes seen, and is never nil.
	Journal *Journal

	*snapshotContents
	// silentSince is set in a view of a cluster that has not been heard from for too long.
	silentSince time.Time
}

// snapshotContents is shared by all views of a Cache.
type snapshotContents struct {
	compactor model.Compactor
	coverage  map[Kind]kindCoverage
	// watched lists the namespaces that were read, and is empty for all.
	watched []string

	pods           podIndex
	workloads      map[Kind]*workloadIndex
	events         eventIndex
	leases         leaseIndex
	nodes          ordered[*Node]
	namespaces     ordered[*Meta]
	claims         ordered[*corev1.PersistentVolumeClaim]
	volumes        ordered[*corev1.PersistentVolume]
	storageClasses ordered[*storagev1.StorageClass]
	csiNodes       ordered[*storagev1.CSINode]
	resourceClaims ordered[*resourcev1.ResourceClaim]
	budgets        ordered[*policyv1.PodDisruptionBudget]
	services       ordered[*corev1.Service]

	departures  departureLog
	nodeHistory nodeHistory
}

// NewSnapshot returns an empty snapshot that covers no kind.
func NewSnapshot(cluster string, now time.Time) *Snapshot {
	return &Snapshot{Cluster: cluster, Now: now, Journal: NewJournal(), snapshotContents: &snapshotContents{
		coverage:  map[Kind]kindCoverage{},
		pods:      newPodIndex(),
		workloads: newWorkloadIndexes(),
		events:    newEventIndex(),
		leases:    leaseIndex{},
	}}
}

// Node finds a node.
func (s *Snapshot) Node(name string) *Node { return s.nodes.get(objectKey{name: name}) }

// Nodes lists the nodes.
func (s *Snapshot) Nodes() []*Node { return s.nodes.all() }

// Lease returns when a node's kubelet last renewed its Lease.
func (s *Snapshot) Lease(node string) (renewed time.Time, ok bool) {
	renewed, ok = s.leases[objectKey{corev1.NamespaceNodeLease, node}]
	return renewed, ok
}

// Namespace finds a namespace.
func (s *Snapshot) Namespace(name string) *Meta { return s.namespaces.get(objectKey{name: name}) }

// Namespaces lists the Namespace objects.
func (s *Snapshot) Namespaces() []*Meta { return s.namespaces.all() }

// Claim finds a PersistentVolumeClaim.
func (s *Snapshot) Claim(namespace, name string) *corev1.PersistentVolumeClaim {
	return s.claims.get(objectKey{namespace, name})
}

// Claims lists a namespace's PersistentVolumeClaims.
func (s *Snapshot) Claims(namespace string) []*corev1.PersistentVolumeClaim {
	return s.claims.in(namespace)
}

// Volume finds a PersistentVolume. It lacks mount options and driver attributes.
func (s *Snapshot) Volume(name string) *corev1.PersistentVolume {
	return s.volumes.get(objectKey{name: name})
}

// Volumes lists the PersistentVolumes.
func (s *Snapshot) Volumes() []*corev1.PersistentVolume { return s.volumes.all() }

// StorageClass finds a StorageClass. It lacks parameters and mount options.
func (s *Snapshot) StorageClass(name string) *storagev1.StorageClass {
	return s.storageClasses.get(objectKey{name: name})
}

// StorageClasses lists the StorageClasses.
func (s *Snapshot) StorageClasses() []*storagev1.StorageClass { return s.storageClasses.all() }

// CSINode finds a node's CSI drivers and their attach limits.
func (s *Snapshot) CSINode(name string) *storagev1.CSINode {
	return s.csiNodes.get(objectKey{name: name})
}

// ResourceClaim finds a claim for devices. It lacks the drivers' configuration.
func (s *Snapshot) ResourceClaim(namespace, name string) *resourcev1.ResourceClaim {
	return s.resourceClaims.get(objectKey{namespace, name})
}

// Budgets lists a namespace's PodDisruptionBudgets, whose selectors have the meaning of policy/v1.
func (s *Snapshot) Budgets(namespace string) []*policyv1.PodDisruptionBudget {
	return s.budgets.in(namespace)
}

// Services lists a namespace's Services, with their type, selector and ports.
func (s *Snapshot) Services(namespace string) []*corev1.Service { return s.services.in(namespace) }
