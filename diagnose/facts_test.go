package diagnose_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/diagnose"
	"k8sdiag/internal/report"
)

// checkFacts holds a report's facts against its text. Every case and scenario passes through it.
func checkFacts(t *testing.T, o diagnose.Options, reports ...diagnose.Report) {
	t.Helper()
	for _, r := range reports {
		for _, f := range r.Findings {
			if f.InSummary != strings.Contains(r.Summary, strings.TrimSuffix(f.Message, ".")) || f.InEvidence != strings.Contains(fmt.Sprint(r.Sections), f.Message) {
				t.Errorf("the flags of %+v do not fit\n%s\n%v", f, r.Summary, r.Sections)
			}
		}
		// Upgrade works the same facts out of the sentences alone.
		stored := r.Published()
		report.Upgrade(&stored)
		if diff := cmp.Diff(r.Findings, stored.Findings); diff != "" || r.Headline() != stored.Headline() {
			t.Errorf("the headline is %q, and after an upgrade %q\n%s", r.Headline(), stored.Headline(), diff)
		}
		if r.Facts.Reworded == strings.Contains(r.Headline(), strings.TrimSuffix(r.Cause().Message, ".")) {
			t.Errorf("Reworded is %t for %q", r.Facts.Reworded, r.Headline())
		}
		if r.Progress != "" && strings.Contains(r.Summary, r.Progress) {
			t.Errorf("renderers would show the progress twice: %s", r.Summary)
		}
		if len(r.Facts.Gaps) != len(r.NotChecked) {
			t.Errorf("gaps %v, but not checked: %q", r.Facts.Gaps, r.NotChecked)
		}
		if !o.Sees(r.Facts.Culprit.Namespace) {
			t.Errorf("the culprit %v is hidden from this reader", r.Facts.Culprit)
		}
	}
}
