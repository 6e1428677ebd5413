package logs

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func read(lines ...string) Tail { return Tail{State: Read, Lines: lines} }

func TestTheEndIsKept(t *testing.T) {
	equal(t, "line ends", read("a", "", "b\ufffd"), TailOf("a\r\n\nb\xff"))
	equal(t, "a huge line", read("before", "Error: … the end", "after"), TailOf("before\nError: token="+strings.Repeat("x", 1<<20)+" the end\nafter\n"))
	equal(t, "many lines", append(slices.Repeat([]string{"a"}, MaxLines-1), "last"), TailOf(strings.Repeat("a\n", 1000)+"last").Lines)
	wide := strings.Repeat("w", 1000)
	equal(t, "wide lines", append(slices.Repeat([]string{wide}, 65), "last"), TailOf(strings.Repeat(wide+"\n", 100)+"last").Lines)
	equal(t, "an excuse", Tail{State: Absent}, TailOf("unable to retrieve container logs for containerd://1f"))
}

// kubelet counts requests, and answers each after a delay.
type kubelet struct {
	delay  func(Request) time.Duration
	answer func(Request) (string, error)

	mu                     sync.Mutex
	requests, active, peak int
}

func (k *kubelet) count(requests, active int) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.requests, k.active = k.requests+requests, k.active+active
	k.peak = max(k.peak, k.active)
	return k.requests
}

