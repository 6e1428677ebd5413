package logs

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long one answer waits for all of its logs together.
const patience = 6 * time.Second

// Waiter is the Source of an answer to a person. It never gives Awaited.
type Waiter struct {
	Reader *Reader
	waited atomic.Int64
}

// Tail waits for the log, unless earlier ones have used up the time.
func (w *Waiter) Tail(ctx context.Context, run Run) Tail {
	left, start := patience-time.Duration(w.waited.Load()), time.Now()
	tail, arrival := w.Reader.ask(run, left > 0)
	if arrival != nil && left > 0 {
		select {
		case <-arrival:
			tail, _ = w.Reader.ask(run, false)
		case <-time.After(left):
		case <-ctx.Done():
		}
		w.waited.Add(int64(time.Since(start)))
	}
	if tail.State == Awaited {
		return Tail{State: Failed}
	}
	return tail
}

// Tracker is the Source of a diagnosis that must not wait. It notes what it gave.
type Tracker struct {
	Reader *Reader

	mu       sync.Mutex
	given    [Failed + 1]int
	arrivals []<-chan struct{}
}

// Tail gives Awaited for a log that has yet to be fetched, and has it fetched.
func (t *Tracker) Tail(_ context.Context, run Run) Tail {
	tail, arrival := t.Reader.ask(run, false)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.given[tail.State]++; tail.State == Awaited {
		t.arrivals = append(t.arrivals, arrival)
	}
	return tail
}

// Gave counts the logs that were given in any of these states.
func (t *Tracker) Gave(states ...State) (n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, state := range states {
		n += t.given[state]
	}
	return n
}

// Arrived reports whether the wait for an awaited log has ended, well or not.
func (t *Tracker) Arrived() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.arrivals, func(arrival <-chan struct{}) bool {
		select {
		case <-arrival:
			return true
		default:
			return false
		}
	})
}
