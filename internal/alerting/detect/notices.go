package detect

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

const (
	// noticeLasts is how long before a node goes its notice or its drain may have been.
	noticeLasts = 10 * time.Minute
	// A workload suffers if it has no ready pod for so long after its node went, or a pod waits for so long to replace one.
	longestGap, longestReplacement = time.Minute, 3 * time.Minute
)

// What the clouds, their termination handlers and the kubelet say before a machine stops.
// The taint node.cloudprovider.kubernetes.io/shutdown is no notice: it follows any stop, planned or not.
var (
	noticeTaints     = []string{"cloud.google.com/impending-node-termination", "aws-node-termination-handler/"}
	noticeConditions = []string{"VMEventScheduled", "PreemptScheduled", "TerminateScheduled", "Terminating"}
	noticeEvents     = []string{"SpotInterrupted", "SpotInterruption", "PreemptScheduled", "TerminateScheduled", "Shutdown"}
)

// absence is what is known of why a node is not ready, and what that costs.
type absence struct {
	drained, announced, suffering bool
	// settled is set once a notice or a drain could only have come after the fact.
	settled bool
}

// absenceOf builds on the last pass, since the signs of a notice fade, and a node that has been heard of must not turn quiet.
func (in search) absenceOf(n *kube.Node, was absence, left func() map[string][]kube.Departure) absence {
	s, a, down := in.snapshot, was, notReadySince(n)
	if !a.settled {
		a.announced = a.announced || announced(s, n, down)
		a.drained = n.Unschedulable && drained(s, n, down, left()[n.Name])
		a.settled = s.Now.Sub(down) >= 30*time.Second
	}
	if (a.drained || a.announced) && !a.suffering {
		a.suffering = in.suffering(n, down, left()[n.Name])
	}
	return a
}

// announced reports whether a node had notice that it would stop at about that time.
func announced(s *kube.Snapshot, n *kube.Node, at time.Time) bool {
	from := at.Add(-noticeLasts)
	for _, t := range s.Transitions(n.Name) {
		if t.Status == "True" && t.At.After(from) && t.At.Before(at) {
			from = t.At
		}
	}
	return slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool {
		return slices.ContainsFunc(noticeTaints, func(prefix string) bool { return strings.HasPrefix(t.Key, prefix) })
	}) || slices.ContainsFunc(n.Conditions, func(c kube.Condition) bool {
		return c.Status == "True" && slices.Contains(noticeConditions, c.Type) || c.Type == "Ready" && strings.Contains(c.Message, "node is shutting down")
	}) || slices.ContainsFunc(inspect.NodeEvents(s, n.Name), func(e *kube.Event) bool {
		return slices.Contains(noticeEvents, e.Reason) && !e.Last.Before(from)
	}) || slices.ContainsFunc(s.PodsOn(n.Name), func(p *kube.Pod) bool {
		return strings.Contains(p.Message, "imminent node shutdown") && !p.Conditions.Get("Ready").Since.Before(from)
	})
}

// drained reports whether the node had only its own pods left when it went down.
func drained(s *kube.Snapshot, n *kube.Node, down time.Time, left []kube.Departure) bool {
	return !slices.ContainsFunc(s.PodsOn(n.Name), func(p *kube.Pod) bool {
		return !inspect.BelongsToNode(p) && !p.Finished() && (p.Deleting.IsZero() || p.DeletionStart().After(down))
	}) && !slices.ContainsFunc(left, func(d kube.Departure) bool {
		return !inspect.BelongsToNode(d.Pod) && d.At.After(down) && d.Before != nil && !d.Before.Finished()
	})
}

// suffering reports whether a workload that ran on the node has not got over its loss.
func (in search) suffering(n *kube.Node, down time.Time, left []kube.Departure) bool {
	s, from := in.snapshot, down.Add(-noticeLasts)
	pods := slices.Clone(s.PodsOn(n.Name))
	for _, d := range left {
		if d.Before != nil && d.At.After(from) {
			pods = append(pods, d.Before)
		}
	}
	return slices.ContainsFunc(pods, func(p *kube.Pod) bool {
		_, looping := inspect.Crashing(p, s.Now, false)
		if looping || inspect.BelongsToNode(p) || p.Phase == corev1.PodPending || !p.Ready() && p.Conditions.Get("Ready").Since.Before(from) {
			return false
		}
		owner := s.TopOwner(p)
		impact := in.Impact(s, owner)
		return impact.Down && s.Now.Sub(down) >= longestGap ||
			impact.Ready < impact.Desired && slices.ContainsFunc(inspect.PodsUnder(s, owner), func(next *kube.Pod) bool {
				return next.Phase == corev1.PodPending && next.Created.After(from) && s.Now.Sub(next.Created) >= longestReplacement
			})
	})
}

func departuresByNode(s *kube.Snapshot) map[string][]kube.Departure {
	left := map[string][]kube.Departure{}
	for d := range s.EachDeparture(0) {
		if n := s.Node(d.Pod.NodeName); n != nil && !n.Ready() {
			left[n.Name] = append(left[n.Name], d)
		}
	}
	return left
}
