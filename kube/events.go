package kube

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"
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

// routine tells the events that every healthy pod has, which are the first to go when there are too many.
func routineEvent(e *Event) bool {
	switch e.Reason {
	case "Scheduled", "Pulling", "Pulled", "Started", "SuccessfulCreate", "SuccessfulAttachVolume", "Completed", "SawCompletedJob":
		return true
	}
	return false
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
		victim := siblings[max(0, slices.IndexFunc(siblings, routineEvent))]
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
		if routineEvent(e) {
			routine = append(routine, e)
		} else {
			others = append(others, e)
		}
	}
	for _, e := range append(routine, others...)[:maxEvents/10] {
		x.remove(objectKey{e.Namespace, e.Name})
	}
}
