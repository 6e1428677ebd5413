package digest_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/alerting/digest"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/schedule"
	"k8sdiag/internal/state/decisions"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/state/writecounts"
)

// sink lists the digests that arrived. Its first post runs fault, which says whether that one does.
type sink struct {
	notify.Sink
	fault func() (arrives bool, err error)
	posts []string
	keys  map[string]bool
}

func (s *sink) Post(_ context.Context, to notify.MessageRef, m notify.Message, key string) (_ notify.MessageRef, err error) {
	arrives := true
	if fault := s.fault; fault != nil {
		s.fault = nil
		arrives, err = fault()
	}
	if d := m.(notify.Digest); arrives {
		s.keys[key] = true
		s.posts = append(s.posts, fmt.Sprintf("%s %s %s-%s", time.Now().UTC().Format("04:05"), to.Channel, d.From.Format("04"), d.To.Format("04")))
	}
	return to, err
}

func (s *sink) Find(_ context.Context, _, _, key string, _ time.Time) (notify.MessageRef, bool, error) {
	return notify.MessageRef{}, s.keys[key], nil
}

func TestEachSlotIsPostedOnce(t *testing.T) {
	refuse := func(class notify.Class, wait time.Duration) func() (bool, error) {
		return func() (bool, error) { return false, &notify.DeliveryError{Class: class, RetryAfter: wait} }
	}
	const second = "20:00 #ops 10-20"
	for name, c := range map[string]struct {
		fault     func() (bool, error)
		skipEmpty bool
		// away is how long no leader runs, from minute 15 on.
		away time.Duration
		want []string
	}{
		"on time, across a change of leader": {want: []string{"10:00 #ops 00-10", second}},
		"after a failure":                    {fault: refuse(notify.Transient, 0), want: []string{"10:05 #ops 00-10", second}},
		"after Retry-After":                  {fault: refuse(notify.Throttled, time.Minute), want: []string{"11:00 #ops 00-10", second}},
		"after a panic":                      {fault: func() (bool, error) { panic("a bug") }, want: []string{"10:05 #ops 00-10", second}},
		"in the default channel if need be":  {fault: refuse(notify.ChannelUnusable, 0), want: []string{"10:00 #default 00-10", second}},
		"though the reply is lost":           {fault: func() (bool, error) { return true, context.DeadlineExceeded }, want: []string{"10:00 #ops 00-10", second}},
		"missed slots are one digest":        {away: 26 * time.Minute, want: []string{"10:00 #ops 00-10", "41:00 #ops 10-40"}},
		"unless it is empty":                 {skipEmpty: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				every10m, err := schedule.Parse("CRON_TZ=UTC */10 * * * *")
				if err != nil {
					t.Fatal(err)
				}
				cfg := &config.Config{Slack: config.Slack{Channel: "#default"}, Digests: []config.Digest{{Name: "d", Schedule: every10m, Channel: "#ops", SkipEmpty: c.skipEmpty}}}
				s, out, current := store.NewMemory(), &sink{fault: c.fault, keys: map[string]bool{}}, func() *config.Config { return cfg }
				archive := incident.NewArchive(s)
				lead := func(length time.Duration) {
					ctx, cancel := context.WithTimeout(t.Context(), length)
					defer cancel()
					(&digest.Scheduler{
						Sources: digest.Sources{Live: archive.Live, Archive: archive, WriteCounts: writecounts.New(s), Ledger: decisions.New(s, current, time.Now)},
						Sink:    out, Store: s, Config: current, Now: time.Now, Leading: func() bool { return true }, Log: slog.New(slog.DiscardHandler),
					}).Run(ctx)
				}
				lead(15 * time.Minute)
				time.Sleep(c.away)
				lead(6 * time.Minute)
				if diff := cmp.Diff(c.want, out.posts); diff != "" {
					t.Errorf("minute, channel and period (-want +got):\n%s", diff)
				}
			})
		})
	}
}
