package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

const (
	// A watch on a frozen server looks like one on a quiet cluster, so the server is pinged.
	pingEvery = 5 * time.Second
	// silenceLimit makes the data stale even if this process was paused, and no ping has failed.
	silenceLimit  = pingEvery + replyPatience
	versionEvery  = 10 * time.Minute
	lastReconnect = 5 * time.Second
	maxLogBytes   = 64 << 10
)

var (
	errRightsChanged = errors.New("the rights have changed")
	errWentBack      = errors.New("the cluster went back in time, as after a restore of etcd")
)

// CacheOptions say what a Cache watches.
type CacheOptions struct {
	// Cluster is the name that snapshots carry.
	Cluster string
	// Namespaces limits the namespaced kinds. Nodes and other cluster-wide kinds are read all the same.
	Namespaces []string
	// Also names more kinds, as kubectl takes them, whose writes are journalled. Secrets are refused.
	Also []string
	// Log may be nil.
	Log *slog.Logger
}

// liveSource is a Cache's connection to a server.
type liveSource struct {
	client    *apiClient
	log       *slog.Logger
	followers []*follower
	// heard is when the server last showed that it works, in Unix nanoseconds.
	heard atomic.Int64
	// doubt asks for a ping at once.
	doubt chan struct{}

	// These are guarded by the cache's lock.
	downErr error
	synced  bool
}

func (l *liveSource) hear() { l.heard.Store(time.Now().UnixNano()) }

func (l *liveSource) lastHeard() time.Time { return time.Unix(0, l.heard.Load()) }

// NewCache prepares a cache of a cluster. It makes no request before Run.
func NewCache(cfg *rest.Config, o CacheOptions) (*Cache, error) {
	client, err := newAPIClient(cfg)
	if err != nil {
		return nil, err
	}
	collections, err := collectionsOf(client, o.Namespaces)
	if err != nil {
		return nil, err
	}
	for _, name := range o.Also {
		if namesSecrets.MatchString(name) {
			return nil, fmt.Errorf("cannot watch %q: k8sdiag never reads Secrets", name)
		}
		if slices.Contains([]string{"no", "node", "nodes"}, strings.ToLower(name)) {
			continue // always journalled
		}
		for _, namespace := range scopesOf(o.Namespaces) {
			collections = append(collections, &collection{client: client, also: name, namespace: namespace})
		}
	}
	c := newCache(o.Cluster, time.Now)
	c.snapshot.setNamespaces(o.Namespaces...)
	c.live = &liveSource{client: client, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), doubt: make(chan struct{}, 1)}
	for _, collection := range collections {
		c.live.followers = append(c.live.followers, &follower{collection: collection, cache: c, others: map[objectKey]struct{}{}})
	}
	return c, nil
}

// Run keeps the cache current until ctx ends. It never gives up on a server:
// meanwhile the kinds are stale, and Unreachable tells why. Call it once.
func (c *Cache) Run(ctx context.Context) {
	if c.live == nil {
		<-ctx.Done()
		return
	}
	pinger := &pinger{live: c.live, newest: map[*follower]uint64{}}
	for retry := firstRetry; ctx.Err() == nil; retry = min(2*retry, lastReconnect) {
		started := time.Now()
		err := c.connect(ctx, pinger)
		c.live.client.disconnect()
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errWentBack) {
			for _, f := range c.live.followers {
				f.resourceVersion = ""
			}
		}
		c.markDown(err)
		if time.Since(started) > lastRetry {
			retry = firstRetry
		}
		pause(ctx, wait.Jitter(retry, 0.25))
	}
}

// connect runs the followers for as long as the server answers pings.
func (c *Cache) connect(ctx context.Context, pinger *pinger) error {
	server, err := c.live.client.version(ctx)
	if err != nil {
		return err
	}
	if err := pinger.ping(ctx, c.pingTarget()); err != nil && !errors.Is(err, errRightsChanged) {
		return err
	}
	c.markUp(server)

	var followers sync.WaitGroup
	defer followers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, f := range c.live.followers {
		followers.Go(func() { f.run(ctx, server) })
	}
	versions := time.NewTicker(versionEvery)
	defer versions.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-versions.C:
			if upgraded, err := c.live.client.version(ctx); err == nil {
				c.markUp(upgraded)
			}
		case <-c.live.doubt:
		case <-time.After(pingEvery):
		}
		if silent := time.Since(c.live.lastHeard()); silent > silenceLimit {
			return silenceError(silent)
		}
		// A server that is too busy for a ping, but still delivers objects, is no outage.
		asked := time.Now()
		err := pinger.ping(ctx, c.pingTarget())
		if errors.Is(err, errRightsChanged) || errors.Is(err, errWentBack) || err != nil && c.live.lastHeard().Before(asked) {
			return err
		}
	}
}

// pinger asks the server for a sign of life. It belongs to the goroutine in Run.
type pinger struct {
	live *liveSource
	// newest is the resource version that each target last gave. A forbidden target has none.
	newest map[*follower]uint64
}

func (p *pinger) ping(ctx context.Context, target *follower) error {
	// The follower's own collection belongs to its goroutine.
	own := collection{client: p.live.client, kind: target.kind, namespace: target.namespace, served: servedAs(target.kind, "v1")}
	version, err := own.ping(ctx)
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsTooManyRequests(err) {
		return err
	}
	p.live.hear()
	previous, wasAllowed := p.newest[target]
	if apierrors.IsForbidden(err) && wasAllowed {
		delete(p.newest, target)
		return fmt.Errorf("%w: %w", errRightsChanged, err)
	}
	if err == nil {
		// A watch from a version that the server has yet to reach would wait in silence.
		present, _ := strconv.ParseUint(version, 10, 64)
		if p.newest[target] = present; present < previous {
			return errWentBack
		}
	}
	return nil
}

// PreviousLogs returns the last lines that a container wrote before its latest restart, at most 64 KiB of them.
func (c *Cache) PreviousLogs(ctx context.Context, namespace, pod, container string, lines int) ([]string, error) {
	if c.live == nil {
		return nil, errors.New("a replay has no logs")
	}
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(pod)) > 0 {
		return nil, fmt.Errorf("%q is not the name of a pod", namespace+"/"+pod)
	}
	reply, err := c.live.client.get(ctx, apiRequest{
		path:   "/api/v1/namespaces/" + namespace + "/pods/" + pod + "/log",
		query:  url.Values{"container": {container}, "previous": {"true"}, "tailLines": {strconv.Itoa(lines)}, "limitBytes": {strconv.Itoa(maxLogBytes)}},
		accept: "application/json, */*", patience: replyPatience,
	})
	var text []byte
	if err == nil {
		defer reply.Close()
		text, err = io.ReadAll(io.LimitReader(reply, maxLogBytes))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the log of %s/%s: %w", namespace, pod, err)
	}
	var found []string
	for line := range strings.Lines(strings.ToValidUTF8(string(text), "\ufffd")) {
		found = append(found, strings.TrimRight(line, "\r\n"))
	}
	return found, nil
}
