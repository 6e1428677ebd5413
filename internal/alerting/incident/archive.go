package incident

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/internal/state/store"
)

const (
	// Retention lets a monthly digest compare with the month before.
	Retention = 64 * 24 * time.Hour
	// maxHistory bounds the closed incidents that are kept. The oldest go first.
	maxHistory = 10_000
	markKey    = "mark"
	crowdKey   = "crowded"
	crowdLasts = 5 * time.Minute
	// unnamedKey stands for the cluster that a bot in a pod watches. Its name is empty, which no key may be.
	unnamedKey = "(unnamed)"
)

// Archive is the incidents in the store: the live ones, and a short form of the closed ones.
type Archive struct {
	live, history *store.Table[*Incident]
	summaries     *store.Table[*Summary]
	progress      *store.Table[time.Time]
	marks         *store.Table[string]

	// saving orders writes, so that an older copy never overwrites a newer one.
	saving  sync.Mutex
	failing atomic.Bool
	// mark is a random value that this leader stored: if it is gone or differs, the store lost data or had another writer.
	// It and savedProgress belong to the one goroutine that calls Load and Save.
	mark          string
	savedProgress map[string]time.Time
	blank         bool
}

// NewArchive returns the archive kept in s.
func NewArchive(s store.Store) *Archive {
	return &Archive{
		live:      store.NewTable[*Incident](s, "incidents"),
		history:   store.NewTable[*Incident](s, "history"),
		summaries: store.NewTable[*Summary](s, "summaries"),
		progress:  store.NewTable[time.Time](s, "progress"),
		marks:     store.NewTable[string](s, "book"),
	}
}

// Load reads the live incidents. If some records are unreadable it returns the rest, with an error.
func (a *Archive) Load(ctx context.Context) (*Book, error) {
	incidents, err1 := a.live.List(ctx)
	summaries, err2 := a.summaries.List(ctx)
	progress, err3 := a.progress.List(ctx)
	_, err4 := a.marks.Get(ctx, markKey)
	if a.blank = errors.Is(err4, store.ErrNotFound); a.blank {
		err4 = nil
	}
	err := errors.Join(err1, err2, err3, err4)
	if incidents == nil || summaries == nil || progress == nil {
		return nil, fmt.Errorf("loading incidents: %w", err)
	}
	maps.DeleteFunc(incidents, func(_ string, in *Incident) bool { return in == nil || len(in.Parts) == 0 })
	maps.DeleteFunc(summaries, func(_ string, s *Summary) bool { return s == nil })
	for _, s := range summaries {
		s.Receiver = cmp.Or(s.Receiver, Chat) // the first release had no other
	}
	for _, in := range incidents {
		in.upgrade()
	}
	if at, ok := progress[unnamedKey]; ok {
		progress[""] = at
		delete(progress, unnamedKey)
	}
	b := NewBook()
	b.tx.Incidents, b.tx.Summaries, b.tx.Progress = incidents, summaries, progress
	a.mark, a.savedProgress = "", maps.Clone(progress)
	return b, err
}

// Tables lists where the archive keeps its records.
func (a *Archive) Tables() []store.AnyTable {
	return []store.AnyTable{a.live, a.history, a.summaries, a.progress}
}

// Blank reports whether Load found a store that no leader had saved to: a new one, or one that lost its data.
func (a *Archive) Blank() bool { return a.blank }

// Save writes what has changed, for as long as leading is true. If the store has
// failed or lost its data since the last call, it writes everything.
func (a *Archive) Save(ctx context.Context, b *Book, leading func() bool) (err error) {
	defer func() { a.failing.Store(err != nil) }()
	mark, err := a.marks.Get(ctx, markKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrDamaged) {
		return err
	}
	lost := mark == "" || a.mark != "" && (mark != a.mark || a.failing.Load())
	var ids []string
	var progress map[string]time.Time
	b.Edit(func(tx *Tx) {
		if lost {
			for _, id := range slices.Concat(slices.Collect(maps.Keys(tx.Incidents)), slices.Collect(maps.Keys(tx.Summaries))) {
				tx.unsaved[id] = true
			}
			a.savedProgress = nil
		}
		ids, progress = slices.Collect(maps.Keys(tx.unsaved)), maps.Clone(tx.Progress)
	})
	if err := a.noteCrowd(ctx, b.Crowded()); err != nil {
		return err
	}
	for _, id := range ids {
		if !leading() {
			return nil
		}
		if err := a.saveOne(ctx, b, id); err != nil {
			return err
		}
	}
	// Progress goes last: it promises that all before it is in the store.
	for cluster, at := range progress {
		if !at.Equal(a.savedProgress[cluster]) {
			if err := a.progress.Put(ctx, cmp.Or(cluster, unnamedKey), at, at.Add(Retention)); err != nil {
				return err
			}
		}
	}
	a.savedProgress = progress
	if a.mark == "" || lost {
		a.mark = rand.Text()
		return a.marks.Put(ctx, markKey, a.mark, time.Time{})
	}
	return nil
}

