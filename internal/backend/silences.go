package backend

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8sdiag/bot"
	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/silences"
)

var (
	_ bot.SilenceSetter  = (*Backend)(nil)
	_ bot.IncidentViewer = (*Backend)(nil)
)

// mayMute reports whether a caller's channel may see and change a silence: it
// keeps to their namespaces, or is the scope of an incident that was posted for them.
func (b *Backend) mayMute(ctx context.Context, by bot.Caller, m silences.Matchers) bool {
	if incident.OwnSilence(by.Namespaces, m) {
		return true
	}
	live, _ := b.Live(ctx) // without them, access is denied
	return slices.ContainsFunc(live, func(in *incident.Incident) bool {
		if !access.Same(by.Namespaces, in.Thread.Audience) {
			return false
		}
		alert, err := alertFor(by, in)
		return err == nil && alert.Scope.Equal(m)
	})
}

// Silence stores a silence.
func (b *Backend) Silence(ctx context.Context, by bot.Caller, m silences.Matchers, length time.Duration, reason string) (silences.Silence, bool, error) {
	s, err := b.newSilence(ctx, by, m, length, reason)
	if err != nil {
		return s, false, err
	}
	return b.Ledger.AddSilence(ctx, s)
}

// SetSilence stores a silence, or changes the one with those matchers.
func (b *Backend) SetSilence(ctx context.Context, by bot.Caller, m silences.Matchers, length time.Duration, reason string) (silences.Silence, bool, error) {
	s, err := b.newSilence(ctx, by, m, length, reason)
	if err != nil {
		return s, false, err
	}
	return b.Ledger.SetSilence(ctx, s)
}

func (b *Backend) newSilence(ctx context.Context, by bot.Caller, m silences.Matchers, length time.Duration, reason string) (silences.Silence, error) {
	if !b.mayMute(ctx, by, m) {
		return silences.Silence{}, errors.New("a silence made in this channel must name one of its namespaces, as namespace=NAME, and no other; they are " + strings.Join(by.Namespaces, ", "))
	}
	return silences.New(m, by.User, reason, b.Now(), length)
}

// Unsilence ends a silence.
func (b *Backend) Unsilence(ctx context.Context, by bot.Caller, id string) (silences.Silence, error) {
	if by.Namespaces != nil {
		if err := b.Ledger.Refresh(ctx); err != nil {
			return silences.Silence{}, err
		}
		if s, ok := b.Ledger.Silence(id); !ok || !b.mayMute(ctx, by, s.Matchers) {
			return silences.Silence{}, bot.ErrGone
		}
	}
	return b.Ledger.RemoveSilence(ctx, id, by.User)
}

// Silences lists those in force. While the store is down, they are the last known ones, which are the ones that apply.
func (b *Backend) Silences(ctx context.Context, by bot.Caller) ([]silences.Silence, error) {
	b.catchUp(ctx)
	return slices.DeleteFunc(b.Ledger.Silences(), func(s silences.Silence) bool { return !b.mayMute(ctx, by, s.Matchers) }), nil
}

// catchUp fetches what another replica may have changed a moment ago.
func (b *Backend) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = b.Ledger.Refresh(ctx)
}

// Whitelist stores an entry.
func (b *Backend) Whitelist(ctx context.Context, by bot.Caller, e silences.Entry) (silences.Entry, bool, error) {
	if !incident.OwnEntry(by.Namespaces, e) {
		return e, false, errors.New("an entry made in this channel must name one object in its namespaces, and no service account of another")
	}
	e, err := silences.NewEntry(e, by.User, b.Now())
	if err != nil {
		return e, false, err
	}
	return b.Ledger.AddEntry(ctx, e)
}

// Unwhitelist removes an entry.
func (b *Backend) Unwhitelist(ctx context.Context, by bot.Caller, id string) (silences.Entry, error) {
	b.catchUp(ctx)
	if by.Namespaces != nil && !slices.ContainsFunc(b.Ledger.Entries(), func(e silences.Entry) bool { return e.ID == id && incident.OwnEntry(by.Namespaces, e) }) {
		return silences.Entry{}, bot.ErrGone
	}
	return b.Ledger.RemoveEntry(ctx, id, by.User)
}

// Entries lists the whitelist with its hit counts.
func (b *Backend) Entries(ctx context.Context, by bot.Caller) ([]bot.EntryUse, error) {
	b.catchUp(ctx)
	sheets, err := b.WriteCounts.Sheets(ctx)
	hits := map[string]int{}
	for _, sheet := range sheets {
		for _, row := range sheet.Rows {
			hits[row.Entry] += row.Count
		}
	}
	var uses []bot.EntryUse
	for _, e := range b.Ledger.Entries() {
		if incident.OwnEntry(by.Namespaces, e) {
			uses = append(uses, bot.EntryUse{Entry: e, Hits: hits[e.ID], InConfig: b.Ledger.InConfig(e.ID)})
		}
	}
	return uses, err
}

// WouldMatch tries an entry on the writes that the caches remember.
func (b *Backend) WouldMatch(_ context.Context, e silences.Entry) (bot.Coverage, error) {
	coverage := bot.Coverage{Since: b.Now()}
	for _, c := range b.Clusters {
		for _, w := range c.Cache.Journal().RecentWrites() {
			if w.At.Before(coverage.Since) {
				coverage.Since = w.At
			}
			coverage.Writes++
			if write := detect.Whitelistable(c.Name, w); e.Matches(write) {
				coverage.Matched++
				coverage.Objects = append(coverage.Objects, write.Name)
			}
		}
	}
	slices.Sort(coverage.Objects)
	coverage.Objects = slices.Compact(coverage.Objects)
	return coverage, nil
}
