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
	"k8sdiag/internal/state/decisions"
	"k8sdiag/silences"
)

// mayMute reports whether a caller's channel may see and change a silence: it
// names one of their namespaces, or is the scope of an incident that was routed to them.
func (d *Desk) mayMute(ctx context.Context, by bot.Caller, m silences.Matchers) bool {
	if decisions.Confined(m, access.Visible(by.Namespaces)) {
		return true
	}
	live, _ := d.Live(ctx) // without them, access is denied
	return slices.ContainsFunc(live, func(in *incident.Incident) bool {
		return slices.Equal(by.Namespaces, d.Config().Access.Audience(in.Channel())) && in.Alert().Scope.Equal(m)
	})
}

// Silence stores a silence.
func (d *Desk) Silence(ctx context.Context, by bot.Caller, m silences.Matchers, length time.Duration, reason string) (silences.Silence, bool, error) {
	if !d.mayMute(ctx, by, m) {
		return silences.Silence{}, false, errors.New("a silence made in this channel must name one of its namespaces, as namespace=NAME; they are " + strings.Join(by.Namespaces, ", "))
	}
	s, err := silences.New(m, by.User, reason, d.Now(), length)
	if err != nil {
		return s, false, err
	}
	return d.Ledger.AddSilence(ctx, s)
}

// Unsilence ends a silence.
func (d *Desk) Unsilence(ctx context.Context, by bot.Caller, id string) (silences.Silence, error) {
	if by.Namespaces != nil {
		if err := d.Ledger.Refresh(ctx); err != nil {
			return silences.Silence{}, err
		}
		if s, ok := d.Ledger.Silence(id); !ok || !d.mayMute(ctx, by, s.Matchers) {
			return silences.Silence{}, bot.ErrGone
		}
	}
	return d.Ledger.RemoveSilence(ctx, id, by.User)
}

// Silences lists those in force. While the store is away, they are the last known ones, which are the ones that apply.
func (d *Desk) Silences(ctx context.Context, by bot.Caller) ([]silences.Silence, error) {
	d.catchUp(ctx)
	return slices.DeleteFunc(d.Ledger.Silences(), func(s silences.Silence) bool { return !d.mayMute(ctx, by, s.Matchers) }), nil
}

// catchUp fetches what another replica may have changed a moment ago.
func (d *Desk) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = d.Ledger.Refresh(ctx)
}

func entryVisible(by bot.Caller, e silences.Entry) bool {
	namespace, _, namespaced := strings.Cut(e.Name, "/")
	return by.Namespaces == nil || namespaced && access.Visible(by.Namespaces)(namespace)
}

// Whitelist stores an entry.
func (d *Desk) Whitelist(ctx context.Context, by bot.Caller, e silences.Entry) (silences.Entry, bool, error) {
	if !entryVisible(by, e) {
		return e, false, errors.New("an entry made in this channel must name one object in its namespaces")
	}
	e, err := silences.NewEntry(e, by.User, d.Now())
	if err != nil {
		return e, false, err
	}
	return d.Ledger.AddEntry(ctx, e)
}

// Unwhitelist removes an entry.
func (d *Desk) Unwhitelist(ctx context.Context, by bot.Caller, id string) (silences.Entry, error) {
	d.catchUp(ctx)
	if by.Namespaces != nil && !slices.ContainsFunc(d.Ledger.Entries(), func(e silences.Entry) bool { return e.ID == id && entryVisible(by, e) }) {
		return silences.Entry{}, bot.ErrGone
	}
	return d.Ledger.RemoveEntry(ctx, id, by.User)
}

// Entries lists the whitelist with its hit counts.
func (d *Desk) Entries(ctx context.Context, by bot.Caller) ([]bot.EntryUse, error) {
	d.catchUp(ctx)
	sheets, err := d.Tally.Sheets(ctx)
	hits := map[string]int{}
	for _, sheet := range sheets {
		for _, row := range sheet.Rows {
			hits[row.Entry] += row.Count
		}
	}
	var uses []bot.EntryUse
	for _, e := range d.Ledger.Entries() {
		if entryVisible(by, e) {
			uses = append(uses, bot.EntryUse{Entry: e, Hits: hits[e.ID], InConfig: d.Ledger.InConfig(e.ID)})
		}
	}
	return uses, err
}

// WouldMatch tries an entry on the writes that the caches remember.
func (d *Desk) WouldMatch(_ context.Context, e silences.Entry) (bot.Coverage, error) {
	coverage := bot.Coverage{Since: d.Now()}
	for _, c := range d.Clusters {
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
