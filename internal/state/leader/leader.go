// Package leader decides which replica posts, by an expiring claim in the store.
//
// The claim is not a Kubernetes Lease, because the bot must alert when its API server is down.
// A claim expires when the others have seen no renewal for a while, each by its own clock, so
// the replicas' clocks need not agree.
//
// It is not a fence. A leader that cannot reach the store carries on, so if only the leader is cut
// off, two replicas lead until it is back: a repeated alert is better than a lost one.
//
// A store that can be read but not written hides whether the holder lives. A replica that saw it renew
// until then waits, and says that it knows of no leader. One that has started since may be the
// holder's replacement, so it stands in: it leads without the claim.
package leader

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8sdiag/internal/state/store"
)

// Bucket holds the claim. It belongs to running processes, and has no place in a backup.
const Bucket = store.ClaimBucket

const (
	claimKey = "claim"
	probeKey = "probe"
	// checkEvery is how often the leader renews the claim, and the others look at it.
	checkEvery = time.Second
	// trustFor is how long one check is good for. It is shorter than expiry, so a paused leader has
	// stopped trusting its claim before anyone may take it.
	trustFor = 7 * time.Second
	// expiry is how long the others must see no renewal before they take over.
	expiry = 10 * time.Second
	// vacantAfter is longer than any takeover that works.
	vacantAfter = expiry + 5*time.Second
	// collectAfter removes the claim of an installation that has gone.
	collectAfter = 24 * time.Hour
	// releaseTimeout bounds the delay that releasing adds to a shutdown.
	releaseTimeout = 2 * time.Second
)

// A claim with no token has been released, and is free for anyone.
type claim struct {
	Holder string `json:"holder"`
	// Token tells processes apart even if they were given the same name.
	Token   string `json:"token"`
	Renewal uint64 `json:"renewal"`
}

var errTaken = errors.New("another replica holds the claim")

// Elector competes for leadership on behalf of one process.
type Elector struct {
	claims    *store.Table[claim]
	id, token string
	exclusive bool
	log       *slog.Logger

	// These belong to the goroutine in Run.
	seen        claim     // the claim as last read or written; zero if it was missing
	seenSince   time.Time // since when no renewal was seen; zero after an outage of the store
	everSeen    bool
	sawRenewal  bool
	unreachable bool
	standsInFor *claim // the claim that this replica leads in spite of, having failed to replace it
	refused     bool   // it failed to take the claim, and does not stand in

	// Only the goroutine in Run writes these.
	mu      sync.Mutex
	holding bool
	checked time.Time // when the check that holding rests on began
	term    uint64
	heard   time.Time // when a leader last showed itself
}

// New returns an elector that does not lead before Run is called. The id names this replica in logs.
func New(s store.Store, id string, log *slog.Logger) *Elector {
	only, ok := s.(interface{ Exclusive() bool })
	return &Elector{
		claims:    store.NewTable[claim](s, Bucket),
		id:        id,
		token:     rand.Text(),
		exclusive: ok && only.Exclusive(),
		log:       log,
		heard:     time.Now(),
	}
}

// Leading reports whether this replica may post now. Ask just before each post.
func (e *Elector) Leading() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.holding && (e.exclusive || recent(e.checked))
}

// Vacant reports that this replica does not lead, and has for too long seen no sign that another does.
func (e *Elector) Vacant() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return !e.holding && time.Since(e.heard) > vacantAfter
}

func (e *Elector) hear() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.heard = time.Now()
}

// recent asks both clocks, because the monotonic one stands still while a machine is suspended.
func recent(t time.Time) bool {
	return time.Since(t) < trustFor && time.Since(t.Round(0)) < trustFor
}

// Term changes whenever leadership is newly gained, which means that another replica may have
// written to the store meanwhile. It is 0 until this replica first leads.
func (e *Elector) Term() uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.term
}

