package decisions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/silences"
)

func silenceExpiry(s silences.Silence) time.Time { return s.End.Add(incident.Retention) }
func removedSilence(s silences.Silence) bool     { return s.RemovedBy != "" }

// Silences returns those in force, maintenance windows included, the first to end first.
func (l *Ledger) Silences() []silences.Silence {
	now := l.now()
	active := map[string]silences.Silence{}
	for id, s := range l.known.Load().silences {
		if s.Active(now) {
			active[id] = s
		}
	}
	for _, window := range l.config().Maintenance {
		if s, open := window.At(now); open {
			active[s.ID] = s
		}
	}
	return sortedBy(active, func(s silences.Silence) time.Time { return s.End })
}

// Silence returns a silence by its ID, also one that has ended.
func (l *Ledger) Silence(id string) (silences.Silence, bool) {
	s, ok := l.known.Load().silences[strings.ToLower(id)]
	return s, ok
}

// AddSilence stores s, unless the same matchers are muted about as long already:
// a second click must not make a second silence.
func (l *Ledger) AddSilence(ctx context.Context, s silences.Silence) (stored silences.Silence, created bool, err error) {
	longEnough := s.End.Add(-min(s.End.Sub(s.Start)/10, 10*time.Minute))
	twin := func(other silences.Silence) bool {
		return other.Matchers.Equal(s.Matchers) && other.End.After(longEnough)
	}
	err = l.change(ctx, func(next *records) error {
		active := l.Silences()
		if i := slices.IndexFunc(active, twin); i >= 0 {
			stored = active[i]
			return nil
		}
		if len(active) >= maxRecords {
			return fmt.Errorf("%d silences are in force, which is the limit: end some first", maxRecords)
		}
		s.ID = freeID(next.silences, s.Matchers)
		err := l.silences.Update(ctx, s.ID, silenceExpiry(s), func(v *silences.Silence, found bool) error {
			if stored, created = s, !found; found {
				stored = *v
				return errTaken
			}
			*v = s
			return nil
		})
		if err != nil && !errors.Is(err, errTaken) {
			return unsaved(err)
		}
		next.silences[stored.ID] = stored
		return nil
	})
	return stored, created, err
}

// RemoveSilence ends a silence, and records who did.
func (l *Ledger) RemoveSilence(ctx context.Context, id, by string) (s silences.Silence, err error) {
	if strings.HasPrefix(id, silences.WindowPrefix) {
		return s, errors.New("that is a maintenance window: change it in the config")
	}
	err = l.change(ctx, func(next *records) error {
		if s = next.silences[strings.ToLower(id)]; !s.Active(l.now()) {
			return notify.ErrGone
		}
		s.End, s.RemovedBy = l.now(), by
		if err := l.silences.Put(ctx, s.ID, s, silenceExpiry(s)); err != nil {
			return unsaved(err)
		}
		next.silences[s.ID] = s
		return nil
	})
	return s, err
}

// Confined reports whether matchers name a namespace that is visible, and so reach nothing else.
// With a nil visible, all do.
func Confined(m silences.Matchers, visible func(namespace string) bool) bool {
	return visible == nil || slices.ContainsFunc(m, func(m silences.Matcher) bool {
		return m.Key == "namespace" && m.Op == silences.Equal && m.Value != "" && visible(strings.ToLower(m.Value))
	})
}
