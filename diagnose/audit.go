package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// auditOrder ranks verdicts, worst first.
var auditOrder = []Code{
	CodeFlapping, CodeOutage, CodePressure, CodeNodeCondition, CodeWriterFight, CodeTimestampChurn,
	CodeNoOpWrites, CodeFrequentWrites, CodeUnknown, CodeCordoned, CodeSteady,
}

// Audit gives one report for each object written in a log, worst first. It empties the log.
func Audit(log *kube.AuditLog, o Options) []Report {
	s := kube.NewSnapshot("", log.Last)
	reports := []Report{}
	for a := range log.Drain() {
		if !o.Sees(a.Object.Namespace) || o.Visible != nil && (a.Merged || a.Object.Kind == kube.KindNamespace && !o.Sees(a.Object.Name)) {
			continue
		}
		r := auditedObject(s, a, o)
		if a.AtMetadata > 0 {
			r.NotChecked = append(r.NotChecked, fmt.Sprintf("the content of %s logged at level Metadata: which fields changed, and whether any did, cannot be known", words.Count(a.AtMetadata, "write")))
		}
		if a.AtRequest > 0 {
			r.NotChecked = append(r.NotChecked, fmt.Sprintf("the result of %s logged at level Request, which shows what was sent but not what was stored", words.Count(a.AtRequest, "write")))
		}
		if log.Damaged > 0 {
			r.NotChecked = append(r.NotChecked, words.Count(log.Damaged, "part")+" of the log that could not be read")
		}
		reports = append(reports, r)
	}
	slices.SortStableFunc(reports, func(a, b Report) int {
		return cmp.Compare(slices.Index(auditOrder, a.Cause().Code), slices.Index(auditOrder, b.Cause().Code))
	})
	return reports
}

func auditedObject(s *kube.Snapshot, a kube.Activity, o Options) Report {
	if a.Object.Kind == kube.KindNode && !a.Merged {
		c := nodeCase{s: s, o: o, a: a, node: a.Node, ready: a.Readiness, past: true, platform: platformOf(a.Version, a.Node)}
		c.ready.Joining = c.ready.Joining && (c.node == nil || s.Now.Sub(c.node.Created) < joinPatience || !a.Deleted.IsZero())
		return c.report()
	}
	var found []explanation
	if a.Merged {
		// Counts over many objects say nothing of repetition on one.
		e := explained(CodeUnknown, Unknown, "they are the quietest of more objects than fit in memory",
			"This stands for many objects with %s in all, counted together.", words.Count(a.Writes(), "write"))
		if a.Readiness.Outages > 0 {
			e.say("They had %s.", words.Count(a.Readiness.Outages, "outage"))
		}
		e.advise("To judge them one by one, filter the log first, as with grep.")
		found = append(found, e)
	} else {
		found = append(wasteIn(&a, o, wasteful), steadyWrites(&a))
	}
	r := verdictReport(s, a.Object, found)
	addLines(&r, "Writers", writerLines(o, &a))
	return r
}
