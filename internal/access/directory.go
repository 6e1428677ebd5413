package access

import (
	"context"
	"log/slog"
	"regexp"
	"sync"
	"time"
)

const (
	// recheck finds a channel that was renamed. retry follows a failure.
	recheck, retry = 5 * time.Minute, 10 * time.Second
	// forgetAfter drops the channels that are no longer written anywhere.
	forgetAfter = time.Hour
)

// IDForm matches a channel's ID. Names are in lower case.
var IDForm = regexp.MustCompile(`^[CGD][A-Z0-9_]+$`)

// Directory knows which names and IDs are one channel, so that a policy applies however a channel is written.
// Only Refresh waits for the chat. A nil Directory compares text.
type Directory struct {
	same func(ctx context.Context, id, name string) (bool, error)
	log  *slog.Logger

	mu    sync.Mutex
	pairs map[pair]*answer
}

type pair struct{ id, name string }

type answer struct {
	same, known, failing bool
	due, used            time.Time
}

// NewDirectory returns a directory that asks same whether the channel with an ID has a name.
func NewDirectory(same func(ctx context.Context, id, name string) (bool, error), log *slog.Logger) *Directory {
	return &Directory{same: same, log: log, pairs: map[pair]*answer{}}
}

// A Survey returns the patterns for what a channel may learn about, or nil for all.
// If it is not certain, an entry may or may not be that channel's, and nothing should be sent there yet.
type Survey func(channel string) (patterns []string, certain bool)

// Survey applies a policy with what is known now. The result remembers its answers, and serves one goroutine.
func (d *Directory) Survey(p Policy) Survey {
	if len(p.Channels) == 0 {
		return func(string) ([]string, bool) { return nil, true }
	}
	type audience struct {
		patterns []string
		certain  bool
	}
	seen := map[string]audience{}
	return func(channel string) ([]string, bool) {
		a, ok := seen[channel]
		if !ok {
			a.certain = true
			a.patterns, _ = p.AudienceFunc(func(listed string) bool {
				same, known := d.compare(listed, channel)
				a.certain = a.certain && known
				return same
			})
			seen[channel] = a
		}
		return a.patterns, a.certain
	}
}

func (d *Directory) compare(listed, channel string) (same, known bool) {
	key, listedByID := pair{channel, listed}, IDForm.MatchString(listed)
	if d == nil || listed == OtherChannels || channel == "" || listedByID == IDForm.MatchString(channel) {
		return SameChannel(listed, channel), true
	}
	if listedByID {
		key = pair{listed, channel}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.pairs[key]
	if a == nil {
		a = &answer{}
		d.pairs[key] = a
	}
	a.used = time.Now()
	return a.same, a.known
}

// Refresh looks up what surveys have asked and is unknown or old. After a failure, the last answer stands.
func (d *Directory) Refresh(ctx context.Context) {
	for _, key := range d.due() {
		same, err := d.same(ctx, key.id, key.name)
		if ctx.Err() != nil {
			return
		}
		if d.record(key, same, err) {
			d.log.Warn("cannot tell whether a name and an ID are one channel, which access.channels depends on; write both the same way",
				"id", key.id, "name", key.name, "error", err)
		}
	}
}

func (d *Directory) due() (keys []pair) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, a := range d.pairs {
		if time.Since(a.used) > forgetAfter {
			delete(d.pairs, key)
		} else if !a.due.After(time.Now()) {
			keys = append(keys, key)
		}
	}
	return keys
}

// record reports whether this is the first failure in a row.
func (d *Directory) record(key pair, same bool, err error) (failed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch a := d.pairs[key]; {
	case a == nil:
	case err != nil:
		failed, a.failing, a.due = !a.failing, true, time.Now().Add(retry)
	default:
		*a = answer{same: same, known: true, due: time.Now().Add(recheck), used: a.used}
	}
	return failed
}
