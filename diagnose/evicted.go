package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Exit says why a pod left.
type Exit struct {
	Report Report
	// Actor is who removed the pod, or empty if that is not known.
	Actor string
	// Planned marks upkeep: a drain, an autoscaler's consolidation, a descheduler.
	Planned bool
	// Eviction is false for a rollout, a plain delete, a pod that had finished, and when nothing is known.
	Eviction bool
}

// exitCause is what one kind of evidence concludes about a departure.
type exitCause struct {
	explanation
	actor             string
	planned, eviction bool
}

// Evicted says who removed a pod, and why. The pod may be present, gone, or
// replaced by another of the same name. The error is a *ChoiceError, for a pod
// of which nothing is known.
func Evicted(s *kube.Snapshot, namespace, name string, o Options) (Report, error) {
	ref := kube.Ref{Kind: kube.KindPod, Namespace: namespace, Name: name}
	if !o.Sees(namespace) {
		return Report{}, &ChoiceError{Problem: fmt.Sprintf("namespace %s is not visible here", namespace)}
	}
	present := s.Pod(namespace, name)
	earlier, departed := s.Departure(namespace, name)
	if present != nil && departed && earlier.Pod.UID == present.UID {
		earlier.Pod = present
		return newExitCase(s, earlier, o).answer(), nil
	}
	if present != nil && podIsLeaving(present) {
		return newExitCase(s, departureOfPresent(s, present), o).answer(), nil
	}
	if !departed {
		earlier, departed = departureFromTraces(s, ref, present)
	}
	switch {
	case present == nil && !departed:
		return Report{}, unknownEvictee(s, ref)
	case present == nil:
		return newExitCase(s, earlier, o).answer(), nil
	}
	now := newExitCase(s, departureOfPresent(s, present), o).answer()
	if !departed {
		return now, nil
	}
	// A StatefulSet reuses names, and the question is about the pod that went away, unless its successor has trouble of its own.
	before := newExitCase(s, earlier, o).answer()
	if now.Cause().Code == CodeNotEvicted {
		return before, nil
	}
	cause := before.Cause()
	cause.Message = "An earlier pod of this name left at " + instant(earlier.At) + ". " + cause.Message
	now.Findings = append(now.Findings, cause)
	return now, nil
}

// Departed classifies a departure. The events and audit entries that name the
// actor may arrive a moment after it, so it is best asked a few seconds later.
func Departed(s *kube.Snapshot, d kube.Departure, o Options) Exit {
	c := newExitCase(s, d, o)
	cause := c.cause()
	return Exit{Report: c.report(cause), Actor: cause.actor, Planned: cause.planned, Eviction: cause.eviction}
}

// cause asks each source in turn, from proof down to circumstance.
func (c *exitCase) cause() exitCause {
	sources := []func() *exitCause{c.byKubelet, c.finishedFirst, c.byCondition, c.stillHere, c.byAudit, c.byEvents, c.byCircumstance}
	for _, source := range sources {
		if cause := source(); cause != nil {
			return *cause
		}
	}
	return c.unexplained()
}

func (c *exitCase) answer() Report { return c.report(c.cause()) }

func (c *exitCase) report(cause exitCause) Report {
	subject := podAndOwner(c.Pod.Ref(), c.Workload)
	opening := subject + " " + exitVerb(cause.Code)
	left := cause.Code != CodeNotEvicted && cause.Code != CodeOOMKilled
	switch {
	case !left || c.At.IsZero():
	case c.Pod.Finished() && c.At.Equal(laterOf(c.Pod.Created, c.Pod.Started)) && cause.Code != CodeAdmissionRejected:
		// Old kubelets wipe an evicted pod's status, all but its start.
		opening += " some time after " + instant(c.At)
	default:
		opening += " at " + instant(c.At)
	}
	r := cause.report(c.s, c.Pod.Ref(), opening)
	if left {
		addLines(&r, "Since then", c.aftermath(cause))
	}
	admitGaps(&r, c.s, kube.KindEvent, kube.KindNode)
	if cause.Code == CodeEvictionAPI && cause.actor == "" || cause.Code == CodeUnknown || cause.Code == CodeOrdinaryDelete && cause.actor == "" {
		r.NotChecked = append(r.NotChecked, "the caller: only the API server's audit log records it")
	}
	return r
}

