package fleet

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// UninitializedTaint is on a node from its registration until a cloud controller has seen to it.
const UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

var (
	cloudControllerName = regexp.MustCompile(`cloud-(?:controller|node-manager)`)
	// An app may well have one of these names.
	cloudControllerAlias = regexp.MustCompile(`cloud-provider|(?:^|-)(?:ccm|cpi)(?:-|$)`)
)

// CloudController knows a cloud controller manager's workload or pod by its name.
func CloudController(ref kube.Ref) bool {
	system := strings.HasSuffix(ref.Namespace, "-system") || cloudControllerName.MatchString(ref.Namespace)
	return cloudControllerName.MatchString(ref.Name) || system && cloudControllerAlias.MatchString(ref.Name)
}

func uninitialised(n *kube.Node) bool {
	return !inspect.Unreachable(n) && slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == UninitializedTaint })
}

func lacksRoute(n *kube.Node) bool {
	c := n.Conditions.Get("NetworkUnavailable")
	return !inspect.Unreachable(n) && c.Status == "True" && c.Reason == "NoRouteCreated"
}

func (v *Survey) cloudController(nodes []*kube.Node) *Cause {
	if nodes = v.settled(nodes); len(nodes) == 0 {
		return nil
	}
	c := v.blameCloudController(nodes, "has not initialised the nodes",
		"Read the cloud controller's log. Usually its credentials are refused, or a node's name or providerID matches no machine.")
	if c != nil {
		c.Symptom = v.count(nodes, "keeps", "keep") + " the taint " + UninitializedTaint
	}
	return c
}

func (v *Survey) cloudRoutes(nodes []*kube.Node) *Cause {
	if nodes = v.settled(nodes); len(nodes) == 0 {
		return nil
	}
	c := v.blameCloudController(nodes, "creates no routes",
		"Read the cloud controller's log. Usually it may not change the route table, or the quota of routes is used up.")
	if c == nil {
		return nil
	}
	c.Symptom = v.count(nodes, "has", "have") + " NetworkUnavailable (NoRouteCreated)"
	if e := inspect.NewestEvent(inspect.NodeEvents(v.s, nodes[0].Name), inspect.ReasonIs("FailedToCreateRoute")); e != nil {
		c.Evidence = append(c.Evidence, "event "+e.Reason+": "+v.o.Quote(e.Message))
	}
	return c
}

// blameCloudController returns nil if the controller itself only waits for the network plugin. Undone is what a running one fails to do.
func (v *Survey) blameCloudController(nodes []*kube.Node, undone, readLog string) *Cause {
	c := &Cause{
		Detail: DetailCloudController, Confidence: report.Confirmed, Nodes: nodes,
		Culprit: report.Culprit{Kind: KindComponent, Name: "cloud-controller-manager"},
		Fault:   "the cloud controller manager " + undone, Fixes: []report.Fix{restore(readLog + " On a managed cluster, ask the provider.")},
	}
	ref, pods := v.findCloudController()
	if ref.Name == "" {
		// A managed cluster's is out of sight, so only nodes that were never initialised speak for its absence.
		if len(nodes) == len(v.s.Nodes()) && uninitialised(nodes[0]) {
			c.Fault, c.Confidence = "no cloud controller manager runs", report.Inferred
			c.Fixes = []report.Fix{restore("Install the cloud controller manager of your provider, or get it running. With no cloud, start the kubelets without --cloud-provider=external, and remove the taint. The nodes need no repair.")}
		}
		return c
	}
	name := "the cloud controller manager, " + v.o.Name(ref) + ", "
	if v.o.Sees(ref.Namespace) {
		c.Culprit = report.Culprit(ref)
	}
	switch {
	case slices.ContainsFunc(pods, (*kube.Pod).Ready):
		c.Fault, c.Fixes = name+undone, []report.Fix{restore(readLog)}
		if v.o.Sees(ref.Namespace) {
			c.Fixes[0].Commands = []string{v.o.Kubectl(ref.Namespace, "logs", report.KubectlTarget(ref), "--tail=100")}
		}
	case len(pods) == 0 && !v.s.Listed(kube.KindPod):
	case len(pods) == 0:
		c.Fault, c.Fixes = name+"has no pod", v.mend(ref, "Give "+ref.String()+" a pod: it must select a node and tolerate its taints. Ask why it has none.")
	case pods[0].NodeName != "":
		if NetworkNotReady(nodes[0]) && !pods[0].Spec.HostNetwork {
			return nil
		}
		c.Fault, c.Fixes = name+"fails", v.mend(ref, "Get "+ref.String()+" running again. Ask why it fails.")
	default:
		return v.unscheduledController(c, name, pods[0])
	}
	return c
}