// Run competes until ctx ends, and then releases the claim so that another replica leads at once.
// Close the store only after it has returned.
func (e *Elector) Run(ctx context.Context) {
	if e.exclusive {
		e.settle(true, false, time.Now())
		<-ctx.Done()
		e.stepDown()
		return
	}
	defer e.release(ctx)
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for {
		e.check(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (e *Elector) check(ctx context.Context) {
	began := time.Now()
	if e.refused {
		// The holder must get its time to renew once the store takes writes again.
		if e.refused = e.claims.Put(ctx, probeKey, claim{}, began.Add(expiry)) != nil; e.refused {
			return
		}
	}
	var read, written claim
	var takenOver, released bool
	err := e.claims.Update(ctx, claimKey, began.Add(collectAfter), func(c *claim, found bool) error {
		if !e.mayClaim(*c, found) {
			return errTaken
		}
		takenOver = takenOver || c.Token != e.token && !e.standsIn(*c)
		read, written, released = *c, claim{e.id, e.token, c.Renewal + 1}, found && c.Token == ""
		*c = written
		return nil
	})
	switch {
	case ctx.Err() != nil:
	case err == nil:
		e.seen, e.everSeen, e.standsInFor = written, true, nil
		e.noteReachable(nil)
		e.settle(true, takenOver, began)
	case errors.Is(err, errTaken), errors.Is(err, store.ErrNewerFormat):
		e.standsInFor = nil
		e.noteReachable(nil)
		e.settle(false, false, began)
	case errors.Is(err, store.ErrDamaged):
		// It says nothing of who leads, and would keep everyone from leading.
		e.noteReachable(errors.Join(err, e.claims.Delete(ctx, claimKey)))
		e.carryOn(began)
	case written != claim{} && !e.holding && (released || !e.sawRenewal):
		e.log.Warn("the store refuses the leader's claim; this replica leads without it, and another may too", "replica", e.id, "error", err)
		e.standsInFor, e.unreachable = &read, true
		e.settle(true, true, began)
	default:
		// An outage does not count toward expiry: the holder could not renew either.
		e.seenSince, e.refused = time.Time{}, written != claim{} && !e.holding
		e.noteReachable(err)
		e.carryOn(began)
	}
}

// mayClaim notes the claim as just read, and reports whether this replica may write its own.
func (e *Elector) mayClaim(c claim, found bool) bool {
	// A missing claim means a new installation, or a Redis that lost its data. In the second case the
	// old leader may still be posting, so it gets the first chance.
	free := c.Token == "" && (found || !e.everSeen || e.seen.Token == e.token)
	if free || c.Token == e.token || e.standsIn(c) {
		return true
	}
	if c != e.seen && e.everSeen && found {
		e.sawRenewal = true
		e.hear()
	}
	if c != e.seen || e.seenSince.IsZero() {
		e.seen, e.seenSince, e.everSeen = c, time.Now(), true
	}
	return time.Since(e.seenSince) >= expiry
}

func (e *Elector) standsIn(c claim) bool { return e.standsInFor != nil && *e.standsInFor == c }

func (e *Elector) noteReachable(err error) {
	switch {
	case err != nil && !e.unreachable:
		e.log.Warn("cannot check the leader's claim; the last leader carries on", "replica", e.id, "error", err)
	case err == nil && e.unreachable:
		e.log.Info("the leader's claim can be checked again", "replica", e.id)
	}
	e.unreachable = err != nil
}

func (e *Elector) settle(holding, takenOver bool, checked time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case holding && (!e.holding || takenOver):
		e.term++
		e.log.Info("this replica leads", "replica", e.id, "term", e.term)
	case !holding && e.holding:
		e.heard = time.Now()
		e.log.Warn("this replica no longer leads", "replica", e.id, "leader", e.seen.Holder)
	}
	e.holding, e.checked = holding, checked
}

// carryOn keeps the leader leading after a check that failed. A check that was interrupted by a
// pause fails too, but began too long ago to count.
func (e *Elector) carryOn(checked time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.checked = checked
}

func (e *Elector) stepDown() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.holding = false
}

func (e *Elector) release(ctx context.Context) {
	e.stepDown()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	err := e.claims.Update(ctx, claimKey, time.Now().Add(collectAfter), func(c *claim, _ bool) error {
		if c.Token != e.token {
			return errTaken
		}
		*c = claim{Renewal: c.Renewal + 1}
		return nil
	})
	if err != nil && !errors.Is(err, errTaken) {
		e.log.Warn("could not release the leader's claim; it will expire", "replica", e.id, "error", err)
	}
}
