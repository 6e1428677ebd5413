package diagnose

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// finishedFirst recognises a pod that ended by itself: whoever removed it later evicted no work.
func (c *exitCase) finishedFirst() *exitCause {
	p := c.Pod
	start, end := deletionStart(p), lastContainerEnd(p)
	target := p.Conditions.Get("DisruptionTarget")
	disrupted := target.Status == "True" && (end.IsZero() || !end.Before(target.Since))
	// From 1.27 every deleted pod passes through a final phase, after its deletion starts.
	if !p.Finished() || disrupted || !start.IsZero() && (end.IsZero() || !end.Before(start)) {
		return nil
	}
	if cause := c.outOfMemory(); cause != nil {
		return cause
	}
	how := "completed"
	if p.Phase == corev1.PodFailed {
		how = "failed"
	}
	e := explained(CodeNotEvicted, Confirmed, "it "+how+" by itself", "The pod %s on %s; nothing evicted it.", how, c.nodeName())
	if p.Reason != "" {
		e.say("Its status says %s: %s.", p.Reason, excerpt(p.Message, 200))
	}
	for _, status := range slices.Concat(p.InitContainers, p.Containers) {
		if t := status.Terminated; t != nil && t.ExitCode != 0 {
			e.say("Container %s ended with exit code %d (%s).", status.Name, t.ExitCode, t.Reason)
			break
		}
	}
	return &exitCause{explanation: e}
}

// byCondition reads DisruptionTarget, which servers set from 1.26 on.
func (c *exitCase) byCondition() *exitCause {
	target := c.Pod.Conditions.Get("DisruptionTarget")
	if target.Status != "True" {
		return nil
	}
	var cause *exitCause
	switch target.Reason {
	case "DeletionByTaintManager":
		cause = c.taintEviction(Confirmed)
	case "EvictionByEvictionAPI":
		cause = c.apiEviction(Confirmed)
	case "PreemptionByScheduler", "PreemptionByKubeScheduler":
		cause = c.preemption()
	case "DeletionByPodGC":
		cause = c.nodeDeletion(Confirmed)
	default:
		cause = &exitCause{eviction: true, explanation: explained(CodeUnknown, Unknown, "it was marked for disruption as "+target.Reason,
			"The pod on %s was marked for disruption for a reason that is not one of Kubernetes' own evictions: %s.", c.nodeName(), target.Reason)}
	}
	message := excerpt(target.Message, 160)
	if target.Reason == "PreemptionByKubeScheduler" { // Its message names a pod of any namespace.
		message = "preempted by the scheduler"
	}
	cause.note("condition DisruptionTarget, %s: %s", target.Reason, message)
	return cause
}

// stillHere answers for a pod that nobody has removed.
func (c *exitCase) stillHere() *exitCause {
	p := c.Pod
	if c.Gone || !p.Deleting.IsZero() {
		return nil
	}
	if c.NodeGone {
		return c.nodeDeletion(Inferred)
	}
	e := explained(CodeNotEvicted, Confirmed, "it is still on "+c.nodeName(), "Nothing has removed the pod from %s.", c.nodeName())
	if p.NodeName == "" {
		e = explained(CodeNotEvicted, Confirmed, "it has never been on a node", "The pod has not been scheduled yet; `pending` says why.")
	}
	cancelled := c.event(func(e *kube.Event) bool {
		return e.Reason == "TaintManagerEviction" && strings.HasPrefix(e.Message, "Cancelling")
	})
	refused := slices.ContainsFunc(c.s.Journal.Removals(p.Ref()), func(r kube.Removal) bool { return r.Code == 429 && r.At.After(p.Created) })
	switch doom, doomed := taintDeadline(p, c.s.Node(p.NodeName)); {
	case doomed:
		e.brief = "a NoExecute taint on " + p.NodeName + " will evict it"
		e.say("It will be evicted %s: the node has the taint %s, and %s.", doom.when(), doom.taintText(c.o), doom.tolerance())
	case cancelled != nil:
		e.brief = "a taint eviction was cancelled, and it is still on " + p.NodeName
		e.say("The event TaintManagerEviction says \"Cancelling deletion\": a NoExecute taint went away before the pod's tolerationSeconds ran out, so the pod survived.")
		e.cite(cancelled)
		e.cite(newestEvent(eventsOfNode(c.s, p.NodeName), reasonIs("NodeNotReady")))
	case refused:
		e.say("An eviction was asked for, and a PodDisruptionBudget refused it.")
	}
	if cause := c.outOfMemory(); cause != nil {
		return cause
	}
	if restarts := restartsOfPod(p); restarts > 0 {
		probes := Probes(c.s, p, c.o)
		e.say("Its containers have had %s in place, which is no eviction.", words.Count(restarts, "restart"))
		if probes.Cause().Code != CodeHealthy {
			e.also, e.fixes = probes.Findings[:1], probes.Fixes
		}
	}
	return &exitCause{explanation: e}
}

