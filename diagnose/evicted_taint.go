package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// taintDoom is the NoExecute taint that ends a pod's stay on a node first.
type taintDoom struct {
	taint corev1.Taint
	// seconds is the pod's tolerationSeconds, or nil if it does not tolerate the taint at all.
	seconds *int64
	// at is zero if the taint does not say when it was added.
	at time.Time
}

func taintDeadline(p *kube.Pod, n *kube.Node) (taintDoom, bool) {
	var dooms []taintDoom
	if n == nil {
		return taintDoom{}, false
	}
	for _, taint := range n.Taints {
		if doom, ok := doomByTaint(p, taint); ok {
			dooms = append(dooms, doom)
		}
	}
	if len(dooms) == 0 {
		return taintDoom{}, false
	}
	return slices.MinFunc(dooms, func(a, b taintDoom) int { return a.at.Compare(b.at) }), true
}

func doomByTaint(p *kube.Pod, taint corev1.Taint) (taintDoom, bool) {
	if taint.Effect != corev1.TaintEffectNoExecute {
		return taintDoom{}, false
	}
	doom := taintDoom{taint: taint}
	// The taint manager reads the first toleration that matches, not the most generous.
	if i := slices.IndexFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, true) }); i >= 0 {
		if doom.seconds = p.Spec.Tolerations[i].TolerationSeconds; doom.seconds == nil {
			return taintDoom{}, false
		}
	}
	if taint.TimeAdded != nil {
		doom.at = laterOf(taint.TimeAdded.Time, p.Conditions.Get("PodScheduled").Since)
		if doom.seconds != nil {
			doom.at = doom.at.Add(secondsOf(*doom.seconds))
		}
	}
	return doom, true
}

func (d taintDoom) taintText(o Options) string {
	shown := d.taint
	shown.Value = o.Value(shown.Value)
	return shown.ToString()
}

func (d taintDoom) tolerance() string {
	if d.seconds == nil {
		return "the pod does not tolerate it"
	}
	return fmt.Sprintf("the pod tolerates it for only %ds (tolerationSeconds)", *d.seconds)
}

func (d taintDoom) when() string {
	if d.at.IsZero() {
		return "soon"
	}
	return "at " + instant(d.at)
}

func (d taintDoom) ofOutage() bool {
	return d.taint.Key == corev1.TaintNodeUnreachable || d.taint.Key == corev1.TaintNodeNotReady
}

func eventOfTaintEviction(e *kube.Event) bool {
	return e.Reason == "TaintManagerEviction" && strings.HasPrefix(e.Message, "Marking for deletion")
}

func (c *exitCase) taintEviction(confidence Confidence) *exitCause {
	node := c.nodeName()
	doom, found := taintDeadline(c.Pod, c.Node)
	if !found {
		doom, found = taintDeadline(c.Pod, c.s.Node(c.Pod.NodeName))
	}
	// A taint that came after the eviction did not cause it.
	found = found && (doom.taint.TimeAdded == nil || !doom.taint.TimeAdded.After(c.At.Add(exitLag)))
	e := explained(CodeTaintEviction, confidence, "a NoExecute taint on "+node, "The taint manager deleted the pod from %s", node)
	switch outage := c.nodeEvent("NodeNotReady"); {
	case found:
		e.brief = fmt.Sprintf("the taint %s on %s", doom.taintText(c.o), node)
		e.Message += fmt.Sprintf(": the node has the taint %s", doom.taintText(c.o))
		// Without a sibling to go by, the tolerations that admission adds are not known.
		if c.seen || doom.seconds != nil || !doom.ofOutage() && len(c.Pod.Spec.Containers) > 0 {
			e.Message += ", and " + doom.tolerance()
		}
		e.Message += "."
		c.explainTaint(&e, doom)
	case outage != nil || c.event(reasonIs("NodeNotReady")) != nil || c.nodeRecoveredSince():
		e.brief = node + " was NotReady for longer than the pod tolerates"
		e.Message += ": the node was NotReady, which gives it the NoExecute taint node.kubernetes.io/unreachable or node.kubernetes.io/not-ready"
		if doom, ok := doomByTaint(c.Pod, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}); ok && doom.seconds != nil {
			e.Message += ", and " + doom.tolerance()
		}
		e.Message += "."
		e.note("the taint is no longer there; that it came from the outage is inferred")
		e.cite(outage)
	default:
		e.Message += " because of a NoExecute taint. The taint is not there to be read, and neither event nor condition names it."
	}
	e.cite(c.event(eventOfTaintEviction))
	return &exitCause{explanation: e, actor: "taint manager", eviction: true, planned: c.Node != nil && nodeRemover(c.Node) != ""}
}

func (c *exitCase) nodeRecoveredSince() bool {
	n := c.s.Node(c.Pod.NodeName)
	return n != nil && n.Ready() && n.Conditions.Get("Ready").Since.After(c.At) && n.Created.Before(c.At)
}

func (c *exitCase) explainTaint(e *explanation, doom taintDoom) {
	n := c.Node
	if doom.taint.TimeAdded != nil {
		e.note("the taint was added at %s", instant(doom.taint.TimeAdded.Time))
	}
	if ready := n.Conditions.Get("Ready"); doom.ofOutage() {
		if ready.Status != "True" {
			e.note("%s is NotReady (Ready=%s) since %s, %s: %s", n.Name, ready.Status, instant(ready.Since), ready.Reason, excerpt(ready.Message, 200))
		}
		e.advise("The fault is the node's: check its kubelet, its machine and its network.", c.o.Kubectl("", "describe", "node", n.Name))
		return
	}
	if n.TaintManager != "" {
		e.note("managedFields suggest that %s set the node's taints", n.TaintManager)
	}
	for _, t := range c.Pod.Spec.Tolerations {
		if t.Key == doom.taint.Key && doom.seconds == nil {
			e.note("the pod's toleration for that key does not match: it has value %q and effect %q", c.o.Value(t.Value), t.Effect)
		}
	}
	if now := c.s.Node(n.Name); now != nil && slices.ContainsFunc(now.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&doom.taint) }) {
		e.advise("If the taint is a mistake, remove it; NoSchedule would keep new pods away without evicting any. If this workload belongs there, give its template a toleration.",
			c.o.Kubectl("", "taint", "node", n.Name, doom.taint.Key+":NoExecute-"))
	}
}
