package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// BlockedDrain is a node that a PodDisruptionBudget keeps from being emptied.
type BlockedDrain struct {
	Node string
	// Since is when the drain last made progress, or began.
	Since  time.Time
	Report Report
}

// BlockedDrains finds the cordoned nodes whose pods a budget holds. A cordon
// alone is no drain: it takes a refused eviction in the audit log, an
// autoscaler's taint, or a node on which only held pods are left.
func BlockedDrains(s *kube.Snapshot, o Options) []BlockedDrain {
	var blocked []BlockedDrain
	for _, n := range s.Nodes() {
		if n.Unschedulable || nodeRemover(n) != "" {
			if drain, ok := blockedDrain(s, n, o); ok {
				blocked = append(blocked, drain)
			}
		}
	}
	return blocked
}

// drainHold is one budget with the pods that it holds on the node.
type drainHold struct {
	budget *policyv1.PodDisruptionBudget
	pods   []*kube.Pod
	// rival is a second budget over the same pods, which makes every eviction fail.
	rival *policyv1.PodDisruptionBudget
}

func blockedDrain(s *kube.Snapshot, n *kube.Node, o Options) (BlockedDrain, bool) {
	holds := map[string]*drainHold{}
	var refusal *kube.Removal
	since, free := cordonTime(s, n), 0
	for _, p := range s.PodsOn(n.Name) {
		if podIsLeaving(p) || podBelongsToNode(p) {
			continue
		}
		budgets := budgetsOfPod(s, p)
		if p.Phase == corev1.PodPending || len(budgets) == 0 || len(budgets) == 1 && !budgetHolds(budgets[0], p) {
			free++
			continue
		}
		key := p.Namespace + "/" + budgets[0].Name
		if holds[key] == nil {
			holds[key] = &drainHold{budget: budgets[0]}
		}
		holds[key].pods = append(holds[key].pods, p)
		if len(budgets) > 1 {
			holds[key].rival = budgets[1]
		}
		since = laterOf(since, laterOf(p.Created, budgets[0].CreationTimestamp.Time))
		for _, r := range s.Journal.Removals(p.Ref()) {
			if r.Eviction && r.Code >= 429 && !r.At.Before(since.Add(-exitLag)) {
				refusal = &r
			}
		}
	}
	if len(holds) == 0 || refusal == nil && nodeRemover(n) == "" && (free > 0 || !n.Ready()) {
		return BlockedDrain{}, false
	}
	for _, d := range s.Departures(0) {
		if d.Pod.NodeName == n.Name && !podBelongsToNode(d.Pod) {
			since = laterOf(since, d.At)
		}
	}
	e := explainHolds(s, n, holds, o)
	switch {
	case refusal != nil:
		e.Confidence = Confirmed
		e.note("audit: an eviction by %s was refused with %d", auditedCaller(refusal.Writer), refusal.Code)
	case nodeRemover(n) != "":
		e.note("%s has tainted the node to remove it", nodeRemover(n))
	default:
		e.note("the node is cordoned and only held pods are left; whether a drain is still running shows only in the audit log")
	}
	if nodeRemover(n) == "" {
		e.advise("Or give up the drain.", o.Kubectl("", "uncordon", n.Name))
	}
	return BlockedDrain{Node: n.Name, Since: since, Report: e.report(s, n.Ref(), "Node "+n.Name+" cannot be drained")}, true
}

func explainHolds(s *kube.Snapshot, n *kube.Node, holds map[string]*drainHold, o Options) explanation {
	var all explanation
	keys := slices.Sorted(maps.Keys(holds))
	for i, key := range keys[:min(len(keys), 4)] {
		e := holds[key].explain(s, n, o)
		if i == 0 {
			all = e
			continue
		}
		all.also = append(all.also, e.Finding)
		all.fixes = append(all.fixes, e.fixes[:min(len(e.fixes), 1)]...)
	}
	if len(keys) > 4 {
		all.note("%s hold pods there too", words.Count(len(keys)-4, "more budget"))
	}
	return all
}

func (h *drainHold) explain(s *kube.Snapshot, n *kube.Node, o Options) explanation {
	b := h.budget
	name := o.Name(kube.Ref{Kind: kube.KindPodDisruptionBudget, Namespace: b.Namespace, Name: b.Name})
	e := explained(CodeDrainBlocked, Inferred, name+" allows no eviction", "The drain of %s is held up by %s", n.Name, name)
	if !o.Sees(b.Namespace) {
		e.Message += "."
		return e
	}
	owner, held := s.TopOwner(h.pods[0]), words.Count(len(h.pods), "pod")
	if h.rival != nil {
		e.Message += fmt.Sprintf(": %s also selects %s of %s, and the Eviction API refuses any pod that has two budgets.", h.rival.Name, held, owner)
		e.advise("Narrow the selector of one of the two budgets, or delete one.", o.Kubectl(b.Namespace, "get", "pdb", b.Name, h.rival.Name, "-o", "yaml"))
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
			if !podIsLeaving(p) && !p.Ready() && budgetSelects(b, p) {
				unready = append(unready, p)
			}
		}
		if trouble := troubleOfPods(s, unready, o); len(trouble) > 0 {
			e.note("%s", trouble[0].line())
			e.fixes = trouble[0].firstFix()
		}
		e.advise("The drain goes on by itself once the budget's other pods are ready.")
		return e
	}
	e.say("Even with every pod healthy it allows no eviction.")
	if w := s.Workload(owner); w != nil && (w.Deployment != nil || w.StatefulSet != nil) && b.Spec.MinAvailable != nil && b.Spec.MinAvailable.StrVal == "" {
		e.advise("Add a replica, if the workload can run one more.", o.Kubectl(b.Namespace, "scale", kubectlTarget(owner),
			fmt.Sprintf("--replicas=%d", replicasOf(w)+int(b.Status.DesiredHealthy-b.Status.ExpectedPods)+1)))
	}
	e.advise("Let the budget allow one pod to be down.",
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

func budgetSelects(b *policyv1.PodDisruptionBudget, p *kube.Pod) bool {
	return selectorPicks(b.Spec.Selector, p.Labels)
}

func selectorPicks(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(set))
}

func budgetsOfPod(s *kube.Snapshot, p *kube.Pod) []*policyv1.PodDisruptionBudget {
	return slices.DeleteFunc(slices.Clone(s.Budgets(p.Namespace)), func(b *policyv1.PodDisruptionBudget) bool { return !budgetSelects(b, p) })
}

// cordonTime is when the node was closed to new pods, or zero if nothing says.
func cordonTime(s *kube.Snapshot, n *kube.Node) time.Time {
	for _, taint := range n.Taints {
		if seconds, err := strconv.ParseInt(taint.Value, 10, 64); err == nil && taint.Key == "ToBeDeletedByClusterAutoscaler" {
			return time.Unix(seconds, 0)
		}
		if taint.Key == corev1.TaintNodeUnschedulable && taint.TimeAdded != nil {
			return taint.TimeAdded.Time
		}
	}
	if e := newestEvent(eventsOfNode(s, n.Name), reasonIs("NodeNotSchedulable", "DisruptionTerminating")); e != nil {
		return e.Last
	}
	return n.Deleting
}
