// Package audit reads an API server's audit events, from log files or from its
// webhook, and sums up a log of any size in bounded memory.
package audit

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/writes"
)

// logBudget is the memory, by estimate, that the objects of a Log may hold.
const logBudget = 44 << 20

// Log sums up audit events object by object, in bounded memory. When objects
// no longer fit, the quietest are merged into one Activity for their kind, so no write goes uncounted.
type Log struct {
	// Events counts all that were read, Writes the successful writes, and Duplicates those that were there twice.
	Events, Writes, Duplicates int
	// Started counts the writes at stage RequestReceived, which says nothing of the result.
	Started int
	// First and Last are the times of the first and last write.
	First, Last time.Time
	// Damage describes the first few places that could not be read, and Damaged counts all.
	Damage  []string
	Damaged int
	// Unsorted is why the events could be sorted only in portions, or nil.
	Unsorted error

	limits       sortLimits
	budget, size int
	objects      map[objectKey]*object
	merged       map[model.Kind]*writes.Activity
	duplicates   writes.Deduplicator
}

// objectKey has the resource, since the kind of a custom one shows only in some events.
type objectKey struct{ resource, namespace, name string }

type object struct {
	writes.Tracker
	activity writes.Activity
	size     int
	// last is the place of the latest write.
	last place
}

// NewLog returns an empty log.
func NewLog() *Log {
	return &Log{limits: defaultLimits, budget: logBudget, objects: map[objectKey]*object{}, merged: map[model.Kind]*writes.Activity{}}
}

// Add counts an event. A write that comes after a later one to its object is noted in the object's gaps; Read sorts them first.
func (l *Log) Add(e *writes.AuditEvent) { l.add(e) }

// add reports whether the event came in its turn.
func (l *Log) add(e *writes.AuditEvent) (inTurn bool) {
	if l.duplicates.Repeated(e) {
		l.Duplicates++
		return true
	}
	inTurn = true
	key := objectKey{e.Resource, e.Object.Namespace, e.Object.Name}
	o := l.objects[key]
	if o == nil {
		o = &object{Tracker: writes.Tracker{Ref: e.Object}, activity: writes.Activity{Object: e.Object, Audited: true, Since: e.At}}
		l.objects[key] = o
	}
	a := &o.activity
	if string(e.Object.Kind) != e.Resource {
		o.Ref.Kind, a.Object.Kind = e.Object.Kind, e.Object.Kind
	}
	switch {
	case e.DryRun:
		a.DryRuns++
	case !e.Stored():
		a.Failed++
	default:
		now := placeOf(e)
		if len(a.Groups) > 0 {
			inTurn = now.compare(o.last) >= 0
			a.Gaps.Add(writes.AuditGaps{Order: !inTurn || now.tiesWith(o.last)})
		}
		o.last = now
		l.count(e, a)
		a.Add(o.Audited(e))
		if e.Verb == "delete" && o.Ref.Kind != model.KindNode {
			o.Form.JSON = ""
		}
	}
	l.resize(o)
	if l.size > l.budget {
		l.shrink()
	}
	return inTurn
}

func (l *Log) count(e *writes.AuditEvent, a *writes.Activity) {
	if l.Writes++; l.First.IsZero() || e.At.Before(l.First) {
		l.First = e.At
	}
	if e.At.After(l.Last) {
		l.Last = e.At
	}
	a.Gaps.Add(e.Gaps)
	switch e.Level {
	case "Metadata":
		a.AtMetadata++
	case "Request":
		a.AtRequest++
	}
}

func (l *Log) resize(o *object) {
	const base, group, path, change, write = 1250, 450, 80, 130, 550
	size := base + o.Size() + write*len(o.activity.Timeline)
	for i := range o.activity.Groups {
		g := &o.activity.Groups[i]
		size += group + path*len(g.Paths) + change*len(g.Sample)
	}
	l.size, o.size = l.size+size-o.size, size
}

// priority ranks what a report about the object alone would tell.
func (o *object) priority() int {
	priority := 0
	for i := range o.activity.Groups {
		if g := &o.activity.Groups[i]; g.Class.Noisy() && g.Class != writes.WriteOther && g.Count > 2 {
			priority = 2
		}
	}
	if o.Ref.Kind == model.KindNode {
		priority += 3
		if o.Outages() > 0 || len(o.activity.Timeline) > 0 {
			priority += 3
		}
	}
	if o.activity.Deleted.IsZero() {
		priority++
	}
	return priority
}

// shrink frees a quarter of the budget, starting with the objects that tell least and were written longest ago.
func (l *Log) shrink() {
	type candidate struct {
		key      objectKey
		priority int
		last     int64
	}
	candidates := make([]candidate, 0, len(l.objects))
	for key, o := range l.objects {
		last := o.activity.Since
		for i := range o.activity.Groups {
			if at := o.activity.Groups[i].Last; at.After(last) {
				last = at
			}
		}
		candidates = append(candidates, candidate{key, o.priority(), last.UnixNano()})
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		if order := cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.last, b.last)); order != 0 {
			return order
		}
		return compareKeys(a.key, b.key)
	})
	for _, c := range candidates {
		if l.size <= l.budget/4*3 || l.objects[c.key].Ref.Kind == model.KindNode && l.size <= l.budget/20*19 {
			return
		}
		o := l.objects[c.key]
		l.mergeAway(o)
		l.size -= o.size
		delete(l.objects, c.key)
	}
}

func (l *Log) mergeAway(o *object) {
	const maxKinds = 256
	kind := o.Ref.Kind
	if l.merged[kind] == nil && len(l.merged) >= maxKinds {
		kind = "(other kinds)"
	}
	if l.merged[kind] == nil {
		l.merged[kind] = &writes.Activity{Object: model.Ref{Kind: kind, Name: "*"}, Merged: true, Audited: true}
	}
	writes.Merge(l.merged[kind], &o.activity)
	l.merged[kind].Readiness.Outages += o.Outages()
}

func compareKeys(a, b objectKey) int {
	return cmp.Or(cmp.Compare(a.resource, b.resource), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
}

// Drain yields the activity of each object that was written, by resource and name, and then
// the merged ones. It forgets each as it goes, so that reports can take its place in memory.
func (l *Log) Drain() iter.Seq[writes.Activity] {
	return func(yield func(writes.Activity) bool) {
		c := &model.Compactor{}
		for _, key := range slices.SortedFunc(maps.Keys(l.objects), compareKeys) {
			o := l.objects[key]
			delete(l.objects, key)
			l.size -= o.size
			o.Describe(&o.activity, c)
			if len(o.activity.Groups) > 0 && !yield(o.activity) {
				return
			}
		}
		for _, kind := range slices.Sorted(maps.Keys(l.merged)) {
			a := *l.merged[kind]
			delete(l.merged, kind)
			if len(a.Groups) > 0 && !yield(a) {
				return
			}
		}
	}
}
