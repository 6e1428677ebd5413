// Package delivery brings each receiver up to date with the incidents. An incident
// records what each receiver was sent, so nothing is queued: after an outage a
// receiver gets the present state and no replay. Every receiver has its own loop,
// retries, storm budget and summaries, so one that hangs delays no other.
//
// A post is marked as tried in the store before it is sent, and a tried post is
// looked for before it is sent again. Delivery is therefore at least once, and
// exactly once where the receiver can find its posts.
//
// The book is locked only to plan, to copy and to record. Calls to a receiver,
// the store and the log are made without it.
package delivery

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/metrics"
	"k8sdiag/internal/notify"
)

// Receiver is one place to which incidents are sent.
type Receiver struct {
	// Name is the key of its stored state: under a new name it is sent every open incident again.
	// The one named incident.Chat also gets the announcements.
	Name string
	Sink notify.Sink
	// Foreign, if set, recognizes a message that another sink posted under this name, and that this one cannot reach.
	Foreign func(notify.MessageRef) bool
}

// Options connect a Dispatcher.
type Options struct {
	Receivers []Receiver
	Book      *incident.Book
	Archive   *incident.Archive
	Config    func() *config.Config
	Channels  *access.Directory
	Metrics   *metrics.Set
	Log       *slog.Logger
	Now       func() time.Time
	// Started is when the process began to watch: what began earlier was found on start.
	Started time.Time
	// Leading is asked before each call.
	Leading func() bool
}

// Dispatcher delivers to all receivers. One goroutine calls Run or Flush; the other methods may be called from any.
type Dispatcher struct {
	Options
	workers []*worker

	mu            sync.Mutex
	announcements []string
}

// New returns a dispatcher. The names of the receivers must differ.
func New(o Options) *Dispatcher {
	d := &Dispatcher{Options: o}
	for _, r := range o.Receivers {
		w := &worker{Dispatcher: d, Receiver: r, log: o.Log.With("receiver", r.Name), busy: map[string]bool{}, strayed: map[string]bool{}, retries: newRetries()}
		d.workers = append(d.workers, w)
	}
	return d
}

// Run delivers until ctx ends.
func (d *Dispatcher) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, w := range d.workers {
		running.Go(func() { w.run(ctx) })
	}
	running.Wait()
}

// Flush does, one after the other, all that is due. It takes the place of Run where the clock is moved by hand.
func (d *Dispatcher) Flush(ctx context.Context) {
	for _, w := range d.workers {
		for jobs, _ := w.take(); len(jobs) > 0; jobs, _ = w.take() {
			for _, j := range jobs {
				w.finish(j.attempt(ctx))
			}
		}
	}
}
