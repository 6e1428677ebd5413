package containers

import (
	"fmt"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
)

// outlived reports that the container has run for long enough since its last end for that to be the past, and no loop.
func (r *containerRun) outlived() bool {
	if r.end() == nil || r.uptime() <= 2*time.Minute {
		return false
	}
	crashing, looping := inspect.Crashing(r.pod, r.s.Now, false)
	return !looping || crashing.Name != r.status.Name
}

// dated keeps the explanation of an end that the container has outlived from reading as its present state.
func (r *containerRun) dated(source func() *report.Explanation) func() *report.Explanation {
	return func() *report.Explanation {
		e := source()
		if e != nil && r.outlived() {
			since := report.Instant(r.status.RunningSince)
			e.Brief = fmt.Sprintf("%s has run since %s, after a restart (the cause then: %s)", r.title(), since, e.Brief)
			e.Message = fmt.Sprintf("%s has run since %s, so this is about its run before. %s", report.Capitalize(r.title()), since, e.Message)
		}
		return e
	}
}

// probedLogsCommand is logsCommand for a failing probe, which in a run that has outlived the last is this run's trouble.
func (r *containerRun) probedLogsCommand() string {
	if r.outlived() && !r.status.Ready {
		return r.o.Kubectl(r.pod.Namespace, "logs", r.pod.Name, "-c", r.status.Name, "--tail=50")
	}
	return r.logsCommand()
}
