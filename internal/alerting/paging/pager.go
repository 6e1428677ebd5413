// Package paging keeps an alert in every Alertmanager for each incident. Such a page is stored with its
// incident, and is sent again and again while it lasts, so that either side may restart.
//
// One loop decides what the pages are, and each Alertmanager has a loop that sends it the difference.
// None of them waits for another, or for Slack, whose budgets and summaries do not apply.
package paging

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/metrics"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/notify/alertmanager"
)

const (
	// A round follows a change after shortestPause, and otherwise comes after longestPause.
	shortestPause, longestPause = 100 * time.Millisecond, time.Second
	// savingFor is how long new pages wait for the store, which otherwise gets them within a second.
	savingFor = 500 * time.Millisecond
)

// Options connect a Pager.
type Options struct {
	Book    *incident.Book
	Archive *incident.Archive
	Config  func() *config.Config
	Login   config.AlertmanagerLogin
	Dial    alertmanager.Dialer
	// Link, if set, gives the URL of a message in Slack, or "".
	Link    func(context.Context, notify.MessageRef) string
	Metrics *metrics.Set
	Log     *slog.Logger
	Now     func() time.Time
	// Leading is asked before each round and each call.
	Leading func() bool
}

// pager serves one list of Alertmanagers.
type pager struct {
	Options
	senders []*sender
	// wanted is the outcome of the last round.
	wanted atomic.Pointer[[]entry]
	// worded holds that round's annotations by incident. Only the planning loop uses it.
	worded map[string]wording
}

// Run pages until ctx ends, and follows changes of the config.
func Run(ctx context.Context, o Options) {
	for ctx.Err() == nil {
		(&pager{Options: o}).serve(ctx, o.Config().Alertmanager)
	}
}

// serve returns when ctx ends or the settings change.
func (p *pager) serve(ctx context.Context, settings config.Alertmanager) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, client := range alertmanager.Clients(settings, p.Login, p.Dial) {
		s := newSender(p, client)
		p.senders = append(p.senders, s)
		running.Go(func() { s.run(ctx) })
	}
	if len(p.senders) > 0 && p.Link != nil {
		running.Go(func() {
			for sleep(ctx, longestPause, nil) {
				p.findLinks(ctx)
			}
		})
	}
	for ctx.Err() == nil && reflect.DeepEqual(settings, p.Config().Alertmanager) {
		changed, pause := p.Book.Changed(), longestPause // before the round, so that no change is missed
		began := time.Now()
		if len(p.senders) > 0 && p.Leading() {
			if next := p.round(ctx, settings); !next.IsZero() {
				pause = min(pause, next.Sub(p.Now()))
			}
		}
		// With thousands of pages, rounds must leave the processor to the diagnosis.
		rest := min(max(shortestPause, 10*time.Since(began)), longestPause)
		sleep(ctx, rest, nil)
		sleep(ctx, pause-rest, changed)
	}
}

// round decides what the pages are, and wakes the senders. It returns when an incident comes due, or zero.
func (p *pager) round(ctx context.Context, settings config.Alertmanager) time.Time {
	plan := plan{match: settings.Match, now: p.Now()}
	var entries []entry
	var changed []*incident.Incident
	p.Book.Edit(func(tx *incident.Tx) {
		plan.tx = tx
		plan.run()
		entries, changed = p.collect(tx, plan.now)
	})
	for _, id := range plan.abandoned {
		p.Metrics.Dropped.WithLabelValues("page").Inc()
		p.Log.Error("no Alertmanager took an incident within a day of its end; giving it up", "incident", id)
	}
	// Labels are stored before they are sent, so that the next leader sends the same.
	began := time.Now()
	for _, id := range plan.started {
		if time.Since(began) > savingFor || p.Archive.SaveNow(ctx, p.Book, id) != nil {
			break
		}
	}
	p.word(entries, changed)
	p.wanted.Store(&entries)
	for _, s := range p.senders {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
	return plan.next
}

// sleep ends early when wake is ready, and reports whether ctx still runs.
func sleep(ctx context.Context, pause time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(pause):
	}
	return ctx.Err() == nil
}
