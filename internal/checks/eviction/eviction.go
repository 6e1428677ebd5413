// Package eviction says who removed a pod and why, and what becomes of the pods of a lost node.
package eviction

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Exit says why a pod left.
type Exit struct {
	Report report.Report
	// Actor is who removed the pod, or empty if that is not known.
	Actor string
	// Planned marks upkeep: a drain, an autoscaler's consolidation, a descheduler.
	Planned bool
	// Eviction is false for a rollout, a plain delete, a pod that had finished, and when nothing is known.
	// It is true for a pod that its kubelet refused, which is alerted on in the same way.
	Eviction bool
}

// departureCause is what one kind of evidence concludes about a departure.
type departureCause struct {
	report.Explanation
	actor             string
	planned, eviction bool
	// ownSpec is set for a refusal that the pod would meet on any such node.
	ownSpec bool
}

// Evicted says who removed a pod, and why. The pod may be present, gone, or
// replaced by another of the same name. The error is a *ChoiceError, for a pod
// of which nothing is known.
func Evicted(ctx context.Context, s *kube.Snapshot, namespace, name string, o report.Options) (report.Report, error) {
	ref := kube.Ref{Kind: kube.KindPod, Namespace: namespace, Name: name}
	if !o.Sees(namespace) {
		return report.Report{}, &report.ChoiceError{Problem: fmt.Sprintf("namespace %s is not visible here", namespace)}
	}
	present := s.Pod(namespace, name)
	earlier, departed := s.Departure(namespace, name)
	if present != nil && departed && earlier.Pod.UID == present.UID {
		earlier.Pod = present
		return newDepartureCase(ctx, s, earlier, o).answer(), nil
	}
	if present != nil && inspect.Leaving(present) {
		return newDepartureCase(ctx, s, departureOfPresent(s, present), o).answer(), nil
	}
	if !departed {
		earlier, departed = departureFromTraces(s, ref, present)
	}
	switch {
	case present == nil && !departed:
		return report.Report{}, unknownPod(ctx, s, ref)
	case present == nil:
		return newDepartureCase(ctx, s, earlier, o).answer(), nil
	}
	now := newDepartureCase(ctx, s, departureOfPresent(s, present), o).answer()
	if !departed {
		return now, nil
	}
	// A StatefulSet reuses names, and the question is about the pod that went away, unless its successor has trouble of its own.
	before := newDepartureCase(ctx, s, earlier, o).answer()
	if now.Cause().Code == report.CodeNotEvicted {
		return before, nil
	}
	cause := before.Cause()
	cause.Message = "An earlier pod of this name left at " + report.Instant(earlier.At) + ". " + cause.Message
	now.Findings = append(now.Findings, cause)
	return now, nil
}

// Departed classifies a departure. The events and audit entries that name the
// actor may arrive a moment after it, so it is best asked a few seconds later.
func Departed(ctx context.Context, s *kube.Snapshot, d kube.Departure, o report.Options) Exit {
	c := newDepartureCase(ctx, s, d, o)
	cause := c.cause()
	return Exit{Report: c.report(cause), Actor: cause.actor, Planned: cause.planned, Eviction: cause.eviction}
}

// ByKubelet explains a pod that its kubelet evicted or refused. For any other it returns false.
func ByKubelet(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) (report.Report, bool) {
	if !p.Finished() {
		return report.Report{}, false
	}
	c := newDepartureCase(ctx, s, departureOfPresent(s, p), o)
	if cause := c.byKubelet(); cause != nil {
		return c.report(*cause), true
	}
	return report.Report{}, false
}

// cause asks each source in turn, from proof down to circumstance.
func (c *departureCase) cause() departureCause {
	sources := []func() *departureCause{c.byKubelet, c.finishedFirst, c.byCondition, c.stillHere, c.byAudit, c.byEvents, c.byCircumstance}
	for _, source := range sources {
		if cause := source(); cause != nil {
			c.noteOOMKill(cause)
			return c.withInterruption(*cause)
		}
	}
	return c.withInterruption(c.unexplained())
}

// answer is for a person, and so can afford to look at the workload's other evictions.
func (c *departureCase) answer() report.Report {
	cause := c.cause()
	c.noteLoop(&cause)
	return c.report(cause)
}

func (d departureCause) left() bool {
	return d.Code != report.CodeNotEvicted && d.Code != report.CodeOOMKilled
}

