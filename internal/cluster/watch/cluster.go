package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"k8sdiag/internal/cluster/model"
)

const (
	// To a Reflector, a frozen server looks like a quiet cluster, so the server is pinged.
	pingEvery = 5 * time.Second
	// silenceLimit makes the data stale even if this process was paused, and no ping has failed.
	silenceLimit  = pingEvery + replyTimeout
	versionEvery  = 10 * time.Minute
	lastReconnect = 5 * time.Second
)

var (
	errRightsChanged = errors.New("the rights have changed")
	errWentBack      = errors.New("the cluster went back in time, as after a restore of etcd")

	// namesSecrets matches secret, Secrets, secrets.v1, secrets.v1. and v1/secrets.
	namesSecrets = regexp.MustCompile(`(?i)^\s*((core/)?v1/)?secrets?(\.v1)?(\.|\.core)?\s*$`)
)

// Cluster keeps a Sink current with all kinds of one API server.
type Cluster struct {
	*Client
	sink Sink
	// pingAfter belongs to the goroutine in Run.
	pingAfter time.Time
	log       *slog.Logger
	followers []*follower
	// heard is when the server last showed that it works, in Unix nanoseconds.
	heard atomic.Int64
	// pingNow asks for a ping ahead of its time.
	pingNow chan struct{}
	// pinged is the resource version that each target last gave. A forbidden target has none. It belongs to Run.
	pinged map[*follower]uint64

	// mu guards these, and the health of the followers.
	mu      sync.Mutex
	version model.Version
	downErr error
}

// NewCluster prepares to follow the model's kinds and those that also names, in some namespaces or in all. The log may be nil.
func NewCluster(cfg *rest.Config, namespaces, also []string, sink Sink, log *slog.Logger) (*Cluster, error) {
	client, err := NewClient(cfg)
	if err != nil {
		return nil, err
	}
	collections, err := modelCollections(client, namespaces)
	if err != nil {
		return nil, err
	}
	for _, name := range also {
		if namesSecrets.MatchString(name) {
			return nil, fmt.Errorf("cannot watch %q: k8sdiag never reads Secrets", name)
		}
		if slices.Contains([]string{"no", "node", "nodes"}, strings.ToLower(name)) {
			continue // always journalled
		}
		for _, namespace := range scopesOf(namespaces) {
			collections = append(collections, &collection{client: client, name: name, namespace: namespace})
		}
	}
	c := &Cluster{Client: client, sink: sink, log: cmp.Or(log, slog.New(slog.DiscardHandler)), pingNow: make(chan struct{}, 1), pinged: map[*follower]uint64{}}
	for _, collection := range collections {
		c.followers = append(c.followers, &follower{collection: collection, cluster: c, others: sets.Set[Key]{}})
	}
	return c, nil
}

func (c *Cluster) hear() { c.heard.Store(time.Now().UnixNano()) }

func (c *Cluster) lastHeard() time.Time { return time.Unix(0, c.heard.Load()) }

// SilentSince is when the server was last heard from, if that is too long ago for any kind to count as fresh. Otherwise it is zero.
func (c *Cluster) SilentSince() time.Time {
	if heard := c.lastHeard(); time.Since(heard) > silenceLimit {
		return heard
	}
	return time.Time{}
}

// Run follows the cluster until ctx ends, and never gives up on it. Call it once.
func (c *Cluster) Run(ctx context.Context) {
	ctx = WithoutClientLogs(ctx)
	for retry := firstRetry; ctx.Err() == nil; retry = min(2*retry, lastReconnect) {
		started := time.Now()
		err := c.follow(ctx)
		c.Disconnect()
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errWentBack) {
			for _, f := range c.followers {
				f.resourceVersion = ""
			}
		}
		c.markDown(err)
		if time.Since(started) > lastRetry {
			retry = firstRetry
		}
		sleep(ctx, wait.Jitter(max(retry, retryAfter(err)), 0.25))
	}
}

// follow runs the followers for as long as the server answers pings.
func (c *Cluster) follow(ctx context.Context) error {
	server, err := c.Version(ctx)
	if err != nil {
		return err
	}
	if err := c.ping(ctx); err != nil && !errors.Is(err, errRightsChanged) {
		return err
	}
	c.markUp(server)

	var followers sync.WaitGroup
	defer followers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, f := range c.followers {
		followers.Go(func() { f.run(ctx) })
	}
	versions := time.NewTicker(versionEvery)
	defer versions.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-versions.C:
			if upgraded, err := c.askVersion(ctx); err == nil {
				c.hear()
				c.markUp(upgraded)
			}
		case <-c.pingNow:
		case <-time.After(pingEvery):
		}
		if since := c.SilentSince(); !since.IsZero() {
			return silenceError(time.Since(since).Round(time.Second))
		}
		// While the server asks for a pause, only the watches' own timeouts would show that it has died.
		if time.Now().Before(c.pingAfter) {
			c.hear()
			continue
		}
		// A server that is too busy for a ping, but still delivers objects, is no outage.
		asked := time.Now()
		err := c.ping(ctx)
		if errors.Is(err, errRightsChanged) || errors.Is(err, errWentBack) || err != nil && !c.lastHeard().After(asked) {
			return err
		}
	}
}

// ping asks the server for a sign of life.
func (c *Cluster) ping(ctx context.Context) error {
	target := c.pingTarget()
	// The follower's own collection belongs to its goroutine.
	own := collection{client: c.Client, kind: target.kind, namespace: target.namespace, resource: inVersion(target.kind, "v1")}
	version, err := own.ping(ctx)
	if apierrors.IsTooManyRequests(err) {
		c.pingAfter = time.Now().Add(retryAfter(err))
	}
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsTooManyRequests(err) {
		return err
	}
	c.hear()
	previous, wasAllowed := c.pinged[target]
	if apierrors.IsForbidden(err) && wasAllowed {
		delete(c.pinged, target)
		return fmt.Errorf("%w: %w", errRightsChanged, err)
	}
	if err == nil {
		// A watch from a version that the server has yet to reach would wait in silence.
		present, _ := strconv.ParseUint(version, 10, 64)
		if c.pinged[target] = present; present < previous {
			return errWentBack
		}
	}
	return nil
}

// pingTarget is a collection that may be listed: the Nodes if possible, which are fewer than the Pods.
func (c *Cluster) pingTarget() *follower {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, kind := range []model.Kind{model.KindNode, model.KindPod} {
		for _, f := range c.followers {
			if f.is(kind) && !apierrors.IsForbidden(f.health.problem) {
				return f
			}
		}
	}
	return c.followers[0]
}
