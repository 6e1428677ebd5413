package scheduling

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

func (f tainted) remedies(t *trial, n *kube.Node) []patch.Edit {
	if inspect.TaintState(f.taint.Key) != "" {
		return nil
	}
	if inspect.ControlPlaneKey(f.taint.Key) && !f.requested && f.near == nil {
		return f.openControlPlane(t, n)
	}
	toleration := corev1.Toleration{Key: f.taint.Key, Operator: corev1.TolerationOpEqual, Value: f.taint.Value, Effect: f.taint.Effect}
	if f.taint.Value == "" || t.o.HideValues {
		toleration.Operator, toleration.Value = corev1.TolerationOpExists, ""
	}
	edit := patch.Edit{Verb: "tolerate", What: t.o.Taint(f.taint), Kind: report.FixCorrect, Cost: patch.CostTypo, Live: true, Spec: func(spec *corev1.PodSpec) []patch.Op {
		return patch.Append("/tolerations", &spec.Tolerations, toleration)
	}}
	if !t.welcomes(f, n) {
		edit.Kind, edit.GivesUp = report.FixTradeOff, "The isolation of those nodes: the taint keeps them for other work, so ask their owner first."
		if edit.Cost = patch.CostIntrudes; f.near != nil || f.requested {
			edit.Cost = patch.CostModest
		}
	}
	return []patch.Edit{edit}
}

// welcomes reports whether the pod was evidently meant for the nodes with this taint: its toleration
// is misspelt, or it asks for their device or their pool. To ask for their zone is not enough.
func (t *trial) welcomes(f tainted, n *kube.Node) bool {
	if f.near != nil && misspells(f.near, f.taint) {
		return true
	}
	if !f.requested {
		return false
	}
	if inspect.ControlPlaneKey(f.taint.Key) || t.pod.Spec.Requests.Get(corev1.ResourceName(f.taint.Key)) > 0 ||
		wantsDevice(t.pod, n) && strings.Contains(strings.ToLower(f.taint.Key+f.taint.Value), "gpu") {
		return true
	}
	return slices.ContainsFunc(t.wanted.narrowing(), func(required *requirement) bool {
		key, mistyped := t.wanted.meant(n, required)
		if !mistyped {
			key = required.Key
		}
		value, labelled := n.Labels[key]
		switch {
		case !labelled || required.Operator == corev1.NodeSelectorOpGt || required.Operator == corev1.NodeSelectorOpLt:
			return false
		case key == f.taint.Key || value != "" && value != "true" && value == f.taint.Value:
			return true
		case strings.Contains(key, "kubernetes.io/") && !strings.HasPrefix(key, inspect.RolePrefix):
			return false
		}
		// The taint is the pool's own if no node of the pool is without it.
		return !slices.ContainsFunc(t.nodes, func(other *kube.Node) bool {
			has, ok := other.Labels[key]
			return ok && has == value && !slices.ContainsFunc(other.Taints, func(taint corev1.Taint) bool { return taint.MatchTaint(f.taint) })
		})
	})
}

// misspells reports whether a toleration differs from a taint by no more than a slip. Another value names another pool.
func misspells(toleration *corev1.Toleration, taint *corev1.Taint) bool {
	return (strings.EqualFold(toleration.Key, taint.Key) || typo.OfKey(toleration.Key, taint.Key)) &&
		(toleration.Value == "" || strings.EqualFold(toleration.Value, taint.Value) || typo.Of(toleration.Value, taint.Value) ||
			toleration.Value == "true" && taint.Value == "")
}

// openControlPlane offers to lift the taint where there are no workers at all, as after kubeadm init.
func (f tainted) openControlPlane(t *trial, n *kube.Node) []patch.Edit {
	same := func(taint corev1.Taint) bool { return taint.MatchTaint(f.taint) }
	for _, other := range t.s.Nodes() {
		if !slices.ContainsFunc(other.Taints, same) {
			return nil
		}
	}
	return []patch.Edit{{
		Verb: "remove", What: "the taint " + f.taint.Key + " from " + n.Name,
		Kind: report.FixTradeOff, GivesUp: "The control plane's isolation: any pod may then run beside it.",
		Caution:  "That is usual in a cluster that is meant to have no workers.",
		Cost:     patch.CostIntrudes,
		Node:     func(n *kube.Node) { n.Taints = slices.DeleteFunc(slices.Clone(n.Taints), same) },
		Commands: []string{t.o.Kubectl("", "taint", "node", n.Name, f.taint.Key+":"+string(f.taint.Effect)+"-")},
	}}
}
