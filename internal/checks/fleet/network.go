package fleet

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// NetworkNotReady reports a kubelet that is not ready for want of a network plugin alone. A dead runtime brings that complaint too.
func NetworkNotReady(n *kube.Node) bool {
	ready := n.Conditions.Get("Ready")
	said := strings.ToLower(ready.Message)
	return ready.Status == "False" && inspect.MentionsAny(said, "network plugin", "networkpluginnotready", "cni") &&
		!inspect.MentionsAny(said, "container runtime is down", "container runtime not ready", "pleg is not healthy", "shutting down")
}

// lacksNetwork also covers a Ready node whose plugin keeps pods away by a condition or a taint.
func lacksNetwork(n *kube.Node) bool {
	return NetworkNotReady(n) || n.Ready() && (n.Conditions.Get("NetworkUnavailable").Status == "True" && !lacksRoute(n) ||
		slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == "node.cilium.io/agent-not-ready" }))
}

func (v *Survey) networkPlugin(nodes []*kube.Node) *Cause {
	if nodes = v.settled(nodes); len(nodes) == 0 {
		return nil
	}
	c := &Cause{Detail: DetailPluginDown, Confidence: report.Confirmed, Nodes: nodes, Symptom: v.count(nodes, "has no pod network", "have no pod network")}
	if NetworkNotReady(nodes[0]) {
		c.Symptom = v.count(nodes, "is NotReady", "are NotReady")
		c.Evidence = []string{"the kubelet of " + nodes[0].Name + " says: " + v.o.Quote(nodes[0].Conditions.Get("Ready").Message)}
	}
	if plugin, pods := inspect.FailingNetworkPlugin(v.s, Names(nodes)...); len(pods) > 0 {
		c.Fault, c.Culprit = "the network plugin, "+v.o.Name(plugin)+", fails", v.o.Blame(plugin)
		c.Fixes = v.mend(plugin, "Get "+v.o.Name(plugin)+" running again. Ask why it fails.")
		return c
	}
	plugin := v.pluginOf(nodes)
	switch everywhere := !slices.ContainsFunc(v.s.Nodes(), func(n *kube.Node) bool { return n.Ready() && !lacksNetwork(n) }); {
	case plugin.Name == "" && everywhere && NetworkNotReady(nodes[0]) && 2*len(nodes) > len(v.s.Nodes()):
		v.noPlugin(c)
	case plugin.Name == "" || len(nodes) < 2 && !everywhere:
		return nil
	case v.s.Listed(kube.KindPod) && !slices.ContainsFunc(v.s.PodsOf(plugin), on(nodes)):
		c.Fault, c.Culprit = "the network plugin, "+v.o.Name(plugin)+", has no pod where it is needed", v.o.Blame(plugin)
		c.Fixes = v.mend(plugin, "Get "+v.o.Name(plugin)+" onto those nodes: it must select them and tolerate their taints. Ask why it has no pod there.")
	default:
		c.Fault, c.Culprit, c.Confidence = "the network plugin, "+v.o.Name(plugin)+", has not set up the network", v.o.Blame(plugin), report.Inferred
		c.Fixes = []report.Fix{restore("Read the log of " + v.o.Name(plugin) + ", and check that it writes its configuration where the runtime reads it, usually /etc/cni/net.d.")}
	}
	return c
}

func on(nodes []*kube.Node) func(*kube.Pod) bool {
	names := map[string]bool{}
	for _, n := range nodes {
		names[n.Name] = true
	}
	return func(p *kube.Pod) bool { return names[p.NodeName] }
}

// mend leaves out the question about a workload that the reader may not see.
func (v *Survey) mend(ref kube.Ref, description string) []report.Fix {
	if !v.o.Sees(ref.Namespace) {
		return []report.Fix{restore("Tell whoever runs the cluster: the fault is in another namespace.")}
	}
	return []report.Fix{restore(description, askAbout(ref))}
}

func (v *Survey) noPlugin(c *Cause) {
	c.Detail, c.Culprit = DetailNoNetworkPlugin, report.Culprit{Kind: KindComponent, Name: "network-plugin"}
	// A plugin is known only by its name or its mounts.
	c.Fault, c.Confidence = "no network plugin (CNI) is installed", report.Inferred
	advice := "Install a network plugin (CNI), or install it again if it was removed."
	if !v.s.Listed(kube.KindDaemonSet) || !v.seesSystem() {
		c.Fault = "the network plugin (CNI) is missing or does not run"
		advice = "Install a network plugin (CNI), or get its pods running."
	}
	c.Fixes = []report.Fix{restore(advice+" The nodes need no repair, and their taint goes by itself.", v.o.Kubectl("", "get", "daemonsets", "-A"))}
}

// seesSystem reports whether an add-on that is not in the snapshot can be taken to be absent.
func (v *Survey) seesSystem() bool {
	return v.s.AllNamespaces() && v.s.Listed(kube.KindPod) && (v.s.Live || slices.Contains(v.s.PodNamespaces(), metav1.NamespaceSystem))
}

// pluginOf prefers the plugin that has a pod on the first of the nodes: a cluster may have a DaemonSet for each platform.
func (v *Survey) pluginOf(nodes []*kube.Node) (plugin kube.Ref) {
	for _, p := range v.s.PodsOn(nodes[0].Name) {
		if p.Owner != nil && p.Owner.Kind == kube.KindDaemonSet && inspect.NetworkPlugin(p.Owner.Name, p.Spec) {
			return inspect.Controller(p.Meta)
		}
	}
	for w := range v.s.CurrentWorkloads() {
		if w.DaemonSet != nil && inspect.NetworkPlugin(w.Name, w.Template.Spec) && (plugin.Name == "" || w.Ref().String() < plugin.String()) {
			plugin = w.Ref()
		}
	}
	return plugin
}
