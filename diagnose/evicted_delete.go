package diagnose

import (
	"fmt"
	"regexp"
	"slices"

	"k8sdiag/kube"
)

// preemptedBy reads the preemptor's namespace and name, or its UID, from an event without "related".
var preemptedBy = regexp.MustCompile(`^Preempted by (?:(\S+)/(\S+)|pod (\S+)) on node`)

func (c *exitCase) ownerIsGone() bool {
	if ns := c.s.Namespace(c.Pod.Namespace); ns != nil && !ns.Deleting.IsZero() {
		return true
	}
	owner := controllerOf(c.Pod.Meta)
	if w := c.s.Workload(owner); w != nil {
		return !w.Deleting.IsZero() || w.UID != "" && c.Pod.Owner.UID != "" && w.UID != c.Pod.Owner.UID
	}
	return c.Pod.Owner != nil && c.s.Live && owner.Kind != kube.KindNode && c.s.Fresh(owner.Kind)
}

// ownerShrank reports that the controller wants no pod in this one's place. It
// stands in for SuccessfulDelete events, which stop after a burst of 25.
func (c *exitCase) ownerShrank() bool {
	w := c.s.Workload(controllerOf(c.Pod.Meta))
	switch {
	case w == nil || !c.seen && w.Kind != kube.KindReplicaSet:
		return false
	case w.StatefulSet != nil:
		ordinal, ok := ordinalOf(c.Pod.Name)
		return ok && ordinal >= firstOrdinal(w)+replicasOf(w)
	case w.ReplicaSet == nil:
		return false
	}
	older := 0
	for _, p := range c.s.PodsOf(w.Ref()) {
		if !podIsLeaving(p) && p.Created.Before(c.At.Add(-exitSkew)) {
			older++
		}
	}
	return older >= replicasOf(w)
}

func (c *exitCase) ownerDeleted(confidence Confidence) *exitCause {
	owner := "its owner"
	if c.Pod.Owner != nil {
		owner = fmt.Sprintf("%s %s", c.Pod.Owner.Kind, c.Pod.Owner.Name)
	}
	if ns := c.s.Namespace(c.Pod.Namespace); ns != nil && !ns.Deleting.IsZero() {
		owner = "namespace " + ns.Name
	}
	return &exitCause{actor: "garbage collector", explanation: explained(CodeOrdinaryDelete, confidence, owner+" was deleted",
		"The pod was removed from %s because %s was deleted.", c.nodeName(), owner)}
}

// controllerDelete explains a pod that its own controller removed.
func (c *exitCase) controllerDelete(confidence Confidence) *exitCause {
	owner := controllerOf(c.Pod.Meta)
	w := c.s.Workload(owner)
	why, detail := "a rollout or a scale-down", ""
	switch {
	case w == nil:
	case w.Job != nil:
		why = "the Job was suspended, failed or needed fewer pods"
		if failure := jobFailure(w); failure.Reason != "" {
			why = "the Job failed with " + failure.Reason
		}
	case w.DaemonSet != nil:
		why = "a rollout, or the node no longer suits the DaemonSet"
	case w.ReplicaSet != nil:
		why, detail = "a scale-down", fmt.Sprintf(" It now has replicas: %d.", replicasOf(w))
		if sets := revisionsOf(c.s, controllerOf(w.Meta)); len(sets) > 0 && sets[0].Name != w.Name {
			why = fmt.Sprintf("a rollout of %s %s", w.Owner.Kind, w.Owner.Name)
			detail = fmt.Sprintf(" ReplicaSet %s (revision %d) took over.", sets[0].Name, revisionOf(sets[0]))
		}
	case c.ownerShrank():
		why = "a scale-down"
	}
	who := fmt.Sprintf("%s %s", owner.Kind, owner.Name)
	e := explained(CodeOrdinaryDelete, confidence, why, "Its own controller, %s, deleted the pod from %s: %s.%s", who, c.nodeName(), why, detail)
	if w != nil && w.ReplicaSet != nil && w.Owner != nil {
		if sets := revisionsOf(c.s, controllerOf(w.Meta)); len(sets) > 0 {
			e.evidence = append(e.evidence, firstLines(templateChanges(w.Template, sets[0].Template, c.o), 3, "change")...)
		}
	}
	return &exitCause{actor: who, explanation: e}
}

