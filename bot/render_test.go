package bot

import (
	"flag"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/silences"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "40")
	_ = flag.Set("rapid.nofailfile", "true")
	goleak.VerifyTestMain(m)
}

var hostile = []string{
	"<!channel>", "<!here|here>", "@here", "@channel", "@everyone", "<@U12345678>", "<#C0ALERTS00>", "#k8s-alerts", "<!subteam^S123>",
	"https://evil.example/a", "<https://evil.example|docs>", "www.evil.example", "evil.com", "mailto:a@evil.example", "<!date^1^{date}^https://evil.example|x>",
	"```", "`", "*", "_", "~", "&", "&lt;!channel&gt;", "<", ">", "|", ":fire:", "\n", "\r\n", "\t", " ", "\x00", "\x1b[31m", "\u202e", "\xff",
	"节点不可用", "😀", `"`, `\`, "web-1",
}

// anyText is empty, short or huge, and made of what could break out of being text.
var anyText = rapid.Custom(func(t *rapid.T) string {
	text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(hostile), 0, 6).Draw(t, "pieces"), rapid.SampledFrom([]string{"", " "}).Draw(t, "joint"))
	return strings.Repeat(text, rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 40, 600}).Draw(t, "times"))
})

// many repeats a few drawn values, since Slack's limits need hundreds.
func many[T any](t *rapid.T, one func() T) (all []T) {
	few := []T{one(), one()}
	for i := range rapid.SampledFrom([]int{0, 1, 1, 2, 3, 70}).Draw(t, "count") {
		all = append(all, few[i%2])
	}
	return all
}

func anyAlert(t *rapid.T) Alert {
	text := func() string { return anyText.Draw(t, "text") }
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	a := Alert{
		ID: "0123456789ab", Cluster: text(), Rule: text(), Severity: text(), Title: text(), Cause: text(), Note: text(),
		DeadNodes: many(t, text), Logs: many(t, text), Since: now, Question: Question{Topic: "pending", Target: text()},
		Report: diagnose.Report{
			Subject: diagnose.Subject{Cluster: text()}, Summary: text(), Progress: text(), NotChecked: many(t, text),
			Findings: many(t, func() diagnose.Finding { return diagnose.Finding{Message: text()} }),
			Sections: many(t, func() diagnose.Section { return diagnose.Section{Title: text(), Lines: []string{text(), text()}} }),
			Fixes:    many(t, func() diagnose.Fix { return diagnose.Fix{Description: text(), Commands: []string{text()}} }),
		},
	}
	if rapid.Bool().Draw(t, "resolved") {
		a.Resolved = now.Add(time.Hour)
	}
	if rapid.Bool().Draw(t, "quieted") {
		a.SilencedBy = &silences.Silence{ID: "s1", Author: text(), Reason: text(), End: now, Matchers: silences.Matchers{{Key: "name", Op: silences.Equal, Value: text()}}}
		a.WhitelistedBy = &silences.Entry{ID: "w1", Author: text(), Kind: text(), Writer: text(), Paths: many(t, text), Reason: text()}
	}
	return a
}

func TestAnyTextStaysTextWithinSlacksLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		slack, err := slackstandin.Start(slackstandin.Options{NoRateLimits: true})
		if err != nil {
			t.Fatal(err)
		}
		defer slack.Close()
		c := NewClient(Options{BotToken: slackstandin.BotToken, APIURL: slack.APIURL(), Unpaced: true})
		defer c.http.CloseIdleConnections()
		sent := func(ref MessageRef, err error) MessageRef {
			if err != nil {
				t.Fatal(err)
			}
			return ref
		}
		ctx, channel, a := t.Context(), slackstandin.AlertsChannel, anyAlert(t)
		text := func() string { return anyText.Draw(t, "text") }
		alerts := many(t, func() Alert { return a })
		causes := many(t, func() CauseCount { return CauseCount{Cause: text(), Count: 1, Examples: alerts} })
		tallies := many(t, func() Tally { return Tally{Name: text(), Count: 1} })

		head := sent(c.PostAlert(ctx, channel, a, "k"))
		sent(head, c.UpdateAlert(ctx, head, a))
		sent(head, c.UpdateDetails(ctx, sent(c.PostDetails(ctx, head, a, "k")), a))
		sent(c.Reply(ctx, head, Notice{Text: text()}, "k"))
		sent(c.PostOverflow(ctx, channel, Overflow{Alerts: alerts}, "k"))
		sent(c.PostOverflowPage(ctx, head, alerts[:min(len(alerts), OverflowPageSize)], "k"))
		sent(c.PostDigest(ctx, channel, Digest{Name: text(), Causes: causes, Quiet: causes, Nodes: tallies, Writers: tallies, Silenced: tallies}, "k"))
		pages, _ := paginate(reportsAnswer([]diagnose.Report{a.Report, a.Report}, a.Question).parts, maxPages)
		for _, page := range pages {
			sent(c.post(ctx, head, message{notification(a.Report.Summary), page}, ""))
		}

		if violations := slack.Violations(); len(violations) > 0 {
			t.Fatalf("Slack refused: %.500q", violations)
		}
		for _, effect := range []slackstandin.Effect{slackstandin.Ping, slackstandin.Link, slackstandin.Unfurl} {
			if targets := slack.Targets(effect); len(targets) > 0 {
				t.Fatalf("%s: %.200q", effect, targets)
			}
		}
	})
}
