package containers

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/logged"
	"k8sdiag/internal/checks/patch"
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

// outOfMemory explains a run that the kernel ended. Only the runtime's reason or the node's event shows that: exit code 137 is any SIGKILL.
func (r *containerRun) outOfMemory() *report.Explanation {
	if !r.looping() {
		return nil
	}
	end := r.end()
	nodeOOM := inspect.NewestEvent(inspect.NodeEvents(r.s, r.pod.NodeName), func(e *kube.Event) bool {
		return (e.Reason == "SystemOOM" || e.Reason == "OOMKilling") && e.Last.Sub(end.Finished).Abs() <= 30*time.Second
	})
	confidence := report.Confirmed
	if end.Reason != "OOMKilled" && (!startFailed(end) || !strings.Contains(end.Message, "OOM-killed")) {
		if killer, _, _ := r.killer(); nodeOOM == nil || end.ExitCode != exitSIGKILL || killer != nil {
			return nil
		}
		confidence = report.Inferred
	}
	limit, limited := r.spec.Resources.Limits[corev1.ResourceMemory]
	var e report.Explanation
	switch shared := r.pod.Spec.Resources; {
	case limited && (nodeOOM == nil || nodeOOM.Reason != "SystemOOM"):
		e = report.Explain(report.CodeOOMKilled, confidence, fmt.Sprintf("%s was OOMKilled at its memory limit of %s", r.title(), &limit),
			"%s was OOMKilled: the kernel ended it at its own memory limit of %s.", report.Capitalize(r.title()), &limit)
		more := patch.RoundBytes(2 * limit.Value())
		e.Fixes = append(e.Fixes, patch.Resize(r.s, r.pod, r.status.Name, corev1.ResourceMemory, resource.Quantity{}, more,
			fmt.Sprintf("Raise the memory limit (%s is a guess: Kubernetes does not record the need). If the use only ever grows, look for a leak.", &more), r.o))
	case shared != nil && !shared.Limits.Memory().IsZero() && nodeOOM == nil:
		e = report.Explain(report.CodeOOMKilled, confidence, fmt.Sprintf("%s was OOMKilled at the pod's memory limit of %s", r.title(), shared.Limits.Memory()),
			"%s was OOMKilled: its pod's containers share a memory limit of %s.", report.Capitalize(r.title()), shared.Limits.Memory())
		e.Advise("Raise the pod's spec.resources.limits.memory.")
	default:
		e = report.Explain(report.CodeOOMKilled, confidence, fmt.Sprintf("%s was OOMKilled when %s ran out of memory", r.title(), r.pod.NodeName),
			"%s was OOMKilled because the node %s ran out of memory.", report.Capitalize(r.title()), r.pod.NodeName)
		e.Culprit = report.BlameNode(r.pod.NodeName)
		if limited {
			e.Say("Its own limit is %s.", &limit)
		} else {
			e.Say("It has no memory limit of its own.")
		}
		e.Advise("Request the memory that the container uses, so that the scheduler leaves room and the kernel picks it last, and give its neighbours limits.", r.o.Kubectl("", "describe", "node", r.pod.NodeName))
	}
	e.Cite(nodeOOM)
	for _, v := range r.pod.Spec.Volumes {
		if v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumMemory {
			e.Note("files in the emptyDir %s (medium Memory) count as memory, and outlast restarts", v.Name)
		}
	}
	if len(r.failures(livenessProbe))+len(r.failures(startupProbe)) > 0 {
		e.Note("probes have failed too, but they did not end this run")
	}
	return &e
}

func startFailed(end *kube.Termination) bool {
	return end.Reason == "StartError" || end.Reason == "ContainerCannotRun"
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
	during := func(reason string) *kube.Event {
		return inspect.NewestEvent(inspect.EventsOfPod(r.s, r.pod), func(e *kube.Event) bool {
			mine := e.FieldPath == "" || strings.HasSuffix(e.FieldPath, "{"+r.status.Name+"}")
			return mine && e.Reason == reason && e.Last.After(end.Finished.Add(-2*inspect.EventLag))
		})
	}
	e := report.Explain(report.CodeCrash, report.Confirmed, fmt.Sprintf("%s exits with code %d", r.title(), end.ExitCode), "%s ends by itself with exit code %d.", name, end.ExitCode)
	switch hook, sandbox := during("FailedPostStartHook"), during("SandboxChanged"); {
	case startFailed(end):
		e = report.Explain(report.CodeCrash, report.Confirmed, r.title()+" cannot be started", "The runtime cannot start %s (%s): %s.", r.title(), end.Reason, report.Verbatim(end.Message))
		e.Advise("Correct the container's command, image or mounts. The program never ran, so there is no log.")
		return &e
	case r.pod.Reason == "DeadlineExceeded":
		e = report.Explain(report.CodeCrash, report.Confirmed, "it ran past its activeDeadlineSeconds", "The kubelet stopped %s because the pod ran past its activeDeadlineSeconds.", r.title())
	case hook != nil:
		e = report.Explain(report.CodeCrash, report.Confirmed, "the postStart hook of "+r.title()+" fails", "The postStart hook of %s fails (FailedPostStartHook), so the kubelet kills the container.", r.title())
		e.Advise("Mend the hook. It runs at once, and does not wait for the program to be up.")
	case sandbox != nil || end.Reason == "Unknown" || end.Reason == "ContainerStatusUnknown":
		e = report.Explain(report.CodeCrash, report.Inferred, "the node or its runtime ended "+r.title(),
			"%s ended with %s when its sandbox was lost, as when the node %s or its container runtime restarts. The program is probably not at fault.", name, exitText(end), r.pod.NodeName)
		e.Culprit = report.BlameNode(r.pod.NodeName)
		e.Cite(sandbox)
		e.Cite(inspect.NewestEvent(inspect.NodeEvents(r.s, r.pod.NodeName), inspect.ReasonIs("Rebooted")))
	case end.ExitCode == exitSIGKILL:
		e = report.Explain(report.CodeCrash, report.Unknown, r.title()+" was killed, and nothing records by whom",
			"%s got SIGKILL (exit code 137), and nothing records from whom. The runtime does not say OOMKilled, and no probe is known to have ordered it.", name)
		e.Advise("Search the kernel log of " + r.pod.NodeName + " for \"Killed process\": a child process that runs out of memory is not always reported as OOMKilled.")
	case end.ExitCode == 0:
		e.Brief = r.title() + " completes, and restartPolicy Always starts it again"
		e.Say("It completes without an error, and restartPolicy Always starts it again.")
		e.Advise("Keep the program in the foreground, or run work that ends as a Job.")
	case exitMeanings[end.ExitCode] != "":
		if end.ExitCode == exitSIGTERM {
			e.Confidence, e.Message = report.Inferred, name+" ends with exit code 143."
		}
		e.Say("%s", exitMeanings[end.ExitCode])
	}
	if r.role == "init container" {
		e.Say("The pod's other containers wait for it.")
	}
	r.clearProbes(&e)
	if !logged.Crash(r.ctx, r.s, r.logged(), r.o, &e) {
		e.Advise("Read what the program logged before it ended.", r.logsCommand())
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
