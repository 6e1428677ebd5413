package replicas

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Place adds to e that the replicas fail only on one architecture, on one node or in one zone, if they do.
// The more places of a kind there are, the likelier such a split is by chance, and the more pods it takes.
func (c *Comparison) Place(e *report.Explanation) {
	failing, well := len(c.failing), len(c.well)
	if arch, others := c.split(c.label(corev1.LabelArchStable, "beta.kubernetes.io/arch")); arch != "" {
		if failing+well < 3 {
			return
		}
		e.Say("It fails only on %s nodes, and is ready on %s.", arch, words.List(others, 3))
		if e.Detail == "" {
			e.Say("The image may not be built for %s.", arch)
			e.Advise("Build the image for " + arch + " too, or keep the pods off those nodes with a nodeSelector on " + corev1.LabelArchStable + ".")
		}
		qualify(e, "only on "+arch, DetailOneArchitecture, report.Culprit{})
		c.noteNumbers(e, "on "+arch)
		return
	}
	// A DaemonSet has one pod on each node, and nothing but the node tells them apart.
	lone := c.owner != nil && c.owner.DaemonSet != nil && well >= 4
	if node, _ := c.split(func(p *kube.Pod) string { return p.NodeName }); node != "" && (failing >= 2 && well >= 2 || lone) {
		qualify(e, "only on node "+node, DetailOneNode, report.BlameNode(node))
		e.Say("It fails only on node %s, and is ready on other nodes.", node)
		c.noteNumbers(e, "on "+node)
		e.Advise("Ask what is different about the node.", "k8sdiag node "+report.ShellQuote(node))
		return
	}
	if zone, _ := c.split(c.label(corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone)); zone != "" && failing >= 2 && well >= 2 && failing+well >= 5 {
		zone = c.o.Value(zone)
		qualify(e, "only in zone "+zone, DetailOneZone, report.Culprit{Kind: report.KindNodeGroup, Name: corev1.LabelTopologyZone + "=" + zone})
		e.Say("It fails only in zone %s, and is ready in other zones.", zone)
		c.noteNumbers(e, "in zone "+zone)
		e.Advise("Check the network of zone " + zone + ", and what the pods depend on there.")
	}
}

// split returns the one place of all failing replicas, and the places of those that are well, if none of them is there too.
func (c *Comparison) split(placeOf func(*kube.Pod) string) (place string, others []string) {
	place = placeOf(c.pod)
	for _, p := range c.well {
		others = append(others, placeOf(p))
	}
	others = report.Distinct(others)
	if len(others) == 0 || others[0] == "" || slices.Contains(others, place) ||
		slices.ContainsFunc(c.failing, func(p *kube.Pod) bool { return placeOf(p) != place }) {
		return "", nil
	}
	return place, others
}

func (c *Comparison) label(key, oldKey string) func(*kube.Pod) string {
	return func(p *kube.Pod) string {
		n := c.s.Node(p.NodeName)
		if n == nil {
			return ""
		}
		return cmp.Or(n.Labels[key], n.Labels[oldKey])
	}
}

func (c *Comparison) noteNumbers(e *report.Explanation, where string) {
	e.Note("of this revision's replicas, %d failing %s and %d ready elsewhere", len(c.failing), where, len(c.well))
}
