package node

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/containers"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/startup"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// silentStart is how long pods may wait on a node with no word from its kubelet.
const silentStart = 5 * time.Minute

// stalled explains a node that is Ready, and on which pods cannot start for a reason that is not their own.
func (c *nodeCase) stalled() []report.Explanation {
	if c.fromLog || !c.node.Ready() {
		return nil
	}
	if found := c.networkless(); found != nil {
		return found
	}
	var stuck []*kube.Pod
	var shown *report.Report
	certain, workloads := false, map[kube.Ref]bool{}
	for _, p := range inspect.LivePods(c.s.PodsOn(c.node.Name)) {
		if !neverRan(p) {
			continue
		}
		r := containers.Explain(c.ctx, c.s, p, c.o)
		own := r.Facts.Culprit == report.BlameNode(c.node.Name) && startup.StopsEveryPod(r.Cause().Detail)
		if !own && !c.suspect(p, r) {
			continue
		}
		stuck, workloads[c.s.TopOwner(p)] = append(stuck, p), true
		if shown == nil || own && !certain {
			shown, certain = &r, own
		}
	}
	if !certain && (len(workloads) < 2 || startup.StartedSince(c.s, c.node.Name, stuck)) {
		return nil
	}
	return []report.Explanation{c.explainStall(stuck, len(workloads), *shown, certain)}
}

func neverRan(p *kube.Pod) bool {
	return p.Phase == corev1.PodPending || slices.ContainsFunc(p.Containers, func(status kube.ContainerStatus) bool {
		return !status.Ready && status.LastRun != nil && (status.LastRun.Reason == "StartError" || status.LastRun.Reason == "ContainerCannotRun")
	})
}

// suspect reports a failure to start that names no cause, and so is the node's if other workloads have one too.
func (c *nodeCase) suspect(p *kube.Pod, r report.Report) bool {
	switch cause := r.Cause(); cause.Code {
	case report.CodeSandbox, report.CodeContainerConfig:
		return cause.Detail == ""
	case report.CodeImagePull:
		return r.Facts.Culprit == report.BlameNode(c.node.Name)
	case report.CodeUnknown:
		return p.Phase == corev1.PodPending && c.s.Now.Sub(inspect.Later(p.Created, p.Conditions.Get("PodScheduled").Since)) > silentStart
	default:
		return cause.Detail == containers.DetailStartError
	}
}

func (c *nodeCase) explainStall(stuck []*kube.Pod, workloads int, shown report.Report, certain bool) report.Explanation {
	count := fmt.Sprintf("%s of %s", words.Count(len(stuck), "pod"), words.Count(workloads, "workload"))
	e := report.Explain(report.CodeSandbox, report.Inferred, "it is Ready, yet no pod starts on it",
		"It is Ready, yet %s on it cannot start, and no pod has started there since.", count)
	if certain {
		e = report.Explain(report.CodeSandbox, shown.Cause().Confidence, "it is Ready, yet pods cannot start on it, as "+shown.Facts.Fault,
			"It is Ready, yet %s on it cannot start: %s.", count, shown.Facts.Fault)
		e.Detail, e.Fixes = shown.Cause().Detail, slices.Clone(shown.Fixes[:1])
	} else {
		e.Detail = startup.DetailNodeStalled
		e.Advise("On the node, check the container runtime, free disk space and inodes, and the number of processes. The kubelet's log has the errors.", c.kubeletLog)
	}
	if c.o.Sees(shown.Subject.Namespace) {
		e.Note("%s: %s", shown.Subject.Ref(), shown.Cause().Message)
	}
	c.adviseCordon(&e)
	return e
}

func (c *nodeCase) adviseCordon(e *report.Explanation) {
	if !c.node.Unschedulable {
		e.Offer(patch.Cordon(c.node.Name, "Until then, keep new pods off the node. Those that wait on it move only if they are deleted.", c.o))
	}
}
