// Package observe watches one object of any kind, and those around it, for a while, and sums up the writes to them.
package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/watch"
	"k8sdiag/internal/cluster/writes"
)

const (
	// DefaultObservation is how long Observe watches unless told.
	DefaultObservation = 30 * time.Second
	// MaxObservation is the longest that it may be told to.
	MaxObservation     = 30 * time.Minute
	maxObservedObjects = 2000
	maxObservedWrites  = 1000
)

// Options say what to watch.
type Options struct {
	// Target is KIND/NAME or NAMESPACE/KIND/NAME, with any of kubectl's names for the kind.
	Target string
	// Namespace is the target's. If empty, the name is looked for in all that may be read, or else in DefaultNamespace.
	Namespace, DefaultNamespace string
	// Namespaces, if any, are the only ones that are read. Of cluster-wide kinds only Nodes then are.
	Namespaces []string
	// Also lists more to watch, as KIND, KIND/NAME or NAMESPACE/KIND/NAME.
	Also []string
	For  time.Duration
	// Cluster is the name that reports give.
	Cluster string
	// Progress is called when the watches have started, and then every second.
	Progress func(elapsed time.Duration, writes int)
}

// Relation is how an observed object stands to the target.
type Relation string

// The target itself, an object that names it as an owner, and one that was asked for.
const (
	RelationSelf  Relation = "self"
	RelationOwned Relation = "owned"
	RelationAlso  Relation = "also"
)

// Observation is what happened to an object and those around it while they were watched.
type Observation struct {
	Cluster string
	Target  model.Ref
	// Length is zero for what was read from a dump.
	Start  time.Time
	Length time.Duration
	// Created, Generation and ObservedGeneration are the target's at the start; a missing one is zero.
	Created                        time.Time
	Generation, ObservedGeneration int64
	// Objects are the target and then the others, written or not.
	Objects []ObservedObject
	// Writes are the first thousand, in order. The objects' counts include the rest.
	Writes []writes.Write
	// Peers counts the other objects of the target's kind nearby, and PeerWrites the writes to them and to what they own.
	Peers, PeerWrites int
	// Forbidden are the kinds that RBAC kept from being watched, and Gaps what else was missed.
	Forbidden []ForbiddenKind
	Gaps      []string
	// Counters are the controller's own for the same time. Observe leaves them to its caller.
	Counters *ControllerCounters
}

// ObservedObject is the activity of one object.
type ObservedObject struct {
	writes.Activity
	Relation Relation
}

// ForbiddenKind is a resource that may not be listed or watched.
type ForbiddenKind struct {
	Group, Resource string
	// Asked tells that it was named, rather than searched for objects that the target owns.
	Asked bool
}

// Rule gives the RBAC rule that would allow it, as one line of YAML.
func (f ForbiddenKind) Rule() string {
	return fmt.Sprintf(`{apiGroups: [%q], resources: [%q], verbs: [get, list, watch]}`, f.Group, f.Resource)
}

// ControllerCounters are by how much controller-runtime's counters rose for one controller, over all its objects.
type ControllerCounters struct {
	Controller                                  string
	Reconciles, Errors, Requeues, RequeuesAfter int
	Adds, Retries                               int
}

// observer gathers the events of all watches.
type observer struct {
	*finder
	target types.UID

	mu      sync.Mutex
	result  Observation
	objects map[model.Ref]*observed
	writes  int
}

type observed struct {
	writes.Tracker
	ObservedObject
}

