package silences

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxLength is the longest that a silence may last.
const MaxLength = 366 * 24 * time.Hour

const maxReasonLength = 3000

// New returns a silence with a fresh ID that lasts from now for length.
func New(m Matchers, author, reason string, now time.Time, length time.Duration) (Silence, error) {
	if err := m.Validate(); err != nil {
		return Silence{}, err
	}
	switch {
	case author == "":
		return Silence{}, errors.New("a silence needs an author")
	case length <= 0:
		return Silence{}, errors.New("a silence must last longer than 0s")
	case length > MaxLength:
		return Silence{}, errors.New("a silence may last 366 days at most; to mute for good, change the rule")
	case utf8.RuneCountInString(reason) > maxReasonLength:
		return Silence{}, fmt.Errorf("the reason is longer than %d characters", maxReasonLength)
	}
	return Silence{
		ID: newID(), Matchers: slices.Clone(m), Author: author, Reason: strings.TrimSpace(reason),
		Start: now, End: now.Add(length),
	}, nil
}

// Active tells whether the silence is in force. One that was removed never is, whatever this replica's clock says.
func (s Silence) Active(now time.Time) bool {
	return s.RemovedBy == "" && !now.Before(s.Start) && now.Before(s.End)
}

// Mutes tells whether the silence is in force and matches.
func (s Silence) Mutes(labels Labels, now time.Time) bool {
	return s.Active(now) && len(s.Matchers) > 0 && s.Matchers.Match(labels)
}

// newID is short enough to type, at 40 bits.
func newID() string { return strings.ToLower(rand.Text()[:8]) }

// Recurrence gives the times at which a Window opens.
type Recurrence interface {
	// Latest returns the newest such time in (after, now].
	Latest(after, now time.Time) (time.Time, bool)
}

// Window is a silence that recurs, for planned maintenance.
type Window struct {
	Name     string        `yaml:"name"`
	Schedule Recurrence    `yaml:"schedule"`
	Duration time.Duration `yaml:"duration"`
	Match    Matchers      `yaml:"match"`
	Reason   string        `yaml:"reason"`
}

// WindowPrefix starts the ID of a silence that stands for a Window.
const WindowPrefix = "maintenance:"

// At returns the window as a silence, if it is open. The ID is the same each time that it opens.
func (w Window) At(now time.Time) (Silence, bool) {
	if w.Schedule == nil {
		return Silence{}, false
	}
	start, open := w.Schedule.Latest(now.Add(-w.Duration), now)
	if !open {
		return Silence{}, false
	}
	return Silence{
		ID: WindowPrefix + w.Name, Matchers: w.Match, Author: "config", Reason: w.Reason,
		Start: start, End: start.Add(w.Duration),
	}, true
}
