package departures

import (
	"encoding/json"
	"testing"
	"time"

	"k8sdiag/internal/state/store"
)

func TestARecordWithoutFactsGetsThemWhenFound(t *testing.T) {
	const report = `{"subject": {"name": "web"}, "summary": "shop/web left: it was preempted.", "findings": [{"message": "it was preempted"}]}`
	s, now := store.NewMemory(), func() time.Time { return time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC) }
	slot := json.RawMessage(`[{"at": "2026-03-02T11:00:00Z", "report": ` + report + `, "confined": ` + report + `}]`)
	if err := store.NewTable[json.RawMessage](s, "exits").Put(t.Context(), slotOf("web"), slot, time.Time{}); err != nil {
		t.Fatal(err)
	}
	found, err := New(s, now).Find(t.Context(), "web")
	if err != nil || len(found) != 1 || !found[0].Report.Cause().InSummary || !found[0].Confined.Cause().InSummary {
		t.Errorf("found %+v, %v", found, err)
	}
}