// opening says what happened to the pod, and when.
func (c *departureCase) opening(cause departureCause) string {
	opening := report.PodAndOwner(c.Pod.Ref(), c.Workload) + " " + verbOf(cause.Code)
	switch {
	case !cause.left() || c.At.IsZero():
		return strings.TrimSuffix(opening, ",")
	case c.onlyStartIsKnown() && cause.Code != report.CodeAdmissionRejected:
		return opening + " some time after " + report.Instant(c.At)
	}
	return opening + " at " + report.Instant(c.At)
}

func (c *departureCase) report(cause departureCause) report.Report {
	if slices.Contains(nodeFaults, cause.Code) && !cause.ownSpec {
		cause.Culprit = report.BlameNode(c.Pod.NodeName)
	}
	r := cause.Report(c.s, c.Pod.Ref(), c.opening(cause))
	r.Facts.Impact.Pods = 1
	if cause.left() {
		report.AddLines(&r, "Since then", c.aftermath(cause))
	}
	report.AdmitGaps(&r, c.s, kube.KindEvent, kube.KindNode)
	if cause.Code == report.CodeEvictionAPI && cause.actor == "" || cause.Code == report.CodeUnknown || cause.Code == report.CodeOrdinaryDelete && cause.actor == "" {
		report.Admit(&r, report.NoAudit, "the caller: only the API server's audit log records it")
	}
	return r
}

// nodeFaults are the causes for which the pod's node is the culprit.
var nodeFaults = []report.Code{report.CodeTaintEviction, report.CodeNodePressure, report.CodeAdmissionRejected, report.CodeNodeShutdown, report.CodeNodeDeleted}

func verbOf(code report.Code) string {
	switch code {
	case report.CodeNotEvicted, report.CodeOOMKilled:
		return "was not evicted"
	case report.CodeOrdinaryDelete:
		return "was deleted, not evicted,"
	case report.CodeUnknown:
		return "left"
	case report.CodeAdmissionRejected:
		return "was refused"
	case report.CodePreemption:
		return "was preempted"
	case report.CodeNodeShutdown, report.CodeNodeDeleted:
		return "was lost"
	}
	return "was evicted"
}

// aftermath says what became of the pod and of its work.
func (c *departureCase) aftermath(cause departureCause) []string {
	var lines []string
	p := c.Pod
	switch node := c.s.Node(p.NodeName); {
	case c.Gone:
	case !p.Deleting.IsZero() && node != nil && inspect.Unreachable(node):
		lines = append(lines, fmt.Sprintf("The pod stays Terminating until %s returns or is deleted, and may still be running there.", node.Name))
	case p.Deleting.IsZero() && p.Finished():
		lines = append(lines, "The pod remains as a record and holds no resources. To remove it: "+c.o.Kubectl(p.Namespace, "delete", "pod", p.Name))
	}
	if namesake := c.s.Pod(p.Namespace, p.Name); namesake != nil && c.Gone {
		return append(lines, "A new pod has the same name: "+replacementState(c.ctx, c.s, []*kube.Pod{namesake}, cause.eviction, c.o)+".")
	}
	switch {
	case p.Owner == nil && c.seen && !inspect.Static(p):
		lines = append(lines, "No controller owns the pod, so nothing will recreate it.")
	case !cause.eviction || p.Owner == nil:
	case p.Owner.Kind == kube.KindStatefulSet && !c.Gone:
		lines = append(lines, "Its StatefulSet creates no replacement until this pod is gone.")
	case p.Owner.Kind == kube.KindDaemonSet:
	default:
		lines = append(lines, c.replacement()...)
	}
	return lines
}

// unknownPod offers the pods of the namespace that did leave.
func unknownPod(ctx context.Context, s *kube.Snapshot, ref kube.Ref) error {
	err := &report.ChoiceError{Problem: fmt.Sprintf("nothing is known of pod %s/%s: it does not exist, and no event tells of it (events last about an hour)", ref.Namespace, ref.Name)}
	var alike, others []string
	for _, d := range slices.Backward(slices.Concat(PastEvictions(ctx, s), s.Departures(0))) {
		target := d.Pod.Namespace + "/" + d.Pod.Name
		switch {
		case d.Pod.Namespace != ref.Namespace:
		case strings.HasPrefix(d.Pod.Name, ref.Name) || strings.HasPrefix(ref.Name, d.Workload.Name+"-"):
			alike = append(alike, target)
		default:
			others = append(others, target)
		}
	}
	for _, target := range append(alike, others...) {
		if choice := (report.Choice{Cluster: s.Cluster, Target: target}); len(err.Choices) < 5 && !slices.Contains(err.Choices, choice) {
			err.Choices = append(err.Choices, choice)
		}
	}
	return err
}
