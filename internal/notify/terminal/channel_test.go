package terminal_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/diagnose"
	"k8sdiag/internal/link"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/silences"
)

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

const printed = `12:00:00Z [CRITICAL, prod] Node n1: not ready
  Its kubelet is silent.
  rule node-not-ready, incident i1
  This is as of noon.
  Dashboard: https://grafana.example/d/nodes?var-node=n1

  Evidence
    no lease

  Fix: Read its log.
    journalctl -u kubelet

  Not checked: audit events

12:00:00Z ↳ Also: a
  b

12:00:00Z A rule fails.

12:00:00Z 2 more incidents, in short:

  [RESOLVED after 1h] shop/web: Pending. No node fits.

12:00:00Z Digest daily, Mar 1 12:00 to Mar 2 12:00 UTC
  2 incidents fired (3 in the period before), 1 resolved, 1 still open.
  Median time to resolve: 1h.
  Incidents by cause
    taint: 1
      shop/web: Pending
  Noisiest writers
    agent: 30 writes
  Ends Mar 2 13:00: silence node=n1
  Suggested whitelist entry, for 30 writes: ENTRY

  [RESOLVED after 1h] shop/web: Pending. No node fits.

`

func TestEveryKindOfMessage(t *testing.T) {
	down := notify.Alert{
		ID: "i1", Cluster: "prod", Rule: "node-not-ready", Severity: "critical", Title: "Node n1: not ready", Cause: "Its kubelet is silent.", Note: "This is as of noon.",
		Links: []link.Link{{Text: "Dashboard", URL: "https://grafana.example/d/nodes?var-node=n1"}},
		Report: diagnose.Report{
			Sections:   []diagnose.Section{{Title: "Evidence", Lines: []string{"no lease"}}},
			Fixes:      []diagnose.Fix{{Description: "Read its log.", Commands: []string{"journalctl -u kubelet"}}},
			NotChecked: []string{"audit events"},
		},
	}
	over := notify.Alert{Title: "shop/web: Pending", Cause: "No node fits.", Since: noon.Add(-time.Hour), Resolved: noon}
	entry := silences.Entry{Kind: "Node", Writer: "agent"}
	digest := notify.Digest{
		Name: "daily", From: noon.Add(-24 * time.Hour), To: noon, Fired: 2, FiredBefore: 3, Resolved: 1, Open: 1, MedianToResolve: time.Hour,
		Causes: []notify.CauseCount{{Cause: "taint", Count: 1, Examples: []notify.Alert{over}}}, Writers: []notify.Tally{{Name: "agent", Count: 30}},
		Expiring:    []silences.Silence{{Matchers: silences.Matchers{{Key: "node", Op: silences.Equal, Value: "n1"}}, End: noon.Add(time.Hour)}},
		Suggestions: []notify.Suggestion{{Entry: entry, Writes: 30}},
	}
	var out strings.Builder
	channel := terminal.NewChannel(&out, func() time.Time { return noon })
	top, thread := notify.MessageRef{Channel: "#k8s-alerts"}, notify.MessageRef{Channel: terminal.ChannelID, TS: "key"}
	posts := []struct {
		parent  notify.MessageRef
		message notify.Message
	}{
		{top, down}, {thread, notify.Details(down)}, {thread, notify.Notice{Text: "Also: a\nb"}}, {top, notify.Notice{Text: "A rule fails."}},
		{top, notify.Overflow{Alerts: []notify.Alert{down, over}}}, {thread, notify.OverflowPage{over}}, {top, digest},
	}
	for _, p := range posts {
		if ref, err := channel.Post(t.Context(), p.parent, p.message, "key"); err != nil || ref != thread {
			t.Errorf("posting a %T: %v, %v", p.message, ref, err)
		}
	}
	// Of all the edits, only the page's is printed.
	for _, p := range posts {
		if err := channel.Update(t.Context(), thread, p.message); err != nil {
			t.Error(err)
		}
	}
	if diff := cmp.Diff(strings.Replace(printed, "ENTRY", entry.String(), 1), out.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTextCannotSteerTheTerminal(t *testing.T) {
	var out strings.Builder
	const text = "a\x1b[2J\r\u202eb"
	_, err := terminal.NewChannel(&out, time.Now).Post(t.Context(), notify.MessageRef{}, notify.Alert{Title: text, Cause: text}, "")
	if err != nil || strings.ContainsAny(out.String(), "\x1b\r\u202e") || !strings.Contains(out.String(), "[2J") {
		t.Errorf("%q, %v", out.String(), err)
	}
}
