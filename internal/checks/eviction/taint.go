package eviction

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// evictingTaint is the NoExecute taint that ends a pod's stay on a node first.
type evictingTaint struct {
	taint corev1.Taint
	// seconds is the pod's tolerationSeconds, or nil if it does not tolerate the taint at all.
	seconds *int64
	// at is zero if the taint does not say when it was added.
	at time.Time
}

func firstEvictingTaint(p *kube.Pod, n *kube.Node) (evictingTaint, bool) {
	var all []evictingTaint
	if n == nil {
		return evictingTaint{}, false
	}
	for _, taint := range n.Taints {
		if evicting, ok := evictsPod(p, taint); ok {
			all = append(all, evicting)
		}
	}
	if len(all) == 0 {
		return evictingTaint{}, false
	}
	return slices.MinFunc(all, func(a, b evictingTaint) int { return a.at.Compare(b.at) }), true
}

func evictsPod(p *kube.Pod, taint corev1.Taint) (evictingTaint, bool) {
	if taint.Effect != corev1.TaintEffectNoExecute {
		return evictingTaint{}, false
	}
	evicting := evictingTaint{taint: taint}
	// The taint manager reads the first toleration that matches, not the most generous.
	if i := slices.IndexFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, true) }); i >= 0 {
		if evicting.seconds = p.Spec.Tolerations[i].TolerationSeconds; evicting.seconds == nil {
			return evictingTaint{}, false
		}
	}
	if taint.TimeAdded != nil {
		evicting.at = inspect.Later(taint.TimeAdded.Time, p.Conditions.Get("PodScheduled").Since)
		if evicting.seconds != nil {
			evicting.at = evicting.at.Add(inspect.Seconds(*evicting.seconds))
		}
	}
	return evicting, true
}

func (d evictingTaint) tolerance() string {
	if d.seconds == nil {
		return "the pod does not tolerate it"
	}
	return fmt.Sprintf("the pod tolerates it for only %ds (tolerationSeconds)", *d.seconds)
}

func (d evictingTaint) when() string {
	if d.at.IsZero() {
		return "soon"
	}
	return "at " + report.Instant(d.at)
}

func (d evictingTaint) ofOutage() bool {
	return d.taint.Key == corev1.TaintNodeUnreachable || d.taint.Key == corev1.TaintNodeNotReady
}

func eventOfTaintEviction(e *kube.Event) bool {
	return e.Reason == "TaintManagerEviction" && strings.HasPrefix(e.Message, "Marking for deletion")
}

func (c *departureCase) taintEviction(confidence report.Confidence) *departureCause {
	node := c.nodeName()
	evicting, found := firstEvictingTaint(c.Pod, c.Node)
	if !found {
		evicting, found = firstEvictingTaint(c.Pod, c.s.Node(c.Pod.NodeName))
	}
	// A taint that came after the eviction did not cause it.
	found = found && (evicting.taint.TimeAdded == nil || !evicting.taint.TimeAdded.After(c.At.Add(inspect.EventLag)))
	e := report.Explain(report.CodeTaintEviction, confidence, "a NoExecute taint on "+node, "The taint manager deleted the pod from %s", node)
	switch outage := c.nodeEvent("NodeNotReady"); {
	case found:
		e.Brief = fmt.Sprintf("the taint %s on %s", c.o.Taint(&evicting.taint), node)
		has := "had"
		if c.stillTainted(evicting.taint) {
			has = "has"
		}
		e.Message += fmt.Sprintf(": the node %s the taint %s", has, c.o.Taint(&evicting.taint))
		// Without a sibling to go by, the tolerations that admission adds are not known.
		if c.seen || evicting.seconds != nil || !evicting.ofOutage() && len(c.Pod.Spec.Containers) > 0 {
			e.Message += ", and " + evicting.tolerance()
		}
		e.Message += "."
		c.explainTaint(&e, evicting)
	case outage != nil || c.event(inspect.ReasonIs("NodeNotReady")) != nil || c.nodeRecoveredSince():
		e.Brief = node + " was NotReady for longer than the pod tolerates"
		e.Message += ": the node was NotReady, which gives it the NoExecute taint node.kubernetes.io/unreachable or node.kubernetes.io/not-ready"
		if evicting, ok := evictsPod(c.Pod, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}); ok && evicting.seconds != nil {
			e.Message += ", and " + evicting.tolerance()
		}
		e.Message += "."
		e.Note("the taint is no longer there; that it came from the outage is inferred")
		e.Cite(outage)
	default:
		e.Message += " because of a NoExecute taint. The taint is not there to be read, and neither event nor condition names it."
	}
	e.Cite(c.event(eventOfTaintEviction))
	return &departureCause{Explanation: e, actor: "taint manager", eviction: true, planned: c.Node != nil && inspect.NodeRemover(c.Node) != ""}
}

func (c *departureCase) stillTainted(taint corev1.Taint) bool {
	n := c.s.Node(c.Pod.NodeName)
	return n != nil && slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

func (c *departureCase) nodeRecoveredSince() bool {
	n := c.s.Node(c.Pod.NodeName)
	return n != nil && n.Ready() && n.Conditions.Get("Ready").Since.After(c.At) && n.Created.Before(c.At)
}

func (c *departureCase) explainTaint(e *report.Explanation, evicting evictingTaint) {
	n := c.Node
	if evicting.taint.TimeAdded != nil {
		e.Note("the taint was added at %s", report.Instant(evicting.taint.TimeAdded.Time))
	}
	if ready := n.Conditions.Get("Ready"); evicting.ofOutage() {
		switch now := c.s.Node(n.Name); {
		case ready.Status == "True":
		case now == nil:
			e.Note("%s was NotReady from %s, and has been deleted", n.Name, report.Instant(ready.Since))
		case now.Ready():
			e.Note("%s was NotReady from %s, and is ready again", n.Name, report.Instant(ready.Since))
		default:
			e.Note("%s is NotReady (Ready=%s) since %s, %s: %s", n.Name, ready.Status, report.Instant(ready.Since), ready.Reason, report.Verbatim(ready.Message))
		}
		e.Advise("The fault is the node's: check its kubelet, its machine and its network.", c.o.Kubectl("", "describe", "node", n.Name))
		return
	}
	if n.TaintManager != "" {
		e.Note("managedFields suggest that %s set the node's taints", n.TaintManager)
	}
	for _, t := range c.Pod.Spec.Tolerations {
		if t.Key == evicting.taint.Key && evicting.seconds == nil {
			e.Note("the pod's toleration for that key does not match: it has value %q and effect %q", c.o.Value(t.Value), t.Effect)
		}
	}
	if c.stillTainted(evicting.taint) {
		e.Offer(report.Advice("If the taint is a mistake, remove it; NoSchedule would keep new pods away without evicting any. If this workload belongs there, give its template a toleration.",
			c.o.Kubectl("", "taint", "node", n.Name, evicting.taint.Key+":NoExecute-")).
			GivingUp("The taint no longer keeps any pod off " + n.Name + ".").Disturbing(report.RestartsNothing))
	}
}
