package watch

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"k8sdiag/internal/cluster/model"
)

// Sink holds a cluster's objects. It is called from several goroutines, and must not call the Cluster, except for SilentSince.
type Sink interface {
	// Apply takes an object of a kind of the model. A pod may be a *Pod.
	Apply(model.Kind, Event)
	// ApplyOther takes an unstructured object of any other kind, which was known before or was not.
	ApplyOther(event Event, known bool)
	// Keys returns the names that are held in a namespace, or in all. The caller may change the set.
	Keys(kind model.Kind, namespace string) sets.Set[Key]
	// Vanish removes an object whose deletion was not seen.
	Vanish(model.Kind, Key, Source)
	SetHealth(Health)
}

// Key names an object within its kind.
type Key struct{ Namespace, Name string }

func keyOf(obj model.APIObject) Key { return Key{obj.GetNamespace(), obj.GetName()} }

// Event is one state of an object, and how it arrived.
type Event struct {
	Object  model.APIObject
	Deleted bool
	Source  Source
}

// Source is the way by which an Event arrived.
type Source int

const (
	// ByWatch is a write as it happens.
	ByWatch Source = iota
	// ByFirstList shows how things stand, and no change.
	ByFirstList
	// ByRelist shows the sum of what happened while the watch was down.
	ByRelist
	// ByResumedWatch shows the same write by write, but late.
	ByResumedWatch
)

// Late reports whether the object's own timestamps are nearer the truth than the clock is.
func (s Source) Late() bool { return s == ByRelist || s == ByResumedWatch }

// Health is how well a cluster is known.
type Health struct {
	// Version is zero while it is unknown.
	Version model.Version
	Kinds   map[model.Kind]KindHealth
	// Synced means that every kind has been read, or that there is no point in waiting for it.
	Synced bool
}

// KindHealth is how well one kind is known.
type KindHealth struct {
	Listed bool
	// StaleSince is when a listed kind was last known to be current, or zero while it is.
	StaleSince time.Time
	// Problem says why the kind is stale or not listed.
	Problem string
}
