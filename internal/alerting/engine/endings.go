package engine

import (
	"slices"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

func (p *pass) ruleGone(part *incident.Part) bool {
	rule := p.cfg.Rules.Rule(part.Rule)
	return rule == nil || rule.Disabled
}

// MayHold keeps a part that did not fire open while its condition is there, or cannot be seen.
func (p *pass) MayHold(part *incident.Part) bool {
	switch {
	case p.ruleGone(part):
		return false
	case part.Occurrence():
		return part.Code == report.CodeAdmissionRejected && (!p.synced || detect.StillRejected(p.s, part.Object))
	case !p.synced || p.blind[part.Signal]:
		return true
	case part.Signal == rules.NodeFlapping && p.Started.After(part.Fired) && p.s.Now.Sub(p.Started) < kube.FlapWindow:
		// The flaps that it counted were in the memory of an earlier process.
		return slices.ContainsFunc(part.About, func(node kube.Ref) bool { return p.s.Node(node.Name) != nil })
	}
	return slices.ContainsFunc(part.About, func(about kube.Ref) bool {
		return p.held[condition{part.Signal, about}] || part.Signal == rules.WorkloadProblem && detect.Unseen(p.s, about)
	})
}

// Ending keeps "resolved" from claiming that a problem was put right when it only went out of sight.
func (p *pass) Ending(part *incident.Part) string {
	about := part.About[0]
	switch rule, dismissed := p.benign[condition{part.Signal, about}]; {
	case p.ruleGone(part):
		return "Its rule was removed or disabled. The problem may still be there."
	case part.Signal == rules.Eviction && part.Code == report.CodeAdmissionRejected:
		return "The rejected pods are gone or replaced, and no more were rejected for " + words.Duration(part.KeepFor) + "."
	case part.Signal == rules.Eviction:
		return "No more evictions for " + words.Duration(part.KeepFor) + "."
	case part.Occurrence():
		return "The writes have stopped, or stayed under the rule's count, for " + words.Duration(part.KeepFor) + "."
	case dismissed && rule != "":
		return "It is still so, but rule " + rule + " now calls it benign."
	case dismissed:
		return "It is still so, but no rule matches it now."
	case len(part.About) == 1 && p.deleted(about):
		return about.String() + " was deleted."
	}
	return ""
}

func (p *pass) deleted(ref kube.Ref) bool {
	switch {
	case !p.s.Fresh(ref.Kind):
		return false
	case ref.Kind == kube.KindNode:
		return p.s.Node(ref.Name) == nil
	case ref.Kind == kube.KindPod:
		return p.s.Pod(ref.Namespace, ref.Name) == nil
	}
	return p.s.Workload(ref) == nil
}
