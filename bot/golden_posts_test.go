package bot

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/link"
	"k8sdiag/silences"
)

var (
	annsSilence = silences.Silence{ID: "s1", Matchers: matchers("namespace=shop"), Author: "UANN", Reason: "upgrading", End: noon.Add(time.Hour)}
	window      = silences.Silence{ID: silences.WindowPrefix + "patching", Matchers: matchers("node=n1"), Author: "config", End: noon.Add(2 * time.Hour)}
)

type variant struct {
	title  string
	change func(*Alert)
}

func TestGoldenAlerts(t *testing.T) {
	withGolden(t, "alerts", func(f *fixture) {
		for _, v := range []variant{
			{"a warning", func(*Alert) {}},
			{"critical, with a mention and a runbook", func(a *Alert) { a.Severity, a.Mention, a.Runbook = "critical", "S0ONCALL", "https://wiki.example/web" }},
			{"with links, of which one is no web address and one too long", func(a *Alert) {
				a.Links = []link.Link{
					{Text: "Dashboard", URL: "https://grafana.example/d/apps?var-workload=web&to=now"}, {Text: "Script", URL: "javascript:x"},
					{Text: "Long", URL: "https://logs.example/" + strings.Repeat("x", link.MaxURL)}, {Text: "<!here> 日志", URL: "https://logs.example/web"},
				}
			}},
			{"info, in a cluster without a name", func(a *Alert) { a.Severity, a.Cluster, a.Mention = "info", "", "@here" }},
			{"with a note", func(a *Alert) { a.Note = "Posted here because the bot cannot post in #shop." }},
			{"acknowledged", func(a *Alert) { a.AckedBy, a.AckedAt = "UBOB", noon }},
			{"silenced", func(a *Alert) { a.SilencedBy = &annsSilence }},
			{"in a maintenance window", func(a *Alert) { a.SilencedBy = &window }},
			{"noise", func(a *Alert) { *a = noiseAlert() }},
			{"whitelisted in Slack", func(a *Alert) {
				*a = noiseAlert()
				a.WhitelistedBy = a.Proposal
				a.WhitelistedBy.ID, a.WhitelistedBy.Author, a.WhitelistedBy.Reason = "w1", "UANN", "inventory"
			}},
			{"whitelisted in the configuration", func(a *Alert) { *a = noiseAlert(); a.WhitelistedBy = a.Proposal }},
			{"resolved", func(a *Alert) { a.Resolved, a.Mention = noon.Add(time.Hour), "S0ONCALL" }},
			{"markup in the cluster's text", func(a *Alert) { a.Title, a.Cause = "<!channel> *web* & @here", "see https://example.com\x1b[31m" }},
			{"nothing but an ID", func(a *Alert) { *a = Alert{ID: "id-bare"} }},
		} {
			a := pendingAlert("web")
			v.change(&a)
			_, err := f.client.PostAlert(f.Context(), alertsChannel, a, "key")
			f.did(v.title, err)
		}
	})
}

func TestGoldenThreads(t *testing.T) {
	withGolden(t, "threads", func(f *fixture) {
		parent := MessageRef{Channel: alertsChannel, TS: f.post(pendingAlert("web")).TS}
		fix := func(commands ...string) func(*Alert) {
			return func(a *Alert) {
				a.Report = diagnose.Report{Fixes: []diagnose.Fix{{Description: "Do this.", Commands: commands}}}
			}
		}
		for _, v := range []variant{
			{"details", func(*Alert) {}},
			{"details with logs", func(a *Alert) {
				a.Report, a.Logs = diagnose.Report{}, append(slices.Repeat([]string{strings.Repeat("retrying ", 30)}, 9), "panic: no database")
			}},
			{"a fix without commands", fix()},
			{"a command that is too long", fix(strings.Repeat("x", 6000))},
			{"a command that Slack cannot show", fix("echo \u202e")},
			{"details that do not fit", func(a *Alert) {
				a.Report.Sections = []diagnose.Section{{Title: "Nodes", Lines: slices.Repeat([]string{strings.Repeat("full ", 200)}, 10)}}
			}},
		} {
			a := pendingAlert("web")
			v.change(&a)
			_, err := f.client.PostDetails(f.Context(), parent, a, "key")
			f.did(v.title, err)
		}
		_, err := f.client.Reply(f.Context(), parent, Notice{Text: "Also: Node n1 is down."}, "key")
		f.did("a reply", err)
		_, err = f.client.Reply(f.Context(), parent, Notice{Text: "🔁 Back again.", Mention: "S0ONCALL"}, "key")
		f.did("a reply with a mention", err)
		_, err = f.client.PostNotice(f.Context(), "#k8s-alerts", "My new configuration is refused:\nline 3", "")
		f.did("an announcement", err)
	})
}

