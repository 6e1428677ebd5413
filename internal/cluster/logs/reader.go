package logs

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Bounds on the load that a Reader puts on a cluster.
const (
	maxFetches, maxFetchesPerNode = 16, 4
	fetchesPerSecond, fetchBurst  = 50, 300
	fetchTimeout                  = 4 * time.Second
	// retryAfter is how long a failure, or the log of a run that goes on, is reused. It doubles with each failure.
	retryAfter, longestRetry = 30 * time.Second, 8 * time.Minute
	// refusalLasts is how long a namespace that was forbidden, or a kubelet that was silent, is left alone.
	refusalLasts = time.Minute
)

// Bounds on a Reader's memory. Beyond roomyBytes tails are kept short: to evict one would only have it fetched again.
const (
	maxEntries            = 2000
	roomyBytes, shortTail = 16 << 20, 8 << 10
	forgetAfter           = 10 * time.Minute
)

// Reader fetches logs in the background, and keeps them by run. It is safe for concurrent use.
type Reader struct {
	open    Opener
	arrived func()
	limiter *rate.Limiter
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	entries map[entryKey]*entry
	size    int
	swept   time.Time
	queue   []*entry
	workers int
	// busy counts the fetches by node. silent, by node, and forbidden, by namespace, hold when to try again.
	busy              map[string]int
	silent, forbidden map[string]time.Time
}

// entryKey leaves out which run it is, so that a container's next run takes the place of its last.
type entryKey struct {
	namespace, pod, uid, container string
	ended                          bool
}

type entry struct {
	run  Run
	tail Tail
	// arrival is nil unless a fetch is queued or under way, and is closed at its end.
	arrival  chan struct{}
	failures int
	// due is when to fetch again, or zero for never.
	asked, due time.Time
	dropped    bool
}

