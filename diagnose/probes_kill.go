package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/kube"
)

// killSlack allows for the time that a kubelet and its runtime take to act.
const killSlack = 5 * time.Second

// probeKill explains a restart that a startup or liveness probe ordered.
func (r *containerRun) probeKill() *explanation {
	p, kill, confidence := r.killer()
	if p == nil {
		return nil
	}
	var e *explanation
	if r.neverStarted(p) {
		e = r.slowStart(p)
	} else {
		e = r.failingProbe(p, confidence, "so the kubelet kills the container")
	}
	e.cite(kill)
	if confidence == Inferred {
		e.note("no event records this run's kill; it is concluded from the run's length and exit code")
	}
	if end := r.end(); end != nil && end.ExitCode == exitSIGKILL {
		e.note("exit code 137 is here the kubelet's SIGKILL, not a lack of memory: the reason is not OOMKilled")
	}
	return e
}

// killer finds the probe that ended the last run, or that is ending the first.
func (r *containerRun) killer() (*timedProbe, *kube.Event, Confidence) {
	kill := newestEvent(r.events, func(e *kube.Event) bool {
		return e.Reason == "Killing" && mentionsAny(e.Message, "failed liveness probe", "failed startup probe")
	})
	p := r.probe(startupProbe)
	if p == nil || kill != nil && strings.Contains(kill.Message, "liveness") || kill == nil && len(r.failures(livenessProbe)) > 0 {
		p = r.probe(livenessProbe)
	}
	end := r.end()
	switch {
	case p == nil:
		return nil, nil, ""
	case kill != nil && !r.status.RunningSince.IsZero() && kill.Last.After(r.status.RunningSince) && r.s.Now.Sub(kill.Last) <= r.grace(p)+killSlack:
		return p, kill, Confirmed
	case !r.looping():
		return nil, nil, ""
	}
	lasted, timed := r.lasted()
	if earliest, _ := p.window(); timed && lasted < earliest-exitSkew {
		return nil, nil, ""
	}
	if kill != nil && kill.Last.After(end.Started) && !kill.First.After(end.Finished.Add(exitSkew)) {
		return p, kill, Confirmed
	}
	// Events are rate-limited and expire, so a loop outlives them.
	if !slices.Contains([]int32{0, exitSIGKILL, exitSIGTERM}, end.ExitCode) {
		return nil, nil, ""
	}
	failure := newestEvent(r.failures(p.kind), func(e *kube.Event) bool {
		return e.Count >= p.FailureThreshold && e.Last.After(end.Finished.Add(-r.grace(p)-p.latestHanging())) && e.First.Before(end.Finished)
	})
	if failure != nil || kill != nil && (end.ExitCode != 0 || r.diedInWindow(p)) || end.ExitCode != 0 && r.diedInWindow(p) && r.status.Restarts > 1 {
		return p, kill, Inferred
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

// neverStarted tells a program that was not up yet from one that answered badly, or fell ill later.
func (r *containerRun) neverStarted(p *timedProbe) bool {
	if p.kind == livenessProbe && r.spec.StartupProbe != nil || !r.diedInWindow(p) {
		return false
	}
	event, symptom := r.failure(p.kind)
	switch symptom {
	case symptomUnseen:
		return true
	case symptomNotUp:
		return !r.strayPort(p)
	case symptomMisaimed:
		return false
	}
	refusedFirst := slices.ContainsFunc(r.failures(p.kind), func(e *kube.Event) bool { return symptomOf(e.Message) == symptomNotUp })
	if symptom == symptomTimeout {
		return refusedFirst
	}
	return strings.Contains(event.Message, "statuscode: 503") && refusedFirst || p.kind == startupProbe && !strings.Contains(event.Message, "statuscode: 500")
}

func (r *containerRun) slowStart(p *timedProbe) *explanation {
	e := explained(CodeSlowStart, Inferred, fmt.Sprintf("the %s probe kills %s before it has started", p.kind, r.title()),
		"%s is not up when its %s probe gives up, %s after its start (initialDelaySeconds %d, failureThreshold %d, periodSeconds %d), so the kubelet kills it.",
		sentenceCase(r.title()), p.kind, p.windowText(), p.InitialDelaySeconds, p.FailureThreshold, p.PeriodSeconds)
	if p.kind == livenessProbe {
		e.say("It has no startupProbe.")
	}
	event, _ := r.failure(p.kind)
	e.cite(event)
	r.noteThrottling(&e)
	_, latest := p.window()
	budget := max(3*latest, 5*time.Minute)
	if twin, status := r.steadyTwin(); twin != nil && r.spec.ReadinessProbe != nil {
		if took := twin.Conditions.Get("Ready").Since.Sub(status.RunningSince); took > 0 && took <= latest+p.latestHanging() {
			e.note("the replica %s became ready %s after its start", twin.Name, probeSpan(took))
		}
	}
	r.adviseStartup(&e, p, min(budget, 24*time.Hour))
	e.advise("A program that never listens on that port looks the same. Its log shows whether it was still starting.", r.logsCommand())
	return &e
}

func (r *containerRun) adviseStartup(e *explanation, p *timedProbe, budget time.Duration) {
	// Only failureThreshold-1 periods are sure to pass before the kill.
	threshold := func(period int32) int32 { return int32(budget/secondsOf(max(period, 1))) + 1 } //nolint:gosec // budget is at most a day
	if p.kind == startupProbe {
		n := threshold(p.PeriodSeconds)
		r.change(e, fmt.Sprintf("Let the startupProbe wait at least %s (failureThreshold %d). A quick start is not slowed by it.", probeSpan(budget), n), func(site containerSite) string {
			return site.patch(r.o, setNumber("startupProbe/failureThreshold", n))
		})
		return
	}
	if v := r.s.Version; v.Major == 1 && v.Minor < 18 {
		delay := int32(budget / time.Second) //nolint:gosec // budget is at most a day
		r.change(e, fmt.Sprintf("Raise the liveness probe's initialDelaySeconds to %d. Kubernetes before 1.18 silently drops a startupProbe.", delay), func(site containerSite) string {
			return site.patch(r.o, setNumber("livenessProbe/initialDelaySeconds", delay))
		})
		return
	}
	const period = 10
	description := fmt.Sprintf("Add a startupProbe, a copy of the liveness probe that waits at least %s (periodSeconds %d, failureThreshold %d). Liveness starts only once it has passed.", probeSpan(budget), period, threshold(period))
	if site, obstacle := siteOfContainer(r.s, r.pod, r.status.Name); obstacle == "" && site.container.StartupProbe != nil {
		e.advise(fmt.Sprintf("The template of %s already has a startupProbe; new pods get it.", site.workload.Ref()))
		return
	}
	r.change(e, description, func(site containerSite) string {
		return site.patch(r.o, containerStep{Op: "copy", From: "livenessProbe", Path: "startupProbe"}, setNumber("startupProbe/initialDelaySeconds", 0),
			setNumber("startupProbe/periodSeconds", period), setNumber("startupProbe/failureThreshold", threshold(period)))
	})
}
