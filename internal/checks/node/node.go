// Package node explains a node: its outages, pressure and cordons, and who writes it.
package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/drain"
	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/checks/writes"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const timelineShown = 8

// nodeCase is what is known of one node, from a cluster or from an audit log.
type nodeCase struct {
	ctx context.Context
	s   *kube.Snapshot
	o   report.Options
	a   kube.Activity
	// node is the last state known, or nil if a log does not show it.
	node  *kube.Node
	ready kube.Readiness
	// fromLog is set for an audit log, in which whatever happened counts, however long ago.
	fromLog bool
	platform
}

// Node says who writes a Node, what changes, and whether it matters. It also answers for a node that was seen deleted.
func Node(ctx context.Context, s *kube.Snapshot, n *kube.Node, o report.Options) report.Report {
	_, deleted, _ := s.DeletedNode(n.Name)
	c := nodeCase{ctx: ctx, s: s, o: o, node: n, ready: readinessOf(s, n), platform: platformOf(s.Version, n)}
	c.a, _ = s.Journal.Activity(n.Ref(), s.Now.Add(-writes.Window))
	c.a.Deleted = deleted
	r := c.report()
	switch {
	case c.a.Since.IsZero():
		report.Admit(&r, report.Gap{Source: report.SourceWrites, Reason: report.Unread}, "writes and their rates: one look at a Node shows none. Ask the running bot, or use k8sdiag reconcile node/"+n.Name+" or k8sdiag audit"+c.freshStatusHint())
	case !c.a.Audited:
		report.Admit(&r, report.NoAudit, writes.WithoutAudit)
	}
	change.Add(s, &r, nil, o)
	report.AdmitGaps(&r, s, kube.KindNode, kube.KindLease, kube.KindEvent)
	if n.Unschedulable {
		report.AdmitGaps(&r, s, kube.KindPodDisruptionBudget)
	}
	return r
}

// Trouble explains a node's pressure, flapping or condition, which code picks, and nothing else about it.
func Trouble(ctx context.Context, s *kube.Snapshot, n *kube.Node, code report.Code, o report.Options) report.Report {
	c := nodeCase{ctx: ctx, s: s, o: o, node: n, ready: readinessOf(s, n), platform: platformOf(s.Version, n)}
	c.a.Object = n.Ref()
	found, _ := c.pressure()
	down := false
	if code == report.CodeFlapping {
		found, down = c.outage()
		found = slices.Concat(c.flapping(), found)
	}
	if code == report.CodeNodeCondition {
		found = slices.Concat(c.withSharedCause(nil, false), c.badConditions())
	}
	if len(found) == 0 {
		return Node(ctx, s, n, o)
	}
	r := writes.Verdict(s, n.Ref(), found)
	r.Facts.Impact.Nodes = 1
	if code == report.CodeFlapping {
		c.addState(&r)
		report.AddLines(&r, "Timeline", c.timeline())
	}
	if down {
		eviction.AfterNodeLoss(ctx, &r, s, []string{n.Name}, o)
	}
	report.AdmitGaps(&r, s, kube.KindNode, kube.KindEvent)
	return r
}

// Logged is Node for what an audit log shows of one. The snapshot gives only the time.
func Logged(ctx context.Context, s *kube.Snapshot, a kube.Activity, o report.Options) report.Report {
	c := nodeCase{ctx: ctx, s: s, o: o, a: a, node: a.Node, ready: a.Readiness, fromLog: true, platform: platformOf(a.Version, a.Node)}
	c.ready.Joining = c.ready.Joining && (c.node == nil || s.Now.Sub(c.node.Created) < joinTimeout || !a.Deleted.IsZero())
	return c.report()
}