// NewReader calls arrived, which must not block, whenever a fetch has ended. It has no goroutine while it is idle.
func NewReader(open Opener, arrived func()) *Reader {
	r := &Reader{
		open: open, arrived: arrived, limiter: rate.NewLimiter(fetchesPerSecond, fetchBurst),
		entries: map[entryKey]*entry{}, busy: map[string]int{}, silent: map[string]time.Time{}, forbidden: map[string]time.Time{},
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	return r
}

// Close ends all fetches, and waits for that. Later ones fail.
func (r *Reader) Close() {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.running.Wait()
}

// ask returns what is known of a log, and a channel if a fetch is to tell more. An urgent one, for which a person waits, goes first.
func (r *Reader) ask(run Run, urgent bool) (Tail, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, key := time.Now(), entryKey{run.Namespace, run.Pod, run.UID, run.Container, run.Ended}
	r.sweep(now)
	e := r.entries[key]
	// An older snapshot gets the newer run's log, which is all that the kubelet has.
	if e != nil && (run.Restarts > e.run.Restarts || run.Finished.After(e.run.Finished)) {
		r.drop(key)
		e = nil
	}
	if e == nil {
		if !r.makeRoom(urgent) {
			return Tail{State: Failed}, nil
		}
		e = &entry{run: run, tail: Tail{State: Awaited}, due: now}
		r.entries[key] = e
	}
	e.asked = now
	// A person does not wait out a long back-off.
	retry := urgent && e.failures > 1 && e.due.Sub(now) < backOff(e.failures)-retryAfter
	if e.arrival == nil && !e.due.IsZero() && (!now.Before(e.due) || retry) {
		r.enqueue(e, now)
	}
	if urgent && e.arrival != nil {
		if i := slices.Index(r.queue, e); i > 0 {
			copy(r.queue[1:], r.queue[:i])
			r.queue[0] = e
		}
	}
	return e.tail, e.arrival
}

func (r *Reader) drop(key entryKey) {
	e := r.entries[key]
	r.size, e.dropped = r.size-e.tail.Size(), true
	delete(r.entries, key)
}

func (r *Reader) sweep(now time.Time) {
	if now.Sub(r.swept) < time.Minute {
		return
	}
	r.swept = now
	for key, e := range r.entries {
		if now.Sub(e.asked) > forgetAfter {
			r.drop(key)
		}
	}
	for _, refusals := range []map[string]time.Time{r.silent, r.forbidden} {
		for name, until := range refusals {
			if now.After(until) {
				delete(refusals, name)
			}
		}
	}
}

func (r *Reader) makeRoom(urgent bool) bool {
	if len(r.entries) < maxEntries || !urgent {
		return len(r.entries) < maxEntries
	}
	var oldest entryKey
	for key, e := range r.entries {
		if old := r.entries[oldest]; old == nil || e.asked.Before(old.asked) {
			oldest = key
		}
	}
	r.drop(oldest)
	return true
}

// refuse settles an entry that is not worth a request.
func (r *Reader) refuse(e *entry, now time.Time) bool {
	switch {
	case now.Before(r.forbidden[e.run.Namespace]):
		r.settle(e, Tail{State: Forbidden}, now)
	case now.Before(r.silent[e.run.Node]), e.dropped, r.ctx.Err() != nil:
		r.settle(e, Tail{State: Failed}, now)
	default:
		return false
	}
	return true
}

func (r *Reader) enqueue(e *entry, now time.Time) {
	if r.refuse(e, now) {
		return
	}
	e.arrival, r.queue = make(chan struct{}), append(r.queue, e)
	if r.workers < maxFetches {
		r.workers++
		r.running.Go(r.work)
	}
}

func (r *Reader) work() {
	for e := r.next(); e != nil; e = r.next() {
		_ = r.limiter.Wait(r.ctx) // after Close, the fetch fails too
		ctx, cancel := context.WithTimeout(r.ctx, fetchTimeout)
		tail := r.open.fetch(ctx, e.run)
		r.finish(e, tail, tail.State == Failed && ctx.Err() != nil)
		cancel()
	}
}

// next takes the first entry whose node is not busy. What it leaves falls to the workers that keep those nodes busy.
func (r *Reader) next() (found *entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.queue = slices.DeleteFunc(r.queue, func(e *entry) bool {
		if r.refuse(e, now) {
			return true
		}
		if found == nil && r.busy[e.run.Node] < maxFetchesPerNode {
			found = e
		}
		return found == e
	})
	if found == nil {
		r.workers--
	} else {
		r.busy[found.run.Node]++
	}
	return found
}

func (r *Reader) finish(e *entry, tail Tail, timedOut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if r.busy[e.run.Node]--; r.busy[e.run.Node] == 0 {
		delete(r.busy, e.run.Node)
	}
	if timedOut {
		r.silent[e.run.Node] = now.Add(refusalLasts)
	} else if tail.State == Forbidden {
		r.forbidden[e.run.Namespace] = now.Add(refusalLasts)
	}
	r.settle(e, tail, now)
}

func (r *Reader) settle(e *entry, tail Tail, now time.Time) {
	switch {
	case tail.State == Read && e.run.Ended:
		e.failures, e.due = 0, time.Time{}
	case tail.State == Read, tail.State == Forbidden:
		e.failures, e.due = 0, now.Add(retryAfter)
	default:
		e.failures++
		e.due = now.Add(backOff(e.failures))
	}
	if r.size > roomyBytes {
		tail = tail.Within(shortTail)
	}
	// Lines that were read are still the best that is known of this run.
	if !e.dropped && (e.tail.State != Read || tail.State == Read || tail.State == Forbidden) {
		r.size, e.tail = r.size+tail.Size()-e.tail.Size(), tail
	}
	if e.arrival != nil {
		close(e.arrival)
		e.arrival = nil
		r.arrived()
	}
}

func backOff(failures int) time.Duration {
	return min(retryAfter<<min(failures-1, 8), longestRetry)
}
