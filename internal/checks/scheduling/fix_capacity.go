package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// newNodeName is one that no real node can have.
const newNodeName = "(new)"

const computeTypeLabel = "eks.amazonaws.com/compute-type"

// newNode is a node that could be added: one like an existing node, but for its size and the taints that it must not have.
type newNode struct {
	like            *kube.Node
	larger, without []string
	// slips are corrections that the pod needs on that node too.
	slips  []string
	worker bool
}

func (c newNode) changes() int { return len(c.larger) + 2*len(c.without) + 4*inspect.OneIf(c.worker) }

// addCapacity says which new node would take the pod. It has nothing for a pod that is tied to its node, as a DaemonSet's is.
func (t *trial) addCapacity(survey *nodeSurvey) (report.Fix, bool) {
	var choices []newNode
	for _, n := range survey.candidates(t.s) {
		if choice, ok := t.modelOn(n); ok {
			choices = append(choices, choice)
		}
	}
	if len(choices) == 0 {
		return report.Fix{}, false
	}
	c := slices.MinFunc(choices, func(a, b newNode) int { return cmp.Compare(a.changes(), b.changes()) })
	size := ""
	if len(c.larger) > 0 {
		size = " with " + words.List(c.larger, 4) + " allocatable"
	}
	var text string
	switch {
	case c.worker:
		text = "Add a worker node" + size + ": " + c.like.Name + " is kept for the control plane."
	case len(c.without) > 0:
		text = fmt.Sprintf("Add a node%s that does not have the taint %s, or ask its owner whether it should still be on %s.", size, words.List(c.without, 3), c.like.Name)
	case size != "":
		text = "Add a node" + size + ", if the pod needs that much: none that it may use is so large."
	case t.drained[c.like.Name] && len(t.drained) > 1:
		text = "Add nodes like " + c.like.Name + " to take the place of the drained ones." + t.howToGrow(c.like.Labels)
	case t.drained[c.like.Name]:
		text = "Add a node like " + c.like.Name + " to take its place." + t.howToGrow(c.like.Labels)
	default:
		text = "Add a node like " + c.like.Name + ", or move other pods off it: an empty one has room for the pod." + t.howToGrow(c.like.Labels)
	}
	if len(c.slips) > 0 {
		text += " Also " + words.List(c.slips, 4) + "."
	}
	if toleration := t.vacantToleration(); toleration != nil {
		text = "Bring up the pool with the taint " + t.o.Toleration(toleration) + ", if the pod belongs there: it tolerates that, and no node has it. Otherwise a" + text[1:]
	}
	return report.Advice(text).As(report.FixRestore), true
}

// modelOn tries the pod on a new node like n, which runs nothing but n's DaemonSets.
func (t *trial) modelOn(n *kube.Node) (newNode, bool) {
	if n.Labels[computeTypeLabel] == "fargate" || slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return taint.Key == computeTypeLabel }) {
		return newNode{}, false
	}
	twin := t.recovered(n)
	liftCordon(twin)
	twin.Name, twin.Labels = newNodeName, map[string]string{}
	maps.Copy(twin.Labels, n.Labels)
	twin.Labels[corev1.LabelHostname] = newNodeName
	choice := newNode{like: n}
	// Where nothing keeps pods off the control plane, it is a node like any other.
	if choice.worker = inspect.ControlPlaneNode(n) && (n.Unschedulable || t.keptOff(t.recovered(n)) != nil); choice.worker {
		maps.DeleteFunc(twin.Labels, func(key, _ string) bool { return inspect.ControlPlaneKey(key) })
	}
	var daemons []*kube.Pod
	for p := range t.podsOn(n.Name) {
		if p.Owner != nil && p.Owner.Kind == kube.KindDaemonSet {
			daemons = append(daemons, p)
		}
	}
	var failures []failure
	for _, filter := range t.filters {
		failures = filter(twin, podDelta{added: daemons}, failures)
	}
	for _, failure := range failures {
		// A slip is one of the pod's, so it is looked up on the real node.
		edits := failure.remedies(t, n)
		if i := slices.IndexFunc(edits, func(e patch.Edit) bool { return e.Kind == report.FixCorrect }); i >= 0 {
			choice.slips = append(choice.slips, edits[i].Clause())
			continue
		}
		switch f := failure.(type) {
		case insufficient:
			if f.allocatable == 0 || f.name == corev1.ResourcePods {
				return choice, false
			}
			choice.larger = append(choice.larger, string(f.name)+" "+amountText(f.name, f.want+f.used))
		case tainted:
			choice.worker = choice.worker || inspect.ControlPlaneKey(f.taint.Key)
			choice.without = append(choice.without, t.o.Taint(f.taint))
		default:
			return choice, false
		}
	}
	return choice, true
}

// freeRoom is the advice for a node that lacks room, where a new node is of no use or has other faults.
func (t *trial) freeRoom(f insufficient, n *kube.Node) (report.Fix, bool) {
	listPods := t.o.Kubectl("", "get", "pods", "-A", "--field-selector", "spec.nodeName="+n.Name)
	owner := t.s.TopOwner(t.subject).Kind
	switch {
	case f.allocatable == 0:
		if owner == kube.KindDaemonSet {
			return report.Advice(fmt.Sprintf("Get %s to advertise %s, or keep the DaemonSet off nodes that lack it.", n.Name, f.name)).As(report.FixRestore), true
		}
		return report.Advice(fmt.Sprintf("Add a node that offers %s, or get the nodes that have it to advertise it.", f.name)).As(report.FixRestore), true
	case f.want > f.allocatable:
		return report.Fix{}, false
	case owner == kube.KindDaemonSet:
		preempt := ", or give the DaemonSet a priorityClassName above that of the pods there, so that it preempts one"
		if t.pod.Spec.PriorityClassName == "system-node-critical" {
			preempt = " to make room for the DaemonSet" // no class is higher
		}
		return report.Advice("Move a pod off "+n.Name+preempt+". Its pod can use no other node.", listPods).
			As(report.FixRestore).Disturbing("The pod that makes way is restarted on another node."), true
	case f.name == corev1.ResourcePods:
		return report.Advice("Move a pod off "+n.Name+", or raise its kubelet's maxPods if the pod network has the addresses.", listPods).As(report.FixRestore), true
	}
	return report.Advice(fmt.Sprintf("Free %s %s on %s, by moving pods that can run elsewhere.", f.name, amountText(f.name, f.want-f.free()), n.Name), listPods).
		As(report.FixRestore).Disturbing("The pods that make way are restarted on other nodes."), true
}
