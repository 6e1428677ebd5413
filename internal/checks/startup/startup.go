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
	"k8sdiag/kube"
)

// startCase is one question about a pod that has a node.
type startCase struct {
	ctx     context.Context
	s       *kube.Snapshot
	o       report.Options
	subject *kube.Pod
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
		} else if p.Finished() {
			opening = report.PodAndOwner(p.Ref(), s.TopOwner(p)) + " was refused by " + p.NodeName
		}
	} else if len(faults) == 0 {
		faults = []*report.Explanation{c.unexplained()}
		if !c.s.Fresh(kube.KindEvent) {
			report.Admit(&r, report.KindGap(s, kube.KindEvent), "Mounts and the sandbox, whose errors are only in events: "+c.s.Gap(kube.KindEvent))
		}
	}
	lead := faults[0]
	if lead.Detail != detailMemoryUnit {
		lead.Evidence = append(lead.Evidence, Warnings(p)...)
	}
	if lead.Brief == "" {
		// Several volumes can fail for one reason.
		report.Conclude(&r, opening, slices.CompactFunc(faults, func(a, b *report.Explanation) bool { return a.Finding == b.Finding }))
		return r
	}
	for _, other := range faults[1:min(len(faults), 4)] {
		lead.Also = append(lead.Also, other.Finding)
	}
	lead.AdmitGapsOf(r, report.SourceObjects)
	r = lead.Report(s, p.Ref(), opening)
	r.Facts.Impact.Pods = 1
	return r
}

// CannotCreate explains a container whose image cannot be pulled, or that the kubelet cannot create, in a pod of any phase. For any other it returns nil.
func CannotCreate(ctx context.Context, s *kube.Snapshot, p *kube.Pod, status kube.ContainerStatus, o report.Options) *report.Explanation {
	f := (&startCase{ctx: ctx, s: s, o: o, subject: p}).creationFault(status)
	if f != nil {
		f.Brief, f.Message = f.Message, report.Sentence(f.Message)
	}
	return f
}

func (c *startCase) creationFault(status kube.ContainerStatus) *report.Explanation {
	switch {
	case waitsForImage(status):
		return c.imageFault(status)
	case status.Waiting != nil && strings.HasPrefix(status.Waiting.Reason, "CreateContainer"):
		return c.configFault(status)
	}
	return nil
}

// title is what sentences call a container.
func (c *startCase) title(name string) string {
	switch i := slices.IndexFunc(c.subject.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == name }); {
	case i < 0:
		return "container " + name
	case inspect.Sidecar(&c.subject.Spec.InitContainers[i]):
		return "sidecar " + name
	}
	return "init container " + name
}

// faults goes by the containers' states first: an event may be about a step that has since passed.
func (c *startCase) faults() (faults []*report.Explanation) {
	p := c.subject
	if RefusesSpec(p.Reason) {
		return []*report.Explanation{RefusedSpec(c.s, p, p.Reason, p.Message, c.o).Quote(c.o, p.Reason, p.Message)}
	}
	if p.Finished() {
		return nil
	}
	for i, status := range slices.Concat(p.InitContainers, p.Containers) {
		fault := c.creationFault(status)
		if fault == nil && i < len(p.InitContainers) && p.Phase == corev1.PodPending {
			fault = c.initFault(status)
		}
		if fault == nil && status.Waiting != nil && strings.HasSuffix(status.Waiting.Reason, "Error") {
			fault = c.configFault(status)
		}
		if fault != nil {
			faults = append(faults, fault)
		}
	}
	switch e := setupEvent(c.s, p); {
	case len(faults) > 0, e == nil, e.Reason == "Pulled":
		return faults
	case e.Reason == "Pulling":
		return []*report.Explanation{c.slowPull(e)}
	case aboutSandbox(e):
		return []*report.Explanation{c.sandboxFault(e)}
	}
	return c.mountFaults()
}

// setupEvent shows where a pod stands of which no container has begun: the kubelet mounts, then makes the sandbox, then pulls. It may be nil.
func setupEvent(s *kube.Snapshot, p *kube.Pod) *kube.Event {
	begun := func(status kube.ContainerStatus) bool {
		return !status.RunningSince.IsZero() || status.Terminated != nil || status.LastRun != nil || waitsForImage(status)
	}
	if p.Phase != corev1.PodPending || slices.ContainsFunc(slices.Concat(p.InitContainers, p.Containers), begun) {
		return nil
	}
	return inspect.LastEvent(s, p, "FailedAttachVolume", "FailedMount", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady", "Pulling", "Pulled")
}

// KeepsFailing reports a pod whose volumes or sandbox have failed more than once, other than for a wait that ends by itself.
func KeepsFailing(s *kube.Snapshot, p *kube.Pod) bool {
	last := setupEvent(s, p)
	if last == nil || last.Type != corev1.EventTypeWarning || inspect.MentionsAny(last.Message, "failed to sync", "Multi-Attach", "not registered") {
		return false
	}
	// A sandbox's error often holds its ID, and so makes a new event each time.
	return last.Count > 1 || len(inspect.PodEvents(s, p, last.Reason)) > 1 || aboutSandbox(last) && recognise(sandboxSigns, last.Message).detail == detailSandboxOOM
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