func (c *nodeCase) report() report.Report {
	outage, down := c.outage()
	outage = c.withSharedCause(outage, down)
	pressure, pressed := c.pressure()
	cordon, cordoned := c.cordon()
	waste := writes.Waste(&c.a, c.o)
	fights := 0
	if len(waste) > 0 && waste[0].Code == report.CodeWriterFight {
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
	if blocked, ok := c.blockedDrain(); ok {
		for i := range found {
			if found[i].Code == report.CodeCordoned {
				found[i].Fixes = nil // giving up the drain is the last of its fixes
			}
		}
		found = slices.Insert(found, inspect.OneIf(down || pressed || c.ready.Flaps >= 2), blocked)
	}
	// Pods that cannot start now matter more than anything but pressure.
	found = slices.Insert(found, inspect.OneIf(pressed), c.stalled()...)
	r := writes.Verdict(c.s, c.a.Object, slices.Concat(found, c.unexplainedTaints(len(found)), []report.Explanation{c.steady()}))
	r.Facts.Impact.Nodes = 1
	c.addState(&r)
	report.AddLines(&r, "Writers", writers.Lines(c.o, &c.a))
	if len(c.a.Groups) == 0 {
		report.AddLines(&r, "Writers (hint: managedFields name programs, not users)", writers.ManagerLines(&c.a))
	}
	report.AddLines(&r, "Timeline", c.timeline())
	if down && !c.fromLog && c.a.Deleted.IsZero() {
		eviction.AfterNodeLoss(c.ctx, &r, c.s, []string{c.node.Name}, c.o)
	} else if !c.fromLog {
		eviction.NameRecent(c.ctx, &r, c.s, c.node.Name, c.o)
	}
	// A log has many nodes, and one version.
	if !c.fromLog || writes.IsProblem(r.Cause().Code) {
		report.AddLines(&r, "Version", c.endOfLifeLines(c.s.Now))
	}
	return r
}

func (c *nodeCase) blockedDrain() (report.Explanation, bool) {
	if c.fromLog || !c.a.Deleted.IsZero() {
		return report.Explanation{}, false
	}
	return drain.Blocked(c.ctx, c.s, c.node, c.o)
}

func (c *nodeCase) steady() report.Explanation {
	e := writes.Steady(&c.a)
	switch {
	case !c.a.Deleted.IsZero():
		e.Brief = "it was deleted at " + report.Instant(c.a.Deleted)
	case c.ready.Joining:
		e.Brief = "it has registered and is not ready yet"
		e.Say("A new node is not ready until its kubelet and network plugin are up.")
	case len(c.a.Groups) == 0:
		e.Brief, e.Message = "it is ready, under no pressure and not cordoned", "No trouble shows in its conditions."
		if c.a.Since.IsZero() {
			return e
		}
		e.Say("No write was seen since %s.", report.Instant(inspect.Later(c.a.Since, c.s.Now.Add(-writes.Window))))
		e.WithAge = []string{e.Message}
	}
	return e
}

func (c *nodeCase) addState(r *report.Report) {
	if c.node == nil || len(c.node.Conditions) == 0 {
		return
	}
	ready := c.node.Conditions.Get("Ready")
	lines := []string{"Ready is " + cmp.Or(ready.Status, "not reported")}
	if !ready.Since.IsZero() {
		lines[0] += " since " + report.Instant(ready.Since)
	}
	if renewed, ok := c.s.Lease(c.node.Name); ok {
		lines = append(lines, report.WithAge(r, "Lease renewed "+words.Duration(c.s.Now.Sub(renewed))+" ago (a kubelet renews it every "+words.Duration(c.leaseInterval())+")"))
	}
	var taints []string
	for _, t := range c.node.Taints {
		taints = append(taints, c.o.Taint(&t))
	}
	if len(taints) > 0 {
		lines = append(lines, "Taints: "+words.List(taints, 4))
	}
	report.AddLines(r, "State", lines)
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
		what := cmp.Or(writers.Changes(c.o, w.Changes), writers.ClassNames[w.Class])
		if w.Writer.Name != "" {
			what += ", by " + writers.Name(c.o, w.Writer)
		}
		entries = append(entries, entry{w.At, what})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	var lines []string
	if earlier := len(entries) - timelineShown; earlier > 0 {
		entries, lines = entries[earlier:], []string{fmt.Sprintf("(%d earlier)", earlier)}
	}
	for _, e := range entries {
		lines = append(lines, report.Instant(e.at)+"  "+e.text)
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
	return strings.TrimSuffix("Ready=False: "+report.Excerpt(cmp.Or(t.Message, t.Reason), 120), ": ")
}
