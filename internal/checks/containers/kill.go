package containers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// killSlack allows for the time that a kubelet and its runtime take to act.
const killSlack = 5 * time.Second

// warmUp is how long after its start even a quick program may listen and not yet answer.
const warmUp = 5 * time.Second

// probeKill explains a restart that a startup or liveness probe ordered.
func (r *containerRun) probeKill() *report.Explanation {
	p, kill, confidence := r.killer()
	if p == nil {
		return nil
	}
	var e *report.Explanation
	if r.neverStarted(p) {
		e = r.slowStart(p)
	} else {
		e = r.failingProbe(p, confidence, "so the kubelet kills the container")
	}
	e.Cite(kill)
	if confidence == report.Inferred {
		e.Note("no event records this run's kill; it is concluded from the run's length and exit code")
	}
	if end := r.end(); end != nil && end.ExitCode == exitSIGKILL {
		e.Note("exit code 137 is here the kubelet's SIGKILL, not a lack of memory: the reason is not OOMKilled")
	}
	return e
}

func (r *containerRun) probeKillEvent() *kube.Event {
	return inspect.NewestEvent(r.events, func(e *kube.Event) bool {
		return e.Reason == "Killing" && inspect.MentionsAny(e.Message, "failed liveness probe", "failed startup probe")
	})
}

// killer finds the probe that ended the last run, or that is ending the first.
func (r *containerRun) killer() (*timedProbe, *kube.Event, report.Confidence) {
	kill := r.probeKillEvent()
	p := r.probe(startupProbe)
	if p == nil || kill != nil && strings.Contains(kill.Message, "liveness") || kill == nil && len(r.failures(livenessProbe)) > 0 {
		p = r.probe(livenessProbe)
	}
	end := r.end()
	switch {
	case p == nil, kill == nil && r.cannotRun(p.kind) != nil:
		return nil, nil, ""
	case kill != nil && !r.status.RunningSince.IsZero() && kill.Last.After(r.status.RunningSince) && r.s.Now.Sub(kill.Last) <= r.grace(p)+killSlack:
		return p, kill, report.Confirmed
	case !r.looping():
		return nil, nil, ""
	}
	lasted, timed := r.lasted()
	if earliest, _ := p.window(); timed && lasted < earliest-inspect.ClockSkew {
		return nil, nil, ""
	}
	if kill != nil && kill.Last.After(end.Started) && !kill.First.After(end.Finished.Add(inspect.ClockSkew)) {
		return p, kill, report.Confirmed
	}
	// Events are rate-limited and expire, so a loop outlives them.
	if kill != nil && kill.Count > 1 && end.ExitCode != 0 && stoppedBySignal(end) && r.diedInWindow(p) {
		return p, kill, report.Confirmed
	}
	// A program that handles SIGTERM picks its own exit code, and then only the moment of its end points at the probe.
	_, latest := p.window()
	onTime := timed && (lasted > inspect.ClockSkew || lasted > 0 && latest <= warmUp && kill != nil) && lasted <= p.latestHanging()+killSlack
	if onTime && (kill != nil && kill.Count > 1 || end.ExitCode == 0 && r.status.Restarts > 1) {
		return p, kill, report.Inferred
	}
	if !stoppedBySignal(end) {
		return nil, nil, ""
	}
	failure := inspect.NewestEvent(r.failures(p.kind), func(e *kube.Event) bool {
		return e.Count >= p.FailureThreshold && e.Last.After(end.Finished.Add(-r.grace(p)-p.latestHanging())) && e.First.Before(end.Finished)
	})
	if failure != nil || kill != nil && (end.ExitCode != 0 || r.diedInWindow(p)) || end.ExitCode != 0 && r.diedInWindow(p) && r.status.Restarts > 1 {
		return p, kill, report.Inferred
	}
	return nil, nil, ""
}

// diedInWindow reports a run as long as that of a container whose probe never passes.
func (r *containerRun) diedInWindow(p *timedProbe) bool {
	lasted, ok := r.lasted()
	if !ok {
		lasted = r.uptime()
	}
	return lasted <= p.latestHanging()+r.grace(p)+killSlack
}

// neverStarted reports a program that was not up yet, as against one that answered with errors or failed later.
func (r *containerRun) neverStarted(p *timedProbe) bool {
	if p.kind == livenessProbe && r.spec.StartupProbe != nil || !r.diedInWindow(p) {
		return false
	}
	if _, wrong := r.wrongProtocol(p); wrong {
		return false
	}
	event, symptom := r.failure(p.kind)
	switch symptom {
	case symptomUnseen, symptomNotUp:
		return !r.undeclaredPort(p)
	case symptomMisconfigured:
		return false
	}
	refusedFirst := slices.ContainsFunc(r.failures(p.kind), func(e *kube.Event) bool { return symptomOf(e.Message) == symptomNotUp })
	if symptom == symptomTimeout {
		_, latest := p.window()
		return refusedFirst || latest <= warmUp
	}
	return strings.Contains(event.Message, "statuscode: 503") && refusedFirst || p.kind == startupProbe && !strings.Contains(event.Message, "statuscode: 500")
}

