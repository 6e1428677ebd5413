// Package inbox keeps the alerts that Alertmanager has sent. Any replica writes them,
// straight to the store, and the leader reads them from there.
//
// Nothing is deleted; records expire. One that is known here and absent from the store
// before its time was therefore lost, and is written back.
package inbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8sdiag/internal/state/store"
)

const (
	// MaxOpen bounds the alerts that have not ended. As many again that have ended are remembered.
	MaxOpen = 5000
	// rereadEvery catches a change whose writer failed before it could announce it.
	rereadEvery = 15 * time.Second
	versionKey  = "version"
)

// ErrFull means that new alerts were left out. The others were taken.
var ErrFull = fmt.Errorf("%d alerts are open, and no more are taken until some resolve", MaxOpen)

var errNoNews = errors.New("nothing new")

// Inbox is safe for concurrent use.
type Inbox struct {
	now     func() time.Time
	table   *store.Table[Alert]
	version *store.Table[string]
	sorted  atomic.Pointer[[]Alert]

	// turn guards the rest. It is a channel, so that a caller can give up on a store that hangs.
	turn        chan struct{}
	known       map[string]Alert
	readVersion string
	read        time.Time
}

// New returns an inbox that is empty until it is refreshed.
func New(s store.Store, now func() time.Time) *Inbox {
	in := &Inbox{
		now: now, turn: make(chan struct{}, 1), known: map[string]Alert{},
		table: store.NewTable[Alert](s, "received"), version: store.NewTable[string](s, "received-version"),
	}
	in.publish()
	return in
}

// Alerts returns the last known alerts, those that have ended too, in the order of their arrival. The list is shared.
func (in *Inbox) Alerts() []Alert { return *in.sorted.Load() }

func (in *Inbox) publish() {
	in.sorted.Store(new(slices.SortedFunc(maps.Values(in.known), func(a, b Alert) int {
		return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.ID, b.ID))
	})))
}

func (in *Inbox) inTurn(ctx context.Context, do func() error) error {
	select {
	case in.turn <- struct{}{}:
		defer func() { <-in.turn }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Refresh reads the store if another replica has changed it.
func (in *Inbox) Refresh(ctx context.Context) error {
	return in.inTurn(ctx, func() error { return in.refresh(ctx) })
}

func (in *Inbox) refresh(ctx context.Context) error {
	now := in.now()
	version, err := in.version.Get(ctx, versionKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrDamaged) {
		return fmt.Errorf("reading received alerts: %w", err)
	}
	if version == in.readVersion && now.Sub(in.read) < rereadEvery {
		return nil
	}
	stored, err := in.table.List(ctx)
	if stored == nil {
		return fmt.Errorf("reading received alerts: %w", err)
	}
	// After a long gap, an alert may have ended and been forgotten meanwhile.
	lost := version == "" || now.Sub(in.read) < endRemembered
	for id, a := range in.known {
		if _, found := stored[id]; !found && lost && a.expires().After(now) {
			if err := in.table.Put(ctx, id, a, a.expires()); err != nil {
				return fmt.Errorf("restoring received alerts: %w", err)
			}
			stored[id] = a
		}
	}
	maps.DeleteFunc(stored, func(_ string, a Alert) bool { return !a.expires().After(now) })
	in.known, in.readVersion, in.read = stored, version, now
	in.publish()
	return nil
}

// Take returns nil once the store has all the alerts. After an error it may have some, and taking them again does no harm.
func (in *Inbox) Take(ctx context.Context, alerts []Alert) error {
	return in.inTurn(ctx, func() error {
		// The limit needs no exact count, and a burst of requests must not each read everything.
		if in.now().Sub(in.read) >= time.Second {
			if err := in.refresh(ctx); err != nil {
				return err
			}
		}
		written, err := in.write(ctx, alerts)
		if written {
			in.publish()
			// If this fails the alerts stand, and the leader finds them at its next full reading.
			_ = in.version.Put(ctx, versionKey, rand.Text(), time.Time{})
		}
		return err
	})
}

func (in *Inbox) write(ctx context.Context, alerts []Alert) (written bool, full error) {
	now, open := in.now(), 0
	for _, a := range in.known {
		if a.Firing(now) {
			open++
		}
	}
	for _, a := range alerts {
		old, known := in.known[a.ID]
		firing := a.End.IsZero()
		if firing && !old.Firing(now) {
			if open >= MaxOpen {
				full = ErrFull
				continue
			}
			open++
		}
		// Past the bound, ask the store: another replica may just have taken its start.
		if !firing && !known && len(in.known) >= 2*MaxOpen {
			if _, err := in.table.Get(ctx, a.ID); errors.Is(err, store.ErrNotFound) {
				continue
			}
		}
		a.Heard, a.First = now, now
		changed, err := in.merge(ctx, a)
		if written = written || changed; err != nil {
			return written, fmt.Errorf("storing an alert: %w", err)
		}
	}
	return written, full
}

func (in *Inbox) merge(ctx context.Context, next Alert) (changed bool, err error) {
	merged := next
	err = in.table.Update(ctx, next.ID, next.expires(), func(stored *Alert, found bool) error {
		news := true
		if merged = next; found && stored.expires().After(next.Heard) {
			merged, news = stored.after(next)
		}
		if !news {
			return errNoNews
		}
		*stored = merged
		return nil
	})
	switch {
	case errors.Is(err, errNoNews):
		return false, nil
	case errors.Is(err, store.ErrDamaged):
		err = in.table.Put(ctx, next.ID, next, next.expires())
	}
	if err == nil {
		in.known[next.ID] = merged
	}
	return err == nil, err
}
