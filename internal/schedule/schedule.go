// Package schedule turns a cron expression into slots that each come exactly
// once, also when the clocks change. It keeps no time and starts no jobs.
package schedule

import (
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is a series of slots. The zero Schedule has none.
type Schedule struct {
	text string
	zone *time.Location
	// wall runs in UTC on wall-clock readings, because cron itself skips a time
	// in the spring gap and fires twice in the repeated autumn hour.
	wall  cron.Schedule
	every time.Duration
}

// String gives the expression.
func (s Schedule) String() string { return s.text }

// Location is the zone that the expression is read in.
func (s Schedule) Location() *time.Location {
	if s.zone == nil {
		return time.UTC
	}
	return s.zone
}

// Next returns the first slot after t, or the zero time if there is none.
func (s Schedule) Next(t time.Time) time.Time {
	if s.every > 0 {
		// Fixed multiples, so that restarts and replicas agree on the slots.
		return t.Truncate(s.every).Add(s.every).In(s.zone)
	}
	if s.wall == nil {
		return time.Time{}
	}
	for reading := s.wall.Next(t.UTC().Add(s.offset(t))); !reading.IsZero(); reading = s.wall.Next(reading) {
		if slot := s.firstReaches(reading); slot.After(t) {
			return slot
		}
	}
	return time.Time{}
}

// Latest returns the newest slot in (after, now].
func (s Schedule) Latest(after, now time.Time) (slot time.Time, ok bool) {
	const longestGap = 9 * 366 * 24 * time.Hour // 29 February, around 2100
	for back := time.Minute; back < 2*longestGap; back *= 2 {
		from := now.Add(-back)
		for next := s.Next(from); !next.IsZero() && !next.After(now); next = s.Next(next) {
			slot = next
		}
		if !slot.IsZero() || !from.After(after) {
			break
		}
	}
	if slot.IsZero() || !slot.After(after) {
		return time.Time{}, false
	}
	return slot, true
}

// Previous returns the last slot before the given time, or the zero time.
func (s Schedule) Previous(slot time.Time) time.Time {
	previous, _ := s.Latest(time.Time{}, slot.Add(-time.Nanosecond))
	return previous
}

func (s Schedule) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// firstReaches returns the first instant at which the zone's clocks show reading, or jump past it.
func (s Schedule) firstReaches(reading time.Time) time.Time {
	before, after := s.offset(reading.Add(-24*time.Hour)), s.offset(reading.Add(24*time.Hour))
	for _, offset := range []time.Duration{before, after} {
		if t := reading.Add(-offset); s.offset(t) == offset {
			return t.In(s.zone)
		}
	}
	jump, _ := reading.Add(-before).In(s.zone).ZoneBounds()
	return jump
}