func TestGoldenSummaries(t *testing.T) {
	withGolden(t, "summaries", func(f *fixture) {
		ctx := f.Context()
		alerts := pendingAlerts(8)
		_, err := f.client.PostOverflow(ctx, alertsChannel, Overflow{FirstStart: true, Alerts: alerts}, "key")
		f.did("found on start", err)

		alerts[0].Severity, alerts[0].Rule, alerts[0].Title, alerts[0].DeadNodes = "critical", "node-not-ready", "2 nodes: not ready", []string{"n2", "n1"}
		alerts[1].Resolved, alerts[2].SilencedBy, alerts[3].AckedBy, alerts[4].Cluster = noon, &annsSilence, "UBOB", "test"
		summary, err := f.client.PostOverflow(ctx, alertsChannel, Overflow{Alerts: alerts}, "key")
		f.did("a storm", err)
		page, err := f.client.PostOverflowPage(ctx, summary, alerts[:5], "key")
		f.did("its page", err)
		f.did("all resolve", f.client.UpdateOverflow(ctx, summary, Overflow{Alerts: alerts[1:2]}))
		f.did("the page is empty", f.client.UpdateOverflowPage(ctx, page, nil))
	})
}

func fullDigest(posted Alert) Digest {
	over := pendingAlert("cart")
	over.Resolved = noon
	d := Digest{
		Name: "daily", From: noon.Add(-24 * time.Hour), To: noon, Fired: 12, Resolved: 9, Open: 3, FiredBefore: 15, MedianToResolve: 400 * time.Second,
		Causes:  []CauseCount{{Cause: "taint", Count: 3, Before: 1, Examples: []Alert{posted, over}}},
		Quiet:   []CauseCount{{Cause: "eviction-planned", Count: 4}},
		Writers: []Tally{{Name: "agent", Count: 30}}, Silenced: []Tally{{Name: "namespace=shop (s1)", Count: 1}}, Whitelisted: []Tally{{Name: "agent on Node", Count: 5}},
		Expiring: slices.Repeat([]silences.Silence{annsSilence}, 5), Suggestions: []Suggestion{{Entry: syncEntry, Writes: 30}},
	}
	for i := range 9 {
		d.Causes = append(d.Causes, CauseCount{Cause: fmt.Sprint("a-cause-with-a-long-name-", i), Count: 1})
		d.Nodes = append(d.Nodes, Tally{Name: fmt.Sprint("n", i), Count: 9 - i})
	}
	return d
}

func TestGoldenDigests(t *testing.T) {
	withGolden(t, "digests", func(f *fixture) {
		f.post(pendingAlert("web"))
		post := func(title string, d Digest) {
			_, err := f.client.PostDigest(f.Context(), alertsChannel, d, "key")
			f.did(title, err)
		}
		post("a full digest", fullDigest(f.backend.alerts[0]))
		post("an empty one", Digest{From: noon.Add(-time.Hour), To: noon})
		f.slack.RefuseCharts(true)
		post("where charts are refused", Digest{From: noon.Add(-time.Hour), To: noon, Fired: 1, Causes: []CauseCount{{Cause: "taint", Count: 1}}})
		f.backend.digest = Digest{Open: 1}
		f.commands("digest", "digest last week", "digest 90m", "digest soon", "digest 0s")
	})
}
