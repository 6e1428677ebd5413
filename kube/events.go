package kube

import (
	"cmp"
	"slices"

	"k8sdiag/internal/cluster/cow"
)

const (
	maxEventsPerObject = 64
	// maxEvents bounds a live cluster's events. A dump's are all kept.
	maxEvents = 20_000
)

// Events lists what was reported about an object, oldest first. Events of an
// earlier object of the same name are among them: see Event.AboutUID.
func (s *Snapshot) Events(about Ref) []*Event { return s.events.about.Get(about).Slice() }

// EventsByReason lists the events with that reason, oldest first.
func (s *Snapshot) EventsByReason(reason string) []*Event {
	return slices.Collect(s.events.byReason.Get(reason).All())
}

func compareEvents(a, b *Event) int {
	return cmp.Or(a.Last.Compare(b.Last), objectKey{b.Namespace, b.Name}.compare(a.Namespace, a.Name))
}

// routineEvent tells the events that every healthy pod has, which are the first to go when there are too many.
func routineEvent(e *Event) bool {
	switch e.Reason {
	case "Scheduled", "Pulling", "Pulled", "Started", "SuccessfulCreate", "SuccessfulAttachVolume", "Completed", "SawCompletedJob":
		return true
	}
	return false
}

// eventIndex holds events by name, by subject and by reason.
type eventIndex struct {
	byName   cow.Map[objectKey, *Event]
	about    cow.Groups[Ref, *Event]
	byReason cow.Groups[string, *Event]
}

func amongEvents(e *Event) cow.Position[*Event] {
	return func(other *Event) int { return compareEvents(other, e) }
}

func (x *eventIndex) update(g cow.Generation, e *Event) bool {
	key := objectKey{e.Namespace, e.Name}
	if old := x.byName.Get(key); old != nil && *old == *e {
		return false
	}
	x.remove(g, key)
	x.byName.Set(g, key, e)
	x.byReason.Put(g, e.Reason, amongEvents(e), e)
	x.about.Put(g, e.About, amongEvents(e), e)
	if siblings := x.about.Get(e.About).Slice(); len(siblings) > maxEventsPerObject {
		victim := siblings[max(0, slices.IndexFunc(siblings, routineEvent))]
		x.remove(g, objectKey{victim.Namespace, victim.Name})
	}
	return true
}

func (x *eventIndex) remove(g cow.Generation, key objectKey) bool {
	if e := x.byName.Get(key); e != nil {
		x.byReason.Remove(g, e.Reason, amongEvents(e))
		x.about.Remove(g, e.About, amongEvents(e))
	}
	return x.byName.Delete(g, key)
}

// trim drops a tenth of the events once there are too many: the routine ones first, then the oldest.
func (x *eventIndex) trim(g cow.Generation) {
	if x.byName.Len() <= maxEvents {
		return
	}
	var routine, others []*Event
	for _, e := range x.byName.All() {
		if routineEvent(e) {
			routine = append(routine, e)
		} else {
			others = append(others, e)
		}
	}
	slices.SortFunc(routine, compareEvents)
	slices.SortFunc(others, compareEvents)
	for _, e := range append(routine, others...)[:maxEvents/10] {
		x.remove(g, objectKey{e.Namespace, e.Name})
	}
}
