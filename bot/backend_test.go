package bot

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/silences"
)

// memoryBackend keeps what it is given, with fixed IDs and times. If failure is set, every call fails with it.
type memoryBackend struct {
	mu       sync.Mutex
	alerts   []Alert
	silences []silences.Silence
	entries  []EntryUse
	digest   Digest
	failure  error
	// delay is how long it takes to read an incident.
	delay time.Duration
	// ask answers questions. asked and callers list what it got.
	ask     func(context.Context, Question) ([]diagnose.Report, error)
	asked   []Question
	callers []Caller
}

func (b *memoryBackend) lock() (unlock func()) {
	b.mu.Lock()
	return b.mu.Unlock
}

func (b *memoryBackend) Ask(ctx context.Context, by Caller, q Question) ([]diagnose.Report, error) {
	unlock := b.lock()
	b.asked, b.callers = append(b.asked, q), append(b.callers, by)
	ask := b.ask
	unlock()
	return ask(ctx, q)
}

func (b *memoryBackend) alert(wanted func(Alert) bool, change func(*Alert)) (Alert, error) {
	defer b.lock()()
	i := slices.IndexFunc(b.alerts, wanted)
	if i < 0 {
		return Alert{}, ErrGone
	}
	change(&b.alerts[i])
	return b.alerts[i], b.failure
}

func withID(id string) func(Alert) bool { return func(a Alert) bool { return a.ID == id } }

func (b *memoryBackend) Incident(_ context.Context, id string) (Alert, error) {
	time.Sleep(b.delay)
	return b.alert(withID(id), func(*Alert) {})
}

func (b *memoryBackend) IncidentAt(_ context.Context, thread MessageRef) (Alert, error) {
	return b.alert(func(a Alert) bool { return a.Message == thread }, func(*Alert) {})
}

func (b *memoryBackend) Incidents(_ context.Context, by Caller) ([]Alert, error) {
	defer b.lock()()
	return slices.DeleteFunc(slices.Clone(b.alerts), func(a Alert) bool {
		return !a.Resolved.IsZero() || by.Namespaces != nil && !slices.Contains(by.Namespaces, a.Labels["namespace"])
	}), b.failure
}

func (b *memoryBackend) Acknowledge(_ context.Context, by Caller, id string) (Alert, error) {
	return b.alert(withID(id), func(a *Alert) {
		if a.AckedBy == "" {
			a.AckedBy, a.AckedAt = by.User, noon
		}
	})
}

func (b *memoryBackend) Unacknowledge(_ context.Context, _ Caller, id string) error {
	_, err := b.alert(withID(id), func(a *Alert) { a.AckedBy = "" })
	return err
}

func (b *memoryBackend) Silence(_ context.Context, by Caller, m silences.Matchers, length time.Duration, reason string) (silences.Silence, bool, error) {
	defer b.lock()()
	if i := slices.IndexFunc(b.silences, func(s silences.Silence) bool { return s.Matchers.Equal(m) }); i >= 0 {
		return b.silences[i], false, b.failure
	}
	s := silences.Silence{ID: fmt.Sprint("s", len(b.silences)+1), Matchers: m, Author: by.User, Reason: reason, Start: noon, End: noon.Add(length)}
	if b.failure == nil {
		b.silences = append(b.silences, s)
	}
	return s, true, b.failure
}

// take removes the first item that is wanted.
func take[T any](all *[]T, wanted func(T) bool) (item T, err error) {
	i := slices.IndexFunc(*all, wanted)
	if i < 0 {
		return item, ErrGone
	}
	item = (*all)[i]
	*all = slices.Delete(*all, i, i+1)
	return item, nil
}

func (b *memoryBackend) Unsilence(_ context.Context, _ Caller, id string) (silences.Silence, error) {
	defer b.lock()()
	return take(&b.silences, func(s silences.Silence) bool { return s.ID == id })
}

func (b *memoryBackend) Silences(context.Context, Caller) ([]silences.Silence, error) {
	defer b.lock()()
	return slices.Clone(b.silences), b.failure
}

func (b *memoryBackend) Whitelist(_ context.Context, by Caller, e silences.Entry) (silences.Entry, bool, error) {
	defer b.lock()()
	if i := slices.IndexFunc(b.entries, func(use EntryUse) bool { return use.Entry.Equal(e) }); i >= 0 {
		return b.entries[i].Entry, false, b.failure
	}
	e.ID, e.Author, e.Created = fmt.Sprint("w", len(b.entries)+1), by.User, noon
	b.entries = append(b.entries, EntryUse{Entry: e})
	return e, true, b.failure
}

func (b *memoryBackend) Unwhitelist(_ context.Context, _ Caller, id string) (silences.Entry, error) {
	defer b.lock()()
	use, err := take(&b.entries, func(use EntryUse) bool { return use.Entry.ID == id })
	return use.Entry, err
}

func (b *memoryBackend) Entries(context.Context, Caller) ([]EntryUse, error) {
	defer b.lock()()
	return slices.Clone(b.entries), b.failure
}

func (b *memoryBackend) WouldMatch(_ context.Context, e silences.Entry) (Coverage, error) {
	if e.Name != "" {
		return Coverage{Since: noon.Add(-time.Hour), Matched: 30, Writes: 90, Objects: []string{e.Name}}, nil
	}
	return Coverage{Since: noon.Add(-time.Hour), Matched: 60, Writes: 90, Objects: []string{"n1", "n2"}}, nil
}

func (b *memoryBackend) Digest(_ context.Context, _ Caller, period time.Duration) (Digest, error) {
	defer b.lock()()
	d := b.digest
	d.From, d.To = noon.Add(-period), noon
	return d, b.failure
}
