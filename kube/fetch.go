package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

const (
	parallelLists = 8
	busyRetries   = 10
)

// FetchOptions say what Fetch reads. They mean what they do in CacheOptions.
type FetchOptions struct {
	Cluster    string
	Namespaces []string
}

// Fetch reads a cluster once, with paged lists. A kind that cannot be read is
// left uncovered, with the reason. It is an error if the server cannot be
// reached or no Pods can be read; apierrors.IsForbidden tells a lack of rights.
func Fetch(ctx context.Context, cfg *rest.Config, o FetchOptions) (*Snapshot, error) {
	client, err := newAPIClient(cfg)
	if err != nil {
		return nil, err
	}
	defer client.disconnect()
	collections, err := collectionsOf(client, o.Namespaces)
	if err != nil {
		return nil, err
	}
	s := NewSnapshot(o.Cluster, time.Time{})
	if s.Version, err = client.version(ctx); err != nil {
		return nil, err
	}
	var (
		mu     sync.Mutex
		group  errgroup.Group
		byKind = map[Kind][]followerHealth{}
	)
	group.SetLimit(parallelLists)
	for _, c := range collections {
		group.Go(func() error {
			err := c.fetch(ctx, func(obj apiObject) {
				mu.Lock()
				defer mu.Unlock()
				s.put(obj)
			})
			mu.Lock()
			defer mu.Unlock()
			byKind[c.kind.Kind] = append(byKind[c.kind.Kind], followerHealth{listed: err == nil, problem: err, behindSince: time.Now()})
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	s.Now, s.Live = time.Now(), true
	s.setNamespaces(o.Namespaces...)
	for kind, parts := range byKind {
		s.coverage[kind] = joinHealth(parts, s.Now)
	}
	if !s.Covers(KindPod) {
		return nil, fmt.Errorf("listing pods: %w", byKind[KindPod][0].problem)
	}
	return s, nil
}

// fetch lists, and waits for a server that is busy or still filling its caches.
func (c *collection) fetch(ctx context.Context, each func(apiObject)) error {
	return whileBusy(ctx, func() error {
		err := c.locate(ctx)
		if err == nil {
			_, err = c.list(ctx, false, each)
		}
		return err
	})
}

func whileBusy(ctx context.Context, request func() error) error {
	err := request()
	for try := 0; try < busyRetries && apierrors.IsTooManyRequests(err); try++ {
		seconds, _ := apierrors.SuggestsClientDelay(err)
		pause(ctx, min(time.Duration(max(seconds, 1))*time.Second, lastRetry))
		err = request()
	}
	return err
}

// Access tells whether one kind can be listed and watched.
type Access struct {
	Kind Kind
	// Group and Resource are what an RBAC rule names. Namespace is empty for the whole cluster.
	Group, Resource, Namespace string
	// Unserved tells that the server lacks the kind, which is no fault. Err is then nil.
	Unserved bool
	// Err is nil if the kind can be read. Forbidden tells that it is a lack of rights.
	Err       error
	Forbidden bool
}

// CheckAccess tries the very requests that a Cache makes, kind by kind, Pods first.
func CheckAccess(ctx context.Context, cfg *rest.Config, namespaces []string) []Access {
	client, failure := newAPIClient(cfg)
	collections, invalid := collectionsOf(client, namespaces)
	if invalid != nil {
		return []Access{{Kind: KindPod, Resource: "pods", Err: invalid}}
	}
	if failure == nil {
		defer client.disconnect()
		_, failure = client.version(ctx)
	}
	found := make([]Access, len(collections))
	var group errgroup.Group
	group.SetLimit(parallelLists)
	for i, c := range collections {
		group.Go(func() error {
			found[i] = c.access(ctx, failure)
			return nil
		})
	}
	_ = group.Wait()
	return found
}

func (c *collection) access(ctx context.Context, failure error) Access {
	err := failure
	if err == nil {
		err = whileBusy(ctx, func() error { return c.tryListAndWatch(ctx) })
	}
	a := Access{Kind: c.kind.Kind, Group: c.kind.Group, Resource: c.kind.Resource, Namespace: c.namespace, Unserved: errors.Is(err, errUnserved)}
	if !a.Unserved {
		a.Err, a.Forbidden = err, apierrors.IsForbidden(err)
	}
	return a
}

func (c *collection) tryListAndWatch(ctx context.Context) error {
	if err := c.locate(ctx); err != nil {
		return err
	}
	version, err := c.ping(ctx)
	if err != nil {
		return err
	}
	reply, err := c.openWatch(ctx, cmp.Or(version, "0"), time.Second)
	if err == nil {
		reply.Close()
	}
	return err
}
