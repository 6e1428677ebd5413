package inspect

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// UnsetGate returns a readiness gate of a pod with ready containers for which nothing has written a condition, or nil.
func UnsetGate(p *kube.Pod) *corev1.PodReadinessGate {
	i := slices.IndexFunc(p.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return p.Conditions.Get(string(gate.ConditionType)).Status == ""
	})
	if i < 0 || len(p.Containers) == 0 || containerDown(p) {
		return nil
	}
	return &p.Spec.ReadinessGates[i]
}
