// Package startup says why a pod that has a node does not start: its images, volumes,
// configuration, sandbox or init containers.
package startup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// startCase is one question about a pod that has a node.
type startCase struct {
	ctx     context.Context
	s       *kube.Snapshot
	o       report.Options
	subject *kube.Pod
	// blamesMillibytes holds the faults that are put down to a memory limit in millibytes.
	blamesMillibytes []*report.Explanation
}

// Explain says what keeps a pod that the scheduler is done with from starting, or that nothing does.
func Explain(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) report.Report {
	c := &startCase{ctx: ctx, s: s, o: o, subject: p}
	r, faults := report.ForPod(s, p), c.faults()
	opening := fmt.Sprintf("%s is on %s, but has been Pending%s", report.PodAndOwner(p.Ref(), s.TopOwner(p)), p.NodeName, report.PodAge(s, p))
	if p.Phase != corev1.PodPending {
		opening = report.PodAndOwner(p.Ref(), s.TopOwner(p)) + " is not Pending"
		if len(faults) == 0 {
			faults = []*report.Explanation{c.notPending()}
		}
	} else if len(faults) == 0 {
		faults = []*report.Explanation{c.unexplained()}
		if !c.s.Fresh(kube.KindEvent) {
			report.Admit(&r, report.KindGap(s, kube.KindEvent), "Mounts and the sandbox, whose errors are only in events: "+c.s.Gap(kube.KindEvent))
		}
	}
	if !slices.Contains(c.blamesMillibytes, faults[0]) {
		faults[0].Evidence = append(faults[0].Evidence, Warnings(p)...)
	}
	report.Conclude(&r, opening, faults)
	return r
}

// faults goes by the containers' states first: an event may be about a step that has since passed.
func (c *startCase) faults() (faults []*report.Explanation) {
	p, begun := c.subject, false
	if p.Finished() {
		return nil
	}
	for i, status := range slices.Concat(p.InitContainers, p.Containers) {
		begun = begun || !status.RunningSince.IsZero() || status.Terminated != nil || status.LastRun != nil
		var fault *report.Explanation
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
	// The kubelet mounts, then makes the sandbox, then pulls: the newest of their events shows where it stands.
	switch e := inspect.LastEvent(c.s, c.subject, "FailedAttachVolume", "FailedMount", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady", "Pulling", "Pulled"); {
	case e == nil, e.Reason == "Pulled":
		return nil
	case e.Reason == "Pulling":
		return []*report.Explanation{c.slowPull(e)}
	case e.Reason == "FailedCreatePodSandBox", e.Reason == "NetworkNotReady":
		return []*report.Explanation{c.sandboxFault(e)}
	}
	return c.mountFaults()
}

func (c *startCase) notPending() *report.Explanation {
	p := c.subject
	f := report.Because(report.CodeFits, "it is %s", p.Phase)
	if p.NodeName != "" {
		f.Message += " on " + p.NodeName
	}
	switch {
	case p.Phase == corev1.PodFailed:
		f.Quote(c.o, "Its status", strings.TrimPrefix(p.Reason+": "+p.Message, ": "))
		f.Advise("Ask what ended it.", "k8sdiag evicted "+report.ShellQuote(report.Target(p.Ref())))
	case !p.Finished() && !p.Ready():
		f.Message += ", though not Ready"
		f.Advise("Ask why it is not Ready.", "k8sdiag probes "+report.ShellQuote(report.Target(p.Ref())))
	}
	return f
}

func (c *startCase) unexplained() *report.Explanation {
	p, n := c.subject, c.s.Node(c.subject.NodeName)
	switch {
	case n == nil && c.s.Listed(kube.KindNode):
		return report.Because(report.CodeNodeName, "its nodeName is %s, and no such node exists", p.NodeName).
			Advise("Correct or remove nodeName where the pod is declared, and let the pod be created again.")
	case n != nil && !n.Ready() && n.Conditions.Get("Ready").Status != "":
		ready := n.Conditions.Get("Ready")
		f := report.Because(report.CodeOutage, "its node %s is not Ready, so nothing starts there", n.Name).Quote(c.o, "The node's Ready condition", ready.Message).
			Advise("Ask what is wrong with the node.", "k8sdiag node "+report.ShellQuote(n.Name))
		f.Culprit = report.BlameNode(n.Name)
		return f
	}
	f := report.Because(report.CodeUnknown, "its containers are being created, and the kubelet has reported no error")
	if len(p.Containers) == 0 {
		f.Message = "the kubelet has not reported on it yet"
	}
	f.Confidence = report.Unknown
	return f.Advise("Read the pod's events, and then the kubelet's log on "+p.NodeName+".", c.o.Kubectl(p.Namespace, "describe", "pod", p.Name))
}

func (c *startCase) initFault(status kube.ContainerStatus) *report.Explanation {
	p := c.subject
	logs := []string{"logs", p.Name, "-c", status.Name}
	_, declared := inspect.ContainerAt(&p.Spec.PodSpec, status.Name)
	sidecar := declared != nil && inspect.Sidecar(declared)
	failed := status.Terminated
	if failed == nil && status.LastRun != nil {
		failed, logs = status.LastRun, append(logs, "--previous")
	}
	var f *report.Explanation
	switch {
	case sidecar && status.Started, !sidecar && status.Terminated != nil && status.Terminated.ExitCode == 0:
		return nil
	case failed != nil && (failed.ExitCode != 0 || sidecar):
		f = report.Because(report.CodeInitContainer, "init container %s fails with exit code %d (%s), after %s", status.Name, failed.ExitCode, failed.Reason, words.Count(int(status.Restarts), "restart"))
		f.Quote(c.o, "Its termination message", failed.Message)
	case status.RunningSince.IsZero():
		return nil
	case sidecar:
		f = report.Because(report.CodeInitContainer, "sidecar %s has not passed its startup probe, and the containers after it wait for that", status.Name)
		if e := inspect.LastEvent(c.s, c.subject, "Unhealthy"); e != nil {
			f.Quote(c.o, "Event Unhealthy", e.Message)
		}
	default:
		f = report.Because(report.CodeInitContainer, "init container %s has been running for %s, and the others start only once it ends", status.Name, words.Duration(c.s.Now.Sub(status.RunningSince)))
		f.WithAge = []string{f.Message}
	}
	return f.Advise("Read the log of "+status.Name+".", c.o.Kubectl(p.Namespace, logs...))
}