func exitVerb(code Code) string {
	switch code {
	case CodeNotEvicted, CodeOOMKilled:
		return "was not evicted"
	case CodeOrdinaryDelete:
		return "was deleted, not evicted,"
	case CodeUnknown:
		return "left"
	case CodeAdmissionRejected:
		return "was refused"
	case CodePreemption:
		return "was preempted"
	case CodeNodeShutdown, CodeNodeDeleted:
		return "was lost"
	}
	return "was evicted"
}

// aftermath says what became of the pod and of its work.
func (c *exitCase) aftermath(cause exitCause) []string {
	var lines []string
	p := c.Pod
	switch node := c.s.Node(p.NodeName); {
	case c.Gone:
	case !p.Deleting.IsZero() && node != nil && nodeIsSilent(node):
		lines = append(lines, fmt.Sprintf("The pod stays Terminating until %s returns or is deleted, and may still be running there.", node.Name))
	case p.Deleting.IsZero() && p.Finished():
		lines = append(lines, "The pod remains as a record and holds no resources. To remove it: "+c.o.Kubectl(p.Namespace, "delete", "pod", p.Name))
	}
	if namesake := c.s.Pod(p.Namespace, p.Name); namesake != nil && c.Gone {
		return append(lines, "A new pod has the same name: "+replacementState(c.s, []*kube.Pod{namesake}, cause.eviction, c.o)+".")
	}
	switch {
	case p.Owner == nil && c.seen && !podIsStatic(p):
		lines = append(lines, "No controller owns the pod, so nothing will recreate it.")
	case !cause.eviction || p.Owner == nil:
	case p.Owner.Kind == kube.KindStatefulSet && !c.Gone:
		lines = append(lines, "Its StatefulSet creates no replacement until this pod is gone.")
	case p.Owner.Kind == kube.KindDaemonSet:
	default:
		if fresh := replacementsSince(c.s, []kube.Ref{controllerOf(p.Meta)}, c.At, p.UID); len(fresh) > 0 {
			lines = append(lines, "Replacement: "+replacementState(c.s, fresh, true, c.o)+".")
		}
	}
	return lines
}

// replacementsSince returns the owners' live pods that were created from a moment on.
func replacementsSince(s *kube.Snapshot, owners []kube.Ref, since time.Time, notUID string) []*kube.Pod {
	var fresh []*kube.Pod
	for _, owner := range owners {
		for _, p := range s.PodsOf(owner) {
			if !podIsLeaving(p) && (notUID == "" || p.UID != notUID) && !p.Created.Before(since.Add(-exitSkew)) {
				fresh = append(fresh, p)
			}
		}
	}
	slices.SortFunc(fresh, func(a, b *kube.Pod) int { return strings.Compare(a.Name, b.Name) })
	return fresh
}

// replacementState says where pods went, and with why, what keeps the others waiting.
func replacementState(s *kube.Snapshot, pods []*kube.Pod, why bool, o Options) string {
	var ready, unready, parts []string
	var waiting []*kube.Pod
	for _, p := range pods {
		switch {
		case p.NodeName == "":
			waiting = append(waiting, p)
		case p.Ready():
			ready = append(ready, p.NodeName)
		default:
			unready = append(unready, p.NodeName)
		}
	}
	who := func(n int) string {
		if len(pods) == 1 {
			return pods[0].Name + " is"
		}
		return fmt.Sprint(n)
	}
	if len(ready) > 0 {
		parts = append(parts, who(len(ready))+" ready on "+words.List(distinctNames(ready), 3))
	}
	if len(unready) > 0 {
		parts = append(parts, who(len(unready))+" not ready yet on "+words.List(distinctNames(unready), 3))
	}
	if len(waiting) > 0 {
		part := who(len(waiting)) + " Pending"
		if why {
			part += ": " + excerpt(Pending(s, waiting[0], o).Cause().Message, 220)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

// unknownEvictee offers the pods of the namespace that did leave.
func unknownEvictee(s *kube.Snapshot, ref kube.Ref) error {
	err := &ChoiceError{Problem: fmt.Sprintf("nothing is known of pod %s/%s: it does not exist, and no event tells of it (events last about an hour)", ref.Namespace, ref.Name)}
	var alike, others []string
	for _, d := range slices.Backward(slices.Concat(PastEvictions(s), s.Departures(0))) {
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
		if choice := (Choice{Cluster: s.Cluster, Target: target}); len(err.Choices) < 5 && !slices.Contains(err.Choices, choice) {
			err.Choices = append(err.Choices, choice)
		}
	}
	return err
}