// outOfMemory explains what is most often taken for an eviction.
func (c *exitCase) outOfMemory() *exitCause {
	for _, run := range containerRuns(c.s, c.Pod, c.o) {
		if e := run.outOfMemory(); e != nil {
			e.say("That is the kernel's doing, and no eviction: the pod stayed on %s.", c.nodeName())
			return &exitCause{explanation: *e}
		}
	}
	return nil
}

func (c *exitCase) byAudit() *exitCause {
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
	var cause *exitCause
	switch {
	case r.Eviction:
		return c.apiEviction(Confirmed)
	case is("node-controller", "taint-eviction-controller"):
		cause = c.taintEviction(Confirmed)
	case r.Writer.Name == "system:kube-scheduler" || c.event(reasonIs("Preempted")) != nil:
		cause = c.preemption()
	case is("pod-garbage-collector") && (c.NodeGone || !c.Pod.Finished()):
		cause = c.nodeDeletion(Confirmed)
	case c.event(reasonIs("Disrupted")) != nil:
		cause = c.apiEviction(Confirmed)
	case is("generic-garbage-collector"):
		cause = c.ownerDeleted(Confirmed)
	case is("replicaset-controller", "statefulset-controller", "daemon-set-controller", "job-controller", "replication-controller") && c.Pod.Owner != nil:
		cause = c.controllerDelete(Confirmed)
	default:
		who := auditedCaller(r.Writer)
		cause = &exitCause{actor: r.Writer.Name, explanation: explained(CodeOrdinaryDelete, Confirmed, who+" deleted it",
			"%s deleted the pod from %s with a plain delete, which no PodDisruptionBudget holds back.", who, c.nodeName())}
	}
	cause.note("audit: delete by %s at %s", auditedCaller(r.Writer), instant(r.At))
	return cause
}

func auditedCaller(w kube.Writer) string {
	if w.Via != "" {
		return fmt.Sprintf("%s (impersonated by %s)", w.Name, w.Via)
	}
	return w.Name
}

func (c *exitCase) byEvents() *exitCause {
	// On a server that sets DisruptionTarget, its absence rules out Kubernetes' own evictions.
	if !c.plainDelete() {
		switch {
		case c.event(reasonIs("Preempted")) != nil:
			return c.preemption()
		case c.event(eventOfTaintEviction) != nil:
			return c.taintEviction(Confirmed)
		}
	}
	if c.event(func(e *kube.Event) bool { return evictingTool(e) != "" && e.Last.After(c.At.Add(-drainPatience)) }) != nil {
		return c.apiEviction(Confirmed)
	}
	if e := ownerDeletionEvent(c.s, c.Pod, c.during); e != nil {
		cause := c.controllerDelete(Confirmed)
		cause.cite(e)
		return cause
	}
	return nil
}

// plainDelete reports proof that the deletion was no eviction: the pod was seen
// on its way out, on a server that would have marked an eviction.
func (c *exitCase) plainDelete() bool {
	v := c.s.Version
	if !c.seen || c.Pod.Deleting.IsZero() {
		return false
	}
	// A dump's version is its kubelets', and the server is no older than they are.
	return v.Major > 1 || v.Major == 1 && v.Minor >= 26
}

func (c *exitCase) byCircumstance() *exitCause {
	p := c.Pod
	doom, doomed := taintDeadline(p, c.Node)
	marked := c.plainDelete() || c.seen && p.NodeName == ""
	switch {
	case !marked && c.NodeGone && p.DeletionGrace == 0:
		return c.nodeDeletion(Inferred)
	case !marked && c.seen && doomed && !doom.at.After(c.At.Add(exitSkew)):
		return c.taintEviction(Inferred)
	case c.ownerIsGone():
		return c.ownerDeleted(Inferred)
	case c.ownerShrank():
		return c.controllerDelete(Inferred)
	case marked:
		e := explained(CodeOrdinaryDelete, Confirmed, "somebody asked for a plain delete",
			"The pod on %s was deleted with a plain delete, as by kubectl or a controller: an eviction would have set the condition DisruptionTarget.", c.nodeName())
		if p.NodeName == "" {
			e.Message = "The pod was deleted before it was ever on a node."
		}
		return &exitCause{explanation: e}
	case c.drainedNode() != nil && !podBelongsToNode(p):
		return c.apiEviction(Inferred)
	}
	return nil
}

func (c *exitCase) unexplained() exitCause {
	e := explained(CodeUnknown, Unknown, "nothing records why",
		"Nothing records why the pod left %s. An eviction through the Eviction API and a plain delete both leave no event", c.nodeName())
	if c.seen && !c.Pod.Deleting.IsZero() {
		e.Message += ", and before Kubernetes 1.26 no DisruptionTarget condition tells them apart."
	} else {
		e.Message += ", and the pod's last state was not seen."
	}
	e.cite(c.event(func(*kube.Event) bool { return true }))
	e.advise(fmt.Sprintf("Search the API server's audit log for a delete of pods, or a create of pods/eviction, with the name %s.", c.Pod.Name))
	return exitCause{explanation: e}
}

func restartsOfPod(p *kube.Pod) int {
	n := 0
	for _, status := range slices.Concat(p.InitContainers, p.Containers) {
		n += int(status.Restarts)
	}
	return n
}