func (k *kubelet) open(ctx context.Context, r Request) (io.ReadCloser, error) {
	k.count(1, 1)
	defer k.count(0, -1)
	if k.delay != nil {
		select {
		case <-time.After(k.delay(r)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	text, err := k.answer(r)
	return io.NopCloser(strings.NewReader(text)), err
}

func withReader(t *testing.T, k *kubelet, test func(t *testing.T, r *Reader)) {
	synctest.Test(t, func(t *testing.T) {
		r := NewReader(k.open, func() {})
		defer r.Close()
		test(t, r)
	})
}

func saysBoom(Request) (string, error) { return "boom\n", nil }

func crashed(pod, node string) Run {
	return Run{Namespace: "shop", Pod: pod, Node: node, Ended: true, Previous: true}
}

func waitFor(t *testing.T, r *Reader, run Run) Tail {
	return (&Waiter{Reader: r}).Tail(t.Context(), run)
}

func TestTheRunThatWasAskedForIsFound(t *testing.T) {
	const (
		earlier = "2030-01-01T00:00:01.5Z earlier\n"
		wanted  = "2030-01-01T00:00:20.9Z wanted\n"
		later   = "2030-01-01T00:00:31.1Z later\n"
		gone    = "unable to retrieve container logs for containerd://1f"
	)
	for name, c := range map[string]struct {
		askPrevious       bool
		previous, current string
		want              Tail
	}{
		"it waits":                        {true, wanted, wanted, read("wanted")},
		"it has just ended":               {false, earlier, wanted, read("wanted")},
		"it has restarted meanwhile":      {false, wanted, later, read("wanted")},
		"and said nothing yet":            {false, wanted, "", read("wanted")},
		"it ended in silence":             {false, earlier, "", read()},
		"the kubelet's status lags":       {true, gone, wanted, read("wanted")},
		"only a run that goes on is left": {true, gone, later, Tail{State: Absent}},
		"both are gone":                   {false, gone, gone, Tail{State: Absent}},
	} {
		k := &kubelet{answer: func(r Request) (string, error) {
			return map[bool]string{true: c.previous, false: c.current}[r.Previous], nil
		}}
		start := time.Date(2030, 1, 1, 0, 0, 10, 0, time.UTC)
		run := Run{Ended: true, Previous: c.askPrevious, Started: start, Finished: start.Add(10 * time.Second)}
		equal(t, name, c.want, Opener(k.open).fetch(t.Context(), run))
	}
}

func TestFewerLinesAreAskedOfAHugeLog(t *testing.T) {
	k := &kubelet{answer: func(r Request) (string, error) {
		return strings.Repeat(strings.Repeat("x", 30_000)+"\n", r.Lines-1) + "boom", nil
	}}
	equal(t, "the tail", read("… ", "… ", "… ", "… ", "boom"), Opener(k.open).fetch(t.Context(), crashed("a", "n1")))
}

func TestARunIsFetchedOnceAndOneThatGoesOnNowAndThen(t *testing.T) {
	k := &kubelet{answer: saysBoom}
	withReader(t, k, func(t *testing.T, r *Reader) {
		run, tracker := crashed("a", "n1"), &Tracker{Reader: r}
		equal(t, "at first", Tail{State: Awaited}, tracker.Tail(t.Context(), run))
		synctest.Wait()
		equal(t, "arrived", true, tracker.Arrived())
		for range 60 {
			equal(t, "the ended run", read("boom"), waitFor(t, r, run))
			waitFor(t, r, Run{Pod: "b"})
			time.Sleep(time.Second)
		}
		equal(t, "requests", 3, k.count(0, 0))
		run.Restarts++
		equal(t, "the next run", Tail{State: Awaited}, tracker.Tail(t.Context(), run))
	})
}

func TestARefusalIsRememberedForItsNamespace(t *testing.T) {
	k := &kubelet{answer: func(Request) (string, error) { return "", apierrors.NewForbidden(schema.GroupResource{}, "", io.EOF) }}
	withReader(t, k, func(t *testing.T, r *Reader) {
		for i := range 50 {
			equal(t, "the state", Forbidden, waitFor(t, r, crashed(fmt.Sprint(i), "n1")).State)
		}
		equal(t, "requests", 1, k.count(0, 0))
		k.answer = saysBoom
		time.Sleep(refusalLasts)
		equal(t, "once it is granted", read("boom"), waitFor(t, r, crashed("7", "n1")))
	})
}

func TestAFrozenKubeletHoldsUpNoOther(t *testing.T) {
	k := &kubelet{answer: saysBoom, delay: func(r Request) time.Duration {
		return map[bool]time.Duration{true: time.Hour, false: time.Millisecond}[r.Pod != "fine"]
	}}
	withReader(t, k, func(t *testing.T, r *Reader) {
		start, tracker, waiter := time.Now(), &Tracker{Reader: r}, &Waiter{Reader: r}
		for i := range 100 {
			tracker.Tail(t.Context(), crashed(fmt.Sprint(i), "frozen"))
		}
		equal(t, "another node's", read("boom"), waiter.Tail(t.Context(), crashed("fine", "n2")))
		equal(t, "its time", time.Millisecond, time.Since(start))
		for i := range 100 {
			equal(t, "the state", Failed, waiter.Tail(t.Context(), crashed(fmt.Sprint(i), "frozen")).State)
		}
		equal(t, "the time of all", fetchTimeout, time.Since(start))
		equal(t, "requests", maxFetchesPerNode+1, k.count(0, 0))
	})
}

func TestAStormIsBoundedAndAPersonGoesFirst(t *testing.T) {
	text := strings.Repeat(strings.Repeat("x", 999)+"\n", 70)
	k := &kubelet{answer: func(Request) (string, error) { return text, nil }, delay: func(Request) time.Duration { return 10 * time.Millisecond }}
	withReader(t, k, func(t *testing.T, r *Reader) {
		tracker := &Tracker{Reader: r}
		for i := range maxEntries + 500 {
			tracker.Tail(t.Context(), crashed(fmt.Sprint(i), fmt.Sprint(i%100)))
		}
		equal(t, "turned away", 500, tracker.Gave(Failed))
		time.Sleep(time.Second)
		equal(t, "a person's", Read, waitFor(t, r, crashed("asked", "n1")).State)
		if n := k.count(0, 0); n > fetchBurst+2*fetchesPerSecond {
			t.Errorf("%d requests before it came", n)
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		equal(t, "requests at once", maxFetches, k.peak)
		if r.size > 32<<20 {
			t.Errorf("it holds %d bytes", r.size)
		}
	})
}

func TestAnAnswerWaitsOnlySoLongForAllItsLogs(t *testing.T) {
	k := &kubelet{answer: saysBoom, delay: func(Request) time.Duration { return 2500 * time.Millisecond }}
	withReader(t, k, func(t *testing.T, r *Reader) {
		start, waiter := time.Now(), &Waiter{Reader: r}
		var states []State
		for i := range 4 {
			states = append(states, waiter.Tail(t.Context(), crashed(fmt.Sprint(i), "n1")).State)
		}
		equal(t, "states", []State{Read, Read, Failed, Failed}, states)
		equal(t, "the time", patience, time.Since(start))
	})
}
