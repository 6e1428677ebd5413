package eviction

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// DetailSpotInterruption marks a pod that left because the cloud took back its spot machine.
const DetailSpotInterruption report.Detail = "spot-interruption"

// noticeLasts is how long after a notice of at most two minutes a pod may still be found to have left.
const noticeLasts = 15 * time.Minute

// spotLabels mark the spot nodes of Karpenter, EKS, GKE and AKS.
var spotLabels = map[string]string{
	"karpenter.sh/capacity-type": "spot", "eks.amazonaws.com/capacityType": "SPOT",
	"cloud.google.com/gke-spot": "true", "cloud.google.com/gke-preemptible": "true",
	"kubernetes.azure.com/scalesetpriority": "spot", "kubernetes.azure.com/priority": "spot",
}

// endsWithNode are the ways in which a pod leaves a node that is going away.
var endsWithNode = []report.Code{report.CodeEvictionAPI, report.CodeNodeShutdown, report.CodeNodeDeleted, report.CodeTaintEviction}

// forcedByKarpenter reports an eviction for which Karpenter has no reason of its own, such as consolidation or drift.
func forcedByKarpenter(e *kube.Event) bool {
	return e != nil && strings.Contains(e.Message, "Forceful Termination")
}

func spotNode(n *kube.Node) bool {
	for key, value := range spotLabels {
		if n != nil && n.Labels[key] == value {
			return true
		}
	}
	return false
}

// spotNotice returns the event in which Karpenter, the AWS Node Termination Handler or AKS passes on the cloud's notice, or nil.
func (c *departureCase) spotNotice() *kube.Event {
	return inspect.NewestEvent(inspect.NodeEvents(c.s, c.Pod.NodeName), func(e *kube.Event) bool {
		return inspect.SpotNotice(e) && (c.At.IsZero() || e.First.Before(c.At.Add(inspect.EventLag)) && e.Last.After(c.At.Add(-noticeLasts)))
	})
}

// markedAsReclaimed reports a notice that the node itself carries.
func markedAsReclaimed(n *kube.Node) bool {
	if n == nil {
		return false
	}
	scheduled := n.Conditions.Get("VMEventScheduled")
	return n.Conditions.Get("PreemptScheduled").Status == "True" || scheduled.Status == "True" && strings.Contains(scheduled.Message, "Preempt") ||
		slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool {
			return taint.Key == "aws-node-termination-handler/spot-itn" || taint.Key == "cloud.google.com/impending-node-termination" && spotNode(n)
		})
}

// withInterruption looks past how a pod left to a spot interruption, which nobody planned and nothing in the cluster prevents.
func (c *departureCase) withInterruption(cause departureCause) departureCause {
	if !slices.Contains(endsWithNode, cause.Code) {
		return cause
	}
	notice, probably := c.spotNotice(), ""
	switch {
	case notice != nil || markedAsReclaimed(c.Node):
	case spotNode(c.Node) && (cause.Code == report.CodeNodeShutdown && !cause.planned || c.event(forcedByKarpenter) != nil):
		probably, cause.Confidence = "probably ", report.Inferred
	default:
		return cause
	}
	cause.Detail, cause.planned = DetailSpotInterruption, false
	cause.Brief = "the cloud " + probably + "took back the spot node " + c.nodeName()
	cause.Message = report.Capitalize(cause.Brief) + " (a spot interruption). " + cause.Message
	cause.Cite(notice)
	cause.Fixes = []report.Fix{report.Advice("Nothing in the cluster prevents a spot interruption. Run replicas on several nodes and machine types, " +
		"and let each stop within the notice, which is 30 seconds to two minutes. Work that must not be interrupted belongs on on-demand nodes.")}
	cause.Culprit = report.BlameNode(c.Pod.NodeName)
	return cause
}
