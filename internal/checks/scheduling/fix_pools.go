package scheduling

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

type poolKind struct{ label, noun, how string }

// poolKinds are the labels by which providers name a node's pool, and how such a pool grows.
var poolKinds = []poolKind{
	{"karpenter.sh/nodepool", "Karpenter NodePool", "see that it exists, and that its requirements and limits allow the node"},
	{"alpha.eksctl.io/nodegroup-name", "eksctl node group", "raise its size with eksctl scale nodegroup"},
	{"eks.amazonaws.com/nodegroup", "EKS node group", "raise its desired size with aws eks update-nodegroup-config"},
	{"cloud.google.com/gke-nodepool", "GKE node pool", "raise its size with gcloud container clusters resize"},
	{"kubernetes.azure.com/agentpool", "AKS node pool", "raise its size with az aks nodepool scale"},
	{"agentpool", "AKS node pool", "raise its size with az aks nodepool scale"},
	{"kops.k8s.io/instancegroup", "kOps instance group", "raise its minSize with kops edit instancegroup"},
	{"doks.digitalocean.com/node-pool", "DigitalOcean node pool", "raise its count with doctl kubernetes cluster node-pool update"},
}

// howToGrow is a sentence, after a space, on how to get a node with these labels. It is "" if no label tells the provider.
func (t *trial) howToGrow(labels map[string]string) string {
	for _, kind := range poolKinds {
		if name := labels[kind.label]; name != "" {
			return fmt.Sprintf(" That is %s %s: %s.", kind.noun, t.o.Value(name), kind.how)
		}
	}
	for _, kind := range poolKinds {
		if _, used := slices.BinarySearch(t.labelKeys(), kind.label); used {
			return fmt.Sprintf(" Find the %s that makes such nodes, and %s.", kind.noun, kind.how)
		}
	}
	return ""
}

// bringUpSelectedPool is the fix for a pod that selects nodes of which there are none, and not by a typo.
func (t *trial) bringUpSelectedPool() (report.Fix, bool) {
	w := t.wanted
	for _, n := range t.nodes {
		if !slices.ContainsFunc(w.unmet(n), func(required *requirement) bool { _, mistyped := w.meant(n, required); return !mistyped }) {
			return report.Fix{}, false
		}
	}
	terms := w.terms
	if len(terms) == 0 {
		terms = [][]*requirement{nil}
	}
	for _, term := range terms {
		all := slices.Concat(w.selector, term)
		n := w.imagine(all)
		if len(w.unmet(n)) > 0 || t.strandsVolume(n) {
			continue
		}
		var absent, present []string
		for _, required := range all {
			switch w.survey(required); {
			case len(required.keys)+len(required.values) > 0:
			case required.met == 0 && required.Operator != corev1.NodeSelectorOpNotIn && required.Operator != corev1.NodeSelectorOpDoesNotExist:
				absent = append(absent, required.text)
			default:
				present = append(present, required.text)
			}
		}
		if host := n.Labels[corev1.LabelHostname]; host != "" {
			if slices.ContainsFunc(t.nodes, func(n *kube.Node) bool { return n.Labels[corev1.LabelHostname] == host }) {
				continue
			}
			return report.Advice("Bring back the node with " + t.o.Label(n, corev1.LabelHostname) + ": the pod asks for it by name, and it is not in the cluster.").As(report.FixRestore), true
		}
		text := "Bring up a node with " + words.List(slices.Compact(absent), 4) + ": the pod asks for one, and its pool is empty or gone, or the nodes have lost the label."
		if len(absent) == 0 {
			text = "Bring up a node with " + words.List(slices.Compact(present), 4) + ": no one node is all that the pod asks for."
		}
		return report.Advice(text + t.howToGrow(n.Labels)).As(report.FixRestore), true
	}
	return report.Fix{}, false
}

// imagine makes up a node that meets the requirements, unless they contradict each other or name a node.
func (w *nodeRequirements) imagine(all []*requirement) *kube.Node {
	n := &kube.Node{}
	n.Name, n.Labels = newNodeName, map[string]string{}
	for _, required := range all {
		values := required.Values
		switch required.Operator {
		case corev1.NodeSelectorOpIn:
		case corev1.NodeSelectorOpExists:
			values = []string{""}
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			limit, _ := strconv.Atoi(strings.Join(values, ""))
			values = []string{strconv.Itoa(limit + 1), strconv.Itoa(limit - 1)}
		default:
			continue
		}
		chosen, had := n.Labels[required.Key]
		if had {
			values = append([]string{chosen}, values...)
		}
		for _, value := range values {
			n.Labels[required.Key] = value
			if !slices.ContainsFunc(all, func(other *requirement) bool { return other.Key == required.Key && !w.meets(n, other) }) {
				break
			}
		}
	}
	return n
}

// strandsVolume reports whether a node's labels put it out of the reach of one of the pod's volumes.
func (t *trial) strandsVolume(n *kube.Node) bool {
	return slices.ContainsFunc(t.failures(n), func(f failure) bool {
		volume, ok := f.(*volumeUnreachable)
		return ok && n.Labels[volume.key] != ""
	})
}

// vacantToleration returns a toleration that is written for a pool of which no node is left, or nil.
func (t *trial) vacantToleration() *corev1.Toleration {
	for i := range t.pod.Spec.Tolerations {
		toleration := &t.pod.Spec.Tolerations[i]
		key := toleration.Key
		// Charts and providers add these to pods of every kind.
		customary := key == "" || key == "CriticalAddonsOnly" || strings.Contains(key, "kubernetes.io/") && !strings.HasPrefix(key, inspect.RolePrefix) ||
			inspect.ControlPlaneKey(key) || inspect.TaintState(key) != ""
		meantFor := func(n *kube.Node) bool {
			return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return misspells(toleration, &taint) })
		}
		if names := toleration.Operator != corev1.TolerationOpGt && toleration.Operator != corev1.TolerationOpLt; names && !customary && !t.toleratesSomeTaint(*toleration) && !slices.ContainsFunc(t.nodes, meantFor) {
			return toleration
		}
	}
	return nil
}
