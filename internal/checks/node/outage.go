package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/checks/fleet"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Outage explains nodes that are not ready, as one event: what they have in
// common, and what becomes of their pods. Its text changes only when the facts do.
func Outage(ctx context.Context, s *kube.Snapshot, nodes []*kube.Node, o report.Options) report.Report {
	if len(nodes) == 0 {
		e := report.Explain(report.CodeSteady, report.Confirmed, "no node is down", "No node is down.")
		return e.Report(s, kube.Ref{Kind: kube.KindNode}, "There is no outage")
	}
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b *kube.Node) int { return strings.Compare(a.Name, b.Name) })
	first := nodes[0]
	c := nodeCase{ctx: ctx, s: s, o: o, a: kube.Activity{Object: first.Ref()}, node: first, ready: readinessOf(s, first), platform: platformOf(s.Version, first)}
	var names []string
	var refs []kube.Ref
	for _, n := range nodes {
		names, refs = append(names, n.Name), append(refs, n.Ref())
	}
	var r report.Report
	if len(nodes) == 1 {
		e := c.downNow()
		lookPast(&e, c.sharedCause(first), 1)
		for _, flapping := range c.flapping() {
			e.Also = append(e.Also, flapping.Finding)
		}
		r = e.Report(s, first.Ref(), "Node "+first.Name+" is not ready")
	} else {
		e := c.sharedOutage(nodes)
		r = e.Report(s, first.Ref(), fmt.Sprintf("%d nodes (%s) are not ready", len(nodes), words.List(names, 3)))
	}
	r.Facts.Impact.Nodes = len(nodes)
	eviction.AfterNodeLoss(ctx, &r, s, names, o)
	change.Add(s, &r, refs, o)
	report.AdmitGaps(&r, s, kube.KindNode, kube.KindPod)
	return r
}

func (c *nodeCase) sharedOutage(nodes []*kube.Node) report.Explanation {
	const silence = "kubelet silent"
	byState := map[string][]string{}
	var states []string
	var first, last time.Time
	common := faultIn(c.node.Conditions.Get("Ready").Message)
	for _, n := range nodes {
		ready, state := n.Conditions.Get("Ready"), silence
		if ready.Status != "False" || faultIn(ready.Message).detail != common.detail {
			common = kubeletFault{}
		}
		if fault := faultIn(ready.Message); ready.Status == "False" && fault.detail != "" {
			state = fault.cause
		} else if ready.Status == "False" {
			state = "kubelet reports NotReady (" + report.Excerpt(cmp.Or(ready.Message, ready.Reason), 100) + ")"
		}
		if byState[state] == nil {
			states = append(states, state)
		}
		byState[state] = append(byState[state], n.Name)
		since := cmp.Or(ready.Since, n.Created)
		if last = inspect.Later(last, since); first.IsZero() || since.Before(first) {
			first = since
		}
	}
	silent := len(byState[silence])
	brief := fmt.Sprintf("%d have a silent kubelet and %d report NotReady", silent, len(nodes)-silent)
	switch silent {
	case len(nodes):
		brief = "their kubelets have fallen silent"
	case 0:
		brief = "their kubelets report NotReady"
		if common.detail != "" {
			brief = "their " + common.cause
		}
	}
	e := report.Explain(report.CodeOutage, report.Confirmed, brief, "%d of %d nodes stopped being ready within %s from %s: %s.",
		len(nodes), max(len(nodes), len(c.s.Nodes())), words.Duration(max(last.Sub(first), time.Second)), report.Instant(first), brief)
	for _, state := range states {
		e.Note("%s: %s", state, words.List(byState[state], 20))
	}
	e.Evidence = report.FirstLines(e.Evidence, 4, "reason")
	if common.detail != "" {
		c.explainFault(&e, common, nodes)
	} else if silent == len(nodes) {
		e.Detail = detailKubeletSilent
	}
	if cause := c.sharedCause(nodes...); cause != nil {
		e.Fixes = append(e.Fixes, c.kubeletSteps(silent > 0)...)
		lookPast(&e, cause, len(nodes))
		return e
	}
	// A kubelet that reports NotReady does reach the API server.
	if silent == len(nodes) && !slices.ContainsFunc(c.s.Nodes(), func(n *kube.Node) bool { return !inspect.Unreachable(n) }) {
		e.Say("No node is ready, which points at the path from the nodes to the API server rather than at the nodes.")
		e.Advise("Check the API server's load balancer, the network to it, and whether the kubelets' certificates have expired.")
	}
	if shared, label, up := c.sharedDomain(nodes); shared != "" && common.detail != detailNetworkNotReady {
		if !c.o.HideValues {
			e.Culprit = report.Culprit{Kind: report.KindNodeGroup, Name: c.o.Label(nodes[0], label)}
		}
		e.Brief += ", all in " + shared
		e.Say("All are in %s, which has %s still ready.", shared, words.Count(up, "node"))
		e.Advise("Look for one cause in " + shared + " before looking at single nodes: its network, power or a provider's incident.")
	}
	e.Fixes = append(e.Fixes, c.kubeletSteps(silent > 0)...)
	return e
}

// sharedDomain names the zone or pool of all the nodes, and counts its nodes that are ready.
func (c *nodeCase) sharedDomain(nodes []*kube.Node) (shared, label string, up int) {
	for _, domain := range fleet.Domains {
		value := nodes[0].Labels[domain.Label]
		if value == "" || slices.ContainsFunc(nodes, func(n *kube.Node) bool { return n.Labels[domain.Label] != value }) {
			continue
		}
		for _, n := range c.s.Nodes() {
			if n.Ready() && n.Labels[domain.Label] == value {
				up++
			}
		}
		return domain.Noun + " " + c.o.Value(value), domain.Label, up
	}
	return "", "", 0
}
