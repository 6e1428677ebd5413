package kube

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"k8sdiag/internal/cluster/kubeconfig"
	"k8sdiag/internal/cluster/logs"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/watch"
)

// LoadConfig finds a cluster as kubectl does: in the given file, else in those
// of KUBECONFIG, else in ~/.kube/config, else as the pod that it runs in. An
// empty context is the current one. In a pod, contextName is empty.
func LoadConfig(path, context string) (cfg *rest.Config, contextName, defaultNamespace string, err error) {
	return kubeconfig.Load(path, clientcmd.ConfigOverrides{CurrentContext: context})
}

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
	// SkipLogs keeps diagnoses from reading the logs of containers.
	SkipLogs bool
}

// NewCache prepares a cache of a cluster. It makes no request before Run.
func NewCache(cfg *rest.Config, o CacheOptions) (*Cache, error) {
	c := newCache(o.Cluster, time.Now)
	c.snapshot.setNamespaces(o.Namespaces...)
	var err error
	if c.live, err = watch.NewCluster(cfg, o.Namespaces, o.Also, cacheSink{c}, o.Log); err != nil {
		return nil, err
	}
	c.snapshot.logReader, c.snapshot.logsOff = logs.NewReader(c.live.OpenLog, c.wake), o.SkipLogs
	return c, nil
}

// Run keeps the cache current until ctx ends. It never gives up on a server:
// meanwhile the kinds are stale, and Unreachable tells why. Call it once.
func (c *Cache) Run(ctx context.Context) {
	if c.live != nil {
		defer c.Snapshot().logReader.Close()
		c.live.Run(ctx)
	}
	<-ctx.Done()
}

// Unreachable tells since when and why the cluster cannot be followed: its API
// server does not answer, or no Pods can be read. Otherwise the error is nil.
func (c *Cache) Unreachable() (since time.Time, err error) {
	if c.live == nil {
		return time.Time{}, nil
	}
	return c.live.Unreachable()
}

// cacheSink keeps the methods of watch.Sink out of Cache's public ones.
type cacheSink struct{ c *Cache }

func (s cacheSink) Apply(kind Kind, e watch.Event) {
	s.c.apply(kind, e)
}

func (s cacheSink) ApplyOther(e watch.Event, known bool) {
	s.c.applyOther(e, known)
}

func (s cacheSink) Keys(kind Kind, namespace string) sets.Set[watch.Key] {
	held := sets.Set[watch.Key]{}
	for _, key := range s.c.Snapshot().keys(kind) {
		if namespace == "" || key.namespace == namespace {
			held.Insert(watch.Key{Namespace: key.namespace, Name: key.name})
		}
	}
	return held
}

func (s cacheSink) Vanish(kind Kind, key watch.Key, source watch.Source) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.c.removeMissing(kind, objectKey{key.Namespace, key.Name}, source)
	s.c.wake()
}

func (s cacheSink) SetHealth(health watch.Health) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if s.c.snapshot.setHealth(health) {
		s.c.wake()
	}
	select {
	case <-s.c.synced:
	default:
		if health.Synced {
			close(s.c.synced)
		}
	}
}

// setHealth reports whether the coverage of any kind changed.
func (s *Snapshot) setHealth(health watch.Health) (changed bool) {
	s.Version = cmp.Or(health.Version, s.Version)
	for kind, h := range health.Kinds {
		if coverage := (kindCoverage{covered: h.Listed, staleSince: h.StaleSince, problem: h.Problem}); coverage != s.coverage.Get(kind) {
			s.setCoverage(kind, coverage)
			changed = true
		}
	}
	return changed
}

// FetchOptions say what Fetch reads. They mean what they do in CacheOptions.
type FetchOptions struct {
	Cluster    string
	Namespaces []string
}

// Fetch reads a cluster once, with paged lists. A kind that cannot be read is
// left uncovered, with the reason. It is an error if the server cannot be
// reached or no Pods can be read; apierrors.IsForbidden tells a lack of rights.
// Logs of containers are read later, when a diagnosis asks for one: see SkipLogs.
func Fetch(ctx context.Context, cfg *rest.Config, o FetchOptions) (*Snapshot, error) {
	s := NewSnapshot(o.Cluster, time.Time{})
	health, err := watch.Fetch(ctx, cfg, o.Namespaces, func(obj model.APIObject) { s.put(obj) })
	if err != nil {
		return nil, err
	}
	client, err := watch.NewClient(cfg)
	if err != nil {
		return nil, err
	}
	s.readLogsWith(logs.NewReader(client.OpenLog, func() {}))
	s.Now, s.Live = time.Now(), true
	s.setNamespaces(o.Namespaces...)
	s.setHealth(health)
	return s, nil
}

// Access tells whether one kind can be listed and watched.
type Access = watch.Access

// CheckAccess tries the very requests that a Cache makes, kind by kind, Pods first.
func CheckAccess(ctx context.Context, cfg *rest.Config, namespaces []string) []Access {
	return watch.CheckAccess(ctx, cfg, namespaces)
}
