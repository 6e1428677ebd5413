package kube

import (
	"fmt"
	"slices"
	"time"
)

// kindCoverage is how well a snapshot knows one kind.
type kindCoverage struct {
	covered bool
	// sampled tells that a dump holds single objects of the kind, and no list of it.
	sampled bool
	// staleSince is when the objects were last known to be current, or zero while they are.
	staleSince time.Time
	// problem says why the kind is stale or not covered.
	problem string
}

// Covers reports whether objects of the kind were read. They may be stale: see
// Fresh. A dump covers only the kinds that it shows, for a kind that is absent
// may just not have been asked for.
func (s *Snapshot) Covers(kind Kind) bool { return s.coverage.Get(kind).covered }

// Listed reports whether the kind was read as a list, so that an object which
// is missing from a namespace that was read does not exist. That does not hold
// for a dump of single objects, as from `kubectl get pvc NAME -o yaml`.
func (s *Snapshot) Listed(kind Kind) bool { return s.Covers(kind) && !s.coverage.Get(kind).sampled }

// Fresh reports whether the kind is covered, and current as of Now.
func (s *Snapshot) Fresh(kind Kind) bool { return s.Covers(kind) && s.StaleSince(kind).IsZero() }

// StaleSince is when a covered kind was last known to be current, or zero while it is.
func (s *Snapshot) StaleSince(kind Kind) time.Time { return s.coverageOf(kind).staleSince }

func (s *Snapshot) coverageOf(kind Kind) kindCoverage {
	c := s.coverage.Get(kind)
	if c.covered && c.staleSince.IsZero() && !s.silentSince.IsZero() {
		c.staleSince, c.problem = s.silentSince, "the API server has not answered since"
	}
	return c
}

// Gap says in a clause why a kind is not covered, or how stale it is. It is empty for a fresh kind.
func (s *Snapshot) Gap(kind Kind) string {
	c, plural := s.coverageOf(kind), kind.Plural()
	switch {
	case s.Fresh(kind):
		return ""
	case c.covered:
		return fmt.Sprintf("%s were last current at %s: %s", plural, c.staleSince.UTC().Format("2006-01-02 15:04:05 MST"), c.problem)
	case c.problem != "":
		return fmt.Sprintf("%s could not be read: %s", plural, c.problem)
	case s.Live:
		return plural + " have not been read yet"
	default:
		return "the dump has no " + plural
	}
}

// SetCovered declares that the snapshot holds all objects of these kinds, even if that is none.
func (s *Snapshot) SetCovered(kinds ...Kind) {
	for _, kind := range kinds {
		s.setCoverage(kind, kindCoverage{covered: true})
	}
}

func (s *Snapshot) setCoverage(kind Kind, c kindCoverage) { s.coverage.Set(s.generation, kind, c) }

// AllNamespaces is false when only some namespaces are read. A dump from
// `kubectl get` does not say how it was taken: see PodNamespaces.
func (s *Snapshot) AllNamespaces() bool { return len(s.watched) == 0 }

// ReadsNamespace reports whether the namespace is among those read.
func (s *Snapshot) ReadsNamespace(namespace string) bool {
	return s.AllNamespaces() || slices.Contains(s.watched, namespace)
}

// setNamespaces declares that only these namespaces were read, or all if none is given.
func (s *Snapshot) setNamespaces(namespaces ...string) { s.watched = slices.Clone(namespaces) }
