package change

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// failure is how a workload fails.
type failure struct {
	cause cause
	// pods has the one whose trouble began first in front. It is empty if they are refused.
	pods []*kube.Pod
	// current tells that they have the present template.
	current bool
	// refusal is what the API server says of the pods.
	refusal string
	// since is zero if nothing fails.
	since time.Time
}

func (t *trouble) failureOf(l *lineage, c cause) failure {
	f := failure{cause: c, current: true}
	now := t.s.Now
	pick := func(pods []*kube.Pod, wanted func(*kube.Pod) bool) []*kube.Pod {
		return slices.DeleteFunc(inspect.LivePods(pods), func(p *kube.Pod) bool {
			n := t.s.Node(p.NodeName)
			return !wanted(p) || n != nil && (inspect.Unreachable(n) || !n.Ready() && !inspect.BelongsToNode(p))
		})
	}
	failing := func(p *kube.Pod) bool { return p.Failing(now) }
	if t.pod != nil && t.owns(l.ref) {
		f.pods, f.current = pick([]*kube.Pod{t.pod}, func(*kube.Pod) bool { return true }), slices.Contains(l.current.pods, t.pod)
	} else if f.refusal, f.since = l.refusal(); f.refusal == "" {
		if f.pods = pick(l.current.pods, failing); len(f.pods) == 0 {
			f.pods = pick(inspect.PodsUnder(t.s, l.ref), failing)
			f.current = len(f.pods) == 0
		}
		if len(f.pods) == 0 && c.class() != unknownClass {
			// A check may know of a fault from an event, before the pod's status shows it.
			f.pods = pick(l.current.pods, func(p *kube.Pod) bool { return !p.Ready() })
		}
	}
	if len(f.pods) == 0 {
		return f
	}
	slices.SortStableFunc(f.pods, func(a, b *kube.Pod) int { return onset(a, now).Compare(onset(b, now)) })
	if f.since = onset(f.pods[0], now); c.class() == unknownClass {
		f.cause.code = apparentCause(f.pods[0])
	}
	return f
}

// refusal returns why the API server does not accept the present revision's pods, and since when.
func (l *lineage) refusal() (message string, since time.Time) {
	if set := l.current.set; set != nil {
		for _, c := range set.ReplicaSet.Status.Conditions {
			if c.Type == "ReplicaFailure" && c.Status == corev1.ConditionTrue {
				return c.Message, inspect.Later(c.LastTransitionTime.Time, set.Created)
			}
		}
	}
	if !l.inPlace() {
		return "", time.Time{}
	}
	e := inspect.NewestEvent(inspect.Events(l.s, l.ref, l.w.UID), inspect.ReasonIs("FailedCreate"))
	if e == nil || slices.ContainsFunc(l.s.PodsOf(l.ref), func(p *kube.Pod) bool { return p.Created.After(e.Last) }) {
		return "", time.Time{}
	}
	return e.Message, e.First
}

// apparentCause is the kind of trouble that a pod's status shows, for a pod that the report is not about.
func apparentCause(p *kube.Pod) report.Code {
	if p.NodeName == "" {
		return report.CodeResources
	}
	for _, c := range slices.Concat(p.InitContainers, p.Containers) {
		switch {
		case c.Waiting != nil && inspect.MentionsAny(c.Waiting.Reason, "Image"):
			return report.CodeImagePull
		case c.Waiting != nil && c.Waiting.Reason == "ContainerCreating":
			return report.CodeMount
		}
	}
	return report.CodeProbeFailing
}

// neverReady reports a pod that has not worked for any length of time.
func neverReady(p *kube.Pod) bool {
	return !p.Ready() && (p.Phase == corev1.PodPending || p.Conditions.Get("Ready").Since.Sub(cmp.Or(p.Started, p.Created)) < time.Minute)
}

// onset is when a pod's trouble began.
func onset(p *kube.Pod, now time.Time) time.Time {
	if neverReady(p) {
		return p.Created
	}
	since := now
	if !p.Ready() {
		since = p.Conditions.Get("Ready").Since
	}
	// A loop has no timestamp of its own, so its runs and the kubelet's waits between them are counted back.
	for _, c := range p.Containers {
		if end := c.LastRun; end != nil && c.Restarts > 0 && end.Finished.Unix() > 0 {
			const doublings, longestWait, overhead = 5, 5 * time.Minute, 15 * time.Second
			earlier := time.Duration(c.Restarts)
			loop := 10*time.Second*(1<<min(earlier, doublings)-1) + max(earlier-doublings, 0)*longestWait
			if run := inspect.RunLength(end); run < inspect.KubeletForgets {
				since = earliest(since, end.Finished.Add(-loop-earlier*(run+overhead)))
			} else if now.Sub(end.Finished) < time.Hour {
				since = earliest(since, end.Finished.Add(-(earlier-1)*run))
			}
		}
	}
	return inspect.Later(since, p.Created)
}
