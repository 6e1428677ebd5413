package delivery_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/alerting/delivery"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/metrics"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/state/store"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// sink lists the calls that worked. A message's timestamp is its key.
type sink struct {
	mu sync.Mutex
	// fault, if set, runs before each post and edit. With loseReplies, a post works and then fails.
	fault       func(ctx context.Context, channel string, m notify.Message) error
	loseReplies bool
	attempts    int
	calls       []string
	posted      map[string]notify.MessageRef
}

func (s *sink) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *sink) fail(fault func(context.Context, string, notify.Message) error) {
	defer s.lock()()
	s.fault = fault
}

func (s *sink) failWith(class notify.Class, when func(channel string, m notify.Message) bool) {
	s.fail(func(_ context.Context, channel string, m notify.Message) error {
		if when(channel, m) {
			return &notify.DeliveryError{Class: class, RetryAfter: time.Minute}
		}
		return nil
	})
}

func always(string, notify.Message) bool { return true }

func (s *sink) call(ctx context.Context, verb string, at notify.MessageRef, m notify.Message) error {
	unlock := s.lock()
	fault := s.fault
	s.attempts++
	unlock()
	if fault != nil {
		if err := fault(ctx, at.Channel, m); err != nil {
			return err
		}
	}
	defer s.lock()()
	s.calls = append(s.calls, strings.Join(strings.Fields(verb+" "+describe(m)+" at "+at.Channel+" "+at.TS), " "))
	return nil
}

func describe(m notify.Message) string {
	switch m := m.(type) {
	case notify.Alert:
		return "alert " + m.ID + " " + m.Note
	case notify.Details:
		return "details"
	case notify.Notice:
		return strings.SplitN(m.Text, ":", 2)[0]
	case notify.Overflow:
		return fmt.Sprint("summary of ", len(m.Alerts))
	}
	return "page"
}

func (s *sink) Post(ctx context.Context, parent notify.MessageRef, m notify.Message, key string) (notify.MessageRef, error) {
	if err := s.call(ctx, "post", parent, m); err != nil {
		return notify.MessageRef{}, err
	}
	defer s.lock()()
	ref := notify.MessageRef{Channel: parent.Channel, TS: key}
	if _, isSummary := m.(notify.Overflow); isSummary {
		ref.TS = "summary"
	}
	if s.posted[key] = ref; s.loseReplies {
		return notify.MessageRef{}, context.DeadlineExceeded
	}
	return ref, nil
}

func (s *sink) Update(ctx context.Context, ref notify.MessageRef, m notify.Message) error {
	return s.call(ctx, "edit", ref, m)
}

func (s *sink) Find(_ context.Context, _, _, key string, _ time.Time) (notify.MessageRef, bool, error) {
	defer s.lock()()
	ref, found := s.posted[key]
	return ref, found, nil
}

// fixture runs the real loops for two receivers. It lives in a bubble.
type fixture struct {
	*testing.T
	delivery.Options
	store       store.Store
	chat, pager *sink
	dispatcher  *delivery.Dispatcher
	deposed     atomic.Bool
	stop        func()
}

func newFixture(t *testing.T, s store.Store, threads int) *fixture {
	f := &fixture{T: t, store: s, stop: func() {}}
	f.chat, f.pager = &sink{posted: map[string]notify.MessageRef{}}, &sink{posted: map[string]notify.MessageRef{}}
	cfg := &config.Config{Slack: config.Slack{Channel: "#default"}, Storm: config.Storm{Threads: threads, Window: 10 * time.Minute}}
	f.Options = delivery.Options{
		Receivers: []delivery.Receiver{{Name: incident.Chat, Sink: f.chat}, {Name: "pager", Sink: f.pager}},
		Config:    func() *config.Config { return cfg }, Metrics: metrics.New(), Now: time.Now, Started: time.Now(),
		Leading: func() bool { return !f.deposed.Load() },
		// Were a line logged under the book's lock, this would deadlock.
		Log: slog.New(slog.NewTextHandler(writerFunc(func() { f.Book.Copies() }), nil)),
	}
	t.Cleanup(func() { f.stop() })
	return f
}

type writerFunc func()

func (w writerFunc) Write(p []byte) (int, error) {
	w()
	return len(p), nil
}

func run(t *testing.T, threads int, timeline func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, store.NewMemory(), threads)
		f.restart()
		timeline(f)
	})
}

// restart hands over to a new leader, through the store.
func (f *fixture) restart() {
	f.stop()
	var err error
	f.Archive = incident.NewArchive(f.store)
	f.Book, err = f.Archive.Load(f.Context())
	f.must(err)
	f.dispatcher = delivery.New(f.Options)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.dispatcher.Run(ctx) })
	f.stop = func() {
		cancel()
		running.Wait()
		f.must(f.Archive.Save(context.Background(), f.Book, f.Leading))
	}
	f.pass(0)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (*fixture) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// open opens incidents that are routed to #shop and due at once. No time passes.
func (f *fixture) open(ids ...string) {
	now := time.Now()
	f.Book.Edit(func(tx *incident.Tx) {
		for _, id := range ids {
			tx.Incidents[id] = &incident.Incident{ID: id, Created: now, Opened: now, Since: now, Due: now, Parts: []*incident.Part{{
				Key: id, Rule: "pod-pending", Signal: rules.PodPending, Severity: rules.Warning, Count: 1, Route: incident.Route{Channel: "#shop"},
				About: []kube.Ref{{Kind: kube.KindPod, Namespace: "shop", Name: id}},
			}}}
			tx.Changed(tx.Incidents[id])
		}
	})
	f.pass(0)
}

func (f *fixture) resolve(ids ...string) {
	f.Book.Edit(func(tx *incident.Tx) {
		for _, id := range ids {
			tx.End(tx.Incidents[id], incident.Ending{}, time.Now())
		}
	})
	f.pass(0)
}

// got checks, in any order, the calls that a sink took since the last check.
func (f *fixture) got(s *sink, want ...string) {
	f.Helper()
	defer s.lock()()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(s.calls))); diff != "" {
		f.Errorf("calls (-want +got):\n%s", diff)
	}
	s.calls = nil
}

func (f *fixture) metric(line string) {
	f.Helper()
	page := httptest.NewRecorder()
	f.Metrics.Handler().ServeHTTP(page, httptest.NewRequestWithContext(f.Context(), "GET", "/metrics", nil))
	if !strings.Contains(page.Body.String(), "\n"+line+"\n") {
		f.Errorf("the metrics lack %q", line)
	}
}

// stillLive closes what is settled, and checks how many incidents and summaries remain.
func (f *fixture) stillLive(want int) {
	f.Helper()
	f.must(f.dispatcher.CloseSettled(f.Context()))
	var got int
	f.Book.Edit(func(tx *incident.Tx) { got = len(tx.Incidents) + len(tx.Summaries) })
	if got != want {
		f.Errorf("%d incidents and summaries are live, want %d", got, want)
	}
}
