package kube

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	maxEventsPerObject = 64
	// maxEvents bounds a live cluster's events. A dump's are all kept.
	maxEvents = 20_000
)

// Events lists what was reported about an object, oldest first. Events of an
// earlier object of the same name are among them: see Event.AboutUID.
func (s *Snapshot) Events(about Ref) []*Event { return slices.Clip(s.events.about[about]) }

// EventsByReason lists the events with that reason, oldest first.
func (s *Snapshot) EventsByReason(reason string) []*Event {
	return slices.SortedFunc(maps.Keys(s.events.byReason[reason]), compareEvents)
}

func compareEvents(a, b *Event) int {
	return cmp.Or(a.Last.Compare(b.Last), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// keepsEvent drops what no answer reads: the chatter of operators about their own kinds, above all.
func keepsEvent(e *corev1.Event) bool {
	if e.Type == corev1.EventTypeWarning {
		return true
	}
	switch e.Reason {
	case "Created", "AddedInterface", "LeaderElection":
		return false
	}
	kind := Kind(e.InvolvedObject.Kind)
	return kind != KindService && apiKindNamed(kind) != nil
}

// routine tells the events that every healthy pod has, which are the first to go when there are too many.
func (e *Event) routine() bool {
	switch e.Reason {
	case "Scheduled", "Pulling", "Pulled", "Started", "SuccessfulCreate", "SuccessfulAttachVolume", "Completed", "SawCompletedJob":
		return true
	}
	return false
}

func (c *compactor) event(in *corev1.Event) *Event {
	e := &Event{
		Namespace: c.text(in.Namespace), Name: in.Name,
		About: c.reference(&in.InvolvedObject, in.Namespace), AboutUID: string(in.InvolvedObject.UID), FieldPath: c.text(in.InvolvedObject.FieldPath),
		Type: c.text(in.Type), Reason: c.text(in.Reason), Message: c.message(in.Message),
		Action: c.text(in.Action), Component: c.text(cmp.Or(in.Source.Component, in.ReportingController)),
		Count: max(in.Count, 1),
		First: cmp.Or(in.FirstTimestamp.UTC(), in.EventTime.UTC(), in.LastTimestamp.UTC(), in.CreationTimestamp.UTC()),
	}
	if e.Host = c.text(in.Source.Host); e.Host == "" && e.Component == "kubelet" {
		e.Host = c.text(in.ReportingInstance)
	}
	e.Last = latestOf(e.First, in.LastTimestamp.Time, in.EventTime.Time)
	if in.Series != nil {
		e.Count, e.Last = max(e.Count, in.Series.Count), latestOf(e.Last, in.Series.LastObservedTime.Time)
	}
	if in.Related != nil {
		e.Related, e.RelatedUID = c.reference(in.Related, in.Namespace), string(in.Related.UID)
	}
	return e
}

func (c *compactor) reference(to *corev1.ObjectReference, eventNamespace string) Ref {
	ref := Ref{Kind(c.text(to.Kind)), c.text(to.Namespace), to.Name}
	if known := apiKindNamed(ref.Kind); known != nil && known.namespaced {
		ref.Namespace = cmp.Or(ref.Namespace, eventNamespace)
	} else if known != nil {
		ref.Namespace = "" // some reporters give a Node the event's own namespace
	}
	return ref
}

func latestOf(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare).UTC() }

// eventIndex holds events by name, by subject and by reason.
type eventIndex struct {
	byName   map[objectKey]*Event
	about    map[Ref][]*Event
	byReason map[string]map[*Event]struct{}
}

func newEventIndex() eventIndex {
	return eventIndex{map[objectKey]*Event{}, map[Ref][]*Event{}, map[string]map[*Event]struct{}{}}
}

func (x *eventIndex) update(e *Event) bool {
	key := objectKey{e.Namespace, e.Name}
	if old := x.byName[key]; old != nil && *old == *e {
		return false
	}
	x.remove(key)
	x.byName[key] = e
	if x.byReason[e.Reason] == nil {
		x.byReason[e.Reason] = map[*Event]struct{}{}
	}
	x.byReason[e.Reason][e] = struct{}{}
	at, _ := slices.BinarySearchFunc(x.about[e.About], e, compareEvents)
	x.about[e.About] = slices.Insert(x.about[e.About], at, e)
	if siblings := x.about[e.About]; len(siblings) > maxEventsPerObject {
		victim := siblings[max(0, slices.IndexFunc(siblings, (*Event).routine))]
		x.remove(objectKey{victim.Namespace, victim.Name})
	}
	return true
}

func (x *eventIndex) remove(key objectKey) bool {
	e := x.byName[key]
	if e == nil {
		return false
	}
	delete(x.byName, key)
	if delete(x.byReason[e.Reason], e); len(x.byReason[e.Reason]) == 0 {
		delete(x.byReason, e.Reason)
	}
	if x.about[e.About] = slices.DeleteFunc(x.about[e.About], func(other *Event) bool { return other == e }); len(x.about[e.About]) == 0 {
		delete(x.about, e.About)
	}
	return true
}

func (x *eventIndex) keys() iter.Seq[objectKey] { return maps.Keys(x.byName) }

// trim drops a tenth of the events once there are too many: the routine ones first, then the oldest.
func (x *eventIndex) trim() {
	if len(x.byName) <= maxEvents {
		return
	}
	var routine, others []*Event
	for _, e := range slices.SortedFunc(maps.Values(x.byName), compareEvents) {
		if e.routine() {
			routine = append(routine, e)
		} else {
			others = append(others, e)
		}
	}
	for _, e := range append(routine, others...)[:maxEvents/10] {
		x.remove(objectKey{e.Namespace, e.Name})
	}
}
