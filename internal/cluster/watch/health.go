package watch

import (
	"cmp"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"k8sdiag/internal/cluster/model"
)

// failuresToSettle is how often a reachable server may fail one kind before the cache starts without it.
const failuresToSettle = 5

// collectionHealth is how current one collection is.
type collectionHealth struct {
	listed bool
	// settled means that there is no point in waiting for the first list.
	settled  bool
	failures int
	// behindSince and problem are zero while the collection is current.
	behindSince time.Time
	problem     error
}

// Unreachable says since when and why the cluster cannot be followed: its API
// server does not answer, or no Pods can be read. Otherwise the error is nil.
func (c *Cluster) Unreachable() (since time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err = c.downErr
	for _, f := range c.followers {
		if !f.is(model.KindPod) {
			continue
		}
		if f.health.problem == nil && c.downErr == nil {
			return time.Time{}, nil
		}
		if err = cmp.Or(err, f.health.problem); f.health.behindSince.After(since) {
			since = f.health.behindSince
		}
	}
	return since, err
}

func (c *Cluster) markUp(server model.Version) {
	c.changeHealth(func() {
		if c.downErr != nil && !errors.Is(c.downErr, errRightsChanged) {
			c.log.Info("the API server answers again")
		}
		c.version, c.downErr = cmp.Or(server, c.version), nil
	})
}

// serverVersion is the last that the server has named.
func (c *Cluster) serverVersion() model.Version {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.version
}

func (c *Cluster) markDown(err error) {
	c.changeHealth(func() {
		if c.downErr == nil {
			c.log.Warn("cannot follow the cluster", "error", err)
		}
		c.downErr = err
		since := time.Now()
		if c.heard.Load() != 0 {
			since = c.lastHeard()
		}
		for _, f := range c.followers {
			if f.health.problem == nil {
				f.health.behindSince = since
			}
			if !permanent(f.health.problem) {
				f.health.problem = errors.New(err.Error()) // about the server, and no refusal of this kind
			}
		}
	})
}

// permanent reports the failures that only an administrator ends.
func permanent(err error) bool { return apierrors.IsForbidden(err) || errors.Is(err, errUnserved) }

func (c *Cluster) markBehind(f *follower, err error) {
	c.changeHealth(func() {
		h := &f.health
		if h.problem == nil {
			silence, _ := errors.AsType[silenceError](err)
			h.behindSince = time.Now().Add(-time.Duration(silence))
		}
		if !apierrors.IsTooManyRequests(err) {
			h.failures++
		}
		switch {
		case errors.Is(err, errUnserved) && f.kind != nil:
			c.log.Debug("a kind is not served", "kind", f.String())
		case permanent(err) && !permanent(h.problem), !permanent(err) && h.failures == failuresToSettle:
			c.log.Warn("cannot follow a kind, so answers that need it will say so", "kind", f.String(), "error", err)
		default:
			c.log.Debug("a watch fell behind", "kind", f.String(), "error", err)
		}
		h.problem, h.settled = err, h.settled || permanent(err) || h.failures >= failuresToSettle
	})
	if _, answered := errors.AsType[*apierrors.StatusError](err); !answered && !permanent(err) {
		select {
		case c.pingNow <- struct{}{}:
		default:
		}
	}
}

func (c *Cluster) markListed(f *follower) {
	c.changeHealth(func() {
		if f.health.listed = true; f.health.problem != nil {
			f.health.behindSince = time.Now()
		}
	})
}

func (c *Cluster) markCurrent(f *follower) {
	c.changeHealth(func() {
		if permanent(f.health.problem) {
			c.log.Info("following a kind again", "kind", f.String())
		}
		f.health = collectionHealth{listed: true, settled: true}
	})
}

// changeHealth applies a change, and gives the Sink the result.
func (c *Cluster) changeHealth(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	synced, byKind := true, map[model.Kind][]collectionHealth{}
	for _, f := range c.followers {
		synced = synced && f.health.settled
		if f.kind != nil {
			byKind[f.kind.Kind] = append(byKind[f.kind.Kind], f.health)
		}
	}
	c.sink.SetHealth(Health{c.version, joinNamespaces(byKind), synced})
}

// joinNamespaces calls a kind fresh only if it is in all of its namespaces.
func joinNamespaces(byKind map[model.Kind][]collectionHealth) map[model.Kind]KindHealth {
	kinds := map[model.Kind]KindHealth{}
	for kind, namespaces := range byKind {
		var k KindHealth
		all := true
		for _, h := range namespaces {
			k.Listed, all = k.Listed || h.listed, all && h.listed
			if h.problem != nil && (k.Problem == "" || h.behindSince.Before(k.StaleSince)) {
				k.StaleSince, k.Problem = h.behindSince, h.problem.Error()
			}
		}
		if !k.Listed {
			k.StaleSince = time.Time{}
		} else if !all && k.Problem == "" {
			k.StaleSince, k.Problem = time.Now(), "some namespaces have not been read yet"
		}
		kinds[kind] = k
	}
	return kinds
}
