package kube

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/watch"
	"k8sdiag/internal/cluster/writes"
)

// Cache keeps a Snapshot up to date, and records the pods that leave and the
// writes that it sees. Its methods are safe for concurrent use.
type Cache struct {
	now     func() time.Time
	changed chan struct{}
	synced  chan struct{}

	// live is nil in a replay.
	live *watch.Cluster

	// mu guards the snapshot.
	mu       sync.Mutex
	snapshot *Snapshot
}

func newCache(cluster string, now func() time.Time) *Cache {
	c := &Cache{now: now, changed: make(chan struct{}, 1), synced: make(chan struct{}), snapshot: NewSnapshot(cluster, time.Time{})}
	c.snapshot.Live = true
	return c
}

// NewReplayCache returns a cache that is fed by Apply and not by a server. It
// is synced from the start, and covers every kind.
func NewReplayCache(cluster string, now func() time.Time) *Cache {
	c := newCache(cluster, now)
	for _, k := range model.APIKinds {
		c.snapshot.SetCovered(k.Kind)
	}
	close(c.synced)
	return c
}

// SetVersion states the server version of a replay, such as "v1.34.3".
func (c *Cache) SetVersion(version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.snapshot.Version = model.ParseVersion(version)
}

// Snapshot returns the present state, which later updates leave as it is. It
// takes constant time, and may be kept and read for any time without delaying them.
func (c *Cache) Snapshot() *Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.snapshot.fork()
	s.Now = c.now()
	s.readLogsWith(s.logReader)
	if c.live != nil {
		s.silentSince = c.live.SilentSince()
	}
	return s
}

// View calls read with a Snapshot. It holds no lock meanwhile.
func (c *Cache) View(read func(*Snapshot)) { read(c.Snapshot()) }

// Synced is closed once every kind has been read, or is known to be forbidden or unserved.
func (c *Cache) Synced() <-chan struct{} { return c.synced }

// Changed delivers one value after any number of changes. Heartbeats, Lease
// renewals and writes to fields that the model lacks are no changes.
func (c *Cache) Changed() <-chan struct{} { return c.changed }

// Journal returns the writes seen.
func (c *Cache) Journal() *Journal { return c.snapshot.Journal }

func (c *Cache) wake() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Apply handles one event just as if a watch had delivered it. An unstructured
// object of a kind that the model lacks goes to the journal alone.
func (c *Cache) Apply(eventType apiwatch.EventType, obj runtime.Object) {
	if eventType != apiwatch.Added && eventType != apiwatch.Modified && eventType != apiwatch.Deleted {
		return
	}
	if kind, typed := model.Typed(obj); kind != nil {
		c.apply(kind.Kind, watch.Event{Object: typed, Deleted: eventType == apiwatch.Deleted, Source: watch.ByWatch})
	} else if other, ok := obj.(*unstructured.Unstructured); ok && other.GetKind() != "Secret" {
		c.applyOther(watch.Event{Object: other, Deleted: eventType == apiwatch.Deleted}, eventType != apiwatch.Added)
	}
}

// Seed adds an object as a first list would: it was there already, and is no news.
func (c *Cache) Seed(obj runtime.Object) {
	if kind, typed := model.Typed(obj); kind != nil {
		c.apply(kind.Kind, watch.Event{Object: typed, Source: watch.ByFirstList})
	}
}

// journalVerb names an event of an object that is known already, or is not.
func journalVerb(event watch.Event, known bool) string {
	switch {
	case event.Deleted:
		return "delete"
	case event.Source == watch.ByFirstList || event.Source == watch.ByRelist:
		// A list may show the sum of many writes, which must not pass for one.
		return "list"
	case known:
		return "update"
	}
	return "create"
}

// applyOther journals an object of a kind that the model lacks.
func (c *Cache) applyOther(event watch.Event, known bool) {
	if obj, ok := event.Object.(*unstructured.Unstructured); ok {
		writes.RecordObject(c.Journal(), c.now(), journalVerb(event, known), obj)
		c.wake()
	}
}

func (c *Cache) apply(kind Kind, event watch.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.snapshot
	var changed bool
	switch obj := event.Object.(type) {
	case *corev1.Pod:
		changed = c.applyPod(s.compactor.Pod(obj), event)
	case *watch.Pod:
		changed = c.applyPod(s.compactor.PodWith(&obj.Pod, obj.Compact), event)
	case *corev1.Node:
		changed = c.applyNode(obj, event)
	default:
		if event.Deleted {
			changed = s.remove(kind, keyOfObject(obj)) && kind != KindEvent
		} else {
			changed = c.applyObject(kind, event)
			s.events.trim(s.generation)
		}
	}
	if changed {
		c.wake()
	}
}

func (c *Cache) applyPod(pod *Pod, event watch.Event) bool {
	s, key := c.snapshot, keyOfObject(pod)
	change := podChange{at: c.now(), old: s.pods.get(key), pod: pod, gone: event.Deleted, source: event.Source}
	if change.old != nil && change.old.UID != change.pod.UID {
		c.removeMissing(KindPod, key, event.Source)
		change.old = nil
	}
	change.keepDeletionStart()
	if event.Deleted {
		s.remove(KindPod, key)
	} else if !s.pods.update(s.generation, change.pod) {
		return false
	}
	if event.Source != watch.ByFirstList {
		s.recordDeparture(change)
	}
	return true
}

func (c *Cache) applyNode(obj *corev1.Node, event watch.Event) bool {
	s, at := c.snapshot, c.now()
	old, node := s.Node(obj.Name), s.compactor.Node(obj)
	if old != nil && old.UID != node.UID {
		c.removeMissing(KindNode, keyOfObject(obj), event.Source)
		old = nil
	}
	verb := journalVerb(event, old != nil)
	writes.RecordNode(s.Journal, at, verb, obj)
	if event.Deleted {
		s.remove(KindNode, keyOfObject(obj))
		s.nodeHistory.recordDeletion(s.generation, at, node)
		return true
	}
	s.recordNode(at, old, node, event.Source.Late())
	if old != nil {
		s.recordNodeAlterations(sighting{at, event.Source.Late(), obj.ManagedFields}, old, node)
	}
	// A write that leaves the heartbeat alone is news for the journal, even where the model has no field for it.
	return s.putNode(node) || verb == "update" && node.Heartbeat.Equal(old.Heartbeat)
}

// removeMissing removes an object whose deletion was not seen. The caller holds the lock.
func (c *Cache) removeMissing(kind Kind, key objectKey, source watch.Source) {
	s, at := c.snapshot, c.now()
	if pod := s.pods.get(key); kind == KindPod && pod != nil && source != watch.ByFirstList {
		s.recordDeparture(podChange{at: at, old: pod, pod: pod, gone: true, source: watch.ByRelist})
	}
	if node := s.nodes.Get(key.amongNodes); kind == KindNode && node != nil {
		s.nodeHistory.recordDeletion(s.generation, at, node)
		writes.RecordNode(s.Journal, at, "delete", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: types.UID(node.UID)}})
	}
	s.remove(kind, key)
}
