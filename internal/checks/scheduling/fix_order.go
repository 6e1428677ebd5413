package scheduling

import (
	"slices"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// orderedFixes puts first what brings a node back, then what corrects a slip, then what adds
// that which the pod lacks. Trade-offs follow, and lead only where there is nothing else.
func (t *trial) orderedFixes(survey *nodeSurvey, failures []failure, closest *kube.Node) []report.Fix {
	search := t.searchFixes(survey.candidates(t.s))
	plans := search.best()
	lead, found := t.restoreNodes()
	if !found && (len(plans) == 0 || plans[0].tradesOff()) {
		lead, found = t.supply(survey, failures, closest)
	}
	if !found && len(plans) > 0 && plans[0].opened != nil {
		lead, found = t.awaitControlPlane(plans[0].opened), true
	}
	var fixes []report.Fix
	if found {
		fixes = append(fixes, lead)
	}
	for _, plan := range plans[:min(len(plans), report.MaxFixes-len(fixes))] {
		fixes = append(fixes, search.describe(plan))
	}
	return fixes
}

// supply says how to give the pod what it asks for, without changing what it asks.
func (t *trial) supply(survey *nodeSurvey, failures []failure, closest *kube.Node) (report.Fix, bool) {
	if fix, ok := t.firstAdvice(t.podWide, closest); ok || closest == nil {
		return fix, ok
	}
	if fix, ok := t.bringUpSelectedPool(); ok {
		return fix, true
	}
	// On another node the pod would be placed, and then wait for the disk.
	diskHeld := slices.ContainsFunc(failures, func(f failure) bool { _, held := f.(volumeInUse); return held })
	if fix, ok := t.addCapacity(survey); ok && !diskHeld {
		return fix, true
	}
	// The rollout's own fix is the way to move one of its replicas.
	target := patch.TargetOf(t.s, t.subject)
	return t.firstAdvice(slices.DeleteFunc(slices.Clone(failures), func(f failure) bool {
		return f.reason() == reasonPort && t.ownReplicaCauses(target, f, closest)
	}), closest)
}

// firstAdvice prefers a failure that no edit clears, since the others have a fix of their own.
func (t *trial) firstAdvice(failures []failure, n *kube.Node) (report.Fix, bool) {
	hopeless := slices.DeleteFunc(slices.Clone(failures), func(f failure) bool { return n != nil && len(f.remedies(t, n)) > 0 })
	for _, f := range slices.Concat(hopeless, failures) {
		if fix, ok := t.advice(f, n); ok {
			return fix, true
		}
	}
	return report.Fix{}, false
}

func isTradeOff(e patch.Edit) bool { return e.Kind == report.FixTradeOff }

func (plan fixPlan) tradesOff() bool {
	return slices.ContainsFunc(plan.Edits, isTradeOff) || plan.rollout != nil && !plan.rollout.slip()
}

// kind is that of the plan's dearest part.
func (plan fixPlan) kind() report.FixKind {
	switch {
	case plan.tradesOff():
		return report.FixTradeOff
	case plan.Replaced || plan.rollout != nil || slices.ContainsFunc(plan.Edits, func(e patch.Edit) bool { return e.Kind == report.FixCorrect }):
		return report.FixCorrect
	}
	return report.FixRestore
}
