package silences

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Set holds the silences that are in force at one time, the first to end first.
type Set []Silence

// InForce picks the stored silences that are active, and adds one for each open maintenance window.
func InForce(stored map[string]Silence, windows []Window, now time.Time) Set {
	set := slices.DeleteFunc(slices.Collect(maps.Values(stored)), func(s Silence) bool { return !s.Active(now) })
	for _, w := range windows {
		if s, open := w.At(now); open {
			set = append(set, s)
		}
	}
	slices.SortFunc(set, func(a, b Silence) int { return cmp.Or(a.End.Compare(b.End), cmp.Compare(a.ID, b.ID)) })
	return set
}

// Muting returns nil unless every one of the label sets is muted.
// Otherwise it returns the silence at whose end the first of them is no longer muted.
func (set Set) Muting(now time.Time, labelSets ...Labels) *Silence {
	var first *Silence
	for _, labels := range labelSets {
		var longest *Silence
		for _, s := range set {
			if s.Mutes(labels, now) && (longest == nil || s.End.After(longest.End)) {
				longest = new(s)
			}
		}
		if longest == nil {
			return nil
		}
		if first == nil || longest.End.Before(first.End) {
			first = longest
		}
	}
	return first
}

// Duplicate returns a silence that has the matchers of s and lasts about as long, or longer.
// A second click on a button must not make a second silence.
func (set Set) Duplicate(s Silence) (Silence, bool) {
	longEnough := s.End.Add(-min(s.End.Sub(s.Start)/10, 10*time.Minute))
	for _, other := range set {
		if other.Matchers.Equal(s.Matchers) && other.End.After(longEnough) {
			return other, true
		}
	}
	return Silence{}, false
}

// IsWindow reports whether the silence stands for a maintenance window, which only the config can end.
func (s Silence) IsWindow() bool { return strings.HasPrefix(s.ID, WindowPrefix) }

// Within reports whether the matchers require a namespace that is visible, and so can match nothing
// outside it. A nil visible sees everything.
func (ms Matchers) Within(visible func(namespace string) bool) bool {
	return visible == nil || slices.ContainsFunc(ms, func(m Matcher) bool {
		return m.Key == "namespace" && m.Op == Equal && m.Value != "" && visible(strings.ToLower(m.Value))
	})
}
