package digest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/state/store"
)

const retryAfter = 5 * time.Second

// Scheduler posts each slot of each schedule once. It belongs to one goroutine, for one term of leadership.
type Scheduler struct {
	Sources
	Sink     notify.Sink
	Store    store.Store
	Config   func() *config.Config
	Channels *access.Directory
	Now      func() time.Time
	Leading  func() bool
	Log      *slog.Logger

	// known is the truth while this replica leads; the store has it for the next leader.
	known   map[string]progress
	retryAt map[string]time.Time
}

// progress is how far one schedule has been posted. Its JSON form is stored.
type progress struct {
	// Last is the last slot that was posted or, before the first, when the schedule was first seen.
	Last time.Time `json:"last"`
	// Pending is a slot whose post was sent to Channel at Tried, and may have arrived.
	Pending time.Time `json:"pending,omitzero"`
	Tried   time.Time `json:"tried,omitzero"`
	Channel string    `json:"channel,omitempty"`
}

// Run posts the digests as they fall due, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	for tick := time.Tick(time.Second); ctx.Err() == nil; {
		s.Step(ctx)
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// Step posts the digests that are due. Of several slots that were missed, it posts the last, for the whole time.
func (s *Scheduler) Step(ctx context.Context) {
	if s.known == nil {
		s.known, s.retryAt = map[string]progress{}, map[string]time.Time{}
	}
	for _, d := range s.Config().Digests {
		if s.Now().Before(s.retryAt[d.Name]) || !s.Leading() {
			continue
		}
		if err := notify.CatchPanic(func() error { return s.step(ctx, d) }); err != nil && ctx.Err() == nil {
			s.retryAt[d.Name] = s.Now().Add(max(retryAfter, notify.FailureOf(err).RetryAfter))
			s.Log.Warn("cannot post a digest; will try again", "digest", d.Name, "error", err)
		}
	}
}

func (s *Scheduler) step(ctx context.Context, d config.Digest) error {
	table := store.NewTable[progress](s.Store, "digests")
	save := func(p progress) error {
		s.known[d.Name] = p
		// A yearly schedule must not be forgotten between its slots.
		return table.Put(ctx, d.Name, p, d.Schedule.Next(s.Now()).Add(incident.Retention))
	}
	p, ok := s.known[d.Name]
	if !ok {
		var err error
		if p, err = table.Get(ctx, d.Name); errors.Is(err, store.ErrNotFound) {
			return save(progress{Last: s.Now()})
		} else if err != nil {
			return err
		}
		s.known[d.Name] = p
	}
	if !p.Pending.IsZero() {
		_, arrived, err := s.Sink.Find(ctx, p.Channel, "", slotKey(d, p.Pending), p.Tried)
		if err != nil {
			return err
		}
		if arrived {
			return save(progress{Last: p.Pending})
		}
	}
	slot, due := d.Schedule.Latest(p.Last, s.Now())
	if !due {
		return nil
	}

	from := d.Schedule.Previous(slot)
	if from.IsZero() || p.Last.Before(from) {
		from = p.Last
	}
	cfg, zone := s.Config(), d.Schedule.Location()
	survey := s.Channels.Survey(cfg.Access)
	audience, certain := survey(d.Channel)
	if !certain {
		return fmt.Errorf("it is not known yet what %s may see", d.Channel)
	}
	channels := []string{d.Channel}
	if fallback, certain := survey(cfg.Slack.Channel); certain && access.Covers(fallback, audience) {
		channels = append(channels, cfg.Slack.Channel)
	}
	s.WriteCounts.Cut()
	digest, err := s.Build(ctx, Scope{d.Name, from.In(zone), slot.In(zone), d.Match, audience})
	if err != nil {
		return err
	}
	if d.SkipEmpty && Empty(digest) {
		return save(progress{Last: slot})
	}
	for _, channel := range channels {
		if err := save(progress{p.Last, slot, s.Now(), channel}); err != nil || !s.Leading() {
			return err
		}
		if _, err = s.Sink.Post(ctx, notify.MessageRef{Channel: channel}, digest, slotKey(d, slot)); err == nil {
			return save(progress{Last: slot})
		}
		if notify.FailureOf(err).Class != notify.ChannelUnusable {
			break
		}
	}
	return err
}

func slotKey(d config.Digest, slot time.Time) string {
	return fmt.Sprintf("digest/%s/%d", d.Name, slot.Unix())
}
