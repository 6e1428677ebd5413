package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/kube"
)

// cordoned is a node with spec.unschedulable set.
type cordoned struct{}

func (t *trial) cordonFilter() filter {
	if inspect.Tolerates(t.pod.Spec.Tolerations, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return nil
	}
	return func(n *kube.Node, _ podDelta, out []failure) []failure {
		if n.Unschedulable {
			return append(out, cordoned{})
		}
		return out
	}
}

func (cordoned) reason() reason { return reasonCordon }

func (cordoned) alike() string { return "cordon" }

func (cordoned) distance() int { return distanceCrowded }

func (cordoned) describe(*trial, *kube.Node) string {
	return "the node is cordoned (spec.unschedulable, shown as SchedulingDisabled)"
}

func (cordoned) remedies(t *trial, n *kube.Node) []patch.Edit {
	if !n.Deleting.IsZero() {
		return nil
	}
	return []patch.Edit{{
		Verb: "uncordon", What: n.Name,
		Caution: "Make sure first that nobody is still draining or repairing it.",
		Cost:    patch.CostModest,
		Node: func(n *kube.Node) {
			n.Unschedulable = false
			n.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable })
		},
		Commands: []string{t.o.Kubectl("", "uncordon", n.Name)},
	}}
}
