package model

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pod returns the compact form of a pod.
func (c *Compactor) Pod(in *corev1.Pod) *Pod { return c.PodWith(in, c.ReplicaSpec(in.Spec)) }

// PodWith is Pod for one whose spec has been through ReplicaSpec.
func (c *Compactor) PodWith(in *corev1.Pod, spec *PodSpec) *Pod {
	status := &in.Status
	pod := &Pod{
		Meta:           c.meta(&in.ObjectMeta),
		Spec:           withResize(in, spec),
		NodeName:       c.text(in.Spec.NodeName),
		NodeNameGiven:  nodeNameGiven(in),
		NominatedNode:  c.text(status.NominatedNodeName),
		Phase:          corev1.PodPhase(c.text(string(cmp.Or(status.Phase, corev1.PodPending)))),
		Reason:         c.text(status.Reason),
		Message:        c.message(status.Message),
		Started:        optionalTime(status.StartTime),
		InitContainers: c.containerStatuses(status.InitContainerStatuses),
		Containers:     c.containerStatuses(status.ContainerStatuses),
	}
	if in.DeletionGracePeriodSeconds != nil {
		pod.DeletionGrace = time.Duration(*in.DeletionGracePeriodSeconds) * time.Second
	}
	if len(status.Conditions) > 0 {
		pod.Conditions = make(Conditions, len(status.Conditions))
	}
	for i := range status.Conditions {
		from := &status.Conditions[i]
		pod.Conditions[i] = c.condition(string(from.Type), from.Status, from.Reason, from.Message, from.LastTransitionTime)
	}
	for i := range status.ResourceClaimStatuses {
		pod.ResourceClaims = append(pod.ResourceClaims, *status.ResourceClaimStatuses[i].DeepCopy())
	}
	return pod
}

// NodeNameField stands for spec.nodeName in managedFields.
const NodeNameField = `"f:nodeName"`

// nodeNameGiven relies on a scheduler's binding leaving no trace in managedFields.
func nodeNameGiven(pod *corev1.Pod) bool {
	return strings.Contains(pod.Annotations[corev1.LastAppliedConfigAnnotation], `"nodeName":"`) ||
		slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(NodeNameField))
		})
}

func (c *Compactor) containerStatuses(in []corev1.ContainerStatus) []ContainerStatus {
	if len(in) == 0 {
		return nil
	}
	statuses := make([]ContainerStatus, len(in))
	for i := range in {
		from, to := &in[i], &statuses[i]
		*to = ContainerStatus{
			Name:       c.text(from.Name),
			Ready:      from.Ready,
			Restarts:   from.RestartCount,
			Terminated: c.termination(from.State.Terminated),
			LastRun:    c.termination(from.LastTerminationState.Terminated),
		}
		if running := from.State.Running; running != nil {
			// A kubelet from before startup probes does not report `started`.
			to.RunningSince, to.Started = running.StartedAt.UTC(), true
		}
		if from.Started != nil {
			to.Started = *from.Started
		}
		if waiting := from.State.Waiting; waiting != nil {
			to.Waiting = &Waiting{Reason: c.text(waiting.Reason), Message: c.message(waiting.Message)}
		}
	}
	return statuses
}

func (c *Compactor) termination(in *corev1.ContainerStateTerminated) *Termination {
	if in == nil {
		return nil
	}
	return &Termination{
		Reason: c.text(in.Reason), Message: c.message(in.Message), ExitCode: in.ExitCode,
		Started: in.StartedAt.UTC(), Finished: in.FinishedAt.UTC(),
	}
}
