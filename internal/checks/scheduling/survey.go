package scheduling

import (
	"cmp"
	"slices"
	"strings"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// nodeGroup is the nodes that fail a pod in the same ways.
type nodeGroup struct {
	names []string
	// node is the one that comes closest to fitting, and failures are its own.
	node     *kube.Node
	failures []failure
	distance int
	// shortfall is the share of its requests that node cannot give the pod.
	shortfall float64
}

// nodeSurvey is the outcome of a trial on every node.
type nodeSurvey struct {
	fitting []string
	// groups start with the closest. Their failures leave out those of the whole pod.
	groups []*nodeGroup
	// failing counts the nodes that have each reason.
	failing map[reason]int
}

// survey tries every node, and lists each in the report.
func (t *trial) survey(r *report.Report) *nodeSurvey {
	s := &nodeSurvey{failing: map[reason]int{}}
	groups := map[string]*nodeGroup{}
	if !t.o.OmitNodes {
		r.Nodes = make([]report.NodeResult, len(t.nodes))
	}
	var key []byte
	for i, n := range t.nodes {
		if t.ctx.Err() != nil {
			break
		}
		failures := t.failures(n)
		if !t.o.OmitNodes {
			r.Nodes[i] = report.NodeResult{Name: n.Name, Blockers: t.blockers(n, failures)}
		}
		if len(failures) == 0 {
			s.fitting = append(s.fitting, n.Name)
			continue
		}
		for j, f := range failures {
			if j == 0 || f.reason() != failures[j-1].reason() {
				s.failing[f.reason()]++
			}
		}
		own := nodeGroup{node: n}
		key = key[:0]
		// A Fargate node is made for one pod, and so is close for no other.
		if fargateNode(n) {
			own.distance, key = distanceClosed, append(key, fargateKey...)
		}
		for _, f := range failures[len(t.podWide):] {
			if mirrors(f, own.failures) {
				continue
			}
			own.failures, own.distance = append(own.failures, f), own.distance+f.distance()
			key = append(append(key, f.alike()...), 0)
			if short, ok := f.(insufficient); ok {
				own.shortfall += float64(short.want-short.free()) / float64(short.want)
			}
		}
		g := groups[string(key)]
		if g == nil {
			g = new(own)
			groups[string(key)], s.groups = g, append(s.groups, g)
		} else if own.compare(g) < 0 {
			own.names = g.names
			*g = own
		}
		g.names = append(g.names, n.Name)
	}
	slices.SortStableFunc(s.groups, func(a, b *nodeGroup) int { return cmp.Or(a.compare(b), len(b.names)-len(a.names)) })
	return s
}

func (g *nodeGroup) compare(other *nodeGroup) int {
	return cmp.Or(g.distance-other.distance, cmp.Compare(g.shortfall, other.shortfall))
}

// candidates returns the nodes on which to look for a fix: one of each group, then a few more.
func (s *nodeSurvey) candidates(snapshot *kube.Snapshot) []*kube.Node {
	const most = 24
	var nodes []*kube.Node
	for _, g := range s.groups[:min(len(s.groups), most)] {
		nodes = append(nodes, g.node)
	}
	for _, g := range s.groups {
		for _, name := range g.names[:min(len(g.names), 3)] {
			if name != g.node.Name && len(nodes) < most {
				nodes = append(nodes, snapshot.Node(name))
			}
		}
	}
	return nodes
}

// unexplained returns the scheduler's reasons that hold on fewer nodes than it says.
// That test holds whatever the order of its filters, which differs between versions.
func (s *nodeSurvey) unexplained(v schedulerMessage) []reasonCount {
	var counts []reasonCount
	for _, c := range v.counts {
		ours := 0
		for reason, n := range s.failing {
			if accountsFor(reason, c) {
				ours += n
			}
		}
		if ours < max(c.nodes, 1) {
			counts = append(counts, c)
		}
	}
	return counts
}

// accountsFor allows for the versions that word a reason more broadly than we do.
func accountsFor(ours reason, theirs reasonCount) bool {
	switch {
	case ours.code == report.CodeResources:
		return ours == theirs.reason
	case ours == reasonCordon && theirs.reason == reasonTaint:
		return true
	case ours.code == report.CodePodAffinity && strings.Contains(theirs.text, "affinity/anti-affinity"):
		return true
	}
	return ours.code == theirs.reason.code
}
