package change

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// examineNode blames a new kubelet for a node's own trouble. A label or a taint does a node no harm.
func (t *trouble) examineNode(name string) {
	n := t.s.Node(name)
	if n == nil || t.cause.class() != outsideClass {
		return
	}
	var since time.Time
	for _, c := range n.Conditions {
		if ready := c.Type == "Ready"; ready && c.Status != "True" || !ready && c.Status == "True" {
			since = earliest(since, c.Since)
		}
	}
	if transitions := t.s.Transitions(name); t.cause.code == report.CodeFlapping && len(transitions) > 0 {
		since = transitions[0].At
	}
	if a, ok := t.newKubelet(name, since); ok {
		t.addNode(n, a, kubeletFields(a))
	}
}

func (t *trouble) newKubelet(node string, since time.Time) (kube.Alteration, bool) {
	for _, a := range slices.Backward(t.s.Alterations(kube.Ref{Kind: kube.KindNode, Name: node})) {
		if a.Node.KubeletIs != "" {
			// A new kubelet reports its version a moment after it has started.
			return a, follows(since, a.At) || follows(since.Add(time.Minute), a.At)
		}
	}
	return kube.Alteration{}, false
}

func kubeletFields(a kube.Alteration) []report.ChangedField {
	return []report.ChangedField{{Field: "kubeletVersion", How: report.Changed, From: a.Node.KubeletWas, To: a.Node.KubeletIs}}
}

// examineNodesOf looks at the nodes that failing pods are on, or could have gone to.
func (t *trouble) examineNodesOf(pods []*kube.Pod, c cause) {
	if len(pods) == 0 {
		return
	}
	if pods[0].NodeName == "" {
		if c.class() == roomClass || c.class() == placeClass && c.code != report.CodeSchedulingGate && c.code != report.CodeSchedulerName {
			t.keptOff(t.s.Nodes(), pods[0], pods[0].Created)
		}
		return
	}
	// A cause that is known to be the workload's own is not the kubelet's.
	unexplained := c.culprit.Name == "" && c.detail == "" && (c.class() == programClass || c.class() == probeClass) && len(t.found) == 0
	if !unexplained && c.culprit.Kind != kube.KindNode && c.class() != sandboxClass {
		return
	}
	failing := slices.DeleteFunc(inspect.PodsUnder(t.s, t.s.TopOwner(pods[0])), func(p *kube.Pod) bool { return !p.Failing(t.s.Now) || p.NodeName == "" })
	upgraded := func(p *kube.Pod) bool { _, ok := t.newKubelet(p.NodeName, onset(p, t.s.Now)); return ok }
	if slices.ContainsFunc(append(failing, pods[0]), func(p *kube.Pod) bool { return !upgraded(p) }) {
		return
	}
	a, _ := t.newKubelet(pods[0].NodeName, onset(pods[0], t.s.Now))
	t.addNode(t.s.Node(pods[0].NodeName), a, kubeletFields(a))
}

// examineGap looks at the nodes that lack a DaemonSet's pod. Nothing shows since when they do.
func (t *trouble) examineGap(w *kube.Workload) {
	has := map[string]bool{}
	for _, p := range t.s.PodsOf(w.Ref()) {
		has[p.NodeName] = true
	}
	spec := *w.Template.Spec
	spec.Tolerations = append(slices.Clip(spec.Tolerations), corev1.Toleration{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists})
	t.keptOff(slices.DeleteFunc(slices.Clone(t.s.Nodes()), func(n *kube.Node) bool { return has[n.Name] }), &kube.Pod{Spec: &spec}, time.Time{})
}

// keptOff finds the taints and labels that keep a pod off nodes which would have taken it before. Since may be unknown.
func (t *trouble) keptOff(nodes []*kube.Node, p *kube.Pod, since time.Time) {
	wanted := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: p.Spec.PodSpec})
	for _, n := range nodes {
		recent := slices.DeleteFunc(t.nodeAlterations(n), func(a kube.Alteration) bool { return !since.IsZero() && !follows(since, a.At) })
		if len(recent) == 0 || !n.Ready() {
			continue
		}
		before := *n
		before.Labels, before.Taints = maps.Clone(n.Labels), slices.Clone(n.Taints)
		// Each change is undone in turn, the newest first, until the node would take the pod.
		for _, a := range slices.Backward(recent) {
			if suits(p, wanted, &before) {
				break
			}
			fields := t.undo(a.Node, &before, p, wanted)
			if suits(p, wanted, &before) {
				t.addNode(n, a, fields)
			}
		}
	}
}

