package eviction

import (
	"fmt"
	"regexp"
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// preemptedBy reads the preemptor's namespace and name, or its UID, from an event without "related".
var preemptedBy = regexp.MustCompile(`^Preempted by (?:(\S+)/(\S+)|pod (\S+)) on node`)

func ownerIsGone(s *kube.Snapshot, p *kube.Pod) bool {
	if ns := s.Namespace(p.Namespace); ns != nil && !ns.Deleting.IsZero() {
		return true
	}
	owner := inspect.Controller(p.Meta)
	if w := s.Workload(owner); w != nil {
		return !w.Deleting.IsZero() || w.UID != "" && p.Owner.UID != "" && w.UID != p.Owner.UID
	}
	// A dump shows that only of an owner whose kind it lists and whose pods are gone too.
	return p.Owner != nil && owner.Kind != kube.KindNode && s.Fresh(owner.Kind) && (s.Live || s.Listed(owner.Kind) && len(s.PodsOf(owner)) == 0)
}

// ownerShrank reports that the controller wants no pod in this one's place. It
// stands in for SuccessfulDelete events, which stop after a burst of 25.
func (c *departureCase) ownerShrank() bool {
	w := c.s.Workload(inspect.Controller(c.Pod.Meta))
	switch {
	case w == nil || !c.seen && w.Kind != kube.KindReplicaSet:
		return false
	case w.StatefulSet != nil:
		ordinal, ok := inspect.Ordinal(c.Pod.Name)
		return ok && ordinal >= inspect.FirstOrdinal(w)+inspect.Replicas(w)
	case w.ReplicaSet == nil:
		return false
	}
	older := 0
	for _, p := range c.s.PodsOf(w.Ref()) {
		if !inspect.Leaving(p) && p.Created.Before(c.At.Add(-inspect.ClockSkew)) {
			older++
		}
	}
	return older >= inspect.Replicas(w)
}

func (c *departureCase) ownerDeleted(confidence report.Confidence) *departureCause {
	owner := "its owner"
	if c.Pod.Owner != nil {
		owner = fmt.Sprintf("%s %s", c.Pod.Owner.Kind, c.Pod.Owner.Name)
	}
	if ns := c.s.Namespace(c.Pod.Namespace); ns != nil && !ns.Deleting.IsZero() {
		owner = "namespace " + ns.Name
	}
	return &departureCause{actor: "garbage collector", Explanation: report.Explain(report.CodeOrdinaryDelete, confidence, owner+" was deleted",
		"The pod was removed from %s because %s was deleted.", c.nodeName(), owner)}
}

// controllerDelete explains a pod that its own controller removed.
func (c *departureCase) controllerDelete(confidence report.Confidence) *departureCause {
	owner := inspect.Controller(c.Pod.Meta)
	w := c.s.Workload(owner)
	why, detail := "a rollout or a scale-down", ""
	switch {
	case w == nil:
	case w.Job != nil:
		why = "the Job was suspended, failed or needed fewer pods"
		if failure := inspect.JobFailure(w); failure.Reason != "" {
			why = "the Job failed with " + failure.Reason
		}
	case w.DaemonSet != nil:
		why = "a rollout, or the node no longer suits the DaemonSet"
	case w.ReplicaSet != nil:
		why, detail = "a scale-down", fmt.Sprintf(" It now has replicas: %d.", inspect.Replicas(w))
		if sets := inspect.Revisions(c.s, inspect.Controller(w.Meta)); len(sets) > 0 && sets[0].Name != w.Name {
			why = fmt.Sprintf("a rollout of %s %s", w.Owner.Kind, w.Owner.Name)
			detail = fmt.Sprintf(" ReplicaSet %s (revision %d) took over.", sets[0].Name, inspect.Revision(sets[0]))
		}
	case c.ownerShrank():
		why = "a scale-down"
	}
	who := fmt.Sprintf("%s %s", owner.Kind, owner.Name)
	e := report.Explain(report.CodeOrdinaryDelete, confidence, why, "Its own controller, %s, deleted the pod from %s: %s.%s", who, c.nodeName(), why, detail)
	if w != nil && w.ReplicaSet != nil && w.Owner != nil {
		if sets := inspect.Revisions(c.s, inspect.Controller(w.Meta)); len(sets) > 0 {
			e.Evidence = append(e.Evidence, report.FirstLines(inspect.TemplateChanges(w.Template, sets[0].Template, c.o), 3, "change")...)
		}
	}
	return &departureCause{actor: who, Explanation: e}
}

func (c *departureCase) nodeDeletion(confidence report.Confidence) *departureCause {
	e := report.Explain(report.CodeNodeDeleted, confidence, "node "+c.nodeName()+" was deleted",
		"The Node %s was deleted while the pod was on it, so the pod garbage collector (PodGC) removes the pod, with no grace period.", c.nodeName())
	e.Cite(c.nodeEvent("DeletingNode"))
	e.Cite(c.nodeEvent("RemovingNode"))
	// A drain leaves the node's own pods behind, and they go with it.
	planned := inspect.BelongsToNode(c.Pod) || c.Node != nil && inspect.NodeRemover(c.Node) != ""
	if !planned {
		e.Advise("Find out what removed the machine: a reclaimed spot instance, a scale-in or an upgrade. Drain nodes before they go, so that pods stop gracefully.")
	}
	return &departureCause{Explanation: e, actor: "pod garbage collector", eviction: true, planned: planned}
}

func (c *departureCase) preemption() *departureCause {
	event := c.event(inspect.ReasonIs("Preempted"))
	name, preemptor := c.preemptor(event)
	e := report.Explain(report.CodePreemption, report.Confirmed, "the scheduler made room for "+name,
		"The scheduler preempted the pod%s on %s to make room for %s", priorityNote(c.Pod), c.nodeName(), name)
	if preemptor != nil && c.o.Sees(preemptor.Namespace) {
		e.Message += priorityNote(preemptor)
		e.Culprit = c.o.Blame(c.s.TopOwner(preemptor))
		e.Note("the preemptor is pod %s/%s", preemptor.Namespace, preemptor.Name)
	}
	e.Message += "."
	if event != nil {
		e.Note("event Preempted at %s", report.Instant(event.Last))
	}
	// A negative priority asks for this: such pods hold spare capacity.
	planned := c.Pod.Spec.Priority != nil && *c.Pod.Spec.Priority < 0
	if !planned {
		e.Advise("Give this workload a priorityClassName at least as high as the preemptor's, set preemptionPolicy: Never on the preemptor's class, or add capacity. A PodDisruptionBudget does not prevent preemption.",
			c.o.Kubectl("", "get", "priorityclasses"))
	}
	return &departureCause{Explanation: e, actor: "scheduler", eviction: true, planned: planned}
}

// preemptor names the pod that room was made for, by its workload where that is known.
func (c *departureCase) preemptor(event *kube.Event) (string, *kube.Pod) {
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
