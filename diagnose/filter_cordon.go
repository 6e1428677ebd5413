package diagnose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// schedCordoned is a node with spec.unschedulable set.
type schedCordoned struct{}

func (t *schedTrial) cordonFilter() schedFilter {
	if schedTolerates(t.pod.Spec.Tolerations, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return nil
	}
	return func(n *kube.Node, _ schedDelta, out []schedFailure) []schedFailure {
		if n.Unschedulable {
			return append(out, schedCordoned{})
		}
		return out
	}
}

func (schedCordoned) reason() schedReason { return schedReasonCordon }
func (schedCordoned) alike() string       { return "cordon" }
func (schedCordoned) distance() int       { return schedCrowded }

func (schedCordoned) describe(*schedTrial, *kube.Node) string {
	return "the node is cordoned (spec.unschedulable, shown as SchedulingDisabled)"
}

func (schedCordoned) remedies(t *schedTrial, n *kube.Node) []fixEdit {
	if !n.Deleting.IsZero() {
		return nil
	}
	return []fixEdit{{
		what:    "uncordon " + n.Name,
		caution: "Make sure first that nobody is still draining or repairing it.",
		cost:    fixCostModest,
		node: func(n *kube.Node) {
			n.Unschedulable = false
			n.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable })
		},
		commands: []string{t.o.Kubectl("", "uncordon", n.Name)},
	}}
}