// unscheduledController explains a controller that is kept off the nodes, often by the taint that only it removes.
func (v *Survey) unscheduledController(c *Cause, name string, p *kube.Pod) *Cause {
	ref := v.s.TopOwner(p)
	i := slices.IndexFunc(c.Nodes[0].Taints, func(t corev1.Taint) bool {
		return (t.Key == UninitializedTaint || t.Key == corev1.TaintNodeNetworkUnavailable) && inspect.KeepsOff(p.Spec.Tolerations, &t)
	})
	if i < 0 && NetworkNotReady(c.Nodes[0]) {
		return nil
	}
	c.Fault, c.Fixes = name+"is Pending", v.mend(ref, "Get "+ref.String()+" scheduled. Ask why it has no node.")
	if i < 0 || !v.o.Sees(p.Namespace) {
		return c
	}
	taint := c.Nodes[0].Taints[i]
	c.Fault = name + "does not tolerate the taint that only it removes"
	c.Fixes = patch.Fix(v.s, p, patch.Edit{Verb: "let", What: ref.String() + " tolerate " + taint.Key, Kind: report.FixCorrect, Spec: func(spec *corev1.PodSpec) []patch.Op {
		return patch.Append("/tolerations", &spec.Tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect})
	}}, v.o)
	return c
}

// findCloudController goes by names. Of several, one that fails leads, and one without pods, as for another platform, comes last.
func (v *Survey) findCloudController() (ref kube.Ref, pods []*kube.Pod) {
	found := map[kube.Ref][]*kube.Pod{}
	for w := range v.s.CurrentWorkloads() {
		if (w.Deployment != nil || w.DaemonSet != nil) && CloudController(w.Ref()) {
			found[w.Ref()] = inspect.LivePods(inspect.PodsUnder(v.s, w.Ref()))
		}
	}
	if len(found) == 0 {
		// It may be a static pod, or its controller may not have been read.
		for p := range v.s.PodsIn(metav1.NamespaceSystem) {
			if !p.Finished() && CloudController(p.Ref()) {
				found[v.s.TopOwner(p)] = append(found[v.s.TopOwner(p)], p)
			}
		}
	}
	rank := func(r kube.Ref) int {
		return 2*inspect.OneIf(len(found[r]) == 0) + inspect.OneIf(slices.ContainsFunc(found[r], (*kube.Pod).Ready))
	}
	for r := range found {
		if ref.Name == "" || cmp.Or(rank(r)-rank(ref), cmp.Compare(r.String(), ref.String())) < 0 {
			ref = r
		}
	}
	return ref, slices.SortedFunc(slices.Values(found[ref]), func(a, b *kube.Pod) int { return cmp.Compare(a.Name, b.Name) })
}

// Unfit reports a Ready node that its cloud controller has left unfinished, or that has a bad condition, and since when.
func Unfit(s *kube.Snapshot, n *kube.Node) (since time.Time, unfit bool) {
	if !n.Ready() || Retired(n) || Joining(s, n) {
		return since, false
	}
	if bad := inspect.BadConditions(n); len(bad) > 0 {
		return cmp.Or(bad[0].Since, n.Created), true
	}
	return n.Created, uninitialised(n)
}
