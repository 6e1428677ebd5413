package fleet

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Domain is a label by whose value nodes may fail together.
type Domain struct{ Label, Noun string }

// Domains are in the order in which they are suspected.
var Domains = []Domain{
	{corev1.LabelTopologyZone, "zone"}, {corev1.LabelFailureDomainBetaZone, "zone"},
	{"karpenter.sh/nodepool", "node pool"}, {"eks.amazonaws.com/nodegroup", "node group"},
	{"cloud.google.com/gke-nodepool", "node pool"}, {"kubernetes.azure.com/agentpool", "node pool"},
}

// kubeletVersion is no label, and is suspected last.
var kubeletVersion = Domain{"kubeletVersion", "kubelet version"}

func (d Domain) of(n *kube.Node) string {
	if d == kubeletVersion {
		return n.KubeletVersion
	}
	return n.Labels[d.Label]
}

// ZoneOf returns a node's zone, or "".
func ZoneOf(n *kube.Node) string { return cmp.Or(Domains[0].of(n), Domains[1].of(n)) }

// OffTaint returns the key of a taint that says that the machine is off, or "". Silence alone does not tell that from a cut network.
func OffTaint(n *kube.Node) string {
	for _, t := range n.Taints {
		if t.Key == "node.cloudprovider.kubernetes.io/shutdown" || t.Key == corev1.TaintNodeOutOfService {
			return t.Key
		}
	}
	return ""
}

// groupOf explains a node by its zone, pool or version, if all of that is down and some other node is not.
func (v *Survey) groupOf(n *kube.Node) *Cause {
	if n.Ready() {
		return nil
	}
	var widest *Cause
	for _, d := range append(slices.Clip(Domains), kubeletVersion) {
		if value := d.of(n); value != "" {
			cause := v.once(d.Label+"="+value, func() *Cause { return v.groupDown(d, value) })
			// A pool that spans zones takes each of them along, if they have no other nodes.
			if cause != nil && slices.Contains(cause.Nodes, n) && (widest == nil || len(cause.Nodes) > len(widest.Nodes)) {
				widest = cause
			}
		}
	}
	return widest
}

func (v *Survey) groupDown(d Domain, value string) *Cause {
	members := v.nodesThat(func(n *kube.Node) bool { return d.of(n) == value })
	if slices.ContainsFunc(members, (*kube.Node).Ready) || !slices.ContainsFunc(v.s.Nodes(), (*kube.Node).Ready) {
		return nil
	}
	// Nodes that were drained for work on them are down by intent.
	members = slices.DeleteFunc(members, func(n *kube.Node) bool { return Joining(v.s, n) || n.Unschedulable })
	switch {
	case d != kubeletVersion:
		members = latestWave(members, atOnce)
	case v.upgraded(value):
		members = latestWave(members, upgradeLasts)
	default:
		return nil
	}
	if len(members) < 2 {
		return nil
	}
	name, state := d.Noun+" "+v.o.Value(value), "are not ready"
	if !slices.ContainsFunc(members, func(n *kube.Node) bool { return !inspect.Unreachable(n) }) {
		state = "have fallen silent"
	}
	c := &Cause{
		Detail: DetailGroupDown, Confidence: report.Confirmed, Nodes: members, Fault: name + " is down",
		Symptom: fmt.Sprintf("its %d nodes (%s) %s", len(members), words.List(Names(members), 3), state),
	}
	advice := "Bring back " + name + ", or add nodes to it. Look for one cause before looking at single nodes: "
	switch d.Noun {
	case "zone":
		advice += "its network, power or a provider's incident."
	case kubeletVersion.Noun:
		c.Fault, c.Confidence = name+" works on no node", report.Inferred
		advice = "Read the kubelet's log on " + members[0].Name + " for a flag, runtime or cgroup version that " + name + " refuses, and stop the upgrade until that is mended."
	default:
		advice += "its image, subnet, credentials or last upgrade."
	}
	c.Fixes = []report.Fix{restore(advice)}
	if !v.o.HideValues {
		c.Culprit = report.Culprit{Kind: report.KindNodeGroup, Name: d.Label + "=" + value}
	}
	return c
}

// SharedPressure reports whether most nodes, and at least three, came under a pressure at once with this one.
func SharedPressure(s *kube.Snapshot, n *kube.Node, condition string) (report.Culprit, bool) {
	since, alike := n.Conditions.Get(condition).Since, 0
	for _, other := range s.Nodes() {
		c := other.Conditions.Get(condition)
		alike += inspect.OneIf(c.Status == "True" && c.Since.Sub(since).Abs() <= atOnce)
	}
	return report.Culprit{Kind: KindComponent, Name: condition}, alike >= 3 && 2*alike > len(s.Nodes())
}

// upgraded reports whether a version is newer than that of every node that is ready.
func (v *Survey) upgraded(to string) bool {
	newer, err := version.ParseGeneric(to)
	return err == nil && !slices.ContainsFunc(v.s.Nodes(), func(n *kube.Node) bool {
		running, err := version.ParseGeneric(n.KubeletVersion)
		return n.Ready() && (err != nil || !running.LessThan(newer))
	})
}
