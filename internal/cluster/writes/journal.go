package writes

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"k8sdiag/internal/cluster/model"
)

// A write is kept in one of three buckets, so that heartbeats and noise never push out a transition.
const (
	bucketRoutine = iota
	bucketNoise
	bucketImportant
	buckets
)

const (
	// An object keeps perBucket writes a bucket, or perBucketWhenFull once all objects together keep fullBuckets.
	perBucket, perBucketWhenFull, fullBuckets = 64, 4, 12000
	// maxUnwatched bounds the objects that are deleted or known only from audit.
	maxUnwatched = 2000
)

// Journal is the recent history of writes to Nodes and to other watched kinds,
// from watches and from audit. It is bounded, and safe for concurrent use.
// Readers hold its lock only to copy what they need.
type Journal struct {
	mu      sync.Mutex
	objects map[model.Ref]*objectHistory
	// unwatched lists the objects that no watch keeps alive, oldest first.
	unwatched []model.Ref
	stored    [buckets]int
	// kinds maps the resource of each kind given to RecordObject to that kind.
	kinds map[string]model.Kind
	feed  writeFeed
	audit journalAudit
}

type objectHistory struct {
	Tracker
	watching bool
	// since is when the object was first seen, and listedVersion its version then.
	since         time.Time
	listedVersion string
	buckets       [buckets][]*journalEntry
	// lastDropped is the time of the newest write that was dropped from each bucket.
	lastDropped     [buckets]time.Time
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
	return &Journal{objects: map[model.Ref]*objectHistory{}, kinds: map[string]model.Kind{}}
}

// RecordNode records a watch event. Verb is "list" for a node that was there
// already, or "create", "update" or "delete". The node is not kept.
func RecordNode(j *Journal, at time.Time, verb string, n *corev1.Node) {
	form, err := formOfNode(n)
	j.sawWatch(at, verb, model.Ref{Kind: model.KindNode, Name: n.Name}, form, n.ManagedFields, err)
}

// RecordObject is RecordNode for any other kind.
func RecordObject(j *Journal, at time.Time, verb string, u *unstructured.Unstructured) {
	form, err := FormOf(u)
	j.sawWatch(at, verb, model.Ref{Kind: model.Kind(u.GetKind()), Namespace: u.GetNamespace(), Name: u.GetName()}, form, u.GetManagedFields(), err)
}

func (j *Journal) sawWatch(at time.Time, verb string, ref model.Ref, form ObjectForm, managers []metav1.ManagedFieldsEntry, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil {
		j.feed.dropped++
		return
	}
	j.audit.advance(at)
	o := j.object(ref, at)
	if !o.watching {
		o.watching, o.Form, o.listedVersion = true, ObjectForm{}, form.Version
		if ref.Kind != model.KindNode {
			j.kinds[model.ResourceOfKind(string(ref.Kind))] = ref.Kind
		}
	}
	w, ok := o.Watched(at, verb, form, managers)
	if ok && !j.mergeWatched(o, w) {
		e := &journalEntry{Write: w, byWatch: true}
		if !w.Class.plentiful() {
			e.due = j.audit.waitUntil(ref.Kind, at)
		}
		j.record(o, e)
	}
	if verb == "delete" {
		o.watching, o.Form.JSON = false, ""
		j.release(ref)
	}
}

func (j *Journal) object(ref model.Ref, at time.Time) *objectHistory {
	o := j.objects[ref]
	if o == nil {
		o = &objectHistory{Tracker: Tracker{Ref: ref}, since: at}
		j.objects[ref] = o
	}
	return o
}

// release lets an object be forgotten once enough others have been.
func (j *Journal) release(ref model.Ref) {
	if j.unwatched = append(j.unwatched, ref); len(j.unwatched) <= maxUnwatched {
		return
	}
	oldest := j.unwatched[0]
	j.unwatched = j.unwatched[1:]
	if o := j.objects[oldest]; o != nil && !o.watching && oldest != ref {
		for i, bucket := range o.buckets {
			j.stored[i] -= len(bucket)
		}
		delete(j.objects, oldest)
	}
}

func bucketOf(class WriteClass) int {
	switch {
	case class.plentiful():
		return bucketRoutine
	case class.Noisy():
		return bucketNoise
	}
	return bucketImportant
}

