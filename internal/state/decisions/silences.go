package decisions

import (
	"cmp"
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
func (l *Ledger) Silences() silences.Set {
	return silences.InForce(l.known.Load().silences, l.config().Maintenance, l.now())
}

// Silence returns a silence by its ID, also one that has ended.
func (l *Ledger) Silence(id string) (silences.Silence, bool) {
	s, ok := l.known.Load().silences[strings.ToLower(id)]
	return s, ok
}

// AddSilence stores s. A silence in force with the same matchers is changed instead, but never shortened.
// If that leaves it as it was, created is false.
func (l *Ledger) AddSilence(ctx context.Context, s silences.Silence) (stored silences.Silence, created bool, err error) {
	return l.putSilence(ctx, s, false)
}

// SetSilence is AddSilence, but that the silence ends when s does, also if that is sooner.
func (l *Ledger) SetSilence(ctx context.Context, s silences.Silence) (stored silences.Silence, created bool, err error) {
	return l.putSilence(ctx, s, true)
}

func (l *Ledger) putSilence(ctx context.Context, s silences.Silence, exact bool) (stored silences.Silence, created bool, err error) {
	err = l.change(ctx, func(next *records) (err error) {
		inForce := l.Silences()
		if longer, found := inForce.Duplicate(s); found && !exact {
			if longer.IsWindow() || s.Reason == "" || s.Reason == longer.Reason {
				stored = longer
				return nil
			}
			s.End = longer.End
		}
		same := slices.DeleteFunc(slices.Clone(inForce), func(other silences.Silence) bool { return other.IsWindow() || !other.Matchers.Equal(s.Matchers) })
		if len(same) > 0 {
			stored, err = l.replaceSilences(ctx, next, same, s)
			created = err == nil
			return err
		}
		if len(inForce) >= maxRecords {
			return fmt.Errorf("%d silences are in force, which is the limit: end some first", maxRecords)
		}
		s.ID = freeID(next.silences, s.Matchers)
		stored, created, err = insert(ctx, l.silences, next.silences, s.ID, s, silenceExpiry(s))
		return err
	})
	return stored, created, err
}

// replaceSilences puts s in the place of the longest of old, and ends the rest. It keeps the ID, so that any Undo button ends it.
func (l *Ledger) replaceSilences(ctx context.Context, next *records, old silences.Set, s silences.Silence) (silences.Silence, error) {
	longest := old[len(old)-1]
	s.ID, s.Start, s.Reason = longest.ID, longest.Start, cmp.Or(s.Reason, longest.Reason)
	changed := silences.Set{s}
	for _, other := range old[:len(old)-1] {
		other.End, other.RemovedBy = l.now(), s.Author
		changed = append(changed, other)
	}
	for _, c := range changed {
		if err := l.silences.Put(ctx, c.ID, c, silenceExpiry(c)); err != nil {
			return s, unsaved(err)
		}
		next.silences[c.ID] = c
	}
	return s, nil
}

// RemoveSilence ends a silence, and records who did.
func (l *Ledger) RemoveSilence(ctx context.Context, id, by string) (s silences.Silence, err error) {
	if (silences.Silence{ID: id}).IsWindow() {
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
