package controlplane

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/kube"
)

// ControllerManagerStop reports a controller manager that leaves changes of Deployments alone, or whose pods all fail.
// Other kinds prove nothing: their controllers may leave a generation unobserved after an error.
func ControllerManagerStop(s *kube.Snapshot) (Stop, bool) {
	stop := Stop{component: controllerManager}
	stop.Pods, stop.Since = controllerManager.failingPods(s)
	var behind []*kube.Workload
	for w := range s.CurrentWorkloads() {
		if w.Deployment != nil && s.Fresh(kube.KindDeployment) && unobserved(s, w) {
			behind = append(behind, w)
		}
	}
	if len(behind)+len(stop.Pods) == 0 {
		return stop, false
	}
	acted := lastActed(s)
	if acted.After(stop.Since) {
		stop.Pods, stop.Since = nil, time.Time{}
	}
	for _, w := range behind {
		// A change that was passed over for later ones says nothing of the controller manager.
		changed := changedAt(w)
		if !changed.IsZero() && changed.Before(acted) {
			continue
		}
		stop.Waiting = append(stop.Waiting, w.Ref())
		if stop.Since.IsZero() || !changed.IsZero() && changed.Before(stop.Since) {
			stop.Since = changed
		}
	}
	return stop, len(stop.Pods) > 0 || len(stop.Waiting) > 0 && s.Now.Sub(inspect.Later(acted, stop.Since)) >= scheduling.Takeover
}

func unobserved(s *kube.Snapshot, w *kube.Workload) bool {
	status := w.Deployment.Status
	if status.ObservedGeneration >= w.Generation || !w.Deleting.IsZero() {
		return false
	}
	if status.ObservedGeneration == 0 {
		// Where the field is only left out, the rest shows the controller's work.
		return !w.Created.IsZero() && status.Replicas == 0 && len(status.Conditions) == 0 && len(s.ChildRefs(w.Ref())) == 0
	}
	// The controller gives up before it writes the generation if it cannot make the ReplicaSet.
	return !slices.ContainsFunc(status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Status == corev1.ConditionFalse && c.Reason == "ReplicaSetCreateError"
	})
}

// changedAt is when the unobserved change was made, or zero: a scale leaves no time behind.
func changedAt(w *kube.Workload) time.Time {
	var changed time.Time
	if w.Edits != nil {
		changed = inspect.Later(w.Edits.Replicas.At, w.Edits.Template.At)
	}
	switch {
	case w.Deployment.Status.ObservedGeneration == 0:
		return w.Created
	case changed.After(statusUpdated(w)):
		return changed
	}
	return time.Time{}
}

func statusUpdated(w *kube.Workload) (at time.Time) {
	for _, c := range w.Deployment.Status.Conditions {
		at = inspect.Later(at, c.LastUpdateTime.Time)
	}
	return at
}

var builtIn = []kube.Kind{kube.KindReplicaSet, kube.KindStatefulSet, kube.KindDaemonSet, kube.KindJob}

// lastActed is the latest sign of the controller manager's work.
func lastActed(s *kube.Snapshot) (at time.Time) {
	for w := range s.CurrentWorkloads() {
		if w.Deployment != nil {
			at = inspect.Later(at, statusUpdated(w))
		}
	}
	for p := range s.Pods() {
		if p.Owner != nil && slices.Contains(builtIn, p.Owner.Kind) {
			at = inspect.Later(at, p.Created)
		}
	}
	return at
}
