package decisions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/silences"
)

func removedEntry(e silences.Entry) bool { return !e.Removed.IsZero() }

func entryExpiry(e silences.Entry) time.Time {
	if !removedEntry(e) {
		return time.Time{}
	}
	return e.Removed.Add(incident.Retention)
}

// Entries returns the whitelist: the config's entries, then the stored ones, oldest first.
func (l *Ledger) Entries() []silences.Entry {
	stored := slices.SortedFunc(maps.Values(l.known.Load().entries), func(a, b silences.Entry) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
	return slices.Concat(l.config().Whitelist, slices.DeleteFunc(stored, removedEntry))
}

// InConfig reports whether the entry with that ID comes from the config.
func (l *Ledger) InConfig(id string) bool {
	return slices.ContainsFunc(l.config().Whitelist, func(e silences.Entry) bool { return strings.EqualFold(e.ID, id) })
}

// AddEntry stores e, unless an equal entry exists.
func (l *Ledger) AddEntry(ctx context.Context, e silences.Entry) (stored silences.Entry, created bool, err error) {
	err = l.change(ctx, func(next *records) (err error) {
		entries := l.Entries()
		if i := slices.IndexFunc(entries, e.Equal); i >= 0 {
			stored = entries[i]
			return nil
		}
		if len(entries) >= maxRecords {
			return fmt.Errorf("the whitelist has %d entries, which is the limit: remove some first", maxRecords)
		}
		e.ID = freeID(next.entries, e)
		stored, created, err = insert(ctx, l.entries, next.entries, e.ID, e, entryExpiry(e))
		return err
	})
	return stored, created, err
}

// RemoveEntry takes an entry off the whitelist, and records who did.
func (l *Ledger) RemoveEntry(ctx context.Context, id, by string) (e silences.Entry, err error) {
	if l.InConfig(id) {
		return e, errors.New("that entry stands in the config: remove it there")
	}
	err = l.change(ctx, func(next *records) error {
		var found bool
		if e, found = next.entries[strings.ToLower(id)]; !found || removedEntry(e) {
			return notify.ErrGone
		}
		e.Removed, e.RemovedBy = l.now(), by
		if err := l.entries.Put(ctx, e.ID, e, entryExpiry(e)); err != nil {
			return unsaved(err)
		}
		next.entries[e.ID] = e
		return nil
	})
	return e, err
}
