package decisions

import (
	"context"
	"errors"
	"fmt"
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

// AddSilence stores s, unless it duplicates a silence in force.
func (l *Ledger) AddSilence(ctx context.Context, s silences.Silence) (stored silences.Silence, created bool, err error) {
	err = l.change(ctx, func(next *records) (err error) {
		inForce := l.Silences()
		if duplicate, found := inForce.Duplicate(s); found {
			stored = duplicate
			return nil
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