// nodeAlterations adds, for a node without history, the taints that carry their own time.
func (t *trouble) nodeAlterations(n *kube.Node) []kube.Alteration {
	all := slices.Clone(t.s.Alterations(n.Ref()))
	if len(all) > 0 {
		return all
	}
	for _, taint := range n.Taints {
		if taint.TimeAdded != nil && taint.TimeAdded.Sub(n.Created) > time.Minute {
			a := kube.Alteration{At: taint.TimeAdded.Time, Node: &kube.NodeAlteration{Taints: []corev1.Taint{taint}}}
			// The node controller only mirrors a cordon, which somebody else made.
			if taint.Key != corev1.TaintNodeUnschedulable {
				a.Manager = n.TaintManager
			}
			all = append(all, a)
		}
	}
	return all
}

// undo takes a change back in a copy of the node, and returns the part of it that matters to the pod.
func (t *trouble) undo(a *kube.NodeAlteration, n *kube.Node, p *kube.Pod, wanted nodeaffinity.RequiredNodeAffinity) (fields []report.ChangedField) {
	for _, taint := range a.Taints {
		if i := slices.IndexFunc(n.Taints, func(has corev1.Taint) bool { return has.MatchTaint(&taint) }); i >= 0 && inspect.KeepsOff(p.Spec.Tolerations, &taint) {
			n.Taints = slices.Delete(n.Taints, i, i+1)
			fields = append(fields, report.ChangedField{Field: "taints", Key: t.o.Taint(&taint), How: report.Added})
		}
	}
	if n.Labels == nil {
		n.Labels = map[string]string{}
	}
	maps.DeleteFunc(n.Labels, func(key, _ string) bool { _, changed := a.LabelsAre[key]; return changed })
	maps.Copy(n.Labels, a.LabelsWere)
	for _, d := range inspect.MapDifferences("labels", a.LabelsWere, a.LabelsAre, t.o.Value) {
		alone := *n
		alone.Labels = maps.Clone(n.Labels)
		if alone.Labels[d.Key] = a.LabelsAre[d.Key]; d.How == report.Removed {
			delete(alone.Labels, d.Key)
		}
		if !selected(wanted, &alone) {
			fields = append(fields, d)
		}
	}
	return fields
}

func selected(wanted nodeaffinity.RequiredNodeAffinity, n *kube.Node) bool {
	matches, _ := wanted.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}) // a broken term matches nothing
	return matches
}

// suits reports whether a node's labels, taints and size allow for a pod.
func suits(p *kube.Pod, wanted nodeaffinity.RequiredNodeAffinity, n *kube.Node) bool {
	return selected(wanted, n) && largeEnough(p, n) &&
		!slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return inspect.KeepsOff(p.Spec.Tolerations, &taint) })
}

func largeEnough(p *kube.Pod, n *kube.Node) bool {
	for name, amount := range p.Spec.Requests.Scalar {
		if amount > n.Allocatable.Scalar[name] {
			return false
		}
	}
	return p.Spec.Requests.MilliCPU <= n.Allocatable.MilliCPU && p.Spec.Requests.Memory <= n.Allocatable.Memory
}

// lostRoom reports a pod without a node, for which one that has just failed might have had room.
func (t *trouble) lostRoom(f failure) bool {
	if len(f.pods) == 0 || f.pods[0].NodeName != "" {
		return false
	}
	p := f.pods[0]
	wanted := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: p.Spec.PodSpec})
	return slices.ContainsFunc(t.s.Nodes(), func(n *kube.Node) bool {
		return !n.Ready() && n.Conditions.Get("Ready").Since.Sub(f.since).Abs() <= soon && selected(wanted, n) && largeEnough(p, n)
	})
}

// addNode counts the nodes that were changed in the same way as one change.
func (t *trouble) addNode(n *kube.Node, a kube.Alteration, fields []report.ChangedField) {
	if len(fields) == 0 {
		return
	}
	for i, had := range t.found {
		if had.Kind == report.ChangeNode && slices.Equal(had.Fields, fields) {
			if had.Object.Name != n.Name && !slices.Contains(had.nodes, n.Name) {
				t.found[i].Others++
				t.found[i].nodes = append(t.found[i].nodes, n.Name)
			}
			return
		}
	}
	t.add(t.note(report.ChangeNode, "change", n.Ref(), a, fields))
}
