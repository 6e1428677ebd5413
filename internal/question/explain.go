package question

import (
	"context"
	"slices"

	"k8sdiag/internal/checks/app"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/question/find"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// mostNamed bounds the apps that one text has explained. A pasted table may have more rows.
const mostNamed = 200

// explain answers for the first thing in the text that has a fault, and sums up the others.
func explain(ctx context.Context, s *kube.Snapshot, q Question) (report.Report, error) {
	named, err := find.Things(ctx, s, q.target(), q.Options)
	if err != nil {
		return report.Report{}, err
	}
	named = oneOfEachWorkload(s, named)
	var faulty, minor, well []report.Report
	for _, ref := range named[:min(len(named), mostNamed)] {
		r := app.Explain(ctx, s, ref, q.Options)
		alike := func(had report.Report) bool { return had.Cause() == r.Cause() && had.Facts.Culprit == r.Facts.Culprit }
		switch {
		case app.Well(r):
			well = append(well, r)
		case slices.ContainsFunc(faulty, alike), slices.ContainsFunc(minor, alike):
		case app.Serves(r):
			minor = append(minor, r)
		default:
			faulty = append(faulty, r)
		}
	}
	all := slices.Concat(faulty, minor, well)
	var others []string
	for _, r := range all[1:] {
		others = append(others, r.Summary)
	}
	report.AddLines(&all[0], "Also named", report.FirstLines(others, 4, "object"))
	if len(named) > mostNamed {
		report.Admit(&all[0], report.Gap{Source: report.SourceObjects, Reason: report.Partial}, "the text names more apps than one answer looks at; scan looks at all")
	}
	return all[0], nil
}

// oneOfEachWorkload replaces pods and revisions by their workload, where it is named more than once.
func oneOfEachWorkload(s *kube.Snapshot, named []kube.Ref) (distinct []kube.Ref) {
	at := map[kube.Ref]int{}
	for _, ref := range named {
		owner := ref
		if ref.Kind == kube.KindPod {
			owner = s.TopOwner(s.Pod(ref.Namespace, ref.Name))
		} else if w := s.Workload(ref); w != nil && w.ReplicaSet != nil && w.Owner != nil {
			owner = inspect.Controller(w.Meta)
		}
		if i, again := at[owner]; again {
			distinct[i] = owner
		} else {
			at[owner], distinct = len(distinct), append(distinct, ref)
		}
	}
	return distinct
}
