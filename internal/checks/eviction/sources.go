package eviction

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/containers"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// finishedFirst recognises a pod that ended by itself: whoever removed it later evicted no work.
func (c *departureCase) finishedFirst() *departureCause {
	p := c.Pod
	if !p.Finished() || c.endedByRemoval() {
		return nil
	}
	if cause := c.outOfMemory(); cause != nil {
		return cause
	}
	how := "completed"
	if p.Phase == corev1.PodFailed {
		how = "failed"
	}
	e := report.Explain(report.CodeNotEvicted, report.Confirmed, "it "+how+" by itself", "The pod %s on %s; nothing evicted it.", how, c.nodeName())
	if p.Reason != "" {
		e.Say("Its status says %s: %s.", p.Reason, report.Verbatim(p.Message))
	}
	for _, status := range slices.Concat(p.InitContainers, p.Containers) {
		if t := status.Terminated; t != nil && t.ExitCode != 0 {
			e.Say("Container %s ended with exit code %d (%s).", status.Name, t.ExitCode, t.Reason)
			break
		}
	}
	return &departureCause{Explanation: e}
}

// byCondition reads DisruptionTarget, which servers set from 1.26 on.
func (c *departureCase) byCondition() *departureCause {
	target := c.Pod.Conditions.Get("DisruptionTarget")
	if target.Status != "True" || c.markedTooLate() || c.markOverwritten() {
		return nil
	}
	var cause *departureCause
	switch target.Reason {
	case "DeletionByTaintManager":
		cause = c.taintEviction(report.Confirmed)
	case "EvictionByEvictionAPI":
		cause = c.apiEviction(report.Confirmed)
	case "PreemptionByScheduler", "PreemptionByKubeScheduler":
		cause = c.preemption()
	case "DeletionByPodGC":
		cause = c.nodeDeletion(report.Confirmed)
	default:
		cause = &departureCause{eviction: true, Explanation: report.Explain(report.CodeUnknown, report.Unknown, "it was marked for disruption as "+target.Reason,
			"The pod on %s was marked for disruption for a reason that is not one of Kubernetes' own evictions: %s.", c.nodeName(), target.Reason)}
	}
	message := report.Verbatim(target.Message)
	if target.Reason == "PreemptionByKubeScheduler" { // Its message names a pod of any namespace.
		message = "preempted by the scheduler"
	}
	cause.Note("condition DisruptionTarget, %s: %s", target.Reason, message)
	return cause
}

// stillHere answers for a pod that nobody has removed.
func (c *departureCase) stillHere() *departureCause {
	p := c.Pod
	if c.Gone || !p.Deleting.IsZero() {
		return nil
	}
	if c.NodeGone {
		return c.nodeDeletion(report.Inferred)
	}
	e := report.Explain(report.CodeNotEvicted, report.Confirmed, "it is still on "+c.nodeName(), "Nothing has removed the pod from %s.", c.nodeName())
	if p.NodeName == "" {
		e = report.Explain(report.CodeNotEvicted, report.Confirmed, "it has never been on a node", "The pod has not been scheduled yet; `pending` says why.")
	}
	cancelled := c.event(func(e *kube.Event) bool {
		return e.Reason == "TaintManagerEviction" && strings.HasPrefix(e.Message, "Cancelling")
	})
	refused := slices.ContainsFunc(c.s.Journal.Removals(p.Ref()), func(r kube.Removal) bool { return r.Code == 429 && r.At.After(p.Created) })
	switch evicting, doomed := firstEvictingTaint(p, c.s.Node(p.NodeName)); {
	case doomed:
		e.Brief = "a NoExecute taint on " + p.NodeName + " will evict it"
		e.Say("It will be evicted %s: the node has the taint %s, and %s.", evicting.when(), c.o.Taint(&evicting.taint), evicting.tolerance())
	case cancelled != nil:
		e.Brief = "a taint eviction was cancelled, and it is still on " + p.NodeName
		e.Say("The event TaintManagerEviction says \"Cancelling deletion\": a NoExecute taint went away before the pod's tolerationSeconds ran out, so the pod survived.")
		e.Cite(cancelled)
		e.Cite(inspect.NewestEvent(inspect.NodeEvents(c.s, p.NodeName), inspect.ReasonIs("NodeNotReady")))
	case refused:
		e.Say("An eviction was asked for, and a PodDisruptionBudget refused it.")
	}
	if cause := c.outOfMemory(); cause != nil {
		return cause
	}
	if restarts := inspect.Restarts(p); restarts > 0 {
		probes := change.With(containers.Explain)(c.ctx, c.s, p, c.o)
		e.Say("Its containers have had %s in place, which is no eviction.", words.Count(restarts, "restart"))
		if probes.Cause().Code != report.CodeHealthy {
			e.Also, e.Fixes, e.WithAge = probes.Findings[:1], probes.Fixes, probes.Facts.WithAge
		}
		if len(probes.Changes) > 0 {
			e.Say("%s", probes.Changes[0].Message)
		}
	}
	return &departureCause{Explanation: e}
}

// outOfMemory explains what is most often taken for an eviction.
func (c *departureCase) outOfMemory() *departureCause {
	e := containers.OOMKilled(c.ctx, c.s, c.Pod, c.o)
	if e == nil {
		return nil
	}
	e.Say("That is the kernel's doing, and no eviction: the pod stayed on %s.", c.nodeName())
	return &departureCause{Explanation: *e}
}

// noteOOMKill adds that a pod which was removed had been down for lack of memory.
func (c *departureCase) noteOOMKill(cause *departureCause) {
	if !cause.left() || !c.Pod.Finished() || c.Pod.Reason != "" || c.Before != nil && c.Before.Ready() {
		return
	}
	if e := containers.OOMKilled(c.ctx, c.s, c.Pod, c.o); e != nil {
		cause.Also = append(cause.Also, e.Finding)
	}
}

