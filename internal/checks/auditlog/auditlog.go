// Package auditlog judges every object that an audit log shows written.
package auditlog

import (
	"cmp"
	"context"
	"slices"

	"k8sdiag/internal/checks/node"
	"k8sdiag/internal/checks/writers"
	"k8sdiag/internal/checks/writes"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// auditOrder ranks verdicts, worst first.
var auditOrder = []report.Code{
	report.CodeFlapping, report.CodeOutage, report.CodePressure, report.CodeNodeCondition, report.CodeWriterFight, report.CodeTimestampChurn,
	report.CodeNoOpWrites, report.CodeFrequentWrites, report.CodeUnknown, report.CodeCordoned, report.CodeSteady,
}

// Audit gives one report for each object written in a log, worst first. It empties the log.
func Audit(ctx context.Context, log *kube.AuditLog, o report.Options) []report.Report {
	s := kube.NewSnapshot("", log.Last)
	reports := []report.Report{}
	for a := range log.Drain() {
		if ctx.Err() != nil {
			break
		}
		if !o.Sees(a.Object.Namespace) || o.Visible != nil && (a.Merged || a.Object.Kind == kube.KindNamespace && !o.Sees(a.Object.Name)) {
			continue
		}
		r := auditedObject(ctx, s, a, o)
		admitGaps(&r, &a, log)
		reports = append(reports, r)
	}
	slices.SortStableFunc(reports, func(a, b report.Report) int {
		return cmp.Compare(slices.Index(auditOrder, a.Cause().Code), slices.Index(auditOrder, b.Cause().Code))
	})
	return reports
}

func auditedObject(ctx context.Context, s *kube.Snapshot, a kube.Activity, o report.Options) report.Report {
	if a.Object.Kind == kube.KindNode && !a.Merged {
		return node.Logged(ctx, s, a, o)
	}
	var found []report.Explanation
	if a.Merged {
		// Counts over many objects say nothing of repetition on one.
		e := report.Explain(report.CodeUnknown, report.Unknown, "they are the quietest of more objects than fit in memory",
			"This stands for many objects with %s in all, counted together.", words.Count(a.Writes(), "write"))
		if a.Readiness.Outages > 0 {
			e.Say("They had %s.", words.Count(a.Readiness.Outages, "outage"))
		}
		e.Advise("To judge them one by one, filter the log first, as with grep.")
		found = append(found, e)
	} else {
		found = append(writes.Waste(&a, o), writes.Steady(&a))
	}
	r := writes.Verdict(s, a.Object, found)
	report.AddLines(&r, "Writers", writers.Lines(o, &a))
	return r
}
