package eviction

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

// markLag allows for the clocks of whoever marks a pod for disruption and of the API server that deletes it.
const markLag = 10 * time.Second

// nodeRemoval is when a node was deleted, or zero if nothing says.
func nodeRemoval(s *kube.Snapshot, name string) time.Time {
	if _, at, ok := s.DeletedNode(name); ok {
		return at
	}
	if e := inspect.NewestEvent(inspect.NodeEvents(s, name), inspect.ReasonIs("RemovingNode", "DeletingNode")); e != nil {
		return e.Last
	}
	return time.Time{}
}

// leftBeforeNode reports a pod that is known to have been on its way out when its node was deleted.
func (c *departureCase) leftBeforeNode() bool {
	removed := nodeRemoval(c.s, c.Pod.NodeName)
	return !c.At.IsZero() && (!c.watched() || !c.NodeGone) && removed.After(c.At.Add(markLag))
}

// wentWithNode tells a pod that went because its node did from one whose node has only gone since.
func (c *departureCase) wentWithNode() bool {
	switch {
	case !c.NodeGone || c.Pod.DeletionGrace > 0 || c.leftBeforeNode():
		return false
	case c.seen:
		return true
	}
	// Where the order is not recorded, a kubelet that stopped the pod, or an owner that is gone too, says more.
	ordered := !c.At.IsZero() && !nodeRemoval(c.s, c.Pod.NodeName).IsZero()
	return ordered || c.event(eventOfStop) == nil && !ownerIsGone(c.s, c.Pod)
}

// endedByRemoval reports a finished pod that owes its final phase to its removal. From 1.27 every deleted pod gets one.
func (c *departureCase) endedByRemoval() bool {
	p := c.Pod
	began, target := p.DeletionStart(), p.Conditions.Get("DisruptionTarget")
	marked := target.Status == "True"
	if marked && (began.IsZero() || target.Since.Before(began)) {
		began = target.Since
	}
	switch {
	case p.Deleting.IsZero() && !marked, c.watched() && c.Before.Finished():
		return false
	case p.Reason == "" && hadMoreToRun(p):
		return true
	case slices.ContainsFunc(p.Containers, func(status kube.ContainerStatus) bool { return inspect.StoppedForDeletion(c.s, p, status) }):
		return true
	}
	// The phase follows the last container's end by a second or two, so a pod that was still Running may have finished.
	end := lastContainerEnd(p)
	return end.IsZero() || !end.Before(began)
}

// hadMoreToRun reports a finished pod that was waiting to start a container, or to restart one.
// The ends of its earlier runs say nothing about its own.
func hadMoreToRun(p *kube.Pod) bool {
	switch policy := p.Spec.RestartPolicy; {
	case policy == corev1.RestartPolicyAlways:
		return true
	case p.Phase != corev1.PodFailed:
		return false
	case policy == corev1.RestartPolicyOnFailure:
		return true
	}
	// A kubelet gives a container that never ran an exit code, but no time.
	ran := func(c kube.ContainerStatus) bool { return c.Terminated != nil && !c.Terminated.Finished.IsZero() }
	return !slices.ContainsFunc(p.InitContainers, func(c kube.ContainerStatus) bool { return ran(c) && c.Terminated.ExitCode != 0 }) &&
		slices.ContainsFunc(p.Containers, func(c kube.ContainerStatus) bool { return !ran(c) })
}

// markedTooLate reports a DisruptionTarget that was set on a pod whose plain delete was under way.
func (c *departureCase) markedTooLate() bool {
	start := c.Pod.DeletionStart()
	return !start.IsZero() && c.Pod.Conditions.Get("DisruptionTarget").Since.After(start.Add(markLag))
}

// markOverwritten reports that PodGC has put its own reason in the DisruptionTarget of an earlier eviction.
func (c *departureCase) markOverwritten() bool {
	return c.Pod.Conditions.Get("DisruptionTarget").Reason == "DeletionByPodGC" && !c.markedTooLate() && c.leftBeforeNode()
}

// cordonInEvents reports whether the node's events show a cordon that was in force when the pod left.
func (c *departureCase) cordonInEvents() bool {
	latest := func(reason string, until time.Time) (at time.Time) {
		for _, e := range inspect.NodeEvents(c.s, c.Pod.NodeName) {
			for _, t := range []time.Time{e.First, e.Last} {
				if e.Reason == reason && !t.After(until) {
					at = inspect.Later(at, t)
				}
			}
		}
		return at
	}
	cordoned := latest("NodeNotSchedulable", c.At.Add(inspect.EventLag))
	// A node that was watched is known to have been open, but for the skew between two watches.
	if c.watched() && cordoned.Before(c.At.Add(-inspect.ClockSkew)) {
		return false
	}
	return cordoned.After(c.At.Add(-time.Hour)) && !latest("NodeSchedulable", c.At.Add(-inspect.ClockSkew)).After(cordoned)
}

// watched tells that Node is the node as it was when the pod left, and not as it is now.
func (c *departureCase) watched() bool { return c.Seq != 0 && !c.Missed && c.Before != nil }

// onlyStartIsKnown reports a failed pod whose status has no time after its start, as old kubelets leave an evicted one.
func (c *departureCase) onlyStartIsKnown() bool {
	return c.Pod.Finished() && c.At.Equal(inspect.Later(c.Pod.Created, c.Pod.Started))
}
