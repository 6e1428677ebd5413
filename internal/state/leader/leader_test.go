package leader

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8sdiag/internal/state/store"
)

// A replica reaches the shared store over a link that can fail, and can be frozen as by SIGSTOP.
type replica struct {
	store.Store
	*Elector
	name string
	stop func()

	mu     sync.Mutex
	cut    bool
	frozen chan struct{}
}

func (r *replica) reach(ctx context.Context) error {
	r.mu.Lock()
	cut, frozen := r.cut, r.frozen
	r.mu.Unlock()
	if frozen != nil {
		select {
		case <-frozen:
		case <-ctx.Done():
		}
		return errors.New("the call timed out during the pause")
	}
	if cut {
		return errors.New("connection refused")
	}
	return nil
}

func (r *replica) Get(ctx context.Context, bucket, key string) ([]byte, error) {
	if err := r.reach(ctx); err != nil {
		return nil, err
	}
	return r.Store.Get(ctx, bucket, key)
}

func (r *replica) setCut(cut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = cut
}

func (r *replica) pause() (resume func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frozen = make(chan struct{})
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		close(r.frozen)
		r.frozen = nil
	}
}

func (r *replica) kill() {
	r.setCut(true)
	r.stop()
}

func run(t *testing.T, s store.Store) (e *Elector, stop func()) {
	// All share a name, which must not confuse them.
	e = New(s, "bot", slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { e.Run(ctx) })
	t.Cleanup(running.Wait)
	synctest.Wait()
	return e, func() {
		cancel()
		running.Wait()
	}
}

type pair struct {
	t      *testing.T
	shared store.Store
	a, b   *replica
}

// timeline runs a test with two replicas, of which a leads.
func timeline(t *testing.T, test func(p pair)) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		p := pair{t, shared, &replica{Store: shared, name: "a"}, &replica{Store: shared, name: "b"}}
		for _, r := range []*replica{p.a, p.b} {
			r.Elector, r.stop = run(t, r)
			time.Sleep(checkEvery / 3)
		}
		p.throughout(time.Minute, "a")
		test(p)
	})
}

func (p pair) leaders() string {
	synctest.Wait()
	var names []string
	for _, r := range []*replica{p.a, p.b} {
		if r.Leading() {
			names = append(names, r.name)
		}
	}
	return strings.Join(names, "+")
}

const step = 100 * time.Millisecond

func (p pair) throughout(period time.Duration, want string) {
	p.t.Helper()
	for waited := time.Duration(0); waited <= period; waited += step {
		if got := p.leaders(); got != want {
			p.t.Fatalf("after %s the leaders are %q, want %q", waited, got, want)
		}
		time.Sleep(step)
	}
}

// handsOver wants b alone to lead within limit, and never both.
func (p pair) handsOver(limit time.Duration) {
	p.t.Helper()
	for waited := time.Duration(0); p.leaders() != "b"; waited += step {
		if got := p.leaders(); waited > limit || got == "a+b" {
			p.t.Fatalf("after %s the leaders are %q", waited, got)
		}
		time.Sleep(step)
	}
}

func (p pair) wantTerms(a, b uint64) {
	p.t.Helper()
	if p.a.Term() != a || p.b.Term() != b {
		p.t.Errorf("the terms are %d and %d, want %d and %d", p.a.Term(), p.b.Term(), a, b)
	}
}

func TestAKilledLeaderIsReplaced(t *testing.T) {
	timeline(t, func(p pair) {
		p.a.kill()
		p.handsOver(12 * time.Second)
		p.wantTerms(1, 1)
	})
}

func TestShutdownHandsOverAtOnce(t *testing.T) {
	timeline(t, func(p pair) {
		p.a.stop()
		p.handsOver(checkEvery)
	})
}

func TestAFollowerThatStopsLeavesTheClaimAlone(t *testing.T) {
	timeline(t, func(p pair) {
		p.b.stop()
		p.throughout(time.Minute, "a")
		p.wantTerms(1, 0)
	})
}

func TestAResumedLeaderDoesNotTrustItsClaim(t *testing.T) {
	timeline(t, func(p pair) {
		resume := p.a.pause()
		p.handsOver(13 * time.Second)
		resume()
		p.throughout(time.Minute, "b")

		p.b.stop()
		time.Sleep(checkEvery)
		p.throughout(time.Minute, "a")
		p.wantTerms(2, 1)
	})
}

func TestTheLastLeaderCarriesOnThroughAnOutage(t *testing.T) {
	for name, dataLost := range map[string]bool{"data kept": false, "data lost": true} {
		t.Run(name, func(t *testing.T) {
			timeline(t, func(p pair) {
				p.a.setCut(true)
				p.b.setCut(true)
				p.throughout(10*time.Minute, "a")
				term := uint64(1)
				if dataLost {
					term++
					if err := p.shared.Delete(p.t.Context(), Bucket, claimKey); err != nil {
						p.t.Fatal(err)
					}
				}
				p.b.setCut(false)
				p.throughout(expiry/2, "a")
				p.a.setCut(false)
				p.throughout(time.Minute, "a")
				p.wantTerms(term, 0)
			})
		})
	}
}

func TestALeaderThatDiedWithTheStoreIsReplaced(t *testing.T) {
	timeline(t, func(p pair) {
		p.a.kill()
		if err := p.shared.Delete(p.t.Context(), Bucket, claimKey); err != nil {
			p.t.Fatal(err)
		}
		p.handsOver(12 * time.Second)
	})
}

func TestALeaderCutOffAloneStepsDownOnItsReturn(t *testing.T) {
	timeline(t, func(p pair) {
		p.a.setCut(true)
		time.Sleep(12 * time.Second)
		p.throughout(time.Minute, "a+b")
		p.a.setCut(false)
		time.Sleep(checkEvery)
		p.throughout(time.Minute, "b")
	})
}

func TestTheOnlyUserOfAFileLeadsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, err := store.OpenFile(filepath.Join(t.TempDir(), "state.db"))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		if err := store.NewTable[claim](file, Bucket).Put(t.Context(), claimKey, claim{Token: "killed"}, time.Time{}); err != nil {
			t.Fatal(err)
		}
		e, stop := run(t, file)
		if !e.Leading() || e.Term() != 1 {
			t.Errorf("leading: %t, term %d", e.Leading(), e.Term())
		}
		if stop(); e.Leading() {
			t.Error("it leads after Run has returned")
		}
	})
}
