package scheduling

import (
	"context"
	"iter"
	"strings"

	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// cluster is a snapshot as seen by one pod. It remembers the scans over
// other pods, so that trying a fix costs a pass over the nodes only.
type cluster struct {
	ctx context.Context
	s   *kube.Snapshot
	o   report.Options
	// subject is the pod asked about, which never stands in its own way.
	subject *kube.Pod
	// drained names the nodes that are cordoned for a drain which is only thought of.
	drained map[string]bool

	matching  map[string][]placedPod
	avoiding  map[string]podsByDomain
	repelling map[string][]repeller
	waryOf    map[string][]*kube.Pod
	spreads   map[string]*domainCounts
	ports     map[string][]heldPort
	attached  map[string]map[attachment][]*kube.Pod
	keys      []string
	meantKeys map[string]string
	message   *schedulerMessage

	isProven, hasLarger *bool
}

// placedPod is a pod that holds a place on a node.
type placedPod struct {
	pod  *kube.Pod
	node *kube.Node
}

func newCluster(ctx context.Context, s *kube.Snapshot, subject *kube.Pod, o report.Options) *cluster {
	return &cluster{
		ctx: ctx, s: s, o: o, subject: subject,
		matching:  map[string][]placedPod{},
		avoiding:  map[string]podsByDomain{},
		repelling: map[string][]repeller{},
		waryOf:    map[string][]*kube.Pod{},
		spreads:   map[string]*domainCounts{},
		meantKeys: map[string]string{},
		ports:     map[string][]heldPort{},
		attached:  map[string]map[attachment][]*kube.Pod{},
	}
}

// about returns the cluster as another pod sees it. Neither may be on a node, since the two share their scans.
func (c *cluster) about(subject *kube.Pod) *cluster {
	other := *c
	other.subject, other.message, other.isProven = subject, nil, nil
	return &other
}

func (c *cluster) isSubject(p *kube.Pod) bool {
	return p.Name == c.subject.Name && p.Namespace == c.subject.Namespace
}

// holdsPlace reports whether the scheduler counts p against the subject.
func (c *cluster) holdsPlace(p *kube.Pod) bool {
	return p.NodeName != "" && !p.Finished() && !c.isSubject(p)
}

// podsOn yields the pods that hold a place on a node.
func (c *cluster) podsOn(node string) iter.Seq[*kube.Pod] {
	return func(yield func(*kube.Pod) bool) {
		for _, p := range c.s.PodsOn(node) {
			if c.holdsPlace(p) && !yield(p) {
				return
			}
		}
	}
}

// placed returns the pods on nodes that a term selects, in no order.
func (c *cluster) placed(term podTerm) []placedPod {
	key := term.identity()
	if found, ok := c.matching[key]; ok {
		return found
	}
	var found []placedPod
	take := func(p *kube.Pod, n *kube.Node) {
		if n != nil && c.holdsPlace(p) && term.selects(c.s, p) {
			found = append(found, placedPod{p, n})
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

// plainName names a pod that may belong to somebody else.
func (c *cluster) plainName(p *kube.Pod) string {
	if !c.o.Sees(p.Namespace) {
		return "a pod in another namespace"
	}
	return p.Namespace + "/" + p.Name
}

// podName adds whether the pod has yet to come, or is leaving.
func (c *cluster) podName(p *kube.Pod) string {
	name := c.plainName(p)
	switch {
	case !c.o.Sees(p.Namespace):
	case p.NodeName == "" && p.NominatedNode != "":
		return name + " (nominated)"
	case !p.Deleting.IsZero():
		return name + " (terminating)"
	}
	return name
}

// atLeast reports whether the cluster is at least version 1.minor, or of unknown version.
func (c *cluster) atLeast(minor int) bool {
	return c.s.Version.Major == 0 || c.s.Version.Minor >= minor
}

func (c *cluster) values(values []string) string {
	if c.o.HideValues {
		return c.o.Value("any")
	}
	if len(values) > 6 {
		return words.List(values, 6)
	}
	return strings.Join(values, ", ")
}
