package eviction

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// evictionRetryWindow is how long a tool may retry an eviction after announcing it in an event.
const evictionRetryWindow = 15 * time.Minute

const (
	toolDescheduler = "the descheduler"
	toolVPA         = "the Vertical Pod Autoscaler"
)

// evictingTool names the tool that announces an eviction with this event of a pod.
func evictingTool(e *kube.Event) string {
	switch {
	case e.Reason == "ScaleDown":
		return inspect.ClusterAutoscaler
	case e.Reason == "Disrupted", e.Reason == "Evicted" && (e.Component == "karpenter" || strings.HasPrefix(e.Message, "Evicted pod")):
		return inspect.Karpenter
	case e.Type != "Warning" && (e.Action == "Descheduled" || strings.Contains(e.Message, "sigs.k8s.io/descheduler")):
		return toolDescheduler
	case e.Reason == "EvictedByVPA":
		return toolVPA
	}
	return ""
}

// drainedNode returns the pod's node if it was being emptied. Pods and nodes
// are watched apart, so the cordon may show only in the node's later state.
func (c *departureCase) drainedNode() *kube.Node {
	closed := func(n *kube.Node) bool { return n != nil && (n.Unschedulable || inspect.NodeRemover(n) != "") }
	for _, n := range []*kube.Node{c.Node, c.s.Node(c.Pod.NodeName)} {
		if !closed(n) {
			continue
		}
		since := inspect.CordonTime(c.s, n)
		if since.IsZero() && n != c.Node && c.watched() {
			since = c.s.Now
		}
		if c.At.IsZero() || !since.After(c.At.Add(inspect.EventLag)) {
			return n
		}
	}
	return nil
}

func (c *departureCase) apiEviction(confidence report.Confidence) *departureCause {
	node, drained := c.nodeName(), c.drainedNode()
	announced := c.event(func(e *kube.Event) bool { return evictingTool(e) != "" })
	var tool, caller, user string
	if announced != nil {
		tool = evictingTool(announced)
	} else if drained != nil {
		tool = inspect.NodeRemover(drained)
	}
	if c.removal != nil {
		caller, user = writers.Name(c.o, c.removal.Writer), c.removal.Writer.Name+" "+c.removal.Writer.Via
	}
	who := cmp.Or(tool, caller, "a caller that is not recorded")
	purpose := evictionPurpose(tool, announced)
	if purpose == "" && (drained != nil || c.cordonInEvents()) {
		purpose = "in a drain of the node"
	}
	e := report.Explain(report.CodeEvictionAPI, confidence, strings.TrimSpace(fmt.Sprintf("%s evicted it from %s %s", who, node, purpose)),
		"The pod was evicted from %s through the Eviction API by %s", node, who)
	switch {
	case announced != nil && announced.Reason == "Disrupted":
		e.Message = fmt.Sprintf("The pod was deleted from %s by %s, past any PodDisruptionBudget", node, who)
	case confidence == report.Inferred:
		e.Message = fmt.Sprintf("The pod was probably evicted from %s through the Eviction API by %s", node, who)
		e.Note("only the state of the node says so: a plain delete would look the same")
	}
	if purpose != "" {
		e.Message += ", " + purpose
	}
	e.Message += "."
	if tool == "" && caller == "" && purpose != "" {
		e.Brief = node + " was drained"
	}
	switch now := c.s.Node(c.Pod.NodeName); {
	case drained == nil || !drained.Unschedulable:
	case now == nil:
		e.Note("%s was cordoned (unschedulable), and has been deleted since", node)
	case now.Unschedulable:
		e.Note("%s is cordoned (unschedulable)", node)
	default:
		e.Note("%s was cordoned then, and takes pods again", node)
	}
	if c.removal != nil && c.removal.Eviction {
		e.Note("audit: eviction by %s at %s", caller, report.Instant(c.removal.At))
	}
	if drained != nil {
		e.Culprit = report.BlameNode(drained.Name)
	} else if c.removal != nil {
		e.Culprit = writers.Culprit(c.o, c.removal.Writer.Name)
	}
	e.Cite(announced)
	e.Cite(c.nodeEvent("DisruptionTerminating", "ScaleDown"))
	if forcedByKarpenter(announced) {
		if c.spotNotice() == nil {
			e.Note("Karpenter did not choose this moment: the node expired, was unhealthy or interrupted, or was deleted, and no annotation prevents that")
		}
		c.adviseOnEviction(&e, "")
	} else {
		c.adviseOnEviction(&e, tool)
	}
	actor := strings.TrimPrefix(tool, "the ")
	if actor == "" && c.removal != nil {
		actor = c.removal.Writer.Name
	}
	return &departureCause{Explanation: e, actor: actor, eviction: true, planned: purpose != "" || inspect.MentionsAny(user, "descheduler", "autoscaler", "karpenter", "vpa-updater")}
}

func evictionPurpose(tool string, announced *kube.Event) string {
	switch tool {
	case inspect.ClusterAutoscaler:
		return "to scale the cluster down"
	case inspect.Karpenter:
		if announced != nil && strings.HasPrefix(announced.Message, "Evicted pod: ") {
			return "to remove the node (" + report.Excerpt(strings.TrimPrefix(announced.Message, "Evicted pod: "), 60) + ")"
		}
		return "to remove the node"
	case toolDescheduler:
		return "to have it scheduled anew (" + announced.Reason + ")"
	case toolVPA:
		return "to change its resource requests"
	}
	return ""
}

func (c *departureCase) adviseOnEviction(e *report.Explanation, tool string) {
	var key, value string
	switch tool {
	case inspect.ClusterAutoscaler:
		key, value = "cluster-autoscaler.kubernetes.io/safe-to-evict", "false"
	case inspect.Karpenter:
		key, value = "karpenter.sh/do-not-disrupt", "true"
	}
	if key != "" {
		fix := report.Advice(fmt.Sprintf("If this work must not be interrupted, give its pods the annotation %s: %q.", key, value))
		if c.Workload.Kind == kube.KindDeployment || c.Workload.Kind == kube.KindStatefulSet {
			fix = patch.On(c.s, c.Workload, c.o).Merge(fix.Description, fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, key, value)).
				Disturbing(patch.Restarts(c.s.Workload(c.Workload)))
		}
		e.Offer(fix.GivingUp("Their nodes are then not consolidated."))
	}
	if c.s.Covers(kube.KindPodDisruptionBudget) && len(inspect.Budgets(c.s, c.Pod)) == 0 && c.Pod.Owner != nil {
		e.Advise("No PodDisruptionBudget covers this workload. One would limit how many of its pods are evicted at a time.")
	}
}
