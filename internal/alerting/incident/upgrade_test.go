package incident

import (
	"encoding/json"
	"testing"
	"time"

	"k8sdiag/internal/state/store"
)

func TestAReportWithoutFactsGetsThemWhenLoaded(t *testing.T) {
	const headline = "On the only node, n1, the node is cordoned (the first of 2 blockers)."
	stored := json.RawMessage(`{"id": "a", "parts": [{"cause": "` + headline + `", "report": {
		"summary": "shop/web has been Pending for 5m: on the only node, n1, the node is cordoned (the first of 2 blockers).",
		"findings": [{"message": "the node is cordoned"}, {"message": "n1 is full"}],
		"sections": [{"title": "Closest", "lines": ["✗ the node is cordoned", "✗ n1 is full"]}]}}, {"cause": "It has no report."}]}`)
	s := store.NewMemory()
	if err := store.NewTable[json.RawMessage](s, "incidents").Put(t.Context(), "a", stored, time.Time{}); err != nil {
		t.Fatal(err)
	}
	book, err := NewArchive(s).Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	part := book.Copies()[0].Parts[0]
	if f := part.Report.Findings; !f[0].InSummary || f[1].InSummary || !f[1].InEvidence || part.Report.Headline() != headline || !part.causeIsFinding() {
		t.Errorf("loaded %+v", part.Report)
	}
}
