package delivery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
)

// shutdownGrace lets a call that is under way finish, so that its result is saved.
const shutdownGrace = 2 * time.Second

// worker is the delivery loop of one receiver.
type worker struct {
	*Dispatcher
	Receiver
	log *slog.Logger
	// busy is keyed by a job's lane and by its subject. Only the loop's goroutine uses it and retries.
	busy    map[string]bool
	retries retries
	// withheld goes by the IDs of incidents and summaries. The book's lock guards it.
	withheld map[string]withholding
	// strayed holds the incidents that left their channel only because it was in doubt, and are not posted yet.
	strayed map[string]bool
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
	// message tells apart the jobs of one subject and kind. When it changes, earlier failures are forgotten.
	message string
	// vital jobs are about a critical incident that is open or was never posted. They are not given up.
	vital bool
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
	var unheard []string
	w.Book.Edit(func(tx *incident.Tx) {
		unheard = w.confine(tx, now)
		jobs = append(jobs, w.plan(tx, now)...)
	})
	for _, id := range unheard {
		w.log.Error("an incident is not delivered, because no channel is known that may see it; see access.channels", "incident", id)
	}
	slices.SortFunc(jobs, func(a, b job) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), b.severity-a.severity, a.due.Compare(b.due), cmp.Compare(a.subject, b.subject))
	})
	for _, j := range w.retries.schedule(jobs, now) {
		switch {
		case j.due.After(now) && j.due.Before(next):
			next = j.due
		case !j.due.After(now) && !w.busy[j.lane()] && !w.busy[j.subject]:
			w.busy[j.lane()], w.busy[j.subject] = true, true
			start = append(start, j)
		}
	}
	return start, next
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

var (
	errNotLeading = errors.New("this replica no longer leads")
	// errNothingSent ends a job that needed no post or edit, and so does not show that those work.
	errNothingSent = errors.New("there was nothing to send")
)

// finish frees a job's lane and subject, and decides when it is tried again if it failed.
func (w *worker) finish(r result) {
	j := r.job
	delete(w.busy, j.lane())
	delete(w.busy, j.subject)
	switch {
	case r.err == nil:
		w.retries.succeeded(j)
		return
	case errors.Is(r.err, errNotLeading), errors.Is(r.err, errNothingSent):
		return
	case errors.Is(r.err, notify.ErrPanic):
		w.Metrics.Dropped.WithLabelValues("panic").Inc()
	}
	log := w.log.With("channel", j.channel, "subject", j.subject, "critical", j.vital, "error", r.err)
	switch wait, verdict := w.retries.failed(j, notify.FailureOf(r.err), w.Now()); verdict {
	case tryAgain:
		log.Warn("cannot deliver; will try again", "in", wait)
	case setAside:
		w.Metrics.Dropped.WithLabelValues("set-aside").Inc()
		log.Error("one message keeps failing; it is set aside, and will be tried less often", "in", wait)
	case giveUp:
		w.Metrics.Dropped.WithLabelValues("given-up").Inc()
		log.Error("one message keeps failing while others arrive; giving it up")
	}
}
