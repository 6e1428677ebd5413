package startup

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// absentDriver says why a CSI driver is not registered on the pod's node, where its DaemonSet shows that.
func (c *startCase) absentDriver(f *report.Explanation, found *sign, driver string) {
	registered, known := inspect.NodesWithDriver(c.s, driver)
	if c.s.Listed(kube.KindCSINode) {
		f.Note("The driver is registered on %d of %s.", len(registered), words.Count(len(c.s.Nodes()), "node"))
	}
	plugins, inferred := inspect.StoragePlugins(c.s, driver)
	if len(plugins) == 0 && known && len(registered) == 0 {
		found.advice = "Install the CSI driver " + driver + " or, if it is installed, get its DaemonSet running: no node has it."
	}
	n := c.s.Node(c.subject.NodeName)
	// A driver may have a DaemonSet for each operating system, or each size of node.
	if n == nil || len(plugins) == 0 || slices.ContainsFunc(plugins, func(w *kube.Workload) bool {
		return !c.o.Sees(w.Namespace) || selects(w, n) && len(taintsAgainst(w, n)) == 0
	}) {
		return
	}
	i := slices.IndexFunc(plugins, func(w *kube.Workload) bool { return selects(w, n) })
	if i < 0 && len(plugins) > 1 {
		return
	}
	plugin := plugins[max(i, 0)]
	if inferred {
		f.Confidence = report.Inferred
		f.Note("%s is taken for the driver's, as the one node plugin that runs just where the driver is registered.", plugin.Ref())
	}
	if i < 0 {
		found.cause += ", which " + plugin.Ref().String() + " does not select"
		found.advice = "Have the nodeSelector and node affinity of " + plugin.Ref().String() + " accept " + n.Name + ", or keep the pod on nodes that they accept."
		return
	}
	var taints []string
	for _, taint := range taintsAgainst(plugin, n) {
		taints = append(taints, c.o.Taint(&taint))
	}
	found.cause += ", because " + plugin.Ref().String() + " does not tolerate the taint " + words.List(taints, 3)
	found.advice = "Move the pod to a node that has the driver."
	fix, _ := patch.Tolerate(plugin, taintsAgainst(plugin, n), "Let "+plugin.Ref().String()+" tolerate the taint, so that the driver runs on "+n.Name+".", c.o)
	f.Offer(fix)
}

func selects(w *kube.Workload, n *kube.Node) bool {
	ok, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: w.Template.Spec.PodSpec}).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}})
	return ok
}

// taintsAgainst leaves out the taints that tell of a node's state, which pass or which every DaemonSet tolerates.
func taintsAgainst(w *kube.Workload, n *kube.Node) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(n.Taints), func(taint corev1.Taint) bool {
		return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || inspect.TaintState(taint.Key) != "" || !inspect.KeepsOff(w.Template.Spec.Tolerations, &taint)
	})
}
