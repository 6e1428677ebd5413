package kube

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/cluster/model"
)

// auditLogBudget is the memory, by estimate, that the objects of an AuditLog may hold.
const auditLogBudget = 44 << 20

// AuditLog sums up audit events object by object, in bounded memory. When objects
// no longer fit, the quietest are merged into one Activity for their kind, so no write goes uncounted.
type AuditLog struct {
	// Events counts all that were read, Writes the successful writes, and Duplicates those that were there twice.
	Events, Writes, Duplicates int
	// Started counts the writes at stage RequestReceived, which says nothing of the result.
	Started int
	// First and Last are the times of the first and last write.
	First, Last time.Time
	// Damage describes the first few places that could not be read, and Damaged counts all.
	Damage  []string
	Damaged int

	budget, size int
	objects      map[auditKey]*auditedObject
	merged       map[Kind]*Activity
	deliveries   auditDeliveries
}

// auditKey has the resource, since the kind of a custom one shows only in some events.
type auditKey struct{ resource, namespace, name string }

type auditedObject struct {
	lineage
	activity Activity
	size     int
}

// NewAuditLog returns an empty log.
func NewAuditLog() *AuditLog {
	return &AuditLog{budget: auditLogBudget, objects: map[auditKey]*auditedObject{}, merged: map[Kind]*Activity{}}
}

// Add counts an event. Events are expected in the order of their times.
func (l *AuditLog) Add(e *AuditEvent) {
	if l.deliveries.repeated(e) {
		l.Duplicates++
		return
	}
	key := auditKey{e.Resource, e.Object.Namespace, e.Object.Name}
	o := l.objects[key]
	if o == nil {
		o = &auditedObject{lineage: lineage{ref: e.Object}, activity: Activity{Object: e.Object, Audited: true, Since: e.At}}
		l.objects[key] = o
	}
	a := &o.activity
	if string(e.Object.Kind) != e.Resource {
		o.ref.Kind, a.Object.Kind = e.Object.Kind, e.Object.Kind
	}
	switch {
	case e.DryRun:
		a.DryRuns++
	case !e.Stored():
		a.Failed++
	default:
		l.count(e, a)
		a.Add(o.audited(e))
		if e.Verb == "delete" && o.ref.Kind != KindNode {
			o.form.JSON = ""
		}
	}
	l.resize(o)
	if l.size > l.budget {
		l.shed()
	}
}

func (l *AuditLog) count(e *AuditEvent, a *Activity) {
	if l.Writes++; l.First.IsZero() || e.At.Before(l.First) {
		l.First = e.At
	}
	if e.At.After(l.Last) {
		l.Last = e.At
	}
	switch e.Level {
	case "Metadata":
		a.AtMetadata++
	case "Request":
		a.AtRequest++
	}
}

func (l *AuditLog) resize(o *auditedObject) {
	const object, group, path, change, write, transition, contest = 1100, 450, 80, 130, 550, 170, 70
	size := object + len(o.form.JSON)*9/8 + write*len(o.activity.Timeline) + transition*len(o.readiness.transitions) +
		24*len(o.readiness.recent) + contest*len(o.contests)
	for i := range o.activity.Groups {
		g := &o.activity.Groups[i]
		size += group + path*len(g.Paths) + change*len(g.Sample)
	}
	l.size, o.size = l.size+size-o.size, size
}

// worth ranks what a report about the object alone would tell.
func (o *auditedObject) worth() int {
	worth := 0
	for i := range o.activity.Groups {
		if g := &o.activity.Groups[i]; g.Class.Noisy() && g.Class != WriteOther && g.Count > 2 {
			worth = 2
		}
	}
	if o.ref.Kind == KindNode {
		worth += 3
		if o.readiness.outages > 0 || len(o.activity.Timeline) > 0 {
			worth += 3
		}
	}
	if o.activity.Deleted.IsZero() {
		worth++
	}
	return worth
}

// shed frees a quarter of the budget, starting with the objects that tell least and were written longest ago.
func (l *AuditLog) shed() {
	type candidate struct {
		key   auditKey
		worth int
		last  int64
	}
	candidates := make([]candidate, 0, len(l.objects))
	for key, o := range l.objects {
		last := o.activity.Since
		for i := range o.activity.Groups {
			if at := o.activity.Groups[i].Last; at.After(last) {
				last = at
			}
		}
		candidates = append(candidates, candidate{key, o.worth(), last.UnixNano()})
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		if order := cmp.Or(cmp.Compare(a.worth, b.worth), cmp.Compare(a.last, b.last)); order != 0 {
			return order
		}
		return compareAuditKeys(a.key, b.key)
	})
	for _, c := range candidates {
		if l.size <= l.budget/4*3 || l.objects[c.key].ref.Kind == KindNode && l.size <= l.budget/20*19 {
			return
		}
		o := l.objects[c.key]
		l.mergeAway(o)
		l.size -= o.size
		delete(l.objects, c.key)
	}
}

func (l *AuditLog) mergeAway(o *auditedObject) {
	const maxKinds = 256
	kind := o.ref.Kind
	if l.merged[kind] == nil && len(l.merged) >= maxKinds {
		kind = "(other kinds)"
	}
	if l.merged[kind] == nil {
		l.merged[kind] = &Activity{Object: Ref{Kind: kind, Name: "*"}, Merged: true, Audited: true}
	}
	all, a := l.merged[kind], &o.activity
	for _, g := range a.Groups {
		g.Sample = nil
		all.merge(g)
	}
	all.Failed, all.DryRuns = all.Failed+a.Failed, all.DryRuns+a.DryRuns
	all.AtMetadata, all.AtRequest = all.AtMetadata+a.AtMetadata, all.AtRequest+a.AtRequest
	all.Readiness.Outages += o.readiness.outages
}

func compareAuditKeys(a, b auditKey) int {
	return cmp.Or(cmp.Compare(a.resource, b.resource), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
}

// Drain yields the activity of each object that was written, by resource and name, and then
// the merged ones. It forgets each as it goes, so that reports can take its place in memory.
func (l *AuditLog) Drain() iter.Seq[Activity] {
	return func(yield func(Activity) bool) {
		c := &model.Compactor{}
		for _, key := range slices.SortedFunc(maps.Keys(l.objects), compareAuditKeys) {
			o := l.objects[key]
			delete(l.objects, key)
			l.size -= o.size
			o.describe(&o.activity, c)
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