func (c *departureCase) byAudit() *departureCause {
	r := c.removal
	if r == nil {
		return nil
	}
	// Without service account credentials, only the user agent tells the controllers apart.
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return r.Writer.Name == "system:serviceaccount:kube-system:"+name || r.Writer.Name == "system:kube-controller-manager" && strings.HasSuffix(r.Writer.UserAgent, "/"+name)
		})
	}
	var cause *departureCause
	switch {
	case r.Eviction:
		return c.apiEviction(report.Confirmed)
	case is("node-controller", "taint-eviction-controller"):
		cause = c.taintEviction(report.Confirmed)
	case r.Writer.Name == "system:kube-scheduler" || c.event(inspect.ReasonIs("Preempted")) != nil:
		cause = c.preemption()
	case is("pod-garbage-collector") && (c.NodeGone || !c.Pod.Finished()):
		cause = c.nodeDeletion(report.Confirmed)
	case c.event(inspect.ReasonIs("Disrupted")) != nil:
		cause = c.apiEviction(report.Confirmed)
	case is("generic-garbage-collector"):
		cause = c.ownerDeleted(report.Confirmed)
	case is("replicaset-controller", "statefulset-controller", "daemon-set-controller", "job-controller", "replication-controller") && c.Pod.Owner != nil:
		cause = c.controllerDelete(report.Confirmed)
	default:
		who := writers.Name(c.o, r.Writer)
		cause = &departureCause{actor: r.Writer.Name, Explanation: report.Explain(report.CodeOrdinaryDelete, report.Confirmed, who+" deleted it",
			"%s deleted the pod from %s with a plain delete, which no PodDisruptionBudget holds back.", who, c.nodeName())}
		cause.Culprit = writers.Culprit(c.o, r.Writer.Name)
	}
	cause.Note("audit: delete by %s at %s", writers.Name(c.o, r.Writer), report.Instant(r.At))
	return cause
}

func (c *departureCase) byEvents() *departureCause {
	// On a server that sets DisruptionTarget, its absence rules out Kubernetes' own evictions.
	if !c.plainDelete() {
		switch {
		case c.event(inspect.ReasonIs("Preempted")) != nil:
			return c.preemption()
		case c.event(eventOfTaintEviction) != nil:
			return c.taintEviction(report.Confirmed)
		}
	}
	if c.event(func(e *kube.Event) bool { return evictingTool(e) != "" && e.Last.After(c.At.Add(-evictionRetryWindow)) }) != nil {
		return c.apiEviction(report.Confirmed)
	}
	if e := ownerDeletionEvent(c.s, c.Pod, c.during); e != nil {
		cause := c.controllerDelete(report.Confirmed)
		cause.Cite(e)
		return cause
	}
	return nil
}

// plainDelete reports proof that the deletion was no eviction: the pod was seen
// on its way out, on a server that would have marked an eviction.
func (c *departureCase) plainDelete() bool {
	v := c.s.Version
	if !c.seen || c.Pod.Deleting.IsZero() || c.markOverwritten() {
		return false
	}
	// A dump's version is its kubelets', and the server is no older than they are.
	return v.Major > 1 || v.Major == 1 && v.Minor >= 26
}

func (c *departureCase) byCircumstance() *departureCause {
	p := c.Pod
	evicting, doomed := firstEvictingTaint(p, c.Node)
	marked := c.plainDelete() || c.seen && p.NodeName == ""
	switch {
	case !marked && c.wentWithNode():
		return c.nodeDeletion(report.Inferred)
	case !marked && c.seen && doomed && !evicting.at.After(c.At.Add(inspect.ClockSkew)):
		return c.taintEviction(report.Inferred)
	case ownerIsGone(c.s, p):
		cause := c.ownerDeleted(report.Inferred)
		if c.NodeGone && !marked && !c.leftBeforeNode() {
			cause.Say("The node is gone too, and nothing records which went first.")
		}
		return cause
	case c.ownerShrank():
		return c.controllerDelete(report.Inferred)
	case marked:
		e := report.Explain(report.CodeOrdinaryDelete, report.Confirmed, "somebody asked for a plain delete",
			"The pod on %s was deleted with a plain delete, as by kubectl or a controller: an eviction would have set the condition DisruptionTarget.", c.nodeName())
		if p.NodeName == "" {
			e.Message = "The pod was deleted before it was ever on a node."
		}
		return &departureCause{Explanation: e}
	case c.drainedNode() != nil && !inspect.BelongsToNode(p):
		return c.apiEviction(report.Inferred)
	}
	return nil
}

func (c *departureCase) unexplained() departureCause {
	e := report.Explain(report.CodeUnknown, report.Unknown, "nothing records why",
		"Nothing records why the pod left %s. An eviction through the Eviction API and a plain delete both leave no event", c.nodeName())
	switch {
	case c.markOverwritten():
		e.Message = fmt.Sprintf("The pod was evicted from %s before that node was deleted. The pod garbage collector then overwrote the condition that said by whom.", c.nodeName())
	case c.seen && !c.Pod.Deleting.IsZero():
		e.Message += ", and before Kubernetes 1.26 no DisruptionTarget condition tells them apart."
	default:
		e.Message += ", and the pod's last state was not seen."
	}
	e.Cite(c.event(func(*kube.Event) bool { return true }))
	e.Advise(fmt.Sprintf("Search the API server's audit log for a delete of pods, or a create of pods/eviction, with the name %s.", c.Pod.Name))
	return departureCause{Explanation: e}
}
