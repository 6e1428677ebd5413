package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const timelineShown = 8

// nodeCase is what is known of one node, from a cluster or from an audit log.
type nodeCase struct {
	s *kube.Snapshot
	o Options
	a kube.Activity
	// node is the last state known, or nil if a log does not show it.
	node  *kube.Node
	ready kube.Readiness
	// past tells a log, in which whatever happened counts, however long ago.
	past bool
	platform
}

// Node says who writes a Node, what changes, and whether it matters. It also answers for a node that was seen deleted.
func Node(s *kube.Snapshot, name string, o Options) (Report, error) {
	n, deleted, _ := s.DeletedNode(name)
	if n == nil {
		var err error
		if n, err = FindNode(s, name); err != nil {
			return Report{}, err
		}
	}
	c := nodeCase{s: s, o: o, node: n, ready: readinessOf(s, n), platform: platformOf(s.Version, n)}
	c.a, _ = s.Journal.Activity(n.Ref(), s.Now.Add(-writeMemory))
	c.a.Deleted = deleted
	r := c.report()
	switch {
	case c.a.Since.IsZero():
		r.NotChecked = append(r.NotChecked, "writes and their rates: one look at a Node shows none. Ask the running bot, or use k8sdiag reconcile node/"+n.Name+" or k8sdiag audit")
	case !c.a.Audited:
		r.NotChecked = append(r.NotChecked, withoutAudit)
	}
	admitGaps(&r, s, kube.KindNode, kube.KindLease, kube.KindEvent)
	return r, nil
}

func (c *nodeCase) report() Report {
	outage, down := c.outage()
	pressure, pressed := c.pressure()
	cordon, cordoned := c.cordon()
	waste := wasteIn(&c.a, c.o, wasteful)
	fights := 0
	if len(waste) > 0 && waste[0].Code == CodeWriterFight {
		fights = 1
	}
	// What holds now comes before what is over, and trouble before waste.
	found := slices.Concat(c.flapping(), outage, pressure, c.badConditions(), waste[:fights], cordon, waste[fights:])
	switch {
	case down && c.ready.Flaps >= 2 && c.s.Now.Sub(c.downSince()) > settledDown:
		found[0], found[1] = found[1], found[0]
	case pressed && !down && c.ready.Flaps < 2:
		found = slices.Concat(pressure, outage, found[len(outage)+len(pressure):])
	case !cordoned && len(found) == len(cordon)+len(waste):
		found = slices.Concat(waste, cordon)
	}
	r := verdictReport(c.s, c.a.Object, slices.Concat(found, c.unexplainedTaints(len(found)), []explanation{c.steady()}))
	addLines(&r, "State", c.stateLines())
	addLines(&r, "Writers", writerLines(c.o, &c.a))
	if len(c.a.Groups) == 0 {
		addLines(&r, "Writers (hint: managedFields name programs, not users)", managerLines(&c.a))
	}
	addLines(&r, "Timeline", c.timeline())
	if down && !c.past && c.a.Deleted.IsZero() {
		r.Sections = append(r.Sections, nodeImpact(c.s, []string{c.node.Name}, c.o)...)
	}
	// A log has many nodes, and one version.
	if !c.past || verdictOpenings[r.Cause().Code] == "" {
		addLines(&r, "Version", c.lifeLines(c.s.Now))
	}
	return r
}

func (c *nodeCase) steady() explanation {
	e := steadyWrites(&c.a)
	switch {
	case !c.a.Deleted.IsZero():
		e.brief = "it was deleted at " + instant(c.a.Deleted)
	case c.ready.Joining:
		e.brief = "it has registered and is not ready yet"
		e.say("A new node is not ready until its kubelet and network plugin are up.")
	case len(c.a.Groups) == 0:
		e.brief, e.Message = "it is ready, under no pressure and not cordoned", "No trouble shows in its conditions."
		if c.a.Since.IsZero() {
			return e
		}
		e.say("No write was seen since %s.", instant(laterOf(c.a.Since, c.s.Now.Add(-writeMemory))))
	}
	return e
}

func (c *nodeCase) stateLines() []string {
	if c.node == nil || len(c.node.Conditions) == 0 {
		return nil
	}
	ready := c.node.Conditions.Get("Ready")
	lines := []string{"Ready is " + cmp.Or(ready.Status, "not reported")}
	if !ready.Since.IsZero() {
		lines[0] += " since " + instant(ready.Since)
	}
	if renewed, ok := c.s.Lease(c.node.Name); ok {
		lines = append(lines, fmt.Sprintf("Lease renewed %s ago (a kubelet renews it every 10s)", words.Duration(c.s.Now.Sub(renewed))))
	}
	var taints []string
	for _, t := range c.node.Taints {
		t.Value = c.o.Value(t.Value)
		taints = append(taints, t.ToString())
	}
	if len(taints) > 0 {
		lines = append(lines, "Taints: "+words.List(taints, 4))
	}
	return lines
}

func (c *nodeCase) timeline() []string {
	type entry struct {
		at   time.Time
		text string
	}
	var entries []entry
	for _, t := range c.ready.Transitions {
		entries = append(entries, entry{t.At, transitionText(t)})
	}
	for _, w := range c.a.Timeline {
		what := cmp.Or(changesText(c.o, w.Changes), writeClassNames[w.Class])
		if w.Writer.Name != "" {
			what += ", by " + writerText(c.o, w.Writer)
		}
		entries = append(entries, entry{w.At, what})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	var lines []string
	if earlier := len(entries) - timelineShown; earlier > 0 {
		entries, lines = entries[earlier:], []string{fmt.Sprintf("(%d earlier)", earlier)}
	}
	for _, e := range entries {
		lines = append(lines, instant(e.at)+"  "+e.text)
	}
	return lines
}

func transitionText(t kube.Transition) string {
	switch t.Status {
	case "True":
		return "Ready again"
	case "Unknown":
		return "Ready=Unknown: the kubelet fell silent"
	}
	return strings.TrimSuffix("Ready=False: "+excerpt(cmp.Or(t.Message, t.Reason), 120), ": ")
}
