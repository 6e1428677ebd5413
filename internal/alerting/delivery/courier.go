// Package delivery closes the gap between what an incident is and what Slack
// shows of it. The incident is the outbox: nothing is queued, so after an outage
// a channel gets the present state and no replay.
//
// A post is marked as tried in the store before it is sent, and a tried post is
// looked for before it is sent again. Delivery is therefore at least once, and
// exactly once where the bot may read the channel's history.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/metrics"
	"k8sdiag/internal/notify"
)

const (
	firstPause, longestPause = time.Second, 15 * time.Second
	// callGrace lets a call that is under way finish at shutdown, so that its result is saved.
	callGrace = 2 * time.Second
)

// Sink is where messages go: Slack or a terminal. Its errors are *notify.DeliveryError.
type Sink interface {
	PostAlert(ctx context.Context, channel string, a notify.Alert, key string) (notify.MessageRef, error)
	UpdateAlert(ctx context.Context, ref notify.MessageRef, a notify.Alert) error
	PostDetails(ctx context.Context, parent notify.MessageRef, a notify.Alert, key string) (notify.MessageRef, error)
	UpdateDetails(ctx context.Context, ref notify.MessageRef, a notify.Alert) error
	Reply(ctx context.Context, parent notify.MessageRef, n notify.Notice, key string) (notify.MessageRef, error)
	PostNotice(ctx context.Context, channel, text, key string) (notify.MessageRef, error)
	PostOverflow(ctx context.Context, channel string, o notify.Overflow, key string) (notify.MessageRef, error)
	UpdateOverflow(ctx context.Context, ref notify.MessageRef, o notify.Overflow) error
	PostOverflowPage(ctx context.Context, parent notify.MessageRef, page []notify.Alert, key string) (notify.MessageRef, error)
	UpdateOverflowPage(ctx context.Context, ref notify.MessageRef, page []notify.Alert) error
	Find(ctx context.Context, channel, threadTS, key string, since time.Time) (notify.MessageRef, bool, error)
}

// Options connect a Courier.
type Options struct {
	Sink    Sink
	Book    *incident.Book
	Archive *incident.Archive
	Config  func() *config.Config
	Metrics *metrics.Set
	Log     *slog.Logger
	Now     func() time.Time
	// Started is when the process began to watch: what began earlier was found on start.
	Started time.Time
	// Leading is asked before each call.
	Leading func() bool
	// Foreign tells a message that another kind of sink posted, and that this one cannot reach.
	Foreign func(notify.MessageRef) bool
}

// Courier delivers. One goroutine calls Run or Flush; Announce may be called from any.
type Courier struct {
	Options
	// busy and paused are keyed by a job's lane and by its subject.
	busy   map[string]bool
	paused map[string]pause

	mu            sync.Mutex
	announcements []string
}

type pause struct {
	length time.Duration
	until  time.Time
}

// New returns a courier.
func New(o Options) *Courier {
	return &Courier{Options: o, busy: map[string]bool{}, paused: map[string]pause{}}
}

// urgency orders the jobs of a lane, the most urgent first.
type urgency int

const (
	firstPost urgency = iota
	stateEdit
	notice
	details
	contentEdit
)

// job is one message to post or edit. Each channel has a lane for posts and one for
// edits, with one call under way in each, so a slow or broken channel holds up no other.
type job struct {
	urgency urgency
	channel string
	// subject is the incident or summary, which has one call under way at a time.
	subject string
	edit    bool
	// severity and due order jobs of equal urgency.
	severity int
	due      time.Time
	run      func(context.Context) error
}

func (j job) lane() string {
	if j.edit {
		return "edits " + j.channel
	}
	return "posts " + j.channel
}

type outcome struct {
	job job
	err error
}

// Run delivers until ctx ends.
func (c *Courier) Run(ctx context.Context) {
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	done, running := make(chan outcome), 0
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		jobs, next := c.take()
		for _, j := range jobs {
			running++
			go func() { done <- outcome{j, j.run(calls)} }()
		}
		timer.Reset(max(next.Sub(c.Now()), 20*time.Millisecond)) // so that it cannot spin while c.Now stands still
		select {
		case o := <-done:
			running--
			c.finish(o)
		case <-c.Book.Changed():
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(callGrace, cancel).Stop()
	for ; running > 0; running-- {
		<-done
	}
}

// Flush does, one after the other, all that is due. It serves a clock that is moved by hand.
func (c *Courier) Flush(ctx context.Context) {
	for jobs, _ := c.take(); len(jobs) > 0; jobs, _ = c.take() {
		for _, j := range jobs {
			c.finish(outcome{j, j.run(ctx)})
		}
	}
}

// take returns the jobs that can start now, and when to look again.
func (c *Courier) take() (start []job, next time.Time) {
	now := c.Now()
	next = now.Add(time.Second)
	if !c.Leading() {
		return nil, next
	}
	jobs := c.announcementJobs(now)
	c.Book.Edit(func(pages *incident.Pages) { jobs = append(jobs, c.plan(pages, now)...) })
	slices.SortFunc(jobs, func(a, b job) int {
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), b.severity-a.severity, a.due.Compare(b.due), cmp.Compare(a.subject, b.subject))
	})
	maps.DeleteFunc(c.paused, func(_ string, p pause) bool { return now.Sub(p.until) > time.Minute })
	for _, j := range jobs {
		due := slices.MaxFunc([]time.Time{j.due, c.paused[j.lane()].until, c.paused[j.subject].until}, time.Time.Compare)
		switch {
		case due.After(now) && due.Before(next):
			next = due
		case !due.After(now) && !c.busy[j.lane()] && !c.busy[j.subject]:
			c.busy[j.lane()], c.busy[j.subject] = true, true
			start = append(start, j)
		}
	}
	return start, next
}

var errNotLeading = errors.New("this replica no longer leads")

func (c *Courier) finish(o outcome) {
	lane, subject := o.job.lane(), o.job.subject
	delete(c.busy, lane)
	delete(c.busy, subject)
	if o.err == nil || errors.Is(o.err, errNotLeading) {
		delete(c.paused, lane)
		delete(c.paused, subject)
		return
	}
	failure := failureOf(o.err)
	key, longest := lane, longestPause
	if failure.Class == notify.Payload {
		key, longest = subject, 10*time.Minute
	}
	length := min(max(2*c.paused[key].length, firstPause), longest)
	if failure.Class == notify.Throttled {
		length = failure.RetryAfter
	}
	c.paused[key] = pause{length, c.Now().Add(length)}
	c.Log.Warn("cannot deliver; will try again", "channel", o.job.channel, "subject", subject, "in", length, "error", o.err)
}

func failureOf(err error) notify.DeliveryError {
	if failure, ok := errors.AsType[*notify.DeliveryError](err); ok {
		return *failure
	}
	return notify.DeliveryError{Class: notify.OutcomeUnknown}
}

// mayHaveArrived reports whether a post that ended with err must be looked for before it is sent again.
func mayHaveArrived(err error) bool {
	return !errors.Is(err, errNotLeading) && failureOf(err).Class == notify.OutcomeUnknown
}

// save writes a subject ahead of a post, and checks that the post may still be sent.
func (c *Courier) save(ctx context.Context, subject string) error {
	if !c.Leading() {
		return errNotLeading
	}
	if err := c.Archive.SaveNow(ctx, c.Book, subject); err != nil {
		// A lost alert is worse than one that a crash might repeat.
		c.Log.Warn("posting without the store", "subject", subject, "error", err)
	}
	if !c.Leading() {
		return errNotLeading
	}
	return nil
}