// noteCrowd keeps a record alive for as long as the book is crowded, so that a follower knows without listing.
func (a *Archive) noteCrowd(ctx context.Context, crowded bool) error {
	if !crowded {
		return nil
	}
	return a.marks.Put(ctx, crowdKey, "", time.Now().Add(crowdLasts))
}

// Crowded is Book.Crowded for a follower.
func (a *Archive) Crowded(ctx context.Context) bool {
	_, err := a.marks.Get(ctx, crowdKey)
	return err == nil
}

// SaveNow writes one incident or summary, unless the store is known to be away:
// a post must not wait for it.
func (a *Archive) SaveNow(ctx context.Context, b *Book, id string) error {
	if a.failing.Load() {
		return nil
	}
	err := a.saveOne(ctx, b, id)
	if err != nil {
		a.failing.Store(true)
	}
	return err
}

func (a *Archive) saveOne(ctx context.Context, b *Book, id string) (err error) {
	a.saving.Lock()
	defer a.saving.Unlock()
	var in *Incident
	var summary *Summary
	b.Edit(func(tx *Tx) {
		delete(tx.unsaved, id)
		if live := tx.Incidents[id]; live != nil {
			in = live.Clone()
		} else if live := tx.Summaries[id]; live != nil {
			c := *live
			c.Pages = slices.Clone(c.Pages)
			summary = &c
		}
	})
	switch {
	case in != nil:
		err = a.live.Put(ctx, id, in, time.Time{})
	case summary != nil:
		err = a.summaries.Put(ctx, id, summary, time.Time{})
	}
	if err != nil {
		b.Edit(func(tx *Tx) { tx.unsaved[id] = true })
	}
	return err
}

// Close moves incidents from the book to the history, and forgets summaries.
func (a *Archive) Close(ctx context.Context, b *Book, incidents []*Incident, summaries []string) error {
	a.saving.Lock()
	defer a.saving.Unlock()
	for _, id := range summaries {
		if err := a.summaries.Delete(ctx, id); err != nil {
			return err
		}
		b.Edit(func(tx *Tx) { delete(tx.Summaries, id) })
	}
	for _, in := range incidents {
		if err := a.history.Put(ctx, in.ID, in.shortForm(), in.Resolved.Add(Retention)); err != nil {
			return err
		}
		if err := a.live.Delete(ctx, in.ID); err != nil {
			return err
		}
		b.Edit(func(tx *Tx) { delete(tx.Incidents, in.ID) })
	}
	return nil
}

// shortForm keeps what digests and old messages need.
func (in *Incident) shortForm() *Incident {
	c := in.Clone()
	c.Thread, c.OtherThreads = Thread{Message: Post{Ref: in.Thread.Message.Ref}, Summary: in.Thread.Summary}, nil
	c.Pages = nil
	c.Parts = slices.DeleteFunc(c.Parts, func(p *Part) bool { return p.Follows })
	if c.Widest != nil {
		c.Widest = &Explanation{Code: c.Widest.Code, Cause: c.Widest.Cause, Object: c.Widest.Object, Target: c.Widest.Target}
	}
	for _, p := range c.Parts {
		p.Report, p.Logs, p.Seen, p.RuleMessage = nil, nil, nil, ""
	}
	return c
}

// Prune keeps the history within its bound.
func (a *Archive) Prune(ctx context.Context) error {
	closed, err := a.History(ctx)
	slices.SortFunc(closed, func(a, b *Incident) int { return b.Resolved.Compare(a.Resolved) })
	for _, in := range closed[min(len(closed), maxHistory):] {
		if err := a.history.Delete(ctx, in.ID); err != nil {
			return err
		}
	}
	return err
}

// Live lists the stored incidents that are open or may reopen.
func (a *Archive) Live(ctx context.Context) ([]*Incident, error) { return list(ctx, a.live) }

// History lists the closed incidents.
func (a *Archive) History(ctx context.Context) ([]*Incident, error) { return list(ctx, a.history) }

// Get returns a live or closed incident, or store.ErrNotFound.
func (a *Archive) Get(ctx context.Context, id string) (*Incident, error) {
	in, err := a.live.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		in, err = a.history.Get(ctx, id)
	}
	if in != nil {
		in.upgrade()
	}
	return in, err
}

func (in *Incident) upgrade() {
	for _, p := range in.Parts {
		report.Upgrade(p.Report)
	}
}

// list leaves out unreadable records, which Load reports, so that one does not hide the rest.
func list(ctx context.Context, table *store.Table[*Incident]) ([]*Incident, error) {
	byID, err := table.List(ctx)
	if byID == nil {
		return nil, err
	}
	var all []*Incident
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if in := byID[id]; in != nil && len(in.Parts) > 0 {
			in.upgrade()
			all = append(all, in)
		}
	}
	return all, nil
}
