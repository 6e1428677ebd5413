package bot

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"k8sdiag/internal/command"
)

const (
	// shutdownGrace is how long work that was acknowledged may go on once Run is told to stop.
	shutdownGrace = 3 * time.Second
	// longestQueueing drops what has waited so long that its sender has given up.
	longestQueueing = 30 * time.Second
)

// Bot serves what users send: commands, mentions, clicks, forms and the Home tab.
type Bot struct {
	client  *Client
	backend Backend
	access  func() Access

	// Work is split into lanes so that a flood of questions cannot hold up a silence.
	changes, questions, watches, busyReplies *lane

	events  recentEvents
	groups  expiring[[]string]
	sharing expiring[sharing]

	// work outlives the request that brought it, and ends with Run.
	work     context.Context
	stopWork context.CancelFunc
	mu       sync.Mutex
	stopping bool
	jobs     sync.WaitGroup
}

// New makes a Bot. access is asked on every request, so it may change; nil restricts nothing.
func New(client *Client, backend Backend, access func() Access) *Bot {
	if access == nil {
		access = func() Access { return Access{} }
	}
	work, stopWork := context.WithCancel(context.Background())
	return &Bot{
		client: client, backend: backend, access: access,
		changes: newLane(16, 128), questions: newLane(4, 64), watches: newLane(4, 0), busyReplies: newLane(2, 8),
		work: work, stopWork: stopWork,
	}
}

// Run holds the Socket Mode connection, if there is an app token, until ctx
// ends; then it waits for work in hand and returns nil. It never gives up on
// Slack: a refused token is logged and tried again. Call it once, in HTTP mode too.
func (b *Bot) Run(ctx context.Context) error {
	if b.client.options.AppToken != "" {
		b.keepConnected(ctx)
	}
	<-ctx.Done()
	b.mu.Lock()
	b.stopping = true
	b.mu.Unlock()
	cutOff := time.AfterFunc(shutdownGrace, b.stopWork)
	b.jobs.Wait()
	cutOff.Stop()
	b.stopWork()
	b.client.http.CloseIdleConnections()
	return nil
}

// lane bounds how many jobs of a kind run, and how many wait.
type lane struct{ admitted, running chan struct{} }

func newLane(running, waiting int) *lane {
	return &lane{admitted: make(chan struct{}, running+waiting), running: make(chan struct{}, running)}
}

// start runs job in the background. It never blocks, and reports false if the lane is full.
func (b *Bot) start(l *lane, job func(context.Context)) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopping {
		return false
	}
	select {
	case l.admitted <- struct{}{}:
	default:
		return false
	}
	b.jobs.Go(func() {
		defer func() { <-l.admitted }()
		select {
		case l.running <- struct{}{}:
			defer func() { <-l.running }()
			defer b.survive(nil)
			job(b.work)
		case <-time.After(longestQueueing):
			b.client.options.OnDrop("expired")
		case <-b.work.Done():
		}
	})
	return true
}

// survive, when deferred, turns a panic into a log record and, given err, an error.
func (b *Bot) survive(err *error) {
	if cause := recover(); cause != nil {
		b.client.log.Error("panic while serving Slack", "cause", cause, "stack", string(debug.Stack()))
		b.client.options.OnDrop("panic")
		if err != nil {
			*err = refusal("k8sdiag ran into a bug. Its log has the details.")
		}
	}
}

// refusal is an error written for the user, in whole sentences.
type refusal = command.Refusal
