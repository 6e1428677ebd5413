package patch

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Template is the fix that patches a workload's pod spec.
func Template(w *kube.Workload, description string, ops []Op, o report.Options) report.Fix {
	yaml := YAML(w.Ref(), specPath(w), &w.Template.Spec.PodSpec, ops)
	return onWorkload(w, o).fix(description, yaml, Command(o, w.Ref(), under(specPath(w), ops))).Disturbing(Restarts(w))
}

// Tolerate is the fix that lets a workload's pods onto nodes with these taints. It also returns the tolerations that they then have.
func Tolerate(w *kube.Workload, taints []corev1.Taint, description string, o report.Options) (report.Fix, []corev1.Toleration) {
	tolerations := slices.Clone(w.Template.Spec.Tolerations)
	var ops []Op
	for _, taint := range taints {
		ops = append(ops, Append("/tolerations", &tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect})...)
	}
	return Template(w, description, ops, o), tolerations
}

// Resume is the fix for a paused Deployment.
func Resume(w *kube.Workload, description string, o report.Options) report.Fix {
	command := o.Kubectl(w.Namespace, "rollout", "resume", report.KubectlTarget(w.Ref()))
	return onWorkload(w, o).fix(description, MergeYAML(w.Ref(), "", `{"spec":{"paused":false}}`), command).As(report.FixRestore).Disturbing(RollsOut(w))
}

// LowerPartition is the fix that lets a StatefulSet's template reach the pods from an ordinal up.
func LowerPartition(w *kube.Workload, to int, description string, o report.Options) report.Fix {
	return onWorkload(w, o).Merge(description, fmt.Sprintf(`{"spec":{"updateStrategy":{"rollingUpdate":{"partition":%d}}}}`, to)).
		GivingUp("The partition no longer holds the new template back from those pods.").Disturbing("Restarts the pods that it held back, one at a time.")
}
