package whatif

import (
	"maps"
	"slices"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// What the answer for a manifest may depend on, beside the scheduler.
const (
	codeEdits   report.Code = "depends-on-edits"
	codeHook    report.Code = "depends-on-hook"
	codeRemoval report.Code = "depends-on-removal"
)

// reading is one guess at what deploying a manifest does, where the cluster cannot tell.
type reading struct {
	release
	// asWritten undoes the edits by hand of which it is not known whether they stay.
	asWritten bool
	// withoutDropped removes the release's dropped workloads.
	withoutDropped bool
}

// doubt is another reading, and what to say if it has another answer.
type doubt struct {
	reading
	*report.Explanation
}

// doubts lists the other readings of a forecast that has been played.
func (f *forecast) doubts() (doubts []doubt) {
	var edits, dropped []string
	for _, ref := range slices.SortedFunc(maps.Keys(f.edited), inspect.CompareRefs) {
		if fields := f.edited[ref]; len(fields) > 0 && !f.s.Workload(ref).Edits.ServerSide {
			edits = append(edits, words.List(fields, 3)+" of "+ref.String())
		}
	}
	if other := f.reading; len(edits) > 0 {
		other.asWritten = true
		doubts = append(doubts, doubt{other, report.Because(codeEdits, "settings that were made by hand decide it (%s), and they stay unless the last manifest had them too", words.List(edits, 3)).
			Advise("Put the values that you want into the manifest, and ask again.")})
	}
	if other := f.reading; len(f.skipped) > 0 && !f.upgrades && f.answer() == report.Yes {
		other.upgrades = true
		doubts = append(doubts, doubt{other, report.Because(codeHook, "a first install would work, but not the hooks of an upgrade (%s), which Helm also runs after a failed install", words.List(f.skipped, maxNames))})
	}
	for _, w := range f.dropped {
		dropped = append(dropped, w.Ref().String())
	}
	if other := f.reading; len(dropped) > 0 && f.answer() == report.No {
		other.withoutDropped = true
		doubts = append(doubts, doubt{other, report.Because(codeRemoval, "it fits only without %s, which the Helm release has and the manifest lacks", words.List(dropped, maxNames)).
			Advise("If this is the whole chart, helm upgrade deletes what it lacks, and the new pods are Pending until the old ones have stopped. kubectl apply deletes nothing.")})
	}
	return doubts
}

// inDoubt returns the worse of two forecasts that disagree, with the answer that it depends.
func inDoubt(a, b *forecast, why *report.Explanation) *forecast {
	if a.answer() == report.Yes || b.answer() == report.No {
		a = b
	}
	a.obstacles = slices.Insert(a.obstacles, 0, obstacle{Explanation: why})
	for i := range a.obstacles {
		a.obstacles[i].answer = report.Depends
	}
	return a
}

func (f *forecast) removals(workloads []*kube.Workload) (rollouts []*scheduling.Rollout) {
	for _, w := range workloads {
		rollouts = append(rollouts, &scheduling.Rollout{Old: inspect.LivePods(inspect.PodsUnder(f.s, w.Ref()))})
	}
	return rollouts
}
