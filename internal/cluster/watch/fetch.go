package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"k8sdiag/internal/cluster/model"
)

const parallelLists = 8

// Fetch lists the model's kinds once, and calls put for one object at a time. It is an
// error if the server cannot be reached or no Pods can be read.
func Fetch(ctx context.Context, cfg *rest.Config, namespaces []string, put func(model.APIObject)) (Health, error) {
	client, err := NewClient(cfg)
	if err != nil {
		return Health{}, err
	}
	defer client.Disconnect()
	collections, err := modelCollections(client, namespaces)
	if err != nil {
		return Health{}, err
	}
	version, err := client.Version(ctx)
	if err != nil {
		return Health{}, err
	}
	var mu sync.Mutex
	failures := forEach(ctx, collections, func(ctx context.Context, c *collection) error {
		for options := ListOptions(); ; {
			meta, err := c.page(ctx, options, func(obj model.APIObject) {
				mu.Lock()
				defer mu.Unlock()
				put(obj)
			})
			if options.Continue = meta.Continue; err != nil || meta.Continue == "" {
				return err
			}
		}
	})
	byKind := map[model.Kind][]collectionHealth{}
	for i, c := range collections {
		byKind[c.kind.Kind] = append(byKind[c.kind.Kind], collectionHealth{listed: failures[i] == nil, problem: failures[i], behindSince: time.Now()})
	}
	health := Health{version, joinNamespaces(byKind), true}
	if ctx.Err() == nil && !health.Kinds[model.KindPod].Listed {
		return Health{}, fmt.Errorf("listing pods: %w", failures[0])
	}
	return health, ctx.Err()
}

// forEach returns how read went for each collection. It waits for a server that is busy or still filling its caches.
func forEach(ctx context.Context, collections []*collection, read func(context.Context, *collection) error) []error {
	ctx = WithoutClientLogs(ctx)
	failures := make([]error, len(collections))
	// Each gets its turn after cancellation too, and so an error.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), parallelLists, len(collections), func(i int) {
		failures[i] = patiently(ctx, func() error {
			if err := collections[i].locate(ctx); err != nil {
				return err
			}
			return read(ctx, collections[i])
		})
	})
	return failures
}

// Access says whether one kind can be listed and watched.
type Access struct {
	Kind model.Kind
	// Group and Resource are what an RBAC rule names. Namespace is empty for the whole cluster.
	Group, Resource, Namespace string
	// Unserved means that the server lacks the kind, which is no fault. Err is then nil.
	Unserved bool
	// Err is nil if the kind can be read. Forbidden means that it is a lack of rights.
	Err       error
	Forbidden bool
}

// CheckAccess tries the very requests that a Cluster makes, kind by kind, Pods first.
func CheckAccess(ctx context.Context, cfg *rest.Config, namespaces []string) []Access {
	client, unreachable := NewClient(cfg)
	collections, err := modelCollections(client, namespaces)
	if err != nil {
		return []Access{{Kind: model.KindPod, Resource: "pods", Err: err}}
	}
	if unreachable == nil {
		defer client.Disconnect()
		_, unreachable = client.Version(ctx)
	}
	failures := make([]error, len(collections))
	if unreachable == nil {
		failures = forEach(ctx, collections, tryListAndWatch)
	}
	found := make([]Access, len(collections))
	for i, c := range collections {
		err := cmp.Or(unreachable, failures[i])
		found[i] = Access{Kind: c.kind.Kind, Group: c.kind.Group, Resource: c.kind.Resource, Namespace: c.namespace, Unserved: errors.Is(err, errUnserved)}
		if !found[i].Unserved {
			found[i].Err, found[i].Forbidden = err, apierrors.IsForbidden(err)
		}
	}
	return found
}

func tryListAndWatch(ctx context.Context, c *collection) error {
	version, err := c.ping(ctx)
	if err != nil {
		return err
	}
	body, err := c.open(ctx, metav1.ListOptions{Watch: true, ResourceVersion: cmp.Or(version, "0"), TimeoutSeconds: new(int64(1))})
	if err == nil {
		_ = body.Close()
	}
	return err
}
