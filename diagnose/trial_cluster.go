package diagnose

import (
	"iter"
	"slices"
	"strings"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// schedCluster is a snapshot as seen by one pod. It remembers the scans over
// other pods, so that trying a fix costs a pass over the nodes only.
type schedCluster struct {
	s *kube.Snapshot
	o Options
	// subject is the pod asked about, which never stands in its own way.
	subject *kube.Pod

	matching  map[string][]schedPlaced
	avoiding  map[string]schedNeighbours
	repelling map[string][]schedRepeller
	ports     map[string][]schedHeldPort
	attached  map[string]map[schedAttachment][]*kube.Pod
	keys      []string
	meantKeys map[string]string
	said      *schedVerdict
}

// schedPlaced is a pod that holds a place on a node.
type schedPlaced struct {
	pod  *kube.Pod
	node *kube.Node
}

func newSchedCluster(s *kube.Snapshot, subject *kube.Pod, o Options) *schedCluster {
	return &schedCluster{
		s: s, o: o, subject: subject,
		matching:  map[string][]schedPlaced{},
		avoiding:  map[string]schedNeighbours{},
		repelling: map[string][]schedRepeller{},
		meantKeys: map[string]string{},
		ports:     map[string][]schedHeldPort{},
		attached:  map[string]map[schedAttachment][]*kube.Pod{},
	}
}

func (c *schedCluster) isSubject(p *kube.Pod) bool {
	return p.Name == c.subject.Name && p.Namespace == c.subject.Namespace
}

// holdsPlace reports whether the scheduler counts p against the subject.
func (c *schedCluster) holdsPlace(p *kube.Pod) bool {
	return p.NodeName != "" && !p.Finished() && !c.isSubject(p)
}

// tenants yields the pods that hold a place on a node.
func (c *schedCluster) tenants(node string) iter.Seq[*kube.Pod] {
	return func(yield func(*kube.Pod) bool) {
		for _, p := range c.s.PodsOn(node) {
			if c.holdsPlace(p) && !yield(p) {
				return
			}
		}
	}
}

// placed returns the pods on nodes that a term selects, in no order.
func (c *schedCluster) placed(term schedTerm) []schedPlaced {
	key := term.identity()
	if found, ok := c.matching[key]; ok {
		return found
	}
	var found []schedPlaced
	take := func(p *kube.Pod, n *kube.Node) {
		if n != nil && c.holdsPlace(p) && term.selects(c.s, p) {
			found = append(found, schedPlaced{p, n})
		}
	}
	if term.namespaceSelector != nil {
		// Node by node, which saves a lookup for each pod.
		for _, n := range c.s.Nodes() {
			for _, p := range c.s.PodsOn(n.Name) {
				take(p, n)
			}
		}
	} else {
		for _, namespace := range term.namespaces {
			for p := range c.s.PodsIn(namespace) {
				take(p, c.s.Node(p.NodeName))
			}
		}
	}
	c.matching[key] = found
	return found
}

// podName names a pod that may belong to somebody else.
func (c *schedCluster) podName(p *kube.Pod) string {
	if !c.o.Sees(p.Namespace) {
		return "a pod in another namespace"
	}
	name := p.Namespace + "/" + p.Name
	switch {
	case p.NodeName == "" && p.NominatedNode != "":
		return name + " (nominated)"
	case !p.Deleting.IsZero():
		return name + " (terminating)"
	}
	return name
}

// events returns the subject's events with one of the reasons, oldest first,
// leaving out those of an earlier pod of the same name.
func (c *schedCluster) events(reasons ...string) []*kube.Event {
	var events []*kube.Event
	for _, e := range c.s.Events(c.subject.Ref()) {
		if slices.Contains(reasons, e.Reason) && (e.AboutUID == "" || c.subject.UID == "" || e.AboutUID == c.subject.UID) {
			events = append(events, e)
		}
	}
	return events
}

func (c *schedCluster) lastEvent(reasons ...string) *kube.Event {
	if events := c.events(reasons...); len(events) > 0 {
		return events[len(events)-1]
	}
	return nil
}

// since reports whether the cluster is at least version 1.minor, or of unknown version.
func (c *schedCluster) since(minor int) bool {
	return c.s.Version.Major == 0 || c.s.Version.Minor >= minor
}

// label shows a node's value for a key: "pool=gpu", or "no label pool".
func (c *schedCluster) label(n *kube.Node, key string) string {
	if value, ok := n.Labels[key]; ok {
		return c.pair(key, value)
	}
	return "no label " + key
}

func (c *schedCluster) pair(key, value string) string {
	if value == "" {
		return key + `=""`
	}
	return key + "=" + c.o.Value(value)
}

func (c *schedCluster) values(values []string) string {
	if c.o.HideValues {
		return c.o.Value("any")
	}
	if len(values) > 6 {
		return words.List(values, 6)
	}
	return strings.Join(values, ", ")
}
