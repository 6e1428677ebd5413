package diagnose

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// explainBound tells of a pod that the scheduler is done with.
func (c *schedCluster) explainBound(r *Report) {
	p, faults := c.subject, c.startFaults()
	opening := fmt.Sprintf("%s is on %s, but has been Pending%s", c.subjectName(), p.NodeName, c.age())
	if p.Phase != corev1.PodPending {
		opening = c.subjectName() + " is not Pending"
		if len(faults) == 0 {
			faults = []*podCause{c.notPending()}
		}
	} else if len(faults) == 0 {
		faults = []*podCause{c.startUnexplained()}
		if !c.s.Fresh(kube.KindEvent) {
			r.NotChecked = append(r.NotChecked, "Mounts and the sandbox, whose errors are only in events: "+c.s.Gap(kube.KindEvent))
		}
	}
	if slips := c.slips(); !strings.Contains(faults[0].Message, "thousandths") {
		faults[0].evidence = append(faults[0].evidence, slips...)
	}
	addCauses(r, faults)
	r.Summary = opening + ": " + faults[0].Message + "."
}

// startFaults goes by the containers' states first: an event may tell of a step that has since passed.
func (c *schedCluster) startFaults() (faults []*podCause) {
	p, begun := c.subject, false
	if p.Finished() {
		return nil
	}
	for i, status := range slices.Concat(p.InitContainers, p.Containers) {
		begun = begun || !status.RunningSince.IsZero() || status.Terminated != nil || status.LastRun != nil
		var fault *podCause
		switch {
		case status.Waiting != nil && strings.Contains(status.Waiting.Reason, "Image"), status.Waiting != nil && status.Waiting.Reason == "RegistryUnavailable":
			fault = c.imageFault(status)
		case status.Waiting != nil && strings.HasSuffix(status.Waiting.Reason, "Error"):
			fault = c.configFault(status)
		case i < len(p.InitContainers) && p.Phase == corev1.PodPending:
			fault = c.initFault(status)
		}
		if fault != nil {
			faults = append(faults, fault)
		}
	}
	if len(faults) > 0 || begun || p.Phase != corev1.PodPending {
		return faults
	}
	// The kubelet mounts, then makes the sandbox, then pulls: the newest of their events tells where it stands.
	switch e := c.lastEvent("FailedAttachVolume", "FailedMount", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady", "Pulling", "Pulled"); {
	case e == nil, e.Reason == "Pulled":
		return nil
	case e.Reason == "Pulling":
		return []*podCause{c.slowPull(e)}
	case e.Reason == "FailedCreatePodSandBox", e.Reason == "NetworkNotReady":
		return []*podCause{c.sandboxFault(e)}
	}
	return c.mountFaults()
}

func (c *schedCluster) notPending() *podCause {
	p := c.subject
	f := newPodCause(CodeFits, "it is %s", p.Phase)
	if p.NodeName != "" {
		f.Message += " on " + p.NodeName
	}
	switch {
	case p.Phase == corev1.PodFailed:
		f.cite(c, "Its status", strings.TrimPrefix(p.Reason+": "+p.Message, ": "))
		f.advise("Ask what ended it.", "k8sdiag evicted "+report.ShellQuote(findTarget(p.Ref())))
	case !p.Finished() && !p.Ready():
		f.Message += ", though not Ready"
		f.advise("Ask why it is not Ready.", "k8sdiag probes "+report.ShellQuote(findTarget(p.Ref())))
	}
	return f
}

func (c *schedCluster) startUnexplained() *podCause {
	p, n := c.subject, c.s.Node(c.subject.NodeName)
	switch {
	case n == nil && c.s.Listed(kube.KindNode):
		return newPodCause(CodeNodeName, "its nodeName is %s, and no such node exists", p.NodeName).
			advise("Correct or remove nodeName where the pod is declared, and let the pod be created again.")
	case n != nil && !n.Ready() && n.Conditions.Get("Ready").Status != "":
		ready := n.Conditions.Get("Ready")
		return newPodCause(CodeOutage, "its node %s is not Ready, so nothing starts there", n.Name).cite(c, "The node's Ready condition", ready.Message).
			advise("Ask what is wrong with the node.", "k8sdiag node "+report.ShellQuote(n.Name))
	}
	f := newPodCause(CodeUnknown, "its containers are being created, and the kubelet has reported no error")
	if len(p.Containers) == 0 {
		f.Message = "the kubelet has not reported on it yet"
	}
	f.Confidence = Unknown
	return f.advise("Read the pod's events, and then the kubelet's log on "+p.NodeName+".", c.o.Kubectl(p.Namespace, "describe", "pod", p.Name))
}

func (c *schedCluster) initFault(status kube.ContainerStatus) *podCause {
	p := c.subject
	logs := []string{"logs", p.Name, "-c", status.Name}
	_, declared := schedContainer(&p.Spec.PodSpec, status.Name)
	sidecar := declared != nil && schedSidecar(declared)
	failed := status.Terminated
	if failed == nil && status.LastRun != nil {
		failed, logs = status.LastRun, append(logs, "--previous")
	}
	var f *podCause
	switch {
	case sidecar && status.Started, !sidecar && status.Terminated != nil && status.Terminated.ExitCode == 0:
		return nil
	case failed != nil && (failed.ExitCode != 0 || sidecar):
		f = newPodCause(CodeInitContainer, "init container %s fails with exit code %d (%s), after %s", status.Name, failed.ExitCode, failed.Reason, words.Count(int(status.Restarts), "restart"))
		f.cite(c, "Its termination message", failed.Message)
	case status.RunningSince.IsZero():
		return nil
	case sidecar:
		f = newPodCause(CodeInitContainer, "sidecar %s has not passed its startup probe, and the containers after it wait for that", status.Name)
		if e := c.lastEvent("Unhealthy"); e != nil {
			f.cite(c, "Event Unhealthy", e.Message)
		}
	default:
		f = newPodCause(CodeInitContainer, "init container %s has been running for %s, and the others start only once it ends", status.Name, words.Duration(c.s.Now.Sub(status.RunningSince)))
	}
	return f.advise("Read the log of "+status.Name+".", c.o.Kubectl(p.Namespace, logs...))
}
