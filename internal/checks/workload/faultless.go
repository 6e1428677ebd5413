package workload

import (
	"slices"
	"time"

	"k8sdiag/internal/checks/deletion"
	"k8sdiag/internal/checks/eviction"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	// controllerLag is how long a controller may take to create a pod, or to count one that is ready.
	controllerLag = 2 * time.Minute
	// recentRestart is how long a restart is worth a mention once the pod has recovered.
	recentRestart = 10 * time.Minute
)

// withoutFault answers when no pod shows a fault. That proves health only if the pods were read, and are as many as wanted.
func (c *workloadCase) withoutFault(pods []*kube.Pod, wanted int) report.Explanation {
	if loop, ok := eviction.LoopOf(c.ctx, c.s, c.ref); ok {
		return loop.Explain(c.s, c.o)
	}
	live := inspect.LivePods(pods)
	ready := len(slices.DeleteFunc(slices.Clone(live), func(p *kube.Pod) bool { return !p.Ready() }))
	reported := c.impact.Ready
	// A dump may have only some of the pods that the status counts.
	partial := !c.s.Listed(kube.KindPod) || !c.s.Live && len(pods) == 0 && c.hasPodsByStatus()
	moving := ready < len(live) || c.s.Now.Sub(c.lastMove(pods)) < controllerLag
	const checkController = "Check that kube-controller-manager is running."
	var e report.Explanation
	switch {
	case partial && reported < wanted && ready < wanted:
		e = report.Explain(report.CodeUnknown, report.Unknown, "the pods that would say why were not read", "The %s lacks %s, and its pods were not all read.", c.ref.Kind, words.Count(wanted-reported, "ready pod"))
		e.Advise("Ask again with a dump that has its pods and their events.")
	case !partial && ready < wanted && (moving || slices.ContainsFunc(pods, c.stopping)):
		e = report.Explain(report.CodeHealthy, report.Inferred, "the others are on their way", "The %s wants %s, and none that exists shows a fault.", c.ref.Kind, words.Count(wanted, "pod"))
		if ready == 0 {
			e.Brief = "it is starting, and shows no fault so far"
		}
	case !partial && ready < wanted:
		e = report.Explain(report.CodeUnknown, report.Unknown, "it lacks "+words.Count(wanted-ready, "pod")+", and nothing says why",
			"The %s wants %s and has %d, and no condition or event says that a new one was refused.", c.ref.Kind, words.Count(wanted, "pod"), ready)
		e.Advise(checkController)
	case reported < wanted && moving:
		e = report.Explain(report.CodeHealthy, report.Inferred, "its pods are ready, and its status has yet to count them", "The %s has %s, which its status does not show yet.", c.ref.Kind, words.Count(ready, "ready pod"))
	case reported < wanted:
		e = report.Explain(report.CodeUnknown, report.Unknown, "its pods are ready, and its status is out of date", "The %s has %s, and its controller has not counted them.", c.ref.Kind, words.Count(ready, "ready pod"))
		e.Advise(checkController)
	default:
		e = report.Explain(report.CodeHealthy, report.Confirmed, "nothing is wrong", "The %s is where its spec wants it.", c.ref.Kind)
		c.noteRecovery(&e, live)
	}
	if e.Code == report.CodeUnknown {
		c.impact.Pods = wanted - min(ready, reported)
	}
	return e
}

func (c *workloadCase) hasPodsByStatus() bool {
	switch w := c.w; {
	case w.Deployment != nil:
		return w.Deployment.Status.Replicas > 0
	case w.ReplicaSet != nil:
		return w.ReplicaSet.Status.Replicas > 0
	case w.StatefulSet != nil:
		return w.StatefulSet.Status.Replicas > 0
	}
	return c.w.DaemonSet.Status.CurrentNumberScheduled > 0
}

// stopping reports a pod that is within its grace period, which a replacement may have to wait for.
func (c *workloadCase) stopping(p *kube.Pod) bool {
	return !p.Deleting.IsZero() && !deletion.Blocks(c.s, p)
}

// lastMove is when the controller was last given something to do, as far as it and its pods show.
func (c *workloadCase) lastMove(pods []*kube.Pod) time.Time {
	last := c.w.Created
	for _, p := range pods {
		last = inspect.Later(last, unreadySince(p))
		if set := c.w.StatefulSet; set != nil {
			last = inspect.Later(last, unreadySince(p).Add(inspect.Seconds(set.Spec.MinReadySeconds)))
		}
	}
	if e := inspect.NewestEvent(c.s.Events(c.ref), inspect.ReasonIs("ScalingReplicaSet", "SuccessfulCreate", "SuccessfulDelete")); e != nil {
		last = inspect.Later(last, e.Last)
	}
	return last
}

// noteRecovery tells of the latest restart of the last minutes, as something that is over.
func (c *workloadCase) noteRecovery(e *report.Explanation, pods []*kube.Pod) {
	var latest *kube.Pod
	at := c.s.Now.Add(-recentRestart)
	for _, p := range pods {
		for _, status := range slices.Concat(p.InitContainers, p.Containers) {
			if status.Restarts > 0 && status.RunningSince.After(at) {
				latest, at = p, status.RunningSince
			}
		}
	}
	if latest == nil {
		return
	}
	if t := (probes.Trouble{Pods: []*kube.Pod{latest}, Report: probes.Probes(c.ctx, c.s, latest, c.o)}); t.Report.Cause().Code != report.CodeHealthy {
		e.Brief = "pod " + latest.Name + " restarted at " + report.Instant(at) + ", and has run since"
		e.Also, e.WithAge = append(e.Also, t.Finding()), t.WithAge()
	}
}
