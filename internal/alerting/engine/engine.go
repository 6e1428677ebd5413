// Package engine follows one cluster for the leader. In each pass it asks detect
// for signals, asks the rules about them, and brings the incidents up to date.
// It never talks to Slack or waits for the store.
package engine

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/metrics"
	"k8sdiag/internal/state/decisions"
	"k8sdiag/internal/state/departures"
	"k8sdiag/internal/state/writecounts"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

const (
	// idlePass is the time between passes when nothing changes and no wait ends.
	idlePass = time.Second
	// busyPass is the least time between passes that changes cause, so that a busy cluster costs little.
	busyPass = 250 * time.Millisecond
	// With thousands of problems, both grow with the time that a pass takes, up to these.
	longestIdlePass, longestBusyPass = 5 * time.Second, 500 * time.Millisecond
)

// Options connect an Engine.
type Options struct {
	Cluster string
	// Context is the kubeconfig context that printed commands name, if any.
	Context     string
	Cache       *kube.Cache
	Book        *incident.Book
	Config      func() *config.Config
	Channels    *access.Directory
	Ledger      *decisions.Ledger
	WriteCounts *writecounts.Counter
	Departures  *departures.Log
	Share       Share
	Metrics     *metrics.Set
	Log         *slog.Logger
	Now         func() time.Time
	// Started is when the process began to watch.
	Started time.Time
	// Announce posts a notice about a fault in the bot's own setup.
	Announce func(text string)
}

// Engine belongs to the one goroutine that calls Step or Run; only Wake may be called from others.
type Engine struct {
	Options
	detector detect.Detector
	// recalled is set once the detector has been told what the book remembers.
	recalled bool
	feed     feed
	wake     chan struct{}
	// crashLogs go by the keys of parts.
	crashLogs map[string]crashLog

	// ruleSet is the rules that waits and failedRules were made for.
	ruleSet *rules.Set
	waits   map[string]time.Duration
	// failedRules and failedSignals have been announced.
	failedRules, failedSignals map[string]bool
	panicLog                   rate.Sometimes
	// counted holds the last pass's verdicts, so that a lasting condition counts once.
	counted map[verdictOn]bool
}

type verdictOn struct{ signal, target, verdict string }

// New returns an engine that goes on from where the book says that the last leader stopped.
func New(o Options) *Engine {
	e := &Engine{Options: o, wake: make(chan struct{}, 1), failedSignals: map[string]bool{}, panicLog: rate.Sometimes{Interval: time.Minute}}
	e.detector.OnPanic, e.crashLogs = e.panicked, map[string]crashLog{}
	e.Metrics.DiagnosisPanics.WithLabelValues(o.Cluster)
	o.Book.Edit(func(p *incident.Tx) { e.feed.begin(p.Progress[o.Cluster], o.Now()) })
	return e
}

// Wake asks for a pass soon, because silences or the config have changed.
func (e *Engine) Wake() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// Run makes passes until ctx ends, while active is true.
func (e *Engine) Run(ctx context.Context, active func() bool) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var next time.Time
		began := time.Now()
		if active() {
			next = e.Step(ctx)
		}
		took := time.Since(began)
		wait := min(max(idlePass, 20*took), longestIdlePass)
		if !next.IsZero() {
			wait = min(wait, max(next.Sub(e.Now()), 20*time.Millisecond))
		}
		earliest, latest := time.Now().Add(min(max(busyPass, 3*took), longestBusyPass)), time.Now().Add(wait)
		timer.Reset(wait)
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			continue
		case <-e.wake:
			continue
		case <-e.Cache.Changed():
		}
		timer.Reset(min(time.Until(earliest), time.Until(latest)))
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
	}
}

// Step makes one pass. It returns when the next one is needed if nothing changes, or zero.
func (e *Engine) Step(ctx context.Context) time.Time {
	cfg := e.Config()
	if cfg.Rules != e.ruleSet {
		e.ruleSet, e.waits, e.failedRules = cfg.Rules, shortestWaits(cfg.Rules), map[string]bool{}
	}
	_, unreachable := e.Cache.Unreachable()
	synced := false
	select {
	case <-e.Cache.Synced():
		synced = true
	default:
	}
	s, _ := e.Cache.Snapshot().WithoutWaiting()
	if !cfg.ReadLogs {
		s.SkipLogs()
	}
	p := e.newPass(s, cfg, synced)
	p.findConditions(ctx, unreachable)
	if synced {
		p.findEvictions(ctx)
		p.findWrites(ctx)
	}
	p.findAlerts(ctx, unreachable)
	e.counted = p.verdicts
	p.outages = p.explainOutages(ctx)
	// A pass that was cut short has missed problems, and would resolve them.
	if ctx.Err() == nil {
		e.Book.Edit(p.apply)
	}
	return p.next
}

// shortestWaits gives, by signal, the least time after which some rule can fire.
func shortestWaits(set *rules.Set) map[string]time.Duration {
	waits := map[string]time.Duration{}
	for _, r := range set.Rules() {
		if wait, ok := waits[r.Signal]; !r.Disabled && r.Verdict != rules.Benign && (!ok || r.ShortestWait() < wait) {
			waits[r.Signal] = r.ShortestWait()
		}
	}
	return waits
}
