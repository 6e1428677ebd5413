package scheduling

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/fleet"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// writtenOff is how long a node must have been down for a later pod to be sized and placed without it in mind.
const writtenOff = 24 * time.Hour

// outOfService reports a taint that a node has because it, or something that it needs, has failed.
func outOfService(f failure) bool {
	taint, ok := f.(tainted)
	return ok && (strings.HasSuffix(taint.taint.Key, "not-ready") || slices.Contains([]string{
		corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable, corev1.TaintNodeOutOfService,
		fleet.UninitializedTaint, "node.cloudprovider.kubernetes.io/shutdown",
	}, taint.taint.Key))
}

// awaitedNodes lists the nodes that are out of service, and that would take the pod once back and rid of the pods that were evicted from them.
func (t *trial) awaitedNodes(survey *nodeSurvey) (nodes []*kube.Node) {
	onlyOutage := func(failures []failure) bool {
		return !slices.ContainsFunc(failures, func(f failure) bool { return !outOfService(f) })
	}
	for _, g := range survey.groups {
		if !slices.ContainsFunc(g.failures, outOfService) {
			continue
		}
		for _, name := range g.names {
			n := t.s.Node(name)
			if !fleet.Retired(n) && (onlyOutage(g.failures) || onlyOutage(t.failures(n, t.endingOn(n)...))) {
				nodes = append(nodes, n)
			}
		}
	}
	return nodes
}

// lookPast leads with the outage for whose end the pod waits, if there is one, and reports whether it does.
func (t *trial) lookPast(r *report.Report, survey *nodeSurvey) bool {
	if len(t.podWide) > 0 || len(survey.groups) == 0 {
		return false
	}
	awaited, closest, nodes := t.awaitedNodes(survey), survey.groups[0], fleet.NewSurvey(t.ctx, t.s, t.o)
	candidates := awaited
	if !slices.ContainsFunc(survey.groups, func(g *nodeGroup) bool { return !slices.ContainsFunc(g.failures, outOfService) }) && len(awaited) == 0 {
		// With no node in service, whatever else is in the way comes second.
		candidates = []*kube.Node{closest.node}
	}
	for _, n := range candidates {
		if cause := nodes.CauseOf(n); cause != nil && !t.mendsItself(cause) && !t.cameLongAfter(survey, cause, n) {
			t.leadWith(r, survey, cause, n)
			return true
		}
	}
	awaited = slices.DeleteFunc(awaited, func(n *kube.Node) bool { return n.Ready() || fleet.Joining(t.s, n) })
	if len(awaited) == 0 {
		return false
	}
	n := slices.MaxFunc(awaited, func(a, b *kube.Node) int { return downSince(a).Compare(downSince(b)) })
	if t.ruleThatWaits(survey) == "" && t.subject.Created.Sub(downSince(n)) > writtenOff {
		return false
	}
	t.leadWith(r, survey, t.nodesDown(n, awaited), n)
	return true
}

// cameLongAfter reports a pod that was made for the cluster as it has been since a group of its nodes went down.
func (t *trial) cameLongAfter(survey *nodeSurvey, cause *fleet.Cause, n *kube.Node) bool {
	return cause.Detail == fleet.DetailGroupDown && t.subject.Created.Sub(downSince(n)) > writtenOff && t.ruleThatWaits(survey) == ""
}

func downSince(n *kube.Node) time.Time { return n.Conditions.Get("Ready").Since }

// mendsItself reports a pod of the culprit that has only to ask why it has no node, which is the question at hand.
func (t *trial) mendsItself(cause *fleet.Cause) bool {
	return kube.Ref(cause.Culprit) == t.s.TopOwner(t.subject) && cause.Fixes[0].Kind == report.FixRestore
}

// nodesDown words nodes that share no cause with others. They may still be all that a zone has.
func (t *trial) nodesDown(n *kube.Node, awaited []*kube.Node) *fleet.Cause {
	names := words.List(fleet.Names(awaited), 3)
	c := &fleet.Cause{Confidence: report.Confirmed, Fault: "node " + names + " is down", Culprit: report.BlameNode(n.Name)}
	if len(awaited) > 1 {
		c.Fault = "nodes " + names + " are down"
	}
	zone, advice := fleet.ZoneOf(n), "Bring back "+n.Name+", or add a node like it."
	if zone != "" && !slices.ContainsFunc(t.nodes, func(other *kube.Node) bool { return other.Ready() && fleet.ZoneOf(other) == zone }) {
		c.Fault += ", and zone " + t.o.Value(zone) + " has no other that is ready"
		advice = "Bring back " + n.Name + ", or add a node in zone " + t.o.Value(zone) + "."
	}
	c.Fixes = []report.Fix{report.Advice(advice+" Ask what is wrong with it.", "k8sdiag node "+report.ShellQuote(n.Name)).As(report.FixRestore)}
	return c
}

// ruleThatWaits says what keeps the pod off the closest nodes that are in service, if that is a rule about where it may go.
func (t *trial) ruleThatWaits(survey *nodeSurvey) string {
	for _, g := range survey.groups {
		if slices.ContainsFunc(g.failures, outOfService) {
			continue
		}
		switch f := g.failures[0].(type) {
		case skewed:
			return "its topology spread over " + f.spread.TopologyKey + " allows no other place"
		case *volumeUnreachable:
			return "the volume of its claim " + f.claim + " is nowhere else"
		case antiAffinityConflict, repelled:
			return "pod anti-affinity allows no other place"
		}
		if f := g.failures[0]; f.reason() == reasonAffinity {
			return "its pod affinity allows no other place"
		}
	}
	return ""
}

// leadWith keeps the code of the blocker, which rules may match on, and gives the cause as its detail.
func (t *trial) leadWith(r *report.Report, survey *nodeSurvey, cause *fleet.Cause, n *kube.Node) {
	message := cause.Fault
	if cause.Symptom != "" {
		message = cause.Clause()
	}
	if rule := t.ruleThatWaits(survey); rule != "" {
		message += "; " + rule
	} else if len(cause.Nodes) < len(t.nodes) {
		message += "; no node in service fits the pod"
	}
	r.Findings = slices.Insert(r.Findings, 0, report.Finding{Code: r.Findings[0].Code, Message: message, Confidence: cause.Confidence, Detail: cause.Detail})
	r.Facts.Culprit, r.Facts.Fault, r.Facts.Behind = cause.Culprit, cause.Fault, n.Ref()
	if cause.Detail == fleet.DetailCertificates || cause.Detail == fleet.DetailCloudController {
		report.AddLines(r, "What the nodes share", cause.Evidence)
	}
	// Advice about single nodes is beside the point now, and so is a change of the pod if no node is in service.
	everywhere := len(cause.Nodes) == len(t.nodes)
	others := slices.DeleteFunc(r.Fixes, func(f report.Fix) bool { return everywhere || !f.Checked || f.Kind == report.FixRestore })
	lead := cause.Fixes[0]
	if cause.Detail == fleet.DetailGroupDown && t.fitsOnceBack(n) {
		lead.Description += " The pod fits " + n.Name + " once that is back."
	}
	r.Fixes = append([]report.Fix{lead}, others[:min(len(others), report.MaxFixes-1)]...)
}