func (r *containerRun) slowStart(p *timedProbe) *report.Explanation {
	event, _ := r.failure(p.kind)
	// A program whose log shows why it does not answer is not slow.
	e := report.Explain(report.CodeProbeFailing, report.Inferred, fmt.Sprintf("the %s probe kills %s", p.kind, r.title()),
		"The %s probe of %s (%s) never passes, so the kubelet kills the container.", p.kind, r.title(), p.action())
	e.Cite(event)
	if r.explainedByLog(&e, p) {
		return &e
	}
	slow := report.Explain(report.CodeSlowStart, report.Inferred, fmt.Sprintf("the %s probe kills %s before it has started", p.kind, r.title()),
		"%s is not up when its %s probe gives up, %s after its start (initialDelaySeconds %d, failureThreshold %d, periodSeconds %d), so the kubelet kills it.",
		report.Capitalize(r.title()), p.kind, p.windowText(), p.InitialDelaySeconds, p.FailureThreshold, p.PeriodSeconds)
	e.Finding, e.Brief = slow.Finding, slow.Brief
	if p.kind == livenessProbe {
		e.Say("It has no startupProbe.")
	}
	r.noteThrottling(&e)
	_, latest := p.window()
	budget := max(3*latest, 5*time.Minute)
	if twin, status := r.healthyReplica(); twin != nil && r.spec.ReadinessProbe != nil {
		if took := twin.Conditions.Get("Ready").Since.Sub(status.RunningSince); took > 0 && took <= latest+p.latestHanging() {
			e.Note("the replica %s became ready %s after its start", twin.Name, probeDuration(took))
		}
	}
	if event == nil {
		e.Brief = fmt.Sprintf("the %s probe kills %s before it has ever passed", p.kind, r.title())
		e.Message = fmt.Sprintf("The %s probe of %s (%s) gives up %s after its start, and the kubelet kills it. It may start too slowly, but no event says how the probe fails: a wrong path or too short a timeout looks the same.",
			p.kind, r.title(), p.action(), p.windowText())
		e.Advise("See in its log whether it was still starting. Only then will a startupProbe, or more time, help.", r.logsCommand())
	}
	r.adviseStartup(&e, p, min(budget, 24*time.Hour))
	if event != nil {
		e.Advise("A program that never listens on that port looks the same. Its log shows whether it was still starting.", r.logsCommand())
	}
	return &e
}

func (r *containerRun) adviseStartup(e *report.Explanation, p *timedProbe, budget time.Duration) {
	// Only failureThreshold-1 periods are sure to pass before the kill.
	threshold := func(period int32) int32 { return int32(budget/inspect.Seconds(max(period, 1))) + 1 } //nolint:gosec // budget is at most a day
	if p.kind == startupProbe {
		n := threshold(p.PeriodSeconds)
		r.change(e, fmt.Sprintf("Let the startupProbe wait at least %s (failureThreshold %d). A quick start is not slowed by it.", probeDuration(budget), n),
			patch.SetNumber("startupProbe/failureThreshold", n))
		return
	}
	if v := r.s.Version; v.Major == 1 && v.Minor < 18 {
		delay := int32(budget / time.Second) //nolint:gosec // budget is at most a day
		r.change(e, fmt.Sprintf("Raise the liveness probe's initialDelaySeconds to %d. Kubernetes before 1.18 silently drops a startupProbe.", delay),
			patch.SetNumber("livenessProbe/initialDelaySeconds", delay))
		return
	}
	const period = 10
	description := fmt.Sprintf("Add a startupProbe, a copy of the liveness probe that waits at least %s (periodSeconds %d, failureThreshold %d). Liveness starts only once it has passed.", probeDuration(budget), period, threshold(period))
	if site, obstacle := patch.ContainerOf(r.s, r.pod, r.status.Name); obstacle == "" && site.Container.StartupProbe != nil {
		e.Advise(fmt.Sprintf("The template of %s already has a startupProbe; new pods get it.", site.Workload.Ref()))
		return
	}
	r.change(e, description,
		patch.Op{Op: "copy", From: "livenessProbe", Path: "startupProbe"}, patch.SetNumber("startupProbe/initialDelaySeconds", 0),
		patch.SetNumber("startupProbe/periodSeconds", period), patch.SetNumber("startupProbe/failureThreshold", threshold(period)))
}
