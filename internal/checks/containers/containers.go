// Package containers says why a container restarts or stays unready: a probe, the
// kernel's out-of-memory killer, or the program itself.
package containers

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Explain says why a pod's containers restart or stay unready.
func Explain(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) report.Report {
	runs := containerRuns(ctx, s, p, o)
	worst, e := worstRun(runs)
	if worst != nil && worst.status.Ready && worst.outlived() && !p.Ready() {
		worst = nil // what keeps the pod unready is something else
	}
	if worst == nil && p.Phase == corev1.PodPending && p.Deleting.IsZero() {
		return scheduling.Pending(ctx, s, p, o)
	}
	if n := s.Node(p.NodeName); n != nil && !n.Ready() && !p.Ready() && !p.Finished() && (worst == nil || inspect.Unreachable(n)) {
		worst, e = nil, report.Explain(report.CodeOutage, report.Confirmed, "its node "+n.Name+" is NotReady",
			"The pod is unready because its node %s is NotReady since %s; what its containers do now is not known.", n.Name, report.Instant(n.Conditions.Get("Ready").Since))
		e.Culprit = report.BlameNode(n.Name)
		e.Advise("The fault is the node's: check its kubelet, its machine and its network.", o.Kubectl("", "describe", "node", n.Name))
	} else if worst == nil {
		e = podWithoutFault(s, p, runs, o)
	} else {
		worst.compare(&e)
	}
	r := e.Report(s, p.Ref(), report.PodAndOwner(p.Ref(), s.TopOwner(p))+" "+podState(p))
	r.Facts.Impact = report.Impact{Pods: 1, Restarts: inspect.Restarts(p)}
	byProbe := slices.Contains([]report.Code{report.CodeSlowStart, report.CodeProbeTimeout, report.CodeProbeFailing}, e.Code)
	for _, run := range runs {
		if run == worst && byProbe && !run.probeIsBroken() || e.Code == report.CodeHealthy && len(r.Sections) < 3 {
			report.AddLines(&r, "Probes of "+run.title()+", from its start", run.timeline())
		}
	}
	report.AddLines(&r, "Traffic", serviceLoss(s, p))
	report.AdmitGaps(&r, s, kube.KindEvent)
	if !p.Ready() && !p.Finished() {
		report.AdmitGaps(&r, s, kube.KindService)
	}
	return r
}

// WorstFault explains the container that is worst off, or returns nil if all are well.
func WorstFault(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) *report.Explanation {
	if run, e := worstRun(containerRuns(ctx, s, p, o)); run != nil {
		return &e
	}
	return nil
}

// OOMKilled explains the first container that the kernel ended for lack of memory, or returns nil.
func OOMKilled(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) *report.Explanation {
	for _, run := range containerRuns(ctx, s, p, o) {
		if e := run.outOfMemory(); e != nil {
			return e
		}
	}
	return nil
}

// worstRun picks the container to explain. Others often fail only because of it, and become lesser findings.
func worstRun(runs []*containerRun) (*containerRun, report.Explanation) {
	type verdict struct {
		run *containerRun
		*report.Explanation
	}
	var verdicts []verdict
	for _, run := range runs {
		if e := run.explain(); e != nil {
			verdicts = append(verdicts, verdict{run, e})
		}
	}
	if len(verdicts) == 0 {
		return nil, report.Explanation{}
	}
	weight := func(v verdict) int {
		switch {
		case v.run.status.Ready && v.run.looping():
			return 1
		case v.run.status.Ready:
			return 0
		case v.run.looping():
			return 3
		}
		return 2
	}
	slices.SortStableFunc(verdicts, func(a, b verdict) int { return weight(b) - weight(a) })
	lead := verdicts[0]
	for _, v := range verdicts[1:min(len(verdicts), 4)] {
		lead.Also = append(lead.Also, v.Finding)
	}
	return lead.run, *lead.Explanation
}

func podState(p *kube.Pod) string {
	state := "is not ready"
	switch {
	case p.Finished():
		state = "has ended"
	case p.Ready():
		state = "is ready"
	}
	if n := inspect.Restarts(p); n > 0 {
		state += ", after " + words.Count(n, "restart")
	}
	return state
}

// podWithoutFault explains a pod none of whose containers is in trouble.
func podWithoutFault(s *kube.Snapshot, p *kube.Pod, runs []*containerRun, o report.Options) report.Explanation {
	if !p.Deleting.IsZero() {
		return report.Explain(report.CodeHealthy, report.Confirmed, "it is being deleted", "The pod is being deleted; `evicted` says by whom.")
	}
	if p.Finished() {
		if p.Phase == corev1.PodFailed {
			return report.Explain(report.CodeCrash, report.Unknown, "it failed, and no container says why", "The pod failed with no failed container. Its status says %q: %s.", p.Reason, report.Verbatim(p.Message))
		}
		return report.Explain(report.CodeHealthy, report.Confirmed, "it completed", "All of the pod's containers completed.")
	}
	if i := slices.IndexFunc(runs, func(r *containerRun) bool { return !r.status.Ready && !r.done() }); i >= 0 {
		if r := runs[i]; r.spec.ReadinessProbe == nil && r.spec.StartupProbe == nil && r.uptime() > time.Minute {
			return report.Explain(report.CodeUnknown, report.Unknown, "no probe says why", "%s runs and has no probe that could keep it unready, yet its kubelet does not report it ready.", report.Capitalize(r.title()))
		}
		return report.Explain(report.CodeHealthy, report.Inferred, "it is still starting", "%s is starting, within the time that its probes allow.", report.Capitalize(runs[i].title()))
	}
	if e := closedGate(s, p, o); e != nil {
		return *e
	}
	if !p.Ready() {
		return report.Explain(report.CodeUnknown, report.Unknown, "no container says why", "No container reports a fault, yet the pod's Ready condition is not True. That happens when a node was briefly NotReady and its kubelet has not reported the pod since.")
	}
	e := report.Explain(report.CodeHealthy, report.Confirmed, "no probe is failing", "Every container is ready, and no probe is failing.")
	for _, run := range runs {
		if end := run.status.LastRun; end != nil {
			e.Note("%s last ended at %s with %s, and has been steady since", run.title(), report.Instant(end.Finished), exitText(end))
		}
	}
	return e
}

// serviceLoss names the Services that an unready pod has dropped out of.
func serviceLoss(s *kube.Snapshot, p *kube.Pod) []string {
	if p.Ready() || p.Finished() {
		return nil
	}
	var lines []string
	for _, service := range s.Services(p.Namespace) {
		if !inspect.ServiceSelects(service, p) || service.Spec.PublishNotReadyAddresses {
			continue
		}
		ready := 0
		for other := range s.PodsIn(p.Namespace) {
			if other.Ready() && !inspect.Leaving(other) && inspect.ServiceSelects(service, other) {
				ready++
			}
		}
		left := "which has no ready pod left"
		if ready > 0 {
			left = "which still has " + words.Count(ready, "ready pod")
		}
		lines = append(lines, fmt.Sprintf("While unready the pod is out of Service %s, %s.", service.Name, left))
	}
	return report.FirstLines(lines, 3, "Service")
}
