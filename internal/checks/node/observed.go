package node

import (
	"context"
	"slices"
	"time"

	"k8sdiag/internal/checks/writes"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Reconcile is writes.Reconcile, led for a Node by its outages: they say more than that no write repeats.
func Reconcile(ctx context.Context, seen kube.Observation, o report.Options) report.Report {
	i := slices.IndexFunc(seen.Objects, func(object kube.ObservedObject) bool { return object.Object == seen.Target })
	if seen.Target.Kind != kube.KindNode || i < 0 || seen.Length == 0 {
		return writes.Reconcile(ctx, seen, o)
	}
	a := seen.Objects[i].Activity
	c := nodeCase{
		ctx: ctx, s: kube.NewSnapshot(seen.Cluster, seen.Start.Add(seen.Length)), o: o,
		a: a, node: a.Node, ready: a.Readiness, fromLog: true, platform: platformOf(a.Version, a.Node),
	}
	outage, _ := c.outage()
	health := slices.Concat(c.flapping(), outage)
	if len(health) == 0 {
		health = c.earlierOutage()
	}
	return writes.Reconcile(ctx, seen, o, health...)
}

// earlierOutage explains a node that came back shortly before it was watched.
func (c *nodeCase) earlierOutage() []report.Explanation {
	if c.node == nil || !c.node.Ready() {
		return nil
	}
	back := c.node.Conditions.Get("Ready").Since
	age := back.Sub(c.node.Created)
	// A new node's Ready condition changes alone. After a silence all of them do.
	wasSilent := age > time.Minute && c.node.Conditions.Get("MemoryPressure").Since.Equal(back)
	if c.s.Now.Sub(back) > kube.FlapWindow || age < joinTimeout && !wasSilent {
		return nil
	}
	e := report.Explain(report.CodeOutage, report.Inferred, "it stayed ready, but had an outage shortly before",
		"It has been ready only since %s. A watch does not show how many outages came before that.", report.Instant(back))
	e.Advise("Count its outages from its events, with k8sdiag node " + c.node.Name + ".")
	return []report.Explanation{e}
}

// freshStatusHint is all that one look can say of the kubelet's pace: a status that was posted just now, with no condition changing.
func (c *nodeCase) freshStatusHint() string {
	posted := c.node.Heartbeat
	if !c.s.Live || c.s.Now.Sub(posted) > blink || slices.ContainsFunc(c.node.Conditions, func(condition kube.Condition) bool { return !condition.Since.Before(posted) }) {
		return ""
	}
	return ". Its status was posted seconds ago: if that is so at every look, the kubelet's nodeStatusReportFrequency is short, or follows its nodeStatusUpdateFrequency"
}
