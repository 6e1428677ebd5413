package rules

import (
	"maps"
	"slices"
	"time"
)

// Counter counts occurrences within each rule's window. The zero Counter is ready; it is not for concurrent use.
type Counter struct {
	series map[seriesKey]*series
}

// seriesKey holds the rule's ID, so that counts survive a reload.
type seriesKey struct{ rule, key string }

type series struct {
	times   []time.Time // the newest Count, oldest first
	expires time.Time
}

// Add records an occurrence, and reports whether the key has now had the rule's Count within its Window.
func (c *Counter) Add(rule *Rule, key string, at time.Time) (reached bool) {
	if rule.Count <= 1 {
		return true
	}
	if c.series == nil {
		c.series = map[seriesKey]*series{}
	}
	s := c.series[seriesKey{rule.ID, key}]
	if s == nil {
		s = &series{}
		c.series[seriesKey{rule.ID, key}] = s
	}
	// Audit delivers in batches, so an occurrence may come late.
	i, _ := slices.BinarySearchFunc(s.times, at, time.Time.Compare)
	s.times = slices.Insert(s.times, i, at)
	s.times = s.times[max(0, len(s.times)-rule.Count):]
	s.expires = s.times[len(s.times)-1].Add(rule.Window)
	return len(s.times) == rule.Count && !s.times[0].Add(rule.Window).Before(s.times[rule.Count-1])
}

// Expire forgets the keys that have had no occurrence for a whole window.
func (c *Counter) Expire(now time.Time) {
	maps.DeleteFunc(c.series, func(_ seriesKey, s *series) bool { return now.After(s.expires) })
}
