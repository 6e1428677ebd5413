package auditlog

import (
	"fmt"
	"slices"

	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// blamesWriter lists the verdicts that stand or fall with who wrote.
var blamesWriter = []report.Code{report.CodeWriterFight, report.CodeTimestampChurn, report.CodeNoOpWrites, report.CodeFrequentWrites}

// admitGaps says what the log lacks about an object, and leaves no finding confirmed that rests on it.
func admitGaps(r *report.Report, a *kube.Activity, log *kube.AuditLog) {
	admit := func(lacks bool, format string, args ...any) {
		if lacks {
			report.Admit(r, report.Gap{Source: report.SourceAudit, Reason: report.Partial}, fmt.Sprintf(format, args...))
		}
	}
	admit(a.AtMetadata > 0, "the content of %s logged at level Metadata: which fields changed, and whether any did, cannot be known", words.Count(a.AtMetadata, "write"))
	admit(a.AtRequest > 0, "the result of %s logged at level Request, which shows what was sent but not what was stored", words.Count(a.AtRequest, "write"))
	admit(a.Gaps.Bodies, "the content of some writes, whose bodies were cut off or left out of the log")
	admit(a.Gaps.Impersonation, "whether a writer acted as another user: this export does not say")
	admit(a.Gaps.Order && log.Unsorted == nil, "the order of some writes, which their times and resourceVersions do not settle")
	admit(a.Gaps.Order && log.Unsorted != nil, "the order of some writes, since the log was sorted only in portions: %v", log.Unsorted)
	admit(log.Damaged > 0, "%s of the log that could not be read", words.Count(log.Damaged, "part"))
	for i := range r.Findings {
		f := &r.Findings[i]
		doubted := a.Gaps.Bodies || a.Gaps.Order ||
			a.Gaps.Impersonation && slices.Contains(blamesWriter, f.Code) || log.Damaged > 0 && f.Code == report.CodeSteady
		if doubted && f.Confidence == report.Confirmed {
			f.Confidence = report.Inferred
		}
	}
}
