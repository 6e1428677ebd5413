// Package drain finds the drains that a PodDisruptionBudget holds up.
package drain

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// BlockedDrain is a node that a PodDisruptionBudget keeps from being emptied.
type BlockedDrain struct {
	Node string
	// Since is when the drain last made progress, or began.
	Since  time.Time
	Report report.Report
}

// BlockedDrains finds the cordoned nodes whose pods a budget holds. A cordon
// alone is no drain: it takes a refused eviction in the audit log, an
// autoscaler's taint, or a node on which only held pods are left.
func BlockedDrains(ctx context.Context, s *kube.Snapshot, o report.Options) []BlockedDrain {
	var blocked []BlockedDrain
	for _, n := range s.Nodes() {
		if ctx.Err() != nil {
			break
		}
		if b, ok := blockageOf(ctx, s, n, o); ok {
			r := b.Report(s, n.Ref(), "Node "+n.Name+" cannot be drained")
			r.Facts.Impact = report.Impact{Nodes: 1, Pods: b.pods}
			blocked = append(blocked, BlockedDrain{Node: n.Name, Since: b.since, Report: r})
		}
	}
	return blocked
}

// Blocked explains the drain of one node, if BlockedDrains would list it.
func Blocked(ctx context.Context, s *kube.Snapshot, n *kube.Node, o report.Options) (report.Explanation, bool) {
	b, ok := blockageOf(ctx, s, n, o)
	return b.Explanation, ok
}

type blockage struct {
	report.Explanation
	since time.Time
	pods  int
}

func blockageOf(ctx context.Context, s *kube.Snapshot, n *kube.Node, o report.Options) (blockage, bool) {
	if !n.Unschedulable && inspect.NodeRemover(n) == "" {
		return blockage{}, false
	}
	holds := map[string]*budgetHold{}
	var refusal *kube.Removal
	since, free := inspect.CordonTime(s, n), 0
	for _, p := range s.PodsOn(n.Name) {
		if inspect.Leaving(p) || inspect.BelongsToNode(p) {
			continue
		}
		budgets := inspect.Budgets(s, p)
		if p.Phase == corev1.PodPending || len(budgets) == 0 || len(budgets) == 1 && !budgetHolds(budgets[0], p) {
			free++
			continue
		}
		key := p.Namespace + "/" + budgets[0].Name
		if holds[key] == nil {
			holds[key] = &budgetHold{budget: budgets[0]}
		}
		holds[key].pods = append(holds[key].pods, p)
		if len(budgets) > 1 {
			holds[key].rival = budgets[1]
		}
		since = inspect.Later(since, inspect.Later(p.Created, budgets[0].CreationTimestamp.Time))
		for _, r := range s.Journal.Removals(p.Ref()) {
			if r.Eviction && r.Code >= 429 && !r.At.Before(since.Add(-inspect.EventLag)) {
				refusal = &r
			}
		}
	}
	if len(holds) == 0 || refusal == nil && inspect.NodeRemover(n) == "" && (free > 0 || !n.Ready()) {
		return blockage{}, false
	}
	for d := range s.EachDeparture(0) {
		if d.Pod.NodeName == n.Name && !inspect.BelongsToNode(d.Pod) {
			since = inspect.Later(since, d.At)
		}
	}
	e := explainHolds(ctx, s, n, holds, o)
	switch {
	case refusal != nil:
		e.Confidence = report.Confirmed
		e.Note("audit: an eviction by %s was refused with %d", writers.Name(o, refusal.Writer), refusal.Code)
	case inspect.NodeRemover(n) != "":
		e.Note("%s has tainted the node to remove it", inspect.NodeRemover(n))
	default:
		e.Note("the node is cordoned and only held pods are left; whether a drain is still running shows only in the audit log")
	}
	if inspect.NodeRemover(n) == "" && !inspect.ControlPlaneNode(n) {
		e.Offer(patch.Uncordon(n.Name, "Or give up the drain.", o).GivingUp("The work on the node for which it was drained."))
	}
	b := blockage{Explanation: e, since: since}
	for _, hold := range holds {
		b.pods += len(hold.pods)
	}
	return b, true
}

func explainHolds(ctx context.Context, s *kube.Snapshot, n *kube.Node, holds map[string]*budgetHold, o report.Options) report.Explanation {
	var all report.Explanation
	keys := slices.Sorted(maps.Keys(holds))
	for i, key := range keys[:min(len(keys), 4)] {
		e := holds[key].explain(ctx, s, "The drain of "+n.Name+" is held up by", o)
		if i == 0 {
			all = e
			continue
		}
		all.Also = append(all.Also, e.Finding)
		all.Fixes = append(all.Fixes, e.Fixes[:min(len(e.Fixes), 1)]...)
	}
	if len(keys) > 4 {
		all.Note("%s hold pods there too", words.Count(len(keys)-4, "more budget"))
	}
	return all
}
