package kube

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A write is kept on one of three shelves, so that heartbeats and noise never push out a transition.
const (
	shelfRoutine = iota
	shelfNoise
	shelfVital
	shelves
)

const (
	// An object keeps deepShelf writes a shelf, or shallowShelf once all objects together keep crowdedShelves.
	deepShelf, shallowShelf, crowdedShelves = 64, 4, 12000
	// maxUnwatched bounds the objects that are deleted or known only from audit.
	maxUnwatched = 2000
)

// Journal is the recent history of writes to Nodes and to other watched kinds,
// from watches and from audit. It is bounded, and safe for concurrent use.
type Journal struct {
	mu      sync.Mutex
	objects map[Ref]*journalled
	// unwatched lists the objects that no watch keeps alive, oldest first.
	unwatched []Ref
	shelved   [shelves]int
	// kinds maps the resource of each kind given to sawObject to that kind.
	kinds map[string]Kind
	feed  writeFeed
	audit journalAudit
}

type journalled struct {
	lineage
	watching bool
	// since is when the object was first seen, and listedVersion its version then.
	since         time.Time
	listedVersion string
	shelves       [shelves][]*journalEntry
	// forgotten is the time of the newest write that was dropped from each shelf.
	forgotten       [shelves]time.Time
	failed, dryRuns int
}

type journalEntry struct {
	Write
	byWatch, byAudit bool
	// due is when it goes to the feed, if the other source has not come by then.
	due time.Time
}

// NewJournal returns an empty journal.
func NewJournal() *Journal {
	return &Journal{objects: map[Ref]*journalled{}, kinds: map[string]Kind{}}
}

// sawNode records a watch event. Verb is "list" for a node that was there
// already, or "create", "update" or "delete". The node is not kept.
func (j *Journal) sawNode(at time.Time, verb string, n *corev1.Node) {
	form, err := formOfNode(n)
	j.sawWatch(at, verb, Ref{Kind: KindNode, Name: n.Name}, form, n.ManagedFields, err)
}

// sawObject is sawNode for any other kind.
func (j *Journal) sawObject(at time.Time, verb string, u *unstructured.Unstructured) {
	form, err := formOfObject(u)
	j.sawWatch(at, verb, Ref{Kind: Kind(u.GetKind()), Namespace: u.GetNamespace(), Name: u.GetName()}, form, u.GetManagedFields(), err)
}

func (j *Journal) sawWatch(at time.Time, verb string, ref Ref, form ObjectForm, managers []metav1.ManagedFieldsEntry, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil {
		j.feed.dropped++
		return
	}
	j.audit.advance(at)
	o := j.object(ref, at)
	if !o.watching {
		o.watching, o.form, o.listedVersion = true, ObjectForm{}, form.Version
		if ref.Kind != KindNode {
			j.kinds[resourceOfKind(string(ref.Kind))] = ref.Kind
		}
	}
	w, ok := o.watched(at, verb, form, managers)
	if ok && !j.mergeWatched(o, w) {
		e := &journalEntry{Write: w, byWatch: true}
		if !w.Class.Routine() {
			e.due = j.audit.waitUntil(ref.Kind, at)
		}
		j.record(o, e)
	}
	if verb == "delete" {
		o.watching, o.form.JSON = false, ""
		j.release(ref)
	}
}

func (j *Journal) object(ref Ref, at time.Time) *journalled {
	o := j.objects[ref]
	if o == nil {
		o = &journalled{lineage: lineage{ref: ref}, since: at}
		j.objects[ref] = o
	}
	return o
}

// release lets an object be forgotten once enough others have been.
func (j *Journal) release(ref Ref) {
	if j.unwatched = append(j.unwatched, ref); len(j.unwatched) <= maxUnwatched {
		return
	}
	oldest := j.unwatched[0]
	j.unwatched = j.unwatched[1:]
	if o := j.objects[oldest]; o != nil && !o.watching && oldest != ref {
		for i, shelf := range o.shelves {
			j.shelved[i] -= len(shelf)
		}
		delete(j.objects, oldest)
	}
}

func shelfOf(class WriteClass) int {
	switch {
	case class.Routine():
		return shelfRoutine
	case class.Noisy():
		return shelfNoise
	}
	return shelfVital
}

func (j *Journal) record(o *journalled, e *journalEntry) {
	j.shelve(o, e)
	j.feed.add(e)
}

func (j *Journal) shelve(o *journalled, e *journalEntry) {
	i := shelfOf(e.Class)
	shelf := o.shelves[i]
	if e.Class == WriteHeartbeat {
		// Heartbeats differ only in their times, so they share one list of paths.
		for k := range e.Changes {
			e.Changes[k].Old, e.Changes[k].New = "", ""
		}
		if n := len(shelf); n > 0 && slices.Equal(shelf[n-1].Changes, e.Changes) {
			e.Changes = shelf[n-1].Changes
		}
	}
	limit := deepShelf
	if j.shelved[i] > crowdedShelves || i == shelfRoutine && len(j.objects) > 200 {
		limit = shallowShelf
	}
	if extra := len(shelf) + 1 - limit; extra > 0 {
		o.forgotten[i] = shelf[extra-1].At
		shelf = slices.Delete(shelf, 0, extra)
		j.shelved[i] -= extra
	}
	o.shelves[i] = append(shelf, e)
	j.shelved[i]++
}

// Writes returns the writes that are remembered of one object, oldest first.
// One that still waits for its audit event has Seq 0.
func (j *Journal) Writes(ref Ref) []Write {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.objects[ref].writes()
}

func (o *journalled) writes() []Write {
	if o == nil {
		return nil
	}
	var writes []Write
	for _, shelf := range o.shelves {
		for _, e := range shelf {
			writes = append(writes, e.Write)
		}
	}
	return writesByTime(writes)
}

// RecentWrites returns the remembered writes of all objects, oldest first, without heartbeats and their like.
func (j *Journal) RecentWrites() []Write {
	j.mu.Lock()
	var writes []Write
	for _, o := range j.objects {
		for _, shelf := range o.shelves[shelfNoise:] {
			for _, e := range shelf {
				writes = append(writes, e.Write)
			}
		}
	}
	j.mu.Unlock()
	return writesByTime(writes)
}

func writesByTime(writes []Write) []Write {
	slices.SortStableFunc(writes, func(a, b Write) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Seq, b.Seq)) })
	return writes
}

// WritesAfter returns the writes whose Seq is above seq, in that order. While audit
// events are arriving, a write waits for its event, so that it comes once and with its user.
func (j *Journal) WritesAfter(seq uint64, now time.Time) []Write {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.audit.advance(now)
	return j.feed.after(seq, now)
}

// Dropped counts the writes that left the journal before the caller of WritesAfter had read them.
func (j *Journal) Dropped() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.feed.dropped
}
