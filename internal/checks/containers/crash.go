package containers

import (
	"fmt"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/logged"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const (
	exitSIGKILL = 137
	exitSIGTERM = 143
)

var exitMeanings = map[int32]string{
	126:         "The command is not executable.",
	127:         "The command, or a library that it needs, is not in the image.",
	132:         "That is SIGILL: the binary uses instructions that the node's CPU lacks.",
	134:         "That is SIGABRT: the program aborted itself.",
	135:         "That is SIGBUS, often a full /dev/shm.",
	139:         "That is SIGSEGV, a segmentation fault.",
	exitSIGTERM: "That is SIGTERM, and no event says that a probe ordered it.",
}

func exitText(end *kube.Termination) string {
	if end.Reason == "" {
		return fmt.Sprintf("exit code %d", end.ExitCode)
	}
	return fmt.Sprintf("exit code %d (%s)", end.ExitCode, end.Reason)
}

// stoppedBySignal reports an exit code that a program has when it was told to stop.
func stoppedBySignal(end *kube.Termination) bool {
	return end.ExitCode == 0 || end.ExitCode == exitSIGKILL || end.ExitCode == exitSIGTERM
}

// crash explains a run that neither a probe nor the kernel is known to have ended.
func (r *containerRun) crash() *report.Explanation {
	if !r.looping() {
		if w := r.status.Waiting; w != nil && w.Reason == "CrashLoopBackOff" {
			e := report.Explain(report.CodeCrash, report.Unknown, r.title()+" keeps ending", "%s is in CrashLoopBackOff, and its status does not say how the last run ended.", report.Capitalize(r.title()))
			return &e
		}
		return nil
	}
	end, name := r.end(), report.Capitalize(r.title())
	e := report.Explain(report.CodeCrash, report.Confirmed, fmt.Sprintf("%s exits with code %d", r.title(), end.ExitCode), "%s ends by itself with exit code %d.", name, end.ExitCode)
	switch {
	case r.pod.Reason == "DeadlineExceeded":
		e = report.Explain(report.CodeCrash, report.Confirmed, "it ran past its activeDeadlineSeconds", "The kubelet stopped %s because the pod ran past its activeDeadlineSeconds.", r.title())
		e.Detail = DetailDeadline
		return e.Advise("Raise activeDeadlineSeconds, or find in the log what made this run slow.", r.logsCommand())
	case end.ExitCode == exitSIGKILL:
		e = report.Explain(report.CodeCrash, report.Unknown, r.title()+" was killed, and nothing records by whom",
			"%s got SIGKILL (exit code 137), and nothing records from whom. The runtime does not say OOMKilled, and no probe is known to have ordered it.", name)
		e.Advise("Search the kernel log of " + r.pod.NodeName + " for \"Killed process\": a child process that runs out of memory is not always reported as OOMKilled.")
	case end.ExitCode == 0:
		e.Detail, e.Brief = DetailCompletes, r.title()+" completes, and restartPolicy Always starts it again"
		e.Say("It completes without an error, and restartPolicy Always starts it again.")
		e.Advise("Keep the program in the foreground, or run work that ends as a Job.")
	case exitMeanings[end.ExitCode] != "":
		if end.ExitCode == exitSIGTERM {
			e.Confidence, e.Message = report.Inferred, name+" ends with exit code 143."
		}
		e.Say("%s", exitMeanings[end.ExitCode])
	}
	r.clearProbes(&e)
	if hook := r.hookFailure(); hook != nil && !hook.Last.Before(end.Started) {
		e.Note("its postStart hook failed too: because the program had ended, or else the program exits so when the kubelet stops it")
	}
	if !logged.Crash(r.ctx, r.s, r.logged(), r.o, &e) {
		e.Advise("Read what the program logged before it ended.", r.logsCommand())
	}
	if r.role == "init container" {
		e.Say("The pod's other containers wait for it.")
	}
	return &e
}

// clearProbes says why failing probes are an effect of the crash, and not its cause.
func (r *containerRun) clearProbes(e *report.Explanation) {
	lasted, timed := r.lasted()
	for _, kind := range []probeKind{startupProbe, livenessProbe} {
		if p := r.probe(kind); p != nil {
			if earliest, _ := p.window(); timed && lasted < earliest-inspect.ClockSkew {
				e.Note("no probe killed it: the %s probe cannot do so before %s", kind, probeDuration(earliest))
			}
			return
		}
	}
}
