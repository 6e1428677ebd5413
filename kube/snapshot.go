package kube

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/cluster/cow"
	"k8sdiag/internal/cluster/logs"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/writes"
)

// Snapshot is what is known of one cluster at one time. Any number of goroutines
// may read it while none writes. One from a Cache never changes by itself, and
// may be kept; writing to it changes neither the cache nor any other snapshot.
//
// The objects in it never change. The slices that it returns must not be changed,
// and are valid until the next Put or Delete. They are in order of namespace and
// name unless a method says otherwise. A lookup that finds nothing returns nil.
type Snapshot struct {
	Cluster string
	// Now is the present or, for a dump, its newest timestamp of something that has happened.
	Now time.Time
	// Version is the API server's. VersionInferred tells that it is only the newest kubelet's.
	Version         Version
	VersionInferred bool
	// Live tells a cluster from a dump.
	Live bool
	// Journal holds the writes seen, and is never nil. A Cache shares its own, which goes on past Now.
	Journal *Journal

	*snapshotContents
	// silentSince is set in a snapshot of a cluster that has not been heard from for too long.
	silentSince time.Time
	// logSource draws on logReader. Both are nil for a dump.
	logSource logs.Source
	logReader *logs.Reader
	logsOff   bool
}

// snapshotContents is copied by assignment. So each field must be a container of
// package cow, or be replaced and never changed in place, as must all that it holds.
type snapshotContents struct {
	generation cow.Generation
	// compactor is for writes alone, and each copy has its own.
	compactor model.Compactor
	// cacheJournal is the journal of the Cache that this was copied from, which Put must leave alone.
	cacheJournal *Journal

	coverage cow.Map[Kind, kindCoverage]
	// watched lists the namespaces that were read, and is empty for all.
	watched     []string
	clusterInfo clusterInfo

	pods   podIndex
	nodes  cow.List[*Node]
	events eventIndex
	leases cow.Map[objectKey, nodeLease]
	// objects holds every other kind, and children the workloads by their owner.
	objects  cow.Groups[Kind, model.Object]
	children cow.Groups[Ref, model.Object]

	departures  departureLog
	nodeHistory nodeHistory
	alterations cow.Map[Ref, []Alteration]
	logs        cow.Map[containerKey, logs.Tail]
}

// NewSnapshot returns an empty snapshot that covers no kind.
func NewSnapshot(cluster string, now time.Time) *Snapshot {
	return &Snapshot{Cluster: cluster, Now: now, Journal: NewJournal(), snapshotContents: &snapshotContents{generation: cow.NewGeneration()}}
}

// fork returns a copy in constant time. It counts as a write, for it starts a new generation.
func (s *Snapshot) fork() *Snapshot {
	fork := s.Draft()
	s.generation = cow.NewGeneration()
	return fork.Snapshot
}

// Node finds a node.
func (s *Snapshot) Node(name string) *Node { return s.nodes.Get(objectKey{name: name}.amongNodes) }

// Nodes lists the nodes.
func (s *Snapshot) Nodes() []*Node { return s.nodes.Slice() }

// Lease returns when a node's kubelet last renewed its Lease.
func (s *Snapshot) Lease(node string) (renewed time.Time, ok bool) {
	lease, ok := s.leases.Lookup(objectKey{corev1.NamespaceNodeLease, node})
	return lease.renewed, ok
}

// LeaseDuration returns for how long a node's Lease is valid, or zero. A kubelet renews it four times as often.
func (s *Snapshot) LeaseDuration(node string) time.Duration {
	return s.leases.Get(objectKey{corev1.NamespaceNodeLease, node}).duration
}

type nodeLease struct {
	renewed  time.Time
	duration time.Duration
}

// WritesAfter is Journal.WritesAfter up to the first write whose result the snapshot lacks.
func (s *Snapshot) WritesAfter(seq uint64) []Write { return writes.WatchedUntil(s.Journal, seq, s.Now) }
