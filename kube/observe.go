package kube

import (
	"context"
	"io"

	"k8s.io/client-go/rest"

	"k8sdiag/internal/cluster/observe"
)

// What Observe is asked, and what it gives.
type (
	// ObserveOptions say what to watch.
	ObserveOptions = observe.Options
	// Observation is what happened to an object and those around it while they were watched.
	Observation = observe.Observation
	// ObservedObject is the activity of one object.
	ObservedObject = observe.ObservedObject
	// Relation is how an observed object stands to the target.
	Relation = observe.Relation
	// ForbiddenKind is a resource that may not be listed or watched.
	ForbiddenKind = observe.ForbiddenKind
	// ControllerCounters are by how much controller-runtime's counters rose for one controller.
	ControllerCounters = observe.ControllerCounters
)

// How long Observe watches unless told, and at most.
const (
	DefaultObservation = observe.DefaultObservation
	MaxObservation     = observe.MaxObservation
)

// The target itself, an object that names it as an owner, and one that was asked for.
const (
	RelationSelf  = observe.RelationSelf
	RelationOwned = observe.RelationOwned
	RelationAlso  = observe.RelationAlso
)

// Observe watches an object, what it owns and what Also names, for a bounded time.
// It never watches Secrets, and keeps no ConfigMap values or env values. If ctx is
// cancelled after the watches have started, it returns what it has seen until then.
func Observe(ctx context.Context, cfg *rest.Config, o ObserveOptions) (Observation, error) {
	return observe.Observe(ctx, cfg, o)
}

// ObserveDump gives what one moment shows of the target in kubectl's YAML or JSON
// output: its generations and its field managers. It reports false if the target is not there.
func ObserveDump(r io.Reader, o ObserveOptions) (Observation, bool, error) {
	return observe.FromDump(r, o)
}
