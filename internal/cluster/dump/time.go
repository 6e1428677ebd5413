package dump

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/cluster/model"
)

// newestTime is a running maximum.
type newestTime struct{ at time.Time }

func (n *newestTime) see(times ...time.Time) {
	for _, t := range times {
		if t.After(n.at) {
			n.at = t.UTC()
		}
	}
}

// NewestPastTime is an object's latest timestamp of something that has happened.
func NewestPastTime(obj model.APIObject) time.Time {
	var n newestTime
	n.seeMeta(obj)
	switch obj := obj.(type) {
	case *corev1.Pod:
		n.seePod(&obj.Status)
	case *corev1.Node:
		for _, c := range obj.Status.Conditions {
			n.see(c.LastHeartbeatTime.Time, c.LastTransitionTime.Time)
		}
		for _, taint := range obj.Spec.Taints {
			n.see(optionalTime(taint.TimeAdded))
		}
	case *corev1.Event:
		n.see(obj.FirstTimestamp.Time, obj.LastTimestamp.Time, obj.EventTime.Time)
		if obj.Series != nil {
			n.see(obj.Series.LastObservedTime.Time)
		}
	case *coordinationv1.Lease:
		if obj.Spec.RenewTime != nil {
			n.see(obj.Spec.RenewTime.Time)
		}
	case *appsv1.Deployment:
		for _, c := range obj.Status.Conditions {
			n.see(c.LastUpdateTime.Time, c.LastTransitionTime.Time)
		}
	case *appsv1.ReplicaSet:
		for _, c := range obj.Status.Conditions {
			n.see(c.LastTransitionTime.Time)
		}
	case *batchv1.Job:
		n.see(optionalTime(obj.Status.StartTime), optionalTime(obj.Status.CompletionTime))
		for _, c := range obj.Status.Conditions {
			n.see(c.LastProbeTime.Time, c.LastTransitionTime.Time)
		}
	case *batchv1.CronJob:
		n.see(optionalTime(obj.Status.LastScheduleTime), optionalTime(obj.Status.LastSuccessfulTime))
	}
	return n.at
}

func (n *newestTime) seeMeta(obj metav1.Object) {
	n.see(obj.GetCreationTimestamp().Time)
	for _, entry := range obj.GetManagedFields() {
		n.see(optionalTime(entry.Time))
	}
	// The deletionTimestamp is the end of the grace period, and only its start is surely past.
	if end, grace := obj.GetDeletionTimestamp(), obj.GetDeletionGracePeriodSeconds(); end != nil && grace != nil {
		n.see(end.Add(-time.Duration(*grace) * time.Second))
	}
}

func (n *newestTime) seePod(status *corev1.PodStatus) {
	n.see(optionalTime(status.StartTime))
	for _, c := range status.Conditions {
		n.see(c.LastProbeTime.Time, c.LastTransitionTime.Time)
	}
	for _, containers := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range containers {
			for _, state := range []corev1.ContainerState{containers[i].State, containers[i].LastTerminationState} {
				if state.Running != nil {
					n.see(state.Running.StartedAt.Time)
				}
				if state.Terminated != nil {
					n.see(state.Terminated.StartedAt.Time, state.Terminated.FinishedAt.Time)
				}
			}
		}
	}
}

func optionalTime(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}