func (c *exitCase) nodeDeletion(confidence Confidence) *exitCause {
	e := explained(CodeNodeDeleted, confidence, "node "+c.nodeName()+" was deleted",
		"The Node %s was deleted while the pod was on it, so the pod garbage collector (PodGC) removes the pod, with no grace period.", c.nodeName())
	e.cite(c.nodeEvent("DeletingNode"))
	e.cite(c.nodeEvent("RemovingNode"))
	e.cite(c.nodeEvent("SpotInterrupted"))
	// A drain leaves the node's own pods behind, and they go with it.
	planned := podBelongsToNode(c.Pod) || c.Node != nil && nodeRemover(c.Node) != ""
	if !planned {
		e.advise("Find out what removed the machine: a reclaimed spot instance, a scale-in or an upgrade. Drain nodes before they go, so that pods stop gracefully.")
	}
	return &exitCause{explanation: e, actor: "pod garbage collector", eviction: true, planned: planned}
}

func (c *exitCase) preemption() *exitCause {
	event := c.event(reasonIs("Preempted"))
	name, preemptor := c.preemptor(event)
	e := explained(CodePreemption, Confirmed, "the scheduler made room for "+name,
		"The scheduler preempted the pod%s on %s to make room for %s", priorityNote(c.Pod), c.nodeName(), name)
	if preemptor != nil && c.o.Sees(preemptor.Namespace) {
		e.Message += priorityNote(preemptor)
		e.note("the preemptor is pod %s/%s", preemptor.Namespace, preemptor.Name)
	}
	e.Message += "."
	if event != nil {
		e.note("event Preempted at %s", instant(event.Last))
	}
	// A negative priority asks for this: such pods hold spare capacity.
	planned := c.Pod.Spec.Priority != nil && *c.Pod.Spec.Priority < 0
	if !planned {
		e.advise("Give this workload a priorityClassName at least as high as the preemptor's, set preemptionPolicy: Never on the preemptor's class, or add capacity. A PodDisruptionBudget does not prevent preemption.",
			c.o.Kubectl("", "get", "priorityclasses"))
	}
	return &exitCause{explanation: e, actor: "scheduler", eviction: true, planned: planned}
}

// preemptor names the pod that room was made for, by its workload where that is known.
func (c *exitCase) preemptor(event *kube.Event) (string, *kube.Pod) {
	const somebody = "a pod of higher priority"
	if event == nil {
		return somebody, nil
	}
	ref := event.Related
	if m := preemptedBy.FindStringSubmatch(event.Message); ref.Name == "" && m != nil {
		ref = kube.Ref{Namespace: m[1], Name: m[2]}
		for _, p := range slices.Concat(c.s.PodsOn(c.Pod.NodeName), c.s.NominatedTo(c.Pod.NodeName)) {
			if m[3] != "" && p.UID == m[3] {
				ref = p.Ref()
			}
		}
	}
	if ref.Name == "" {
		return somebody, nil
	}
	ref.Kind = kube.KindPod
	p := c.s.Pod(ref.Namespace, ref.Name)
	if p == nil {
		return c.o.Name(ref), nil
	}
	if top := c.s.TopOwner(p); top.Kind != kube.KindPod && c.o.Sees(top.Namespace) {
		return "a pod of " + top.String(), p
	}
	return c.o.Name(ref), p
}

func priorityNote(p *kube.Pod) string {
	switch {
	case p.Spec.Priority == nil:
		return ""
	case p.Spec.PriorityClassName == "":
		return fmt.Sprintf(" (priority %d)", *p.Spec.Priority)
	}
	return fmt.Sprintf(" (priority %d, class %s)", *p.Spec.Priority, p.Spec.PriorityClassName)
}
