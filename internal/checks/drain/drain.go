// Package drain finds the drains that a PodDisruptionBudget holds up.
package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/probes"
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

// budgetHold is one budget with the pods that it holds on the node.
type budgetHold struct {
	budget *policyv1.PodDisruptionBudget
	pods   []*kube.Pod
	// rival is a second budget over the same pods, which makes every eviction fail.
	rival *policyv1.PodDisruptionBudget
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
	for _, d := range s.Departures(0) {
		if d.Pod.NodeName == n.Name && !inspect.BelongsToNode(d.Pod) {
			since = inspect.Later(since, d.At)
		}
	}
	e := explainHolds(ctx, s, n, holds, o)
	switch {
	case refusal != nil:
		e.Confidence = report.Confirmed
		e.Note("audit: an eviction by %s was refused with %d", report.Caller(refusal.Writer), refusal.Code)
	case inspect.NodeRemover(n) != "":
		e.Note("%s has tainted the node to remove it", inspect.NodeRemover(n))
	default:
		e.Note("the node is cordoned and only held pods are left; whether a drain is still running shows only in the audit log")
	}
	if inspect.NodeRemover(n) == "" {
		e.Advise("Or give up the drain.", o.Kubectl("", "uncordon", n.Name))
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
		e := holds[key].explain(ctx, s, n, o)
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

func (h *budgetHold) explain(ctx context.Context, s *kube.Snapshot, n *kube.Node, o report.Options) report.Explanation {
	b := h.budget
	name := o.Name(kube.Ref{Kind: kube.KindPodDisruptionBudget, Namespace: b.Namespace, Name: b.Name})
	e := report.Explain(report.CodeDrainBlocked, report.Inferred, name+" allows no eviction", "The drain of %s is held up by %s", n.Name, name)
	if !o.Sees(b.Namespace) {
		e.Message += "."
		return e
	}
	e.Culprit = report.Culprit{Kind: kube.KindPodDisruptionBudget, Namespace: b.Namespace, Name: b.Name}
	owner, held := s.TopOwner(h.pods[0]), words.Count(len(h.pods), "pod")
	if h.rival != nil {
		e.Message += fmt.Sprintf(": %s also selects %s of %s, and the Eviction API refuses any pod that has two budgets.", h.rival.Name, held, owner)
		e.Advise("Narrow the selector of one of the two budgets, or delete one.", o.Kubectl(b.Namespace, "get", "pdb", b.Name, h.rival.Name, "-o", "yaml"))
		return e
	}
	rule := "minAvailable " + b.Spec.MinAvailable.String()
	if b.Spec.MaxUnavailable != nil {
		rule = "maxUnavailable " + b.Spec.MaxUnavailable.String()
	}
	e.Message += fmt.Sprintf(" (%s), which holds %s of %s: it needs %d healthy and has %d of %d.", rule, held, owner, b.Status.DesiredHealthy, b.Status.CurrentHealthy, b.Status.ExpectedPods)
	if b.Status.DesiredHealthy < b.Status.ExpectedPods {
		var unready []*kube.Pod
		for p := range s.PodsIn(b.Namespace) {
			if !inspect.Leaving(p) && !p.Ready() && inspect.BudgetSelects(b, p) {
				unready = append(unready, p)
			}
		}
		if trouble := probes.Troubles(ctx, s, unready, o); len(trouble) > 0 {
			e.Note("%s", trouble[0].Line())
			e.Fixes, e.WithAge = trouble[0].FirstFix(), trouble[0].WithAge()
		}
		e.Advise("The drain goes on by itself once the budget's other pods are ready.")
		return e
	}
	e.Say("Even with every pod healthy it allows no eviction.")
	if w := s.Workload(owner); w != nil && (w.Deployment != nil || w.StatefulSet != nil) && b.Spec.MinAvailable != nil && b.Spec.MinAvailable.StrVal == "" {
		e.Advise("Add a replica, if the workload can run one more.", o.Kubectl(b.Namespace, "scale", report.KubectlTarget(owner),
			fmt.Sprintf("--replicas=%d", inspect.Replicas(w)+int(b.Status.DesiredHealthy-b.Status.ExpectedPods)+1)))
	}
	e.Advise("Let the budget allow one pod to be down.",
		o.Kubectl(b.Namespace, "patch", "pdb/"+b.Name, "--type=merge", "-p", `{"spec":{"minAvailable":null,"maxUnavailable":1}}`))
	return e
}

// budgetHolds mirrors the Eviction API, which lets an unready pod go while the budget is met.
func budgetHolds(b *policyv1.PodDisruptionBudget, p *kube.Pod) bool {
	if b.Status.DisruptionsAllowed > 0 {
		return false
	}
	policy := b.Spec.UnhealthyPodEvictionPolicy
	met := b.Status.CurrentHealthy >= b.Status.DesiredHealthy && b.Status.DesiredHealthy > 0
	return p.Ready() || !met && (policy == nil || *policy != policyv1.AlwaysAllow)
}
