package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/watch"
)

const (
	// setupTimeout bounds finding the objects, before the clock of the observation starts.
	setupTimeout = 90 * time.Second
	// maxBaselines is how many objects of one kind are fetched beforehand; the first write to another has no diff.
	maxBaselines = 300
	maxAlso      = 32
)

// source is one kind in one namespace, or in all.
type source struct {
	kind      watch.Resource
	namespace string
	// also holds the names that were asked for; "" stands for all.
	also     []string
	isTarget bool
	version  string
}

func prepare(ctx context.Context, connection *watch.Client, o Options) (*observer, []*source, error) {
	if _, err := parseTarget(o.Target, true); err != nil {
		return nil, nil, err
	}
	kinds, undiscovered, err := connection.Resources(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("asking the API server for its kinds: %w", err)
	}
	// The limit starts only now, since the first request may have waited for a login.
	ctx, cancel := context.WithTimeout(watch.WithoutClientLogs(ctx), setupTimeout)
	defer cancel()
	client := &finder{connection, kinds}
	kind, target, err := client.findTarget(ctx, o)
	if err != nil {
		return nil, nil, err
	}
	ob := &observer{finder: client, target: target.GetUID(), objects: map[model.Ref]*observed{}, result: observationOf(o.Cluster, target)}
	for group := range undiscovered {
		ob.gap("the kinds of %s: its API did not answer", group)
	}
	sources, err := ob.sources(o, kind)
	if err != nil {
		return nil, nil, err
	}
	// Other kinds are searched first, so that the baselines of those asked for are the freshest.
	for _, asked := range []bool{false, true} {
		var lists errgroup.Group
		lists.SetLimit(8)
		for _, s := range sources {
			if asked == (s.isTarget || s.also != nil) {
				lists.Go(func() error { return ob.list(ctx, s) })
			}
		}
		if err := lists.Wait(); err != nil {
			return nil, nil, err
		}
	}
	ob.saw("list", target, RelationSelf)
	return ob, slices.DeleteFunc(sources, func(s *source) bool { return s.version == "" }), nil
}

func observationOf(cluster string, target *unstructured.Unstructured) Observation {
	observed, _, _ := unstructured.NestedInt64(target.Object, "status", "observedGeneration")
	return Observation{
		Cluster: cluster, Target: model.Ref{Kind: model.Kind(target.GetKind()), Namespace: target.GetNamespace(), Name: target.GetName()},
		Created: target.GetCreationTimestamp().UTC(), Generation: target.GetGeneration(), ObservedGeneration: observed,
	}
}

// sources lists every kind that the target could own, and those asked for.
func (ob *observer) sources(o Options, targetKind watch.Resource) ([]*source, error) {
	var sources []*source
	sourceOf := func(k watch.Resource, namespace string) *source {
		i := slices.IndexFunc(sources, func(s *source) bool {
			return s.kind.GroupResource() == k.GroupResource() && s.namespace == namespace
		})
		if i < 0 {
			i, sources = len(sources), append(sources, &source{kind: k, namespace: namespace})
		}
		return sources[i]
	}
	home := ob.result.Target.Namespace
	sourceOf(targetKind, home).isTarget = true
	for _, k := range ob.kinds {
		// A namespaced object owns nothing cluster-wide, and the group extensions only repeats others.
		if !k.Preferred || k.Secret() || k.Kind == model.KindEvent || k.Group == "extensions" || home != "" && !k.Namespaced {
			continue
		}
		scopes, _ := o.scopes(k, home)
		for _, namespace := range scopes {
			sourceOf(k, namespace)
		}
	}
	also := strings.FieldsFunc(strings.Join(o.Also, ","), func(r rune) bool { return r == ',' || r == ' ' })
	if len(also) > maxAlso {
		return nil, fmt.Errorf("%d more kinds to watch are over the limit of %d", len(also), maxAlso)
	}
	for _, text := range also {
		t, err := parseTarget(text, false)
		if err != nil {
			return nil, err
		}
		k, err := ob.kindNamed(t.kind)
		if err != nil {
			return nil, err
		}
		scopes, err := o.scopes(k, cmp.Or(t.namespace, home))
		if err != nil {
			return nil, err
		}
		for _, namespace := range scopes {
			if !k.Secret() {
				s := sourceOf(k, namespace)
				s.also = append(s.also, t.name)
			}
		}
	}
	return sources, nil
}

// relation returns "" for an object that is none of the target's business, and tells if it is a peer's.
func (ob *observer) relation(s *source, object metav1.Object) (relation Relation, ofPeer bool) {
	target := ob.result.Target
	if s.isTarget && object.GetName() == target.Name {
		return RelationSelf, false
	}
	ofPeer = s.isTarget
	for _, owner := range object.GetOwnerReferences() {
		if owner.UID == ob.target {
			return RelationOwned, false
		}
		ofPeer = ofPeer || model.Kind(owner.Kind) == target.Kind
	}
	if slices.Contains(s.also, "") || slices.Contains(s.also, object.GetName()) {
		return RelationAlso, false
	}
	return "", ofPeer
}

// list reads a kind's metadata, fetches the related objects as baselines, and notes where the watch starts.
func (ob *observer) list(ctx context.Context, s *source) error {
	options, fetched := watch.ListOptions(), 0
	for {
		page, err := ob.Metadata.Resource(s.kind.GroupVersionResource).Namespace(s.namespace).List(ctx, options)
		if err != nil {
			if s.isTarget || ctx.Err() != nil {
				return fmt.Errorf("listing %s: %w", s.kind.GroupResource(), err)
			}
			ob.missed(s, err)
			return nil
		}
		for i := range page.Items {
			item := &page.Items[i]
			relation, _ := ob.relation(s, item)
			if s.isTarget && relation != RelationSelf {
				ob.result.Peers++
			}
			if relation == "" || relation != RelationSelf && fetched >= maxBaselines {
				continue
			}
			fetched++
			if u, err := ob.Dynamic.Resource(s.kind.GroupVersionResource).Namespace(item.Namespace).Get(ctx, item.Name, metav1.GetOptions{}); err == nil {
				ob.saw("list", u, relation)
			}
		}
		if options.Continue = page.Continue; page.Continue == "" {
			s.version = page.ResourceVersion
			return nil
		}
	}
}

func (ob *observer) missed(s *source, err error) {
	if !apierrors.IsForbidden(err) {
		ob.gap("%s: %v", s.kind.GroupResource(), err)
		return
	}
	ob.mu.Lock()
	defer ob.mu.Unlock()
	ob.result.Forbidden = append(ob.result.Forbidden, ForbiddenKind{s.kind.Group, s.kind.Resource, s.isTarget || s.also != nil})
}

var watchVerbs = map[apiwatch.EventType]string{apiwatch.Added: "create", apiwatch.Modified: "update", apiwatch.Deleted: "delete"}

// watch follows a source until ctx ends.
func (ob *observer) watch(ctx context.Context, s *source) {
	err := ob.Watch(ctx, s.kind, s.namespace, s.version, func(eventType apiwatch.EventType, obj model.APIObject) {
		if relation, ofPeer := ob.relation(s, obj); relation != "" {
			ob.saw(watchVerbs[eventType], obj.(*unstructured.Unstructured), relation)
		} else if ofPeer {
			ob.mu.Lock()
			ob.result.PeerWrites++
			ob.mu.Unlock()
		}
	})
	if ctx.Err() == nil {
		ob.missed(s, err)
	}
}
