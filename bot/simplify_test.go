package bot

import (
	"strings"
	"testing"
	"time"

	"k8sdiag/internal/demo/slackstandin"
)

// unexplainedFaults do not say whether the message or Slack is at fault.
var unexplainedFaults = []slackstandin.Fault{{Error: "fatal_error"}, {Error: "never_heard_of"}, {Status: 403}, {Status: 500}}

// tries repeats an attempt until it works, and returns how many that took, or 0 if ten are not enough.
func tries(attempt func() error) int {
	for n := 1; n <= 10; n++ {
		if attempt() == nil {
			return n
		}
		time.Sleep(time.Second)
	}
	return 0
}

func TestAMessageThatKeepsFailingArrivesInAPlainerForm(t *testing.T) {
	for _, c := range []struct {
		inBlocks bool
		poison   string
		tries    int
		want     string
	}{
		{true, "", plainAfter, "[critical, prod] Deployment shop/web: 3 pods Pending. None of 4 nodes fits. <!here>"},
		{false, "shop/web", pointerAfter, "[critical, prod] Incident id-web, of the rule pod-pending. Slack refused its text, which is in k8sdiag's log. <!here>"},
	} {
		for _, fault := range unexplainedFaults {
			withClient(t, Options{}, func(t *testing.T, client *Client, slack *slackstandin.Server) {
				fault.InBlocks, fault.Containing = c.inBlocks, c.poison
				slack.Inject(fault)
				alert := pendingAlert("web")
				alert.Severity, alert.Mention = "critical", "here"
				var ref MessageRef
				n := tries(func() (err error) {
					ref, err = client.PostAlert(t.Context(), alertsChannel, alert, "key")
					return err
				})
				if all := slack.AllMessages(); n != c.tries || len(all) != 1 || !strings.HasPrefix(all[0].Text, c.want) {
					t.Fatalf("%+v: after %d tries Slack has %+v", fault, n, all)
				}
				alert.Resolved = noon
				n = tries(func() error { return client.UpdateAlert(t.Context(), ref, alert) })
				if text := slack.AllMessages()[0].Text; n != c.tries || !strings.HasPrefix(text, "[Resolved") {
					t.Errorf("%+v: after %d edits it says %q", fault, n, text)
				}
			})
		}
	}
}

func TestAnOutageLeavesOneFullMessageWheneverItEnds(t *testing.T) {
	for _, fault := range append([]slackstandin.Fault{{Hang: true}}, unexplainedFaults...) {
		for calls := 1; calls <= 9; calls++ {
			withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
				fault.Method, fault.Times = postMessage, calls
				slack.Inject(fault)
				tries(func() error {
					_, err := c.PostAlert(t.Context(), alertsChannel, pendingAlert("web"), "key")
					return err
				})
				if all := slack.AllMessages(); len(all) != 1 || len(all[0].Controls()) == 0 {
					t.Errorf("%+v: Slack has %+v", fault, all)
				}
			})
		}
	}
}

func TestAFormWhoseReplyIsLostIsNotFollowedByAnother(t *testing.T) {
	withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
		slack.Inject(slackstandin.Fault{InBlocks: true, Error: "fatal_error"})
		slack.Inject(slackstandin.Fault{Method: postMessage, LoseReply: true})
		n := tries(func() error {
			_, err := c.PostDetails(t.Context(), MessageRef{Channel: alertsChannel}, pendingAlert("web"), "key")
			return err
		})
		if all := slack.AllMessages(); n != plainAfter || len(all) != 1 || !strings.Contains(all[0].Text, "kubectl -n shop patch") {
			t.Errorf("after %d tries Slack has %+v", n, all)
		}
	})
}

func TestAPostGoesWithoutMetadataThatSlackRefuses(t *testing.T) {
	withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
		slack.Inject(slackstandin.Fault{Containing: metadataType, Error: "metadata_must_be_sent_from_app"})
		_, err := c.PostAlert(t.Context(), alertsChannel, pendingAlert("web"), "key")
		if all := slack.AllMessages(); err != nil || len(all) != 1 || len(all[0].Controls()) == 0 {
			t.Errorf("got %v, and Slack has %+v", err, all)
		}
	})
}

func TestAnAnswerArrivesHoweverItsBlocksAreRefused(t *testing.T) {
	refusals := []slackstandin.Fault{{Status: 400}, {Status: 404}, {Status: 500}, {Error: "invalid_blocks"}, {Error: "fatal_error"}, {Hang: true}}
	for _, fault := range refusals {
		for _, method := range []string{slackstandin.ResponseURL, ""} {
			for _, member := range []bool{true, false} {
				withBot(t, func(f *fixture) {
					fault.Method, fault.InBlocks = method, true
					f.slack.Inject(fault)
					f.slack.SetBotMember(alertsChannel, member)
					answer := f.commands("pending shop/web-1")
					if len(f.slack.AllMessages()) != 1 || answer.VisibleTo != f.ann.ID || !strings.Contains(answer.PlainText(), "Tolerate the taint") {
						f.Errorf("%+v, as a member: %t: Slack has %+v", fault, member, f.slack.AllMessages())
					}
				})
			}
		}
	}
}

func TestWhatAResponseURLAnswersWithStatus200(t *testing.T) {
	for body, refused := range map[string]bool{"": false, "ok\n": false, `{"ok":true}`: false, "{}": false, `{"ok":false}`: true, "invalid_blocks": true} {
		if err := refusalIn([]byte(body)); (err != nil) != refused {
			t.Errorf("%q: got %v", body, err)
		}
	}
}
