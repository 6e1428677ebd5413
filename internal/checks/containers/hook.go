package containers

import (
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// hookTime is how long a postStart hook is taken to run before it fails, where no event dates the failure.
const hookTime = 2 * time.Minute

func (r *containerRun) hookFailure() *kube.Event {
	return inspect.NewestEvent(r.events, inspect.ReasonIs("FailedPostStartHook"))
}

// failedHook explains a run that the kubelet ended because its postStart hook failed.
func (r *containerRun) failedHook() *report.Explanation {
	// A program that fails at once takes its hook with it, and then has an exit code of its own.
	if !r.looping() || !stoppedBySignal(r.end()) {
		return nil
	}
	end, event, kill := r.end(), r.hookFailure(), r.probeKillEvent()
	lasted, timed := r.lasted()
	e := report.Explain(report.CodeCrash, report.Confirmed, "the postStart hook of "+r.title()+" fails", "The postStart hook of %s fails, so the kubelet kills the container.", r.title())
	e.Detail = DetailPostStartHook
	switch w := r.status.Waiting; {
	case kill != nil && (event == nil || kill.Last.After(event.Last)):
		return nil
	case w != nil && w.Reason == "PostStartHookError":
	case event != nil && !event.Last.Before(end.Started) && end.Finished.Sub(event.Last) <= r.podGrace()+inspect.EventLag:
	case r.spec.Lifecycle == nil || r.spec.Lifecycle.PostStart == nil || !timed:
		return nil
	case event != nil && lasted <= hookTime+r.podGrace():
		// The kubelet limits a pod's events, so a loop outlives them.
	case r.status.Restarts > 1 && r.endedAtOnce(lasted):
		e.Confidence = report.Inferred
		e.Note("no event records that; it is concluded from the hook, the run's length and its exit code")
	default:
		return nil
	}
	e.Cite(event)
	return e.Advise("Mend the hook, or remove it. It runs at once, and does not wait for the program to be up.")
}

// endedAtOnce reports a run that was told to stop as soon as it had started.
func (r *containerRun) endedAtOnce(lasted time.Duration) bool {
	switch r.end().ExitCode {
	case exitSIGTERM:
		return lasted <= killSlack
	case exitSIGKILL:
		return lasted >= r.podGrace()-inspect.ClockSkew && lasted <= r.podGrace()+killSlack
	}
	return false
}
