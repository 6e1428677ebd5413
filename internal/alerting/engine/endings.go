package engine

import (
	"slices"
	"time"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/notify"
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
	case part.Received():
		return p.alertsHeld(part)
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

// newPod is how long a pod that replaces a crash-looping one must be there before its quiet means anything.
const newPod = time.Minute

// Unsettled reports whether a part's workload or node has other trouble, on which no rule has fired yet.
func (p *pass) Unsettled(part *incident.Part) bool {
	return !p.ruleGone(part) && !part.Received() && slices.ContainsFunc(part.About, func(about kube.Ref) bool {
		if part.Signal == rules.PodCrashing && slices.ContainsFunc(inspect.PodsUnder(p.s, about), func(pod *kube.Pod) bool { return p.s.Now.Sub(pod.Created) < newPod }) {
			return true
		}
		return p.troubled(about)
	})
}

func (p *pass) troubled(about kube.Ref) bool {
	return slices.ContainsFunc([]string{rules.PodPending, rules.PodCrashing, rules.PodUnready, rules.WorkloadProblem, rules.NodeNotReady}, func(signal string) bool {
		return p.held[condition{signal, about}]
	})
}

// Ending keeps "resolved" from claiming that a problem was put right when it only went out of sight.
func (p *pass) Ending(part *incident.Part) (e incident.Ending) {
	about := part.About[0]
	switch rule, dismissed := p.benign[condition{part.Signal, about}]; {
	case p.ruleGone(part):
		e.Text, e.Outcome = "Its rule was removed or disabled. The problem may still be there.", notify.Closed
	case part.Received():
		return p.alertsEnding(part)
	case part.Signal == rules.Eviction && part.Code == report.CodeAdmissionRejected:
		e.Text = "The rejected pods are gone or replaced, and no more were rejected for " + words.Duration(part.KeepFor) + "."
	case part.Signal == rules.Eviction:
		e.Text = "No more evictions for " + words.Duration(part.KeepFor) + "."
	case part.Occurrence():
		e.Text = "The writes have stopped, or stayed under the rule's count, for " + words.Duration(part.KeepFor) + "."
	case dismissed && rule != "":
		e.Text, e.Outcome = "It is still so, but rule "+rule+" now calls it benign.", notify.Closed
	case dismissed && part.Signal == rules.NodeFlapping:
		e.Text = "It flapped too few times in the last " + words.Duration(kube.FlapWindow) + " for its rule to fire."
	case dismissed:
		e.Text, e.Outcome = "It is still so, but no rule matches it now.", notify.Closed
	case len(part.About) == 1 && p.deleted(about):
		e.Text = about.String() + " was deleted."
	case p.Unsettled(part) && part.Signal != rules.PodCrashing:
		e.Text, e.Outcome = "That is over, but "+about.String()+" is not well yet. If that lasts, it gets a thread of its own.", notify.Closed
	}
	return e
}

func (p *pass) deleted(ref kube.Ref) bool { return p.s.Fresh(ref.Kind) && !p.s.Has(ref) }
