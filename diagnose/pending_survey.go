package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"k8sdiag/kube"
)

// schedGroup is the nodes that fail a pod in the same ways.
type schedGroup struct {
	names []string
	// node is the one that comes closest to fitting, and failures are its own.
	node     *kube.Node
	failures []schedFailure
	distance int
	// shortfall is the share of its requests that node cannot give the pod.
	shortfall float64
}

// schedSurvey is the outcome of a trial on every node.
type schedSurvey struct {
	fitting []string
	// groups start with the closest. Their failures leave out those of the whole pod.
	groups []*schedGroup
	// failing counts the nodes that have each reason.
	failing map[schedReason]int
}

// survey tries every node, and lists each in the report.
func (t *schedTrial) survey(r *Report) *schedSurvey {
	s := &schedSurvey{failing: map[schedReason]int{}}
	groups := map[string]*schedGroup{}
	r.Nodes = make([]NodeResult, len(t.nodes))
	var key []byte
	for i, n := range t.nodes {
		failures := t.failures(n)
		r.Nodes[i] = NodeResult{Name: n.Name, Blockers: t.blockers(n, failures)}
		if len(failures) == 0 {
			s.fitting = append(s.fitting, n.Name)
			continue
		}
		for j, f := range failures {
			if j == 0 || f.reason() != failures[j-1].reason() {
				s.failing[f.reason()]++
			}
		}
		own := schedGroup{node: n}
		key = key[:0]
		for _, f := range failures[len(t.podWide):] {
			if schedMirrors(f, own.failures) {
				continue
			}
			own.failures, own.distance = append(own.failures, f), own.distance+f.distance()
			key = append(append(key, f.alike()...), 0)
			if short, ok := f.(schedShort); ok {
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
	slices.SortStableFunc(s.groups, func(a, b *schedGroup) int { return cmp.Or(a.compare(b), len(b.names)-len(a.names)) })
	return s
}

func (g *schedGroup) compare(other *schedGroup) int {
	return cmp.Or(g.distance-other.distance, cmp.Compare(g.shortfall, other.shortfall))
}

// candidates returns the nodes on which to look for a fix: one of each group, then a few more.
func (s *schedSurvey) candidates(snapshot *kube.Snapshot) []*kube.Node {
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
func (s *schedSurvey) unexplained(v schedVerdict) []schedCount {
	var counts []schedCount
	for _, c := range v.counts {
		ours := 0
		for reason, n := range s.failing {
			if schedAccountsFor(reason, c) {
				ours += n
			}
		}
		if ours < max(c.nodes, 1) {
			counts = append(counts, c)
		}
	}
	return counts
}

// schedAccountsFor allows for the versions that word a reason more broadly than we do.
func schedAccountsFor(ours schedReason, theirs schedCount) bool {
	switch {
	case ours.code == CodeResources:
		return ours == theirs.reason
	case ours == schedReasonCordon && theirs.reason == schedReasonTaint:
		return true
	case ours.code == CodePodAffinity && strings.Contains(theirs.text, "affinity/anti-affinity"):
		return true
	}
	return ours.code == theirs.reason.code
}
