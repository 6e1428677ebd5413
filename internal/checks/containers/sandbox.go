package containers

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	// sandboxLoop is how many new sandboxes a restart of the node does not explain.
	sandboxLoop = 3
	// tightPodLimit is a limit of which the runtime's own processes take a good part.
	tightPodLimit = 32 << 20
)

// lostSandbox explains a run that ended because the pod's sandbox did.
func (r *containerRun) lostSandbox() *report.Explanation {
	if !r.looping() {
		return nil
	}
	end, change := r.end(), r.sandboxChange()
	// The runtime says Unknown of a container that was gone when it came back up.
	vanished := end.Reason == "Unknown" || end.Reason == "ContainerStatusUnknown"
	switch {
	case change != nil && change.Count >= sandboxLoop && !vanished:
		return r.sandboxLoop(change)
	case change == nil && !vanished:
		return nil
	}
	node := r.pod.NodeName
	e := report.Explain(report.CodeCrash, report.Inferred, "the node or its runtime ended "+r.title(),
		"%s ended with %s when its sandbox was lost, as when the node %s or its container runtime restarts. The program is probably not at fault.", report.Capitalize(r.title()), exitText(end), node)
	e.Detail, e.Culprit = DetailSandboxLost, report.BlameNode(node)
	reboot := inspect.NewestEvent(inspect.NodeEvents(r.s, node), func(e *kube.Event) bool {
		return e.Reason == "Rebooted" && e.Last.After(end.Started) && e.Last.After(end.Finished.Add(-2*inspect.EventLag))
	})
	if reboot != nil || vanished && end.ExitCode == 255 {
		e.Detail, e.Brief = DetailNodeRestarted, fmt.Sprintf("%s was lost when its node %s restarted", r.title(), node)
		e.Message = fmt.Sprintf("%s ended with %s when its sandbox was lost: the node %s restarted, as after a power cut. The program is not at fault.", report.Capitalize(r.title()), exitText(end), node)
	}
	if reboot != nil {
		e.Confidence = report.Confirmed
	}
	e.Cite(change)
	e.Cite(reboot)
	return e.Advise("Nothing in the pod needs to change. Ask what happened to the node.", "k8sdiag node "+report.ShellQuote(node))
}

// sandboxChange returns the event of a new sandbox that accounts for the end of the run, or nil.
func (r *containerRun) sandboxChange() *kube.Event {
	end, change := r.end(), inspect.LastEvent(r.s, r.pod, "SandboxChanged")
	if change == nil || change.First.After(end.Finished.Add(2*inspect.EventLag)) {
		return nil
	}
	if change.Last.After(end.Started) && change.Last.After(end.Finished.Add(-r.podGrace()-inspect.EventLag)) {
		return change
	}
	// A loop outlives its events. But a sandbox that once could not be made also changed often, with no restart.
	if change.Count >= sandboxLoop && change.Count <= r.status.Restarts+1 && stoppedBySignal(end) && r.probeKillEvent() == nil {
		return change
	}
	return nil
}

// sandboxLoop explains a pod that gets a new sandbox again and again.
func (r *containerRun) sandboxLoop(change *kube.Event) *report.Explanation {
	node, others := r.pod.NodeName, 0
	for _, p := range r.s.PodsOn(node) {
		if e := inspect.LastEvent(r.s, p, "SandboxChanged"); e != nil && e.Count >= sandboxLoop && p.Ref() != r.pod.Ref() && r.o.Sees(p.Namespace) {
			others++
		}
	}
	e := report.Explain(report.CodeCrash, report.Inferred, "the kubelet keeps replacing the pod's sandbox",
		"The kubelet stops %s each time that it replaces the pod's sandbox, so the program is probably not at fault.", r.title())
	e.Detail = DetailSandboxLost
	e.Cite(change)
	switch limit := r.podMemoryLimit(); {
	case others >= 2:
		e.Brief, e.Culprit = "the kubelet of "+node+" keeps replacing the sandboxes of its pods", report.BlameNode(node)
		e.Say("Other pods on %s lose theirs too, most often because the kubelet and the runtime use different cgroup drivers.", node)
		e.Note("%s on %s had a new sandbox %d times or more", words.Count(others, "other pod"), node, sandboxLoop)
		e.Advise("On " + node + ", give the kubelet (cgroupDriver) and the runtime (SystemdCgroup in containerd) the same cgroup driver, and restart both. If they agree, read the runtime's log.")
	case limit > 0 && limit <= tightPodLimit:
		own := r.spec.Resources.Limits.Memory()
		e.Code, e.Detail, e.Brief = report.CodeOOMKilled, DetailSandboxMemory, fmt.Sprintf("the pod's sandbox probably dies of the memory limit of %s", own)
		e.Message = fmt.Sprintf("The pod's sandbox keeps dying, and takes %s with it. The sandbox counts toward the containers' memory limits, and %s is so little that the kernel probably kills it.", r.title(), own)
		e.Fixes = patch.RaiseMemoryLimit(r.s, r.pod, r.spec, r.o)
	default:
		e.Advise("Search the logs of the kernel and the runtime on " + node + " for what ends the pause container: a lack of memory, or a cgroup driver other than the kubelet's.")
	}
	return &e
}

// podMemoryLimit is the limit of the pod's cgroup, which has one only if every container does.
func (r *containerRun) podMemoryLimit() (bytes int64) {
	var largest int64
	for _, c := range inspect.Containers(&r.pod.Spec.PodSpec) {
		limit, limited := c.Resources.Limits[corev1.ResourceMemory]
		if !limited {
			return 0
		}
		largest = max(largest, limit.Value())
	}
	for _, c := range r.pod.Spec.Containers {
		bytes += c.Resources.Limits.Memory().Value()
	}
	return max(bytes, largest)
}
