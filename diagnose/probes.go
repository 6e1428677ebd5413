package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Probes says why a pod restarts or stays unready: a probe, the kernel's
// out-of-memory killer, or the program itself.
func Probes(s *kube.Snapshot, p *kube.Pod, o Options) Report {
	if p.Finished() && kubeletExitCode(p.Reason, p.Message) != "" {
		return newExitCase(s, departureOfPresent(s, p), o).answer()
	}
	runs := containerRuns(s, p, o)
	culprit, e := worstRun(runs)
	if culprit == nil && p.Phase == corev1.PodPending && p.Deleting.IsZero() {
		return Pending(s, p, o)
	}
	if n := s.Node(p.NodeName); n != nil && !n.Ready() && !p.Ready() && !p.Finished() && (culprit == nil || nodeIsSilent(n)) {
		culprit, e = nil, explained(CodeOutage, Confirmed, "its node "+n.Name+" is NotReady",
			"The pod is unready because its node %s is NotReady since %s; what its containers do now is not known.", n.Name, instant(n.Conditions.Get("Ready").Since))
		e.advise("The fault is the node's: check its kubelet, its machine and its network.", o.Kubectl("", "describe", "node", n.Name))
	} else if culprit == nil {
		e = podWithoutFault(p, runs)
	}
	r := e.report(s, p.Ref(), podAndOwner(p.Ref(), s.TopOwner(p))+" "+probesState(p))
	for _, run := range runs {
		if run == culprit || culprit == nil && len(r.Sections) < 3 {
			addLines(&r, "Probes of "+run.title()+", from its start", run.timeline())
		}
	}
	addLines(&r, "Traffic", serviceLoss(s, p))
	admitGaps(&r, s, kube.KindEvent)
	if !p.Ready() && !p.Finished() {
		admitGaps(&r, s, kube.KindService)
	}
	return r
}

// worstRun picks the container to explain. Others often fail only because of it, and become lesser findings.
func worstRun(runs []*containerRun) (*containerRun, explanation) {
	type verdict struct {
		run *containerRun
		*explanation
	}
	var verdicts []verdict
	for _, run := range runs {
		if e := run.explain(); e != nil {
			verdicts = append(verdicts, verdict{run, e})
		}
	}
	if len(verdicts) == 0 {
		return nil, explanation{}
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
		lead.also = append(lead.also, v.Finding)
	}
	return lead.run, *lead.explanation
}

func probesState(p *kube.Pod) string {
	state := "is not ready"
	switch {
	case p.Finished():
		state = "has ended"
	case p.Ready():
		state = "is ready"
	}
	if n := restartsOfPod(p); n > 0 {
		state += ", after " + words.Count(n, "restart")
	}
	return state
}

// podWithoutFault explains a pod none of whose containers is in trouble.
func podWithoutFault(p *kube.Pod, runs []*containerRun) explanation {
	if !p.Deleting.IsZero() {
		return explained(CodeHealthy, Confirmed, "it is being deleted", "The pod is being deleted; `evicted` says by whom.")
	}
	if p.Finished() {
		if p.Phase == corev1.PodFailed {
			return explained(CodeCrash, Unknown, "it failed, and no container says why", "The pod failed with no failed container. Its status says %q: %s.", p.Reason, excerpt(p.Message, 200))
		}
		return explained(CodeHealthy, Confirmed, "it completed", "All of the pod's containers completed.")
	}
	if i := slices.IndexFunc(runs, func(r *containerRun) bool { return !r.status.Ready && !r.done() }); i >= 0 {
		if r := runs[i]; r.spec.ReadinessProbe == nil && r.spec.StartupProbe == nil && r.uptime() > time.Minute {
			return explained(CodeUnknown, Unknown, "no probe says why", "%s runs and has no probe that could keep it unready, yet its kubelet does not report it ready.", sentenceCase(r.title()))
		}
		return explained(CodeHealthy, Inferred, "it is still starting", "%s is starting, within the time that its probes allow.", sentenceCase(runs[i].title()))
	}
	for _, gate := range p.Spec.ReadinessGates {
		if c := p.Conditions.Get(string(gate.ConditionType)); c.Status != "True" {
			e := explained(CodeProbeFailing, Confirmed, "its readiness gate "+string(gate.ConditionType)+" is not True",
				"The containers are ready, but the readiness gate %s is not True. A controller outside the pod, often a load balancer's, sets it.", gate.ConditionType)
			if c.Status != "" {
				e.note("the gate is %s, %s: %s", c.Status, c.Reason, excerpt(c.Message, 200))
			}
			e.advise("Check the controller that sets the gate, and the health check that it waits for.")
			return e
		}
	}
	if !p.Ready() {
		return explained(CodeUnknown, Unknown, "no container says why", "No container reports a fault, yet the pod's Ready condition is not True. That happens when a node was briefly NotReady and its kubelet has not reported the pod since.")
	}
	e := explained(CodeHealthy, Confirmed, "no probe is failing", "Every container is ready, and no probe is failing.")
	for _, run := range runs {
		if end := run.status.LastRun; end != nil {
			e.note("%s last ended at %s with %s, and has been steady since", run.title(), instant(end.Finished), exitText(end))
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
		if !servicePicks(service, p) || service.Spec.PublishNotReadyAddresses {
			continue
		}
		ready := 0
		for other := range s.PodsIn(p.Namespace) {
			if other.Ready() && !podIsLeaving(other) && servicePicks(service, other) {
				ready++
			}
		}
		left := "which has no ready pod left"
		if ready > 0 {
			left = "which still has " + words.Count(ready, "ready pod")
		}
		lines = append(lines, fmt.Sprintf("While unready the pod is out of Service %s, %s.", service.Name, left))
	}
	return firstLines(lines, 3, "Service")
}

func servicePicks(service *corev1.Service, p *kube.Pod) bool {
	for key, value := range service.Spec.Selector {
		if got, ok := p.Labels[key]; !ok || got != value {
			return false
		}
	}
	return len(service.Spec.Selector) > 0
}

func sentenceCase(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func secondsOf[N int32 | int64](n N) time.Duration {
	const century = 100 * 365 * 24 * 3600 // keeps a huge value from overflowing
	return time.Duration(min(max(int64(n), 0), century)) * time.Second
}