// Observe watches an object, what it owns and what Also names, for a bounded time.
// It never watches Secrets, and keeps no ConfigMap values or env values. If ctx is
// cancelled after the watches have started, it returns what it has seen until then.
func Observe(ctx context.Context, cfg *rest.Config, o Options) (Observation, error) {
	length := cmp.Or(o.For, DefaultObservation)
	if length < time.Second || length > MaxObservation {
		return Observation{}, fmt.Errorf("cannot watch for %s: choose from 1s to %s", length, MaxObservation)
	}
	client, err := watch.NewClient(cfg)
	if err != nil {
		return Observation{}, err
	}
	defer client.Disconnect()
	watching, stop := context.WithCancel(ctx)
	var watches sync.WaitGroup
	defer watches.Wait()
	defer stop()
	ob, sources, err := prepare(watching, client, o)
	if err != nil {
		return Observation{}, err
	}
	start := time.Now()
	for _, s := range sources {
		watches.Go(func() { ob.watch(watching, s) })
	}
	ticker, end := time.NewTicker(time.Second), time.After(length)
	defer ticker.Stop()
	for elapsed, done := time.Duration(0), false; !done; elapsed = time.Since(start) {
		if o.Progress != nil {
			ob.mu.Lock()
			writes := ob.writes
			ob.mu.Unlock()
			o.Progress(elapsed, writes)
		}
		select {
		case <-ticker.C:
		case <-end:
			done = true
		case <-ctx.Done():
			length, done = time.Since(start), true
		}
	}
	stop()
	watches.Wait()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		ob.gap("the time ran out early")
	}
	return ob.finish(start, length), nil
}

func (ob *observer) finish(start time.Time, length time.Duration) Observation {
	result := ob.result
	result.Start, result.Length = start, length
	for _, o := range ob.objects {
		o.Describe(&o.Activity, &model.Compactor{})
		result.Objects = append(result.Objects, o.ObservedObject)
	}
	order := []Relation{RelationSelf, RelationOwned, RelationAlso}
	slices.SortFunc(result.Objects, func(a, b ObservedObject) int {
		return cmp.Or(slices.Index(order, a.Relation)-slices.Index(order, b.Relation), cmp.Compare(a.Object.String(), b.Object.String()))
	})
	slices.SortFunc(result.Forbidden, func(a, b ForbiddenKind) int { return cmp.Compare(a.Rule(), b.Rule()) })
	result.Forbidden = slices.Compact(result.Forbidden)
	slices.Sort(result.Gaps)
	return result
}

func (ob *observer) gap(format string, args ...any) {
	ob.mu.Lock()
	defer ob.mu.Unlock()
	if text := fmt.Sprintf(format, args...); !slices.Contains(ob.result.Gaps, text) {
		ob.result.Gaps = append(ob.result.Gaps, text)
	}
}

// saw records one sighting of a related object. Verb is as for Journal.sawObject.
func (ob *observer) saw(verb string, u *unstructured.Unstructured, relation Relation) {
	form, err := writes.FormOf(u)
	if err != nil {
		return
	}
	ref := model.Ref{Kind: model.Kind(u.GetKind()), Namespace: u.GetNamespace(), Name: u.GetName()}
	ob.mu.Lock()
	defer ob.mu.Unlock()
	o := ob.objects[ref]
	if o == nil && len(ob.objects) >= maxObservedObjects {
		// Past the limit, writes are counted by kind and without their content.
		ref, form = model.Ref{Kind: ref.Kind, Name: "*"}, writes.ObjectForm{}
		o = ob.objects[ref]
	}
	if o == nil {
		o = &observed{writes.Tracker{Ref: ref}, ObservedObject{writes.Activity{Object: ref, Merged: form.JSON == ""}, relation}}
		ob.objects[ref] = o
	}
	// The baseline may be newer than the point from which the watch starts, and two watches may overlap.
	if verb != "delete" && form.Version != "" && (form.Version == o.Form.Version || writes.OlderVersion(form.Version, o.Form.Version)) ||
		verb == "delete" && !o.Merged && !o.Deleted.IsZero() {
		return
	}
	w, ok := o.Watched(time.Now(), verb, form, u.GetManagedFields())
	if verb == "list" {
		return
	}
	if !ok {
		w.Class, w.Inferred = writes.WriteOpaque, true
	}
	o.Add(w)
	if ob.writes++; len(ob.result.Writes) < maxObservedWrites {
		ob.result.Writes = append(ob.result.Writes, w)
	}
}
