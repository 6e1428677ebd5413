package diagnose

import (
	"slices"
	"strings"
	"time"

	"k8sdiag/kube"
)

const (
	// exitSkew allows for timestamps that are cut to the second and set by different clocks.
	exitSkew = 2 * time.Second
	// exitLag is how long after a deletion its event or audit entry may be dated.
	exitLag = time.Minute
)

// exitCase gathers the evidence on one departure. A StatefulSet reuses names,
// so it holds only what belongs to this pod and not to a namesake.
type exitCase struct {
	kube.Departure
	s *kube.Snapshot
	o Options
	// seen is false for a pod that is known from its traces alone.
	seen    bool
	events  []*kube.Event
	removal *kube.Removal
}

func newExitCase(s *kube.Snapshot, d kube.Departure, o Options) *exitCase {
	c := &exitCase{Departure: d, s: s, o: o, seen: d.Pod.Phase != ""}
	p := d.Pod
	if present := s.Pod(p.Namespace, p.Name); present == nil || present.UID != p.UID {
		c.Gone = true
	} else if c.seen && !d.Gone {
		c.Pod = present
	}
	if start := deletionStart(c.Pod); !start.IsZero() && (c.At.IsZero() || start.Before(c.At)) {
		c.At = start
	}
	if c.Node == nil {
		c.Node = s.Node(p.NodeName)
	}
	for _, e := range eventsOfObject(s, p.Ref(), p.UID) {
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

// during tells whether something that carries only the pod's name happened to this pod.
func (c *exitCase) during(first, last time.Time) bool {
	p := c.Pod
	if !c.Gone && p.Deleting.IsZero() {
		return last.After(p.Created.Add(exitSkew))
	}
	end := laterOf(c.At, deletionStart(p))
	if p.Owner != nil && p.Owner.Kind == kube.KindReplicaSet || end.IsZero() {
		return true
	}
	return !first.After(end.Add(exitLag)) && last.After(end.Add(-exitLag)) && (last.After(p.Created.Add(exitSkew)) || !last.Before(end.Add(-exitSkew)))
}

func (c *exitCase) event(match func(*kube.Event) bool) *kube.Event {
	return newestEvent(c.events, match)
}

// nodeEvent returns the newest event of the node, with one of the reasons, from around the departure.
func (c *exitCase) nodeEvent(reasons ...string) *kube.Event {
	return newestEvent(eventsOfNode(c.s, c.Pod.NodeName), func(e *kube.Event) bool {
		return slices.Contains(reasons, e.Reason) && e.First.Before(c.At.Add(5*time.Minute)) && e.Last.After(c.At.Add(-time.Hour))
	})
}

// nodeName is fit to stand in a sentence when the node is not known.
func (c *exitCase) nodeName() string {
	if c.Pod.NodeName == "" {
		return "its node"
	}
	return c.Pod.NodeName
}

// removalByKubelet recognises the delete with which a kubelet completes any removal.
func removalByKubelet(r kube.Removal) bool {
	return strings.HasPrefix(r.Writer.Name, "system:node:") || strings.HasPrefix(r.Writer.UserAgent, "kubelet/")
}

func deletionStart(p *kube.Pod) time.Time {
	if p.Deleting.IsZero() {
		return time.Time{}
	}
	return p.Deleting.Add(-p.DeletionGrace)
}

func podIsLeaving(p *kube.Pod) bool { return !p.Deleting.IsZero() || p.Finished() }

func podIsStatic(p *kube.Pod) bool {
	return p.Owner != nil && p.Owner.Kind == kube.KindNode || p.Annotations["kubernetes.io/config.mirror"] != ""
}

// podBelongsToNode reports a pod that exists for its node, and is not missed when the node goes.
func podBelongsToNode(p *kube.Pod) bool {
	return podIsStatic(p) || p.Owner != nil && p.Owner.Kind == kube.KindDaemonSet
}

func nodeIsSilent(n *kube.Node) bool { return n.Conditions.Get("Ready").Status == "Unknown" }

// departureOfPresent describes a pod that still exists, whether or not it is leaving.
func departureOfPresent(s *kube.Snapshot, p *kube.Pod) kube.Departure {
	d := kube.Departure{Pod: p, Workload: s.TopOwner(p), At: deletionStart(p)}
	d.Node, d.NodeGone = nodeOfDeparture(s, p.NodeName)
	failure := newestEvent(eventsOfObject(s, p.Ref(), p.UID), eventOfKubeletExit)
	switch target := p.Conditions.Get("DisruptionTarget"); {
	case target.Status == "True" && !target.Since.IsZero():
		d.At = target.Since
	case failure != nil:
		d.At = failure.Last
	case d.At.IsZero() && p.Finished():
		d.At = laterOf(laterOf(p.Created, p.Started), laterOf(lastContainerEnd(p), p.Conditions.Get("Ready").Since))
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
	return nil, s.Live && s.Fresh(kube.KindNode) || newestEvent(eventsOfNode(s, name), reasonIs("RemovingNode", "DeletingNode")) != nil
}

func lastContainerEnd(p *kube.Pod) time.Time {
	var end time.Time
	for _, status := range slices.Concat(p.InitContainers, p.Containers) {
		if status.Terminated != nil {
			end = laterOf(end, status.Terminated.Finished)
		}
	}
	return end
}
