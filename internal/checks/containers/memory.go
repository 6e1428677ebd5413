package containers

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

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
	_, limited := r.spec.Resources.Limits[corev1.ResourceMemory]
	var e report.Explanation
	switch shared := r.pod.Spec.Resources; {
	case limited && (nodeOOM == nil || nodeOOM.Reason != "SystemOOM"):
		e = r.atOwnLimit(confidence)
	case shared != nil && !shared.Limits.Memory().IsZero() && nodeOOM == nil:
		e = report.Explain(report.CodeOOMKilled, confidence, fmt.Sprintf("%s was OOMKilled at the pod's memory limit of %s", r.title(), shared.Limits.Memory()),
			"%s was OOMKilled: its pod's containers share a memory limit of %s.", report.Capitalize(r.title()), shared.Limits.Memory())
		e.Detail = DetailPodMemoryLimit
		e.Advise("Raise the pod's spec.resources.limits.memory.")
	default:
		e = report.Explain(report.CodeOOMKilled, confidence, fmt.Sprintf("%s was OOMKilled when %s ran out of memory", r.title(), r.pod.NodeName),
			"%s was OOMKilled because the node %s ran out of memory.", report.Capitalize(r.title()), r.pod.NodeName)
		e.Detail, e.Culprit = DetailNodeMemory, report.BlameNode(r.pod.NodeName)
		if limited {
			e.Say("Its own limit is %s.", r.spec.Resources.Limits.Memory())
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

func (r *containerRun) atOwnLimit(confidence report.Confidence) report.Explanation {
	end, limit := r.end(), r.spec.Resources.Limits.Memory()
	e := report.Explain(report.CodeOOMKilled, confidence, fmt.Sprintf("%s was OOMKilled at its memory limit of %s", r.title(), limit),
		"%s was OOMKilled: the kernel ended it at its own memory limit of %s.", report.Capitalize(r.title()), limit)
	e.Detail = DetailMemoryLimit
	// A main process that the kernel kills has no say in its exit code.
	if _, ran := r.lasted(); ran && end.Reason == "OOMKilled" && end.ExitCode != exitSIGKILL {
		e.Detail, e.Brief = DetailChildProcess, "a process in "+e.Brief
		e.Message = fmt.Sprintf("A child process in %s was OOMKilled at the container's memory limit of %s, and the main process then exited with code %d.", r.title(), limit, end.ExitCode)
	}
	if inspect.LimitRangeSet(r.pod, r.status.Name, corev1.ResourceMemory) {
		e.Detail, e.Brief = DetailLimitRange, e.Brief+", which a LimitRange set"
		e.Say("Its manifest gives no limit: that is the default of a LimitRange in namespace %s.", r.pod.Namespace)
	}
	e.Fixes = patch.RaiseMemoryLimit(r.s, r.pod, r.spec, r.o)
	return e
}
