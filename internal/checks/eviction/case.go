package eviction

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// departureCase gathers the evidence on one departure. A StatefulSet reuses names,
// so it holds only what belongs to this pod and not to a namesake.
type departureCase struct {
	kube.Departure
	ctx context.Context
	s   *kube.Snapshot
	o   report.Options
	// seen is false for a pod that is known from its traces alone.
	seen    bool
	events  []*kube.Event
	removal *kube.Removal
}

func newDepartureCase(ctx context.Context, s *kube.Snapshot, d kube.Departure, o report.Options) *departureCase {
	c := &departureCase{Departure: d, ctx: ctx, s: s, o: o, seen: d.Pod.Phase != ""}
	p := d.Pod
	if present := s.Pod(p.Namespace, p.Name); present == nil || present.UID != p.UID {
		c.Gone = true
	} else if c.seen && !d.Gone {
		c.Pod = present
	}
	if start := c.Pod.DeletionStart(); !start.IsZero() && (c.At.IsZero() || start.Before(c.At)) {
		c.At = start
	}
	if c.Node == nil {
		c.Node = s.Node(p.NodeName)
	}
	for _, e := range inspect.EventsOfPod(s, p) {
		if e.AboutUID != "" && p.UID != "" || c.during(e.First, e.Last) {
			c.events = append(c.events, e)
		}
	}
	for _, r := range s.Journal.Removals(p.Ref()) {
		if r.Code < 300 && c.during(r.At, r.At) && !removalByKubelet(r) && (c.removal == nil || r.At.Before(c.removal.At)) {
			c.removal = &r
		}
	}
	return c
}

// during reports whether something that carries only the pod's name happened to this pod.
func (c *departureCase) during(first, last time.Time) bool {
	p := c.Pod
	if !c.Gone && p.Deleting.IsZero() {
		return last.After(p.Created.Add(inspect.ClockSkew))
	}
	if namesake := c.s.Pod(p.Namespace, p.Name); c.Gone && namesake != nil && first.After(namesake.Created.Add(inspect.ClockSkew)) {
		return false
	}
	end := inspect.Later(c.At, p.DeletionStart())
	if p.Owner != nil && p.Owner.Kind == kube.KindReplicaSet || end.IsZero() {
		return true
	}
	return !first.After(end.Add(inspect.EventLag)) && last.After(end.Add(-inspect.EventLag)) && (last.After(p.Created.Add(inspect.ClockSkew)) || !last.Before(end.Add(-inspect.ClockSkew)))
}

func (c *departureCase) event(match func(*kube.Event) bool) *kube.Event {
	return inspect.NewestEvent(c.events, match)
}

// nodeEvent returns the newest event of the node, with one of the reasons, from around the departure.
func (c *departureCase) nodeEvent(reasons ...string) *kube.Event {
	return inspect.NewestEvent(inspect.NodeEvents(c.s, c.Pod.NodeName), func(e *kube.Event) bool {
		return slices.Contains(reasons, e.Reason) && e.First.Before(c.At.Add(5*time.Minute)) && e.Last.After(c.At.Add(-time.Hour))
	})
}

// nodeName is fit to stand in a sentence when the node is not known.
func (c *departureCase) nodeName() string {
	if c.Pod.NodeName == "" {
		return "its node"
	}
	return c.Pod.NodeName
}

// removalByKubelet recognises the delete with which a kubelet completes any removal.
func removalByKubelet(r kube.Removal) bool {
	return strings.HasPrefix(r.Writer.Name, "system:node:") || strings.HasPrefix(r.Writer.UserAgent, "kubelet/")
}

// departureOfPresent describes a pod that still exists, whether or not it is leaving.
func departureOfPresent(s *kube.Snapshot, p *kube.Pod) kube.Departure {
	d := kube.Departure{Pod: p, Workload: s.TopOwner(p), At: p.DeletionStart()}
	d.Node, d.NodeGone = nodeOfDeparture(s, p.NodeName)
	failure := inspect.NewestEvent(inspect.EventsOfPod(s, p), eventOfKubeletFailure)
	switch target := p.Conditions.Get("DisruptionTarget"); {
	case target.Status == "True" && !target.Since.IsZero():
		d.At = target.Since
	case failure != nil:
		d.At = failure.Last
	case d.At.IsZero() && p.Finished():
		d.At = inspect.Later(inspect.Later(p.Created, p.Started), inspect.Later(lastContainerEnd(p), p.Conditions.Get("Ready").Since))
	}
	return d
}

func nodeOfDeparture(s *kube.Snapshot, name string) (node *kube.Node, gone bool) {
	if n := s.Node(name); n != nil || name == "" {
		return n, false
	}
	if n, _, ok := s.DeletedNode(name); ok {
		return n, true
	}
	// A dump may hold only some nodes, so absence alone proves nothing there.
	return nil, s.Live && s.Fresh(kube.KindNode) || !nodeRemoval(s, name).IsZero()
}

func lastContainerEnd(p *kube.Pod) time.Time {
	var end time.Time
	for _, status := range slices.Concat(p.InitContainers, p.Containers) {
		if status.Terminated != nil {
			end = inspect.Later(end, status.Terminated.Finished)
		}
	}
	return end
}
