package kube

import (
	"cmp"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// refusalsToSettle is how often a reachable server may fail one kind before the cache starts without it.
const refusalsToSettle = 5

// followerHealth is how current one collection is.
type followerHealth struct {
	listed bool
	// settled tells that there is no point in waiting for the first list.
	settled  bool
	refusals int
	// behindSince and problem are zero while the collection is current.
	behindSince time.Time
	problem     error
}

// Unreachable tells since when and why the cluster cannot be followed: its API
// server does not answer, or no Pods can be read. Otherwise the error is nil.
func (c *Cache) Unreachable() (since time.Time, err error) {
	if c.live == nil {
		return time.Time{}, nil
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	err = c.live.downErr
	for _, f := range c.live.followers {
		if f.kind == nil || f.kind.Kind != KindPod {
			continue
		}
		if f.health.problem == nil && c.live.downErr == nil {
			return time.Time{}, nil
		}
		since, err = latestOf(since, f.health.behindSince), cmp.Or(err, f.health.problem)
	}
	return since, err
}

// pingTarget is a collection that may be listed: the Nodes if possible, which are fewer than the Pods.
func (c *Cache) pingTarget() *follower {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, kind := range []Kind{KindNode, KindPod} {
		for _, f := range c.live.followers {
			if f.kind != nil && f.kind.Kind == kind && !apierrors.IsForbidden(f.health.problem) {
				return f
			}
		}
	}
	return c.live.followers[0]
}

func (c *Cache) markUp(server Version) {
	c.changeHealth(func() {
		if c.live.downErr != nil && !errors.Is(c.live.downErr, errRightsChanged) {
			c.live.log.Info("the API server answers again")
		}
		c.snapshot.Version, c.live.downErr = cmp.Or(server, c.snapshot.Version), nil
	})
}

func (c *Cache) markDown(err error) {
	c.changeHealth(func() {
		if c.live.downErr == nil {
			c.live.log.Warn("cannot follow the cluster", "error", err)
		}
		c.live.downErr = err
		since := c.now()
		if c.live.heard.Load() != 0 {
			since = c.live.lastHeard()
		}
		for _, f := range c.live.followers {
			if f.health.problem == nil {
				f.health.behindSince = since
			}
			if !lasting(f.health.problem) {
				f.health.problem = errors.New(err.Error()) // about the server, and no refusal of this kind
			}
		}
	})
}

// lasting tells the failures that only an administrator ends.
func lasting(err error) bool { return apierrors.IsForbidden(err) || errors.Is(err, errUnserved) }

func (c *Cache) markBehind(f *follower, err error) {
	c.changeHealth(func() {
		h := &f.health
		if h.problem == nil {
			h.behindSince = c.now()
			if silent, ok := errors.AsType[silenceError](err); ok {
				h.behindSince = h.behindSince.Add(-time.Duration(silent))
			}
		}
		if !apierrors.IsTooManyRequests(err) {
			h.refusals++
		}
		switch {
		case errors.Is(err, errUnserved) && f.kind != nil:
			c.live.log.Debug("a kind is not served", "kind", f.String())
		case lasting(err) && !lasting(h.problem), !lasting(err) && h.refusals == refusalsToSettle:
			c.live.log.Warn("cannot follow a kind, so answers that need it will say so", "kind", f.String(), "error", err)
		default:
			c.live.log.Debug("a watch fell behind", "kind", f.String(), "error", err)
		}
		h.problem, h.settled = err, h.settled || lasting(err) || h.refusals >= refusalsToSettle
	})
	if !refusal(err) && !lasting(err) {
		select {
		case c.live.doubt <- struct{}{}:
		default:
		}
	}
}

func (c *Cache) markListed(f *follower) {
	c.changeHealth(func() {
		if f.health.listed = true; f.health.problem != nil {
			f.health.behindSince = c.now()
		}
	})
}

func (c *Cache) markCurrent(f *follower) {
	c.changeHealth(func() {
		if lasting(f.health.problem) {
			c.live.log.Info("following a kind again", "kind", f.String())
		}
		f.health = followerHealth{listed: true, settled: true}
	})
}

// changeHealth applies a change, and derives each kind's coverage and the end of the first sync anew.
func (c *Cache) changeHealth(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	settled, byKind := true, map[Kind][]followerHealth{}
	for _, f := range c.live.followers {
		settled = settled && f.health.settled
		if f.kind != nil {
			byKind[f.kind.Kind] = append(byKind[f.kind.Kind], f.health)
		}
	}
	for kind, parts := range byKind {
		if coverage := joinHealth(parts, c.now()); coverage != c.snapshot.coverage[kind] {
			c.snapshot.coverage[kind] = coverage
			c.wake()
		}
	}
	if settled && !c.live.synced {
		c.live.synced = true
		close(c.synced)
	}
}

// joinHealth joins the namespaces of one kind. It is fresh only if all of them are.
func joinHealth(parts []followerHealth, now time.Time) kindCoverage {
	var c kindCoverage
	for _, h := range parts {
		c.covered = c.covered || h.listed
		if h.problem != nil && (c.problem == "" || h.behindSince.Before(c.staleSince)) {
			c.staleSince, c.problem = h.behindSince, h.problem.Error()
		}
	}
	for _, h := range parts {
		if c.covered && c.problem == "" && !h.listed {
			c.staleSince, c.problem = now, "some namespaces have not been read yet"
		}
	}
	if !c.covered {
		c.staleSince = time.Time{}
	}
	return c
}
