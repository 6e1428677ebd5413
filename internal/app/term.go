package app

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8sdiag/bot"
	"k8sdiag/internal/alerting/delivery"
	"k8sdiag/internal/alerting/digest"
	"k8sdiag/internal/alerting/engine"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/alerting/paging"
	"k8sdiag/internal/backend"
	"k8sdiag/internal/config"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/internal/state/leader"
)

const lastSaveTimeout, learnChannelsTimeout = 3 * time.Second, 3 * time.Second

// term is one period of leadership: the incidents in memory, and the loops that act on them.
type term struct {
	app        *App
	number     uint64
	leading    func() bool
	book       *incident.Book
	engines    []*engine.Engine
	dispatcher *delivery.Dispatcher
	digests    *digest.Scheduler
	stop       func()
}

// lead starts a term each time that this replica becomes the leader, and stops the previous one.
// While another replica leads, the previous term idles, so that its incidents outlive a store that loses them.
func (a *App) lead(ctx context.Context, elector *leader.Elector) {
	every(ctx, 100*time.Millisecond, func() {
		number, old := elector.Term(), a.term.Load()
		if !elector.Leading() {
			a.metrics.Leader.Set(0)
			a.metrics.IncidentsOpen.Reset()
			a.metrics.Undelivered.Set(0)
			return
		}
		if old == nil || old.number != number {
			if old != nil {
				old.stop()
			}
			r, err := a.loadTerm(ctx, func() bool { return elector.Leading() && elector.Term() == number })
			a.loadFailed.Store(err != nil)
			if a.noteStoreResult(ctx, err); err != nil {
				return
			}
			r.number = number
			r.start(ctx)
			a.term.Store(r)
		}
		a.metrics.Leader.Set(1)
	})
	if r := a.term.Load(); r != nil {
		r.stop()
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSaveTimeout)
		defer cancel()
		a.noteStoreResult(last, r.save(last))
	}
}

// loadTerm loads what the last leader left in the store.
func (a *App) loadTerm(ctx context.Context, leading func() bool) (*term, error) {
	d, o := a.backend, a.options
	if err := a.refresh(ctx); err != nil {
		return nil, err
	}
	book, err := d.Archive.Load(ctx)
	if book == nil {
		return nil, err
	} else if err != nil {
		o.Log.Error("some stored incidents are unreadable, and are left alone", "error", err)
	}
	if old := a.term.Load(); old != nil && d.Archive.Blank() {
		o.Log.Warn("the store has lost its incidents; going on with those in memory")
		book = old.book
	}

	a.learnChannels(ctx, d.Config())
	r := &term{app: a, leading: leading, book: book}
	r.dispatcher = delivery.New(delivery.Options{
		Book: book, Archive: d.Archive, Config: d.Config, Channels: a.channels, Metrics: a.metrics, Log: o.Log,
		Now: o.Now, Started: a.started, Leading: leading,
		Receivers: []delivery.Receiver{{
			Name: incident.Chat, Sink: a.sink,
			Foreign: func(ref bot.MessageRef) bool { return a.slack != nil && ref.Channel == terminal.ChannelID },
		}},
	})
	r.digests = &digest.Scheduler{Sources: d.Sources(), Sink: a.sink, Store: o.Store, Config: d.Config, Channels: a.channels, Now: o.Now, Leading: leading, Log: o.Log}
	share := engine.Share{Inbox: a.inbox, AnyLabel: len(o.Clusters) == 1 && len(o.Config.Clusters) == 0}
	for _, c := range o.Clusters {
		share.Clusters = append(share.Clusters, c.Name)
	}
	for _, c := range o.Clusters {
		r.engines = append(r.engines, engine.New(engine.Options{
			Cluster: c.Name, Context: c.Context, Cache: c.Cache, Book: book, Config: d.Config, Channels: a.channels, Ledger: d.Ledger, WriteCounts: d.WriteCounts, Departures: d.Departures,
			Metrics: a.metrics, Log: o.Log.With("cluster", c.Name), Now: o.Now, Started: a.started, Announce: r.dispatcher.Announce, Share: share,
		}))
	}
	book.Edit(func(tx *incident.Tx) {
		for _, in := range tx.Incidents {
			switch {
			case !in.Open():
			case !slices.ContainsFunc(o.Clusters, func(c backend.Cluster) bool { return c.Name == in.Cluster }):
				tx.End(in, incident.Ending{Text: "Its cluster is no longer watched under this name. The problem may still be there.", Outcome: notify.Closed}, o.Now())
			case !in.Quiet:
				o.Log.Info("an incident is still open", "incident", in.ID, "cluster", in.Cluster, "title", in.Title())
			}
		}
	})
	return r, nil
}