func (j *Journal) record(o *objectHistory, e *journalEntry) {
	j.store(o, e)
	j.feed.add(e)
}

func (j *Journal) store(o *objectHistory, e *journalEntry) {
	i := bucketOf(e.Class)
	bucket := o.buckets[i]
	if e.Class == WriteHeartbeat || e.Class == WriteEarlyHeartbeat {
		// Heartbeats differ only in their times, so they share one list of paths.
		for k := range e.Changes {
			e.Changes[k].Old, e.Changes[k].New = "", ""
		}
		if n := len(bucket); n > 0 && slices.Equal(bucket[n-1].Changes, e.Changes) {
			e.Changes = bucket[n-1].Changes
		}
	}
	limit := perBucket
	if j.stored[i] > fullBuckets || i == bucketRoutine && len(j.objects) > 200 {
		limit = perBucketWhenFull
	}
	if extra := len(bucket) + 1 - limit; extra > 0 {
		o.lastDropped[i] = bucket[extra-1].At
		bucket = slices.Delete(bucket, 0, extra)
		j.stored[i] -= extra
	}
	o.buckets[i] = append(bucket, e)
	j.stored[i]++
}

// Writes returns the writes that are remembered of one object, oldest first.
// One that still waits for its audit event has Seq 0.
func (j *Journal) Writes(ref model.Ref) []Write {
	_, writes, _ := j.copyObject(ref)
	return writesByTime(writes)
}

// Activity sums up the remembered writes to an object since then, and reports whether the journal knows it at all.
func (j *Journal) Activity(ref model.Ref, since time.Time) (Activity, bool) {
	o, writes, audited := j.copyObject(ref)
	a := Activity{Object: ref, Audited: audited}
	if o == nil {
		return a, false
	}
	a.Since, a.Failed, a.DryRuns = o.since, o.failed, o.dryRuns
	for _, w := range writesByTime(writes) {
		if !w.At.Before(since) || w.Verb != "update" || bucketOf(w.Class) == bucketImportant {
			a.Add(w)
		}
	}
	var c *model.Compactor
	if !o.watching {
		c = &model.Compactor{}
	}
	o.Describe(&a, c)
	return a, true
}

// copyObject copies enough for Describe, which reads only what is replaced and never changed in place.
func (j *Journal) copyObject(ref model.Ref) (o *objectHistory, writes []Write, audited bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if stored := j.objects[ref]; stored != nil {
		o, writes = new(*stored), appendWrites(nil, stored.buckets[:])
	}
	return o, writes, j.audit.arriving(ref.Kind, j.audit.clock)
}

// RecentWrites returns the remembered writes of all objects, oldest first, without heartbeats and their like.
func (j *Journal) RecentWrites() []Write { return writesByTime(j.copyRecentWrites()) }

func (j *Journal) copyRecentWrites() []Write {
	j.mu.Lock()
	defer j.mu.Unlock()
	writes := slices.Grow([]Write(nil), j.stored[bucketNoise]+j.stored[bucketImportant])
	for _, o := range j.objects {
		writes = appendWrites(writes, o.buckets[bucketNoise:])
	}
	return writes
}

func appendWrites(writes []Write, buckets [][]*journalEntry) []Write {
	for _, bucket := range buckets {
		for _, e := range bucket {
			writes = append(writes, e.Write)
		}
	}
	return writes
}

func writesByTime(writes []Write) []Write {
	slices.SortStableFunc(writes, func(a, b Write) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Seq, b.Seq)) })
	return writes
}

// WritesAfter returns the writes whose Seq is above seq, in that order. While audit
// events are arriving, a write waits for its event, so that it comes once and with its user.
func (j *Journal) WritesAfter(seq uint64, now time.Time) []Write {
	writes, _ := j.after(seq, now)
	return writes
}

// WatchedUntil is WritesAfter up to the first write that a watch showed later than now.
func WatchedUntil(j *Journal, seq uint64, now time.Time) []Write {
	writes, firstLater := j.after(seq, now)
	return slices.DeleteFunc(writes, func(w Write) bool { return w.Seq >= firstLater })
}

func (j *Journal) after(seq uint64, now time.Time) (writes []Write, firstLater uint64) {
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
