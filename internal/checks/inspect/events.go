// Package inspect reads a snapshot in the ways that several checks need: an object's
// events, a pod's owners, a node's taints. It judges nothing.
package inspect

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// NewestEvent returns the matching event that happened last, or nil.
func NewestEvent(events []*kube.Event, match func(*kube.Event) bool) *kube.Event {
	var newest *kube.Event
	for _, e := range events {
		if match(e) && (newest == nil || !e.Last.Before(newest.Last)) {
			newest = e
		}
	}
	return newest
}

// ReasonIs matches the events with one of the reasons.
func ReasonIs(reasons ...string) func(*kube.Event) bool {
	return func(e *kube.Event) bool { return slices.Contains(reasons, e.Reason) }
}

// Events leaves out the events of earlier objects of the same name.
func Events(s *kube.Snapshot, ref kube.Ref, uid string) []*kube.Event {
	return slices.DeleteFunc(slices.Clone(s.Events(ref)), func(e *kube.Event) bool {
		return e.AboutUID != "" && uid != "" && e.AboutUID != uid
	})
}

// EventsOfPod returns all of a pod's events. A kubelet files those of a static pod under its own UID, not its mirror's.
func EventsOfPod(s *kube.Snapshot, p *kube.Pod) []*kube.Event {
	return slices.DeleteFunc(slices.Clone(s.Events(p.Ref())), func(e *kube.Event) bool {
		return e.AboutUID != "" && p.UID != "" && e.AboutUID != p.UID && e.AboutUID != p.Annotations[corev1.MirrorPodAnnotationKey]
	})
}

// NodeEvents returns the events about a node.
func NodeEvents(s *kube.Snapshot, name string) []*kube.Event {
	return s.Events(kube.Ref{Kind: kube.KindNode, Name: name})
}

// PodEvents returns a pod's events with one of the reasons, oldest first.
func PodEvents(s *kube.Snapshot, p *kube.Pod, reasons ...string) []*kube.Event {
	return slices.DeleteFunc(EventsOfPod(s, p), func(e *kube.Event) bool { return !slices.Contains(reasons, e.Reason) })
}

// LastEvent returns the last of PodEvents, or nil.
func LastEvent(s *kube.Snapshot, p *kube.Pod, reasons ...string) *kube.Event {
	if events := PodEvents(s, p, reasons...); len(events) > 0 {
		return events[len(events)-1]
	}
	return nil
}

const (
	// ClockSkew allows for timestamps that are cut to the second and set by different clocks.
	ClockSkew = 2 * time.Second
	// EventLag is how long after a deletion its event or audit entry may be dated.
	EventLag = time.Minute
)

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Seconds converts a field of the API that counts seconds.
func Seconds[N int32 | int64](n N) time.Duration {
	const century = 100 * 365 * 24 * 3600 // keeps a huge value from overflowing
	return time.Duration(min(max(int64(n), 0), century)) * time.Second
}

// MentionsAny reports whether a message of Kubernetes contains one of the parts.
func MentionsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// OneIf turns a condition into a number to add up or to sort by.
func OneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

var (
	objectNotFound = regexp.MustCompile(`(?i)\b(secret|configmap)s? "([^"]+)" not found`)
	keyNotFound    = regexp.MustCompile(`couldn't find key (\S+) in (Secret|ConfigMap) (?:\S+/)?(\S+)`)
)

// MissingConfig reads the ConfigMap or Secret that a kubelet's message finds
// absent, and the key if only that is. The reference is zero for any other message.
func MissingConfig(namespace, message string) (ref kube.Ref, key string) {
	if m := keyNotFound.FindStringSubmatch(message); m != nil {
		return kube.Ref{Kind: kube.Kind(m[2]), Namespace: namespace, Name: m[3]}, m[1]
	}
	switch m := objectNotFound.FindStringSubmatch(message); {
	case m == nil:
		return kube.Ref{}, ""
	case strings.EqualFold(m[1], "secret"):
		return kube.Ref{Kind: "Secret", Namespace: namespace, Name: m[2]}, ""
	default:
		return kube.Ref{Kind: "ConfigMap", Namespace: namespace, Name: m[2]}, ""
	}
}
