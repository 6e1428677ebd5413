// Package decisions keeps what people have decided: silences, whitelist entries and
// acknowledgements. Any replica writes them, straight to the store, and each
// keeps the last known copy so that alerts go on while the store is down.
//
// Nothing is deleted, only marked as removed. A record that is known here and
// absent from the store was therefore lost, and is written back.
package decisions

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/state/store"
	"k8sdiag/silences"
)

const (
	// maxRecords bounds the silences in force, and the whitelist entries.
	maxRecords = 1000
	// rereadEvery catches a change whose writer failed before it could announce it.
	rereadEvery = 15 * time.Second
	versionKey  = "version"
	// versionBucket holds a value that every change replaces. Its name is part of the stored format.
	versionBucket = "quiet"
)

// Ledger is safe for concurrent use.
type Ledger struct {
	config   func() *config.Config
	now      func() time.Time
	silences *store.Table[silences.Silence]
	entries  *store.Table[silences.Entry]
	acks     *store.Table[incident.Ack]
	version  *store.Table[string]
	known    atomic.Pointer[records]
	changed  chan struct{}

	// busy orders this replica's reads and writes.
	busy sync.Mutex
}

// records is one reading of the store. It is never changed.
type records struct {
	version  string
	read     time.Time
	silences map[string]silences.Silence
	entries  map[string]silences.Entry
	acks     map[string]incident.Ack
}

// New returns a ledger that is empty until it is refreshed.
func New(s store.Store, cfg func() *config.Config, now func() time.Time) *Ledger {
	l := &Ledger{
		config: cfg, now: now, changed: make(chan struct{}, 1),
		silences: store.NewTable[silences.Silence](s, "silences"),
		entries:  store.NewTable[silences.Entry](s, "whitelist"),
		acks:     store.NewTable[incident.Ack](s, "acks"),
		version:  store.NewTable[string](s, versionBucket),
	}
	l.known.Store(&records{})
	return l
}

// Tables lists where the ledger keeps its records.
func (l *Ledger) Tables() []store.AnyTable { return []store.AnyTable{l.silences, l.entries, l.acks} }

// Changed wakes the one goroutine that applies silences.
func (l *Ledger) Changed() <-chan struct{} { return l.changed }

// Refresh reads the store if anybody has changed it.
func (l *Ledger) Refresh(ctx context.Context) error {
	version, err := l.readVersion(ctx)
	if err != nil {
		return fmt.Errorf("reading silences: %w", err)
	}
	if known := l.known.Load(); version == known.version && l.now().Sub(known.read) < rereadEvery {
		return nil
	}
	l.busy.Lock()
	defer l.busy.Unlock()
	return l.read(ctx, version)
}

// readVersion takes a damaged version for none. The next change replaces it.
func (l *Ledger) readVersion(ctx context.Context) (string, error) {
	version, err := l.version.Get(ctx, versionKey)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDamaged) {
		return "", nil
	}
	return version, err
}

func (l *Ledger) read(ctx context.Context, version string) (err error) {
	known, now := l.known.Load(), l.now()
	next := &records{version: version, read: now}
	if next.silences, err = reconcile(ctx, l.silences, known.silences, now, silenceExpiry, removedSilence); err != nil {
		return fmt.Errorf("reading silences: %w", err)
	}
	if next.entries, err = reconcile(ctx, l.entries, known.entries, now, entryExpiry, removedEntry); err != nil {
		return fmt.Errorf("reading the whitelist: %w", err)
	}
	if next.acks, err = reconcile(ctx, l.acks, known.acks, now, ackExpiry, func(incident.Ack) bool { return false }); err != nil {
		return fmt.Errorf("reading acknowledgements: %w", err)
	}
	l.publish(next)
	return nil
}

func (l *Ledger) publish(next *records) {
	l.known.Store(next)
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// reconcile lists a table, and writes back the records and removals that it has lost.
func reconcile[T any](ctx context.Context, table *store.Table[T], known map[string]T, now time.Time, expiry func(T) time.Time, removed func(T) bool) (map[string]T, error) {
	stored, err := table.List(ctx)
	if stored == nil {
		return nil, err
	}
	for key, record := range known {
		have, found := stored[key]
		expires := expiry(record)
		if found && (removed(have) || !removed(record)) || !expires.IsZero() && !expires.After(now) {
			continue
		}
		if err := table.Put(ctx, key, record, expires); err != nil {
			return nil, err
		}
		stored[key] = record
	}
	return stored, nil
}

// change runs a write against the store's present content, and tells the other replicas.
func (l *Ledger) change(ctx context.Context, write func(next *records) error) error {
	if _, err := l.readVersion(ctx); err != nil {
		return unsaved(err) // before queueing behind others who wait for the same store
	}
	l.busy.Lock()
	defer l.busy.Unlock()
	if err := l.read(ctx, ""); err != nil {
		return unsaved(err)
	}
	known := l.known.Load()
	next := &records{read: known.read, silences: maps.Clone(known.silences), entries: maps.Clone(known.entries), acks: maps.Clone(known.acks)}
	if err := write(next); err != nil {
		return err
	}
	l.publish(next)
	// If this fails the change stands, and the others find it at their next full reading.
	_ = l.version.Put(ctx, versionKey, rand.Text(), time.Time{})
	return nil
}

func unsaved(err error) error {
	return fmt.Errorf("not saved, because the store cannot be reached: %w", err)
}
