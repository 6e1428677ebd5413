package impact

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

const (
	// moment is how far apart the timestamps of one step may be, and how long a pod that crashes at start may look ready.
	moment = 10 * time.Second
	// firstPods is how long after a workload its first pods are made.
	firstPods = 5 * time.Minute
)

// wasServing looks for a sign that the workload has had a ready pod: in its pods, in those that left, and in its controller.
func (c *Census) wasServing(ref kube.Ref, w *kube.Workload, pods []*kube.Pod) bool {
	s := c.snapshot
	if slices.ContainsFunc(pods, func(p *kube.Pod) bool { return hasServed(p, s.Now) }) {
		return true
	}
	c.followDepartures()
	if at, ok := c.lastServed[ref]; ok && (w == nil || !at.Before(w.Created)) {
		return true
	}
	if w == nil {
		return false
	}
	original := func(p *kube.Pod) bool { return p.Created.Sub(w.Created) < firstPods }
	switch {
	case slices.ContainsFunc(pods, func(p *kube.Pod) bool { return original(p) && alwaysLooped(p, s.Now) }):
		// Its controller takes the second before a crash for success.
		return false
	case w.Deployment != nil:
		return deploymentServed(s, w)
	case w.StatefulSet != nil && w.StatefulSet.Status.CurrentRevision != w.StatefulSet.Status.UpdateRevision,
		w.DaemonSet != nil && w.Generation > 1:
		return true
	}
	// These controllers keep no history. One that has outlived all its first pods is taken to have worked.
	return len(pods) > 0 && !slices.ContainsFunc(pods, original)
}

func (c *Census) followDepartures() {
	for d := range c.snapshot.EachDeparture(c.departure) {
		if c.departure = d.Seq; d.Before != nil && (d.Before.Ready() && inspect.Restarts(d.Before) == 0 || hasServed(d.Before, d.At)) {
			c.lastServed[d.Workload] = d.At
		}
	}
}

func deploymentServed(s *kube.Snapshot, w *kube.Workload) bool {
	neverAvailable := false
	for _, c := range w.Deployment.Status.Conditions {
		switch {
		case c.Type == appsv1.DeploymentProgressing && c.Reason == "NewReplicaSetAvailable":
			return true
		case c.Type == appsv1.DeploymentAvailable && c.Status == corev1.ConditionFalse:
			if c.LastTransitionTime.Sub(w.Created) > moment {
				return true
			}
			neverAvailable = true
		}
	}
	// Where maxUnavailable allows for every pod, Available is always true, and tells nothing.
	return !neverAvailable && len(s.ChildRefs(w.Ref())) > 1
}

// hasServed reports whether a pod's status shows that it has been ready, and not just on its way to a crash.
func hasServed(p *kube.Pod, now time.Time) bool {
	ready := p.Conditions.Get("Ready")
	if p.Ready() {
		return now.Sub(startOf(p)) >= moment && !alwaysLooped(p, now)
	}
	// The condition of a pod that was never ready is as old as the pod.
	return p.Phase != corev1.PodPending && ready.Since.Sub(startOf(p)) >= moment && !alwaysLooped(p, now)
}

func startOf(p *kube.Pod) time.Time {
	return cmp.Or(p.Started, p.Conditions.Get("PodScheduled").Since, p.Created)
}

// alwaysLooped reports a pod whose short runs and back-offs account for its whole life.
// Without a readiness probe, such a pod is called ready in each of them.
func alwaysLooped(p *kube.Pod, now time.Time) bool {
	return slices.ContainsFunc(p.Containers, func(c kube.ContainerStatus) bool {
		end, spec := cmp.Or(c.Terminated, c.LastRun), inspect.ContainerNamed(p.Spec, c.Name)
		if end == nil || inspect.RunLength(end) >= time.Minute || spec != nil && spec.ReadinessProbe != nil {
			return false
		}
		life, runs := now.Sub(startOf(p)), time.Duration(c.Restarts+1)*(inspect.RunLength(end)+moment)
		return life >= backOffs(c.Restarts-1)/2 && life <= (backOffs(c.Restarts+1)+runs)*6/5+time.Minute
	})
}

// backOffs adds up the kubelet's first n waits, which double from 10 seconds up to 5 minutes.
func backOffs(n int32) time.Duration {
	const doublings = 5
	return 10*time.Second*(1<<min(max(n, 0), doublings)-1) + time.Duration(max(n-doublings, 0))*5*time.Minute
}
