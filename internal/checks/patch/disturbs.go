package patch

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Restarts says what a change of a workload's template does to its pods. The workload may be nil.
func Restarts(w *kube.Workload) string {
	if w != nil && w.Deployment != nil && w.Deployment.Spec.Paused {
		return "Restarts nothing until the paused rollout is resumed."
	}
	return RollsOut(w)
}

// RollsOut is Restarts for a fix that also resumes a paused rollout.
func RollsOut(w *kube.Workload) string {
	if w == nil {
		return "Restarts all of the workload's pods."
	}
	name, n := string(w.Kind)+" "+w.Name, inspect.Replicas(w)
	replicas := fmt.Sprintf("all %d replicas of %s", n, name)
	switch n {
	case 1:
		replicas = "the one replica of " + name
	case 2:
		replicas = "both replicas of " + name
	}
	switch {
	case w.Kind == kube.KindCronJob:
		return "Restarts nothing: the next Job gets the change."
	case !replacesPods(w):
		return "Restarts nothing by itself: each pod of " + name + " gets the change when it is deleted."
	case w.DaemonSet != nil:
		return "Restarts the pod of " + name + " on every node, by rolling update."
	case n == 0:
		return "Restarts nothing: " + name + " has no replicas."
	case w.Deployment != nil && w.Deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "Stops " + replicas + " before any new pod starts, as its strategy is Recreate."
	case w.Deployment != nil:
		return "Restarts " + replicas + ", by rolling update."
	}
	if rolling := w.StatefulSet.Spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.Partition != nil && *rolling.Partition > 0 {
		return fmt.Sprintf("Restarts the replicas of %s from its partition, %d, up, one at a time.", name, *rolling.Partition)
	}
	if n == 1 {
		return "Stops " + replicas + " before its new pod starts."
	}
	return "Restarts " + replicas + ", one at a time."
}

// replacesPods reports whether a controller replaces its pods when its template changes.
func replacesPods(w *kube.Workload) bool {
	return w.Deployment != nil || w.StatefulSet != nil && w.StatefulSet.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType ||
		w.DaemonSet != nil && w.DaemonSet.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
}

// Deletes says what deleting one pod disturbs.
func Deletes(p *kube.Pod) string {
	if p.Owner == nil {
		return "Deletes pod " + p.Name + ", which nothing creates again."
	}
	return "Deletes the one pod " + p.Name + "."
}

// Replace is the fix that deletes a pod, so that its controller makes another.
func Replace(description string, p *kube.Pod, o report.Options) report.Fix {
	return report.Advice(description, DeletePod(o, p)).As(report.FixRestore).Disturbing(Deletes(p))
}

// Restart is the fix that restarts a workload's pods.
func Restart(s *kube.Snapshot, ref kube.Ref, description string, o report.Options) report.Fix {
	return report.Advice(description, o.Kubectl(ref.Namespace, "rollout", "restart", report.KubectlTarget(ref))).As(report.FixRestore).Disturbing(Restarts(s.Workload(ref)))
}
