// Package app wires the running bot together: what every replica does, and what only the leader does.
package app

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"k8sdiag/bot"
	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/backend"
	"k8sdiag/internal/config"
	"k8sdiag/internal/metrics"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/notify/alertmanager"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/internal/state/decisions"
	"k8sdiag/internal/state/departures"
	"k8sdiag/internal/state/inbox"
	"k8sdiag/internal/state/leader"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/state/writecounts"
)

// Options are what a bot is made of.
type Options struct {
	Config   *config.Config
	Secrets  config.Secrets
	Clusters []backend.Cluster
	Store    store.Store
	// Out gets the alerts when there is no Slack token.
	Out io.Writer
	Log *slog.Logger
	Now func() time.Time
	// Unpaced drops the Slack client's own rate limits, for a stand-in that has none.
	Unpaced bool
	// NoPaging sends nothing to Alertmanager, whatever the config says.
	NoPaging bool
	// DialSlack, if set, opens the connections to Slack.
	DialSlack func(ctx context.Context, network, address string) (net.Conn, error)
	// DialAlertmanager does that for Alertmanager.
	DialAlertmanager alertmanager.Dialer
}

// App is one replica.
type App struct {
	options Options
	config  atomic.Pointer[config.Config]
	started time.Time
	metrics *metrics.Set
	backend *backend.Backend
	inbox   *inbox.Inbox
	sink    notify.Sink
	// slack is nil without a token.
	slack *bot.Bot
	// channels is nil too then.
	channels *access.Directory
	// term is nil until this replica first leads.
	term atomic.Pointer[term]
	// elector is nil until Run is called.
	elector atomic.Pointer[leader.Elector]
	// loadFailed means that this replica won the election, and could not read what it needs to lead.
	loadFailed atomic.Bool
	// storeFailed is when the store last failed, or nil while it works.
	storeFailed atomic.Pointer[time.Time]
}

// New makes a bot. It contacts nothing.
func New(o Options) *App {
	a := &App{options: o, started: o.Now(), metrics: metrics.New(), inbox: inbox.New(o.Store, o.Now)}
	a.config.Store(o.Config)
	a.backend = &backend.Backend{
		Clusters: o.Clusters, Config: a.config.Load, Now: o.Now, Book: a.book, OnPanic: a.panicked,
		Archive: incident.NewArchive(o.Store), Ledger: decisions.New(o.Store, a.config.Load, o.Now),
		WriteCounts: writecounts.New(o.Store), Departures: departures.New(o.Store, o.Now),
	}
	a.sink = terminal.NewChannel(o.Out, o.Now)
	if o.Secrets.SlackBotToken.IsSet() {
		replicas := 1
		if o.Secrets.RedisURL.IsSet() {
			replicas = 0
		}
		client := bot.NewClient(bot.Options{
			Replicas: replicas,
			BotToken: o.Secrets.SlackBotToken.Reveal(), AppToken: o.Secrets.SlackAppToken.Reveal(), SigningSecret: o.Secrets.SlackSigningSecret.Reveal(),
			Rotated: o.Secrets.Slack, APIURL: o.Config.Slack.APIURL, Dial: o.DialSlack, Unpaced: o.Unpaced, Log: o.Log, OnDrop: a.dropped,
			OnError: func(method, class string) { a.metrics.SlackErrors.WithLabelValues(method, class).Inc() },
		})
		a.sink, a.slack = client, bot.New(client, a.backend, a.access)
		a.channels = access.NewDirectory(client.ChannelHasName, o.Log)
	}
	return a
}

func (a *App) dropped(what string) { a.metrics.Dropped.WithLabelValues(what).Inc() }

func (a *App) book() *incident.Book {
	if r := a.term.Load(); r != nil && r.leading() {
		return r.book
	}
	return nil
}

func (a *App) access() bot.Access { return a.config.Load().Access }

// ServeSlack takes commands and clicks until ctx ends. Run does this too.
func (a *App) ServeSlack(ctx context.Context) {
	if a.slack != nil {
		_ = a.slack.Run(ctx) // it never gives up before ctx ends
	}
}

// Run follows the clusters, serves Slack and competes for leadership until ctx ends.
func (a *App) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, c := range a.options.Clusters {
		running.Go(func() { c.Cache.Run(ctx) })
	}
	running.Go(func() { a.ServeSlack(ctx) })
	running.Go(func() {
		every(ctx, time.Second, func() { a.noteStoreResult(ctx, a.refresh(ctx)) })
	})

	// The claim is released only after the last save, so that the next leader loads all of it.
	claim, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	host, _ := os.Hostname()
	elector := leader.New(a.options.Store, fmt.Sprintf("%s-%.4s", host, rand.Text()), a.options.Log)
	a.elector.Store(elector)
	running.Go(func() { elector.Run(claim) })
	a.lead(ctx, elector)
}

// refresh reads what other replicas have written: people's decisions, and Alertmanager's alerts.
func (a *App) refresh(ctx context.Context) error {
	if err := a.backend.Ledger.Refresh(ctx); err != nil {
		return err
	}
	return a.inbox.Refresh(ctx)
}

// Reload puts a new config in force, or reports why the old one stays.
func (a *App) Reload(next *config.Config, err error) {
	log, r := a.options.Log, a.term.Load()
	if err != nil {
		a.metrics.ConfigOK.Set(0)
		log.Error("the new config is refused; the old one stays in force", "error", err)
		if r != nil {
			r.dispatcher.Announce("My new configuration is refused, and the old one stays in force:\n" + err.Error())
		}
		return
	}
	if keys := a.options.Config.NeedsRestart(next); len(keys) > 0 {
		log.Warn("some changes take effect only after a restart", "keys", keys)
	}
	if r != nil {
		a.learnChannels(context.Background(), next)
	}
	a.config.Store(next)
	a.metrics.ConfigOK.Set(1)
	log.Info("config reloaded")
	if r != nil {
		r.wake()
	}
}

// storeRecovery is how long the store must go without a failure. One success shows little: a full store still answers reads.
const storeRecovery = 30 * time.Second

// noteStoreResult counts a failure of the store, and logs when an outage begins and ends.
func (a *App) noteStoreResult(ctx context.Context, err error) {
	switch failed := a.storeFailed.Load(); {
	case ctx.Err() != nil:
	case err != nil:
		a.metrics.StoreErrors.Inc()
		if a.storeFailed.Swap(new(time.Now())) == nil {
			a.options.Log.Warn("the store fails; alerts go on under the last known silences", "error", err)
		}
	case failed != nil && time.Since(*failed) >= storeRecovery && a.storeFailed.CompareAndSwap(failed, nil):
		a.options.Log.Info("the store works again")
	}
}

// every calls do now, and then after each pause until ctx ends.
func every(ctx context.Context, pause time.Duration, do func()) {
	ticker := time.NewTicker(pause)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// panicked records a bug that cost one answer.
func (a *App) panicked(cluster string, err error) {
	a.metrics.DiagnosisPanics.WithLabelValues(cluster).Inc()
	a.options.Log.Error("a diagnosis failed", "cluster", cluster, "error", err)
}
