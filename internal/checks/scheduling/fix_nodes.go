package scheduling

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

func reportsFault(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable && inspect.TaintState(taint.Key) != ""
}

func notReady(n *kube.Node) bool {
	status := n.Conditions.Get("Ready").Status
	return status == "False" || status == "Unknown"
}

// ailment says what is wrong with a node, or "". The taint for a condition may not have come yet.
func (t *trial) ailment(n *kube.Node) string {
	for i, taint := range n.Taints {
		if reportsFault(taint) && inspect.KeepsOff(t.pod.Spec.Tolerations, &n.Taints[i]) {
			return inspect.TaintState(taint.Key)
		}
	}
	// A pod that tolerates this state is made for it, as a network plugin's is.
	if notReady(n) && inspect.KeepsOff(t.pod.Spec.Tolerations, &corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}) {
		return inspect.TaintState(corev1.TaintNodeNotReady)
	}
	// The scheduler ignores such a condition, but it is probably why the node is cordoned.
	if bad := inspect.BadConditions(n); n.Unschedulable && len(bad) > 0 {
		return "it is cordoned, and has the condition " + bad[0].Type
	}
	return ""
}

// departing reports a node that is being removed, and will not come back.
func (c *cluster) departing(n *kube.Node) bool {
	return c.drained[n.Name] || !n.Deleting.IsZero() || n.Unschedulable && slices.ContainsFunc(inspect.NodeEvents(c.s, n.Name), inspect.SpotNotice) || slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool {
		return taint.Key == "ToBeDeletedByClusterAutoscaler" || strings.HasPrefix(taint.Key, "karpenter.sh/disrupt") ||
			strings.HasPrefix(taint.Key, "aws-node-termination-handler/") || taint.Key == "cloud.google.com/impending-node-termination"
	})
}

func liftCordon(n *kube.Node) {
	n.Unschedulable = false
	n.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable })
}

// recovered returns n as it is once it is well, and the work on it is over.
func (t *trial) recovered(n *kube.Node) *kube.Node {
	well := *n
	well.Taints = slices.DeleteFunc(slices.Clone(n.Taints), reportsFault)
	if !t.cordonedForGood(n) {
		liftCordon(&well)
	}
	return &well
}

// endingOn lists the pods that hold a place on n only until its kubelet has stopped them.
func (c *cluster) endingOn(n *kube.Node) (ending []*kube.Pod) {
	for p := range c.podsOn(n.Name) {
		if !p.Deleting.IsZero() {
			ending = append(ending, p)
		}
	}
	return ending
}

// fitsOnceBack reports whether the pod fits n once it has recovered, and has ended the pods that wait for that.
func (t *trial) fitsOnceBack(n *kube.Node) bool {
	ending, well := t.endingOn(n), t.recovered(n)
	failures := t.failures(well, ending...)
	// Under nodeTaintsPolicy Honor a node's recovery changes which domains count, which takes a new trial.
	recount := slices.ContainsFunc(t.pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return (&spreadConstraint{TopologySpreadConstraint: c}).honoursTaints()
	})
	if recount && !slices.ContainsFunc(failures, func(f failure) bool { return f.reason() != reasonSpread }) {
		failures = t.try(t.pod, overrides{nodes: map[string]*kube.Node{n.Name: well}}).failures(well, ending...)
	}
	return len(failures) == 0
}

// restoreNodes is the fix where the pod would fit a node but for that node's state.
// To lift a healthy worker's cordon is an edit, which the search finds.
func (t *trial) restoreNodes() (report.Fix, bool) {
	const enough = 50
	var ailing, leaving, paused []*kube.Node
	for _, n := range t.nodes {
		if t.ctx.Err() != nil || len(ailing)+len(leaving) == enough {
			break
		}
		ails := t.ailment(n) != ""
		switch closed := n.Unschedulable && (inspect.ControlPlaneNode(n) || inspect.Maintainer(n) != "" || t.departing(n)); {
		case !ails && !closed, !t.fitsOnceBack(n):
		case t.drained[n.Name]:
		case t.departing(n):
			leaving = append(leaving, n)
		case ails:
			ailing = append(ailing, n)
		default:
			paused = append(paused, n)
		}
	}
	switch {
	case len(ailing) > 0:
		return t.repair(ailing), true
	case len(leaving) > 0:
		n := leaving[0]
		return report.Advice(fmt.Sprintf("Add a node in place of %s, which would fit the pod but is being removed.%s", n.Name, t.howToGrow(n.Labels))).As(report.FixRestore), true
	case len(paused) > 0 && inspect.Maintainer(paused[0]) != "":
		n := paused[0]
		return report.Advice("Wait for " + inspect.Maintainer(n) + ", which is at work on " + n.Name + " and then lifts its cordon. The pod fits there.").As(report.FixWait), true
	case len(paused) > 0:
		return t.awaitControlPlane(paused[0]), true
	}
	return report.Fix{}, false
}

// repair words the return of nodes, any of which would fit the pod.
func (t *trial) repair(nodes []*kube.Node) report.Fix {
	n := nodes[0]
	fix := report.Advice("Repair or replace "+n.Name+": "+t.ailment(n)+".", t.o.Kubectl("", "describe", "node", n.Name)).As(report.FixRestore)
	if i := slices.IndexFunc(n.Taints, reportsFault); i >= 0 {
		fix, _ = t.advice(tainted{taint: &n.Taints[i]}, n)
	}
	fix.Description += " The pod fits there as it is"
	if n.Unschedulable && !inspect.ControlPlaneNode(n) {
		fix.Description += ", once the cordon is lifted too"
	}
	var others []string
	for _, other := range nodes[1:] {
		others = append(others, other.Name)
	}
	if len(others) > 0 {
		fix.Description += "; bringing back " + words.List(others, 3) + " would do as well"
	}
	fix.Description += "."
	return fix
}

// awaitControlPlane stands before any fix that would lift the cordon of a control-plane node.
func (t *trial) awaitControlPlane(n *kube.Node) report.Fix {
	return report.Advice("Find out who cordoned "+n.Name+", and let them finish. It runs the control plane, so its cordon is theirs to lift.",
		t.o.Kubectl("", "describe", "node", n.Name)).As(report.FixWait)
}

// bringBack is the repair of a node as a step of a plan, for a pod that also has a slip.
func (t *trial) bringBack(n *kube.Node) patch.Edit {
	well := t.recovered(n)
	return patch.Edit{
		Verb: "bring", What: n.Name + " back", Kind: report.FixRestore, Cost: patch.CostModest,
		Assumes: report.Sentence("the pod waits for " + n.Name + " until then: " + t.ailment(n)),
		Node:    func(n *kube.Node) { *n = *well },
	}
}

// repairFitting is the fix for a pod that fits only nodes which are down, and have yet to be tainted for it.
func (t *trial) repairFitting(survey *nodeSurvey) []report.Fix {
	var nodes []*kube.Node
	for _, name := range survey.fitting {
		n := t.s.Node(name)
		if t.ailment(n) == "" {
			return nil
		}
		nodes = append(nodes, n)
	}
	return []report.Fix{t.repair(nodes)}
}
