package delivery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
)

const (
	firstBackoff, longestBackoff = time.Second, 15 * time.Second
	// longestPayloadBackoff is for a message that will fail until its incident changes.
	longestPayloadBackoff = 10 * time.Minute
	// shutdownGrace lets a call that is under way finish, so that its result is saved.
	shutdownGrace = 2 * time.Second
)

// worker is the delivery loop of one receiver.
type worker struct {
	*Dispatcher
	Receiver
	log *slog.Logger
	// busy and backoffs are keyed by a job's lane and by its subject. Only the loop's goroutine uses them.
	busy     map[string]bool
	backoffs map[string]backoff
}

type backoff struct {
	length time.Duration
	until  time.Time
}

// jobKind also orders the jobs of a lane, the most urgent first.
type jobKind int

const (
	firstPost jobKind = iota
	stateEdit
	replyPost
	detailsPost
	contentEdit
)

// job is one message to post or edit.
type job struct {
	kind    jobKind
	channel string
	// subject is the incident or summary, which has one call under way at a time.
	subject string
	// severity and due order jobs of one kind.
	severity int
	due      time.Time
	run      func(context.Context) error
}

// lane has one call under way at a time. Each channel has one for posts and one for edits, so a slow channel holds up no other.
func (j job) lane() string {
	if j.kind == stateEdit || j.kind == contentEdit {
		return "edits " + j.channel
	}
	return "posts " + j.channel
}

type result struct {
	job job
	err error
}

func (j job) attempt(ctx context.Context) result {
	return result{j, notify.CatchPanic(func() error { return j.run(ctx) })}
}

func (w *worker) run(ctx context.Context) {
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	done, running := make(chan result), 0
	for ctx.Err() == nil {
		changed := w.Book.Changed() // before planning, so that no change is missed
		jobs, next := w.take()
		for _, j := range jobs {
			running++
			go func() { done <- j.attempt(calls) }()
		}
		select {
		case r := <-done:
			running--
			w.finish(r)
		case <-changed:
		case <-time.After(max(next.Sub(w.Now()), 20*time.Millisecond)): // so that it cannot spin while Now stands still
		case <-ctx.Done():
		}
	}
	defer time.AfterFunc(shutdownGrace, cancel).Stop()
	for ; running > 0; running-- {
		<-done
	}
}

// take returns the jobs that can start now, and when to look again.
func (w *worker) take() (start []job, next time.Time) {
	now := w.Now()
	next = now.Add(time.Second)
	if !w.Leading() {
		return nil, next
	}
	jobs := w.announcementJobs(now)
	w.Book.Edit(func(tx *incident.Tx) { jobs = append(jobs, w.plan(tx, now)...) })
	slices.SortFunc(jobs, func(a, b job) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), b.severity-a.severity, a.due.Compare(b.due), cmp.Compare(a.subject, b.subject))
	})
	maps.DeleteFunc(w.backoffs, func(_ string, b backoff) bool { return now.Sub(b.until) > time.Minute })
	for _, j := range jobs {
		due := latest(j.due, w.backoffs[j.lane()].until, w.backoffs[j.subject].until)
		switch {
		case due.After(now) && due.Before(next):
			next = due
		case !due.After(now) && !w.busy[j.lane()] && !w.busy[j.subject]:
			w.busy[j.lane()], w.busy[j.subject] = true, true
			start = append(start, j)
		}
	}
	return start, next
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

var errNotLeading = errors.New("this replica no longer leads")

// finish frees a job's lane and subject. After a failure the lane backs off or, if the message itself is at fault, only the subject.
func (w *worker) finish(r result) {
	lane, subject := r.job.lane(), r.job.subject
	delete(w.busy, lane)
	delete(w.busy, subject)
	if r.err == nil || errors.Is(r.err, errNotLeading) {
		delete(w.backoffs, lane)
		delete(w.backoffs, subject)
		return
	}
	failure := notify.FailureOf(r.err)
	key, longest := lane, longestBackoff
	if failure.Class == notify.Payload {
		key, longest = subject, longestPayloadBackoff
	}
	length := min(max(2*w.backoffs[key].length, firstBackoff), longest)
	if failure.Class == notify.Throttled && failure.RetryAfter > 0 {
		length = failure.RetryAfter
	}
	w.backoffs[key] = backoff{length, w.Now().Add(length)}
	if errors.Is(r.err, notify.ErrPanic) {
		w.Metrics.Dropped.WithLabelValues("panic").Inc()
	}
	w.log.Warn("cannot deliver; will try again", "channel", r.job.channel, "subject", subject, "in", length, "error", r.err)
}