// learnChannels matches a config's channel names with its IDs before alerts are routed by it. What takes longer is learned later.
func (a *App) learnChannels(ctx context.Context, cfg *config.Config) {
	if a.channels == nil {
		return
	}
	survey := a.channels.Survey(cfg.Access)
	for _, channel := range cfg.Fallbacks() {
		survey(channel)
	}
	ctx, cancel := context.WithTimeout(ctx, learnChannelsTimeout)
	defer cancel()
	a.channels.Refresh(ctx)
}

func (r *term) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	r.stop = func() {
		cancel()
		running.Wait()
	}
	for _, e := range r.engines {
		running.Go(func() { e.Run(ctx, r.leading) })
	}
	running.Go(func() { r.dispatcher.Run(ctx) })
	if !r.app.options.NoPaging {
		running.Go(func() { r.page(ctx) })
	}
	running.Go(func() { r.digests.Run(ctx) })
	if channels := r.app.channels; channels != nil {
		running.Go(func() { every(ctx, time.Second, func() { channels.Refresh(ctx) }) })
	}
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-r.app.backend.Ledger.Changed():
				r.wake()
			}
		}
	})
	running.Go(func() {
		seconds := 0
		every(ctx, time.Second, func() {
			err := r.save(ctx)
			if seconds++; seconds%60 == 0 && r.leading() {
				err = errors.Join(err, r.dispatcher.CloseSettled(ctx))
			}
			if seconds%3600 == 0 && r.leading() {
				err = errors.Join(err, r.app.backend.Archive.Prune(ctx))
			}
			if err != nil {
				r.app.noteStoreResult(ctx, err)
			}
		})
	})
}

// page keeps the Alertmanagers up to date until ctx ends.
func (r *term) page(ctx context.Context) {
	a := r.app
	o := paging.Options{
		Book: r.book, Archive: a.backend.Archive, Config: a.backend.Config, Login: a.options.Secrets.AlertmanagerLogin, Dial: a.options.DialAlertmanager,
		Metrics: a.metrics, Log: a.options.Log, Now: a.options.Now, Leading: r.leading,
	}
	if slack, ok := a.sink.(*bot.Client); ok {
		o.Link = slack.Link
	}
	paging.Run(ctx, o)
}

func (r *term) wake() {
	for _, e := range r.engines {
		e.Wake()
	}
}

func (r *term) save(ctx context.Context) error {
	if !r.leading() {
		return nil
	}
	d := r.app.backend
	if err := d.Archive.Save(ctx, r.book, r.leading); err != nil {
		return err
	}
	return errors.Join(d.WriteCounts.Save(ctx), d.Departures.Save(ctx))
}

// Step does, once and in order, all that a leader does. The demo calls it in place of Run, to replay a recording faster than real time.
func (a *App) Step(ctx context.Context) (err error) {
	r := a.term.Load()
	if r == nil {
		if r, err = a.loadTerm(ctx, func() bool { return true }); err != nil {
			return err
		}
		a.term.Store(r)
	}
	for _, e := range r.engines {
		e.Step(ctx)
	}
	r.dispatcher.Flush(ctx)
	r.digests.Step(ctx)
	return errors.Join(a.backend.Ledger.Refresh(ctx), r.save(ctx), r.dispatcher.CloseSettled(ctx))
}

// PostDigest posts a digest of the time since the start in the default channel.
func (a *App) PostDigest(ctx context.Context) error {
	d, err := a.backend.Digest(ctx, bot.Caller{}, a.options.Now().Sub(a.started)+time.Second)
	if err == nil {
		_, err = a.sink.Post(ctx, bot.MessageRef{Channel: a.config.Load().Slack.Channel}, d, "")
	}
	return err
}
