package bot

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/memnet"
)

// withClient runs a test in a bubble, with a paced client and a stand-in without rate limits.
func withClient(t *testing.T, o Options, test func(*testing.T, *Client, *slackstandin.Server)) {
	synctest.Test(t, func(t *testing.T) {
		network := new(memnet.Network)
		server, err := slackstandin.Start(slackstandin.Options{NoRateLimits: true, Network: network})
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		o.BotToken, o.APIURL, o.Dial = slackstandin.BotToken, server.APIURL(), network.Dial
		client := NewClient(o)
		defer client.http.CloseIdleConnections()
		test(t, client, server)
	})
}

func TestFailuresSayWhatToDo(t *testing.T) {
	for fault, want := range map[slackstandin.Fault]Class{
		{RetryAfter: time.Minute}: Throttled, {Status: 429}: Throttled, {Error: "ratelimited"}: Throttled,
		{Status: 502}: OutcomeUnknown, {Error: "internal_error"}: OutcomeUnknown, {LoseReply: true}: OutcomeUnknown, {Hang: true}: OutcomeUnknown,
		{Error: "service_unavailable"}: Transient, {Error: "never_heard_of"}: Transient, {Status: 403}: Transient,
		{Error: "token_revoked"}: Credentials, {Status: 401}: Credentials,
		{Error: "is_archived"}: ChannelUnusable, {Error: "restricted_action_read_only_channel"}: ChannelUnusable,
		{Error: "no_permission"}: ChannelUnusable, {Error: "access_denied"}: ChannelUnusable, {Error: "team_not_found"}: ChannelUnusable,
		{Error: "accesslimited"}: Credentials, {Error: "invalid_form_data"}: Payload, {Error: "slack_connect_canvas_sharing_blocked"}: Payload,
		{Error: "thread_not_found"}: MessageGone, {Error: "invalid_metadata_schema"}: Payload, {Status: 413}: Payload,
	} {
		withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
			slack.Inject(fault)
			_, err := c.PostNotice(t.Context(), alertsChannel, "hello", "")
			if got := failureOf(err); got.Class != want || (got.RetryAfter > 0) != (want == Throttled) || strings.Contains(got.Error(), slack.APIURL()) {
				t.Errorf("%+v: got %#v, want the class %s", fault, got, want)
			}
		})
	}
}

func TestPostsKeepToSlacksPace(t *testing.T) {
	withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
		post := func(channel string) error {
			_, err := c.PostNotice(t.Context(), channel, "hello", "")
			return err
		}
		start := time.Now()
		for _, channel := range slices.Repeat([]string{"#k8s-alerts", alertsChannel}, 4) {
			if err := post(channel); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start); took != 5*time.Second {
			t.Errorf("8 posts to a channel by its name and ID took %s, want 3 at once and then one a second", took)
		}

		slack.Inject(slackstandin.Fault{RetryAfter: time.Minute, Times: 1})
		first := post(alertsChannel)
		time.Sleep(20 * time.Second)
		if second := post(alertsChannel); failureOf(first).RetryAfter != time.Minute || failureOf(second).RetryAfter != 40*time.Second || len(slack.Calls(postMessage)) != 9 {
			t.Errorf("Slack must be left alone while Retry-After runs: %v, %v", first, second)
		}
	})
}

func TestAReplyToADeletedMessageIsTakenBack(t *testing.T) {
	withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
		parent, _ := c.PostNotice(t.Context(), alertsChannel, "hello", "")
		slack.DeleteMessage(slack.Messages(alertsChannel)[0])
		if _, err := c.Reply(t.Context(), parent, Notice{Text: "more"}, ""); failureOf(err).Class != MessageGone || len(slack.AllMessages()) > 0 {
			t.Errorf("got %v, and Slack shows %v", err, slack.AllMessages())
		}
	})
}

func TestCheckNamesEachProblem(t *testing.T) {
	problems := func(checks []Check) (all []string) {
		for _, c := range checks {
			if c.Problem != "" {
				all = append(all, map[bool]string{true: "warning: "}[c.Warning]+c.Name+": "+c.Problem)
			}
		}
		return all
	}
	for _, c := range []struct {
		options Options
		setUp   func(*slackstandin.Server)
		want    []string
	}{
		{Options{AppToken: slackstandin.AppToken}, func(s *slackstandin.Server) { s.AddChannel(slackstandin.Channel{Name: "ops", Private: true}) }, nil},
		{Options{SigningSecret: "secret"}, func(*slackstandin.Server) {}, []string{"Slack channel #ops: slack conversations.list: channel_not_found"}},
		{Options{}, func(s *slackstandin.Server) { s.Inject(slackstandin.Fault{Error: "invalid_auth"}) }, []string{"Slack bot token: slack auth.test: invalid_auth"}},
		{Options{AppToken: slackstandin.BotToken}, func(s *slackstandin.Server) {
			s.AddChannel(slackstandin.Channel{Name: "ops", WithoutBot: true})
			s.SetArchived(alertsChannel, true)
		}, []string{
			"Slack app token (Socket Mode): slack apps.connections.open: not_allowed_token_type",
			"Slack channel C0ALERTS00: it is archived", "Slack channel #ops: the bot is not a member",
		}},
		{Options{}, func(s *slackstandin.Server) {
			s.SetScopes(slices.DeleteFunc(Scopes(), func(scope string) bool { return scope == "commands" || scope == "channels:read" })...)
		}, []string{
			"warning: Slack commands and buttons: neither an app token nor a signing secret is set, so alerts are posted but commands and buttons do nothing",
			"warning: Slack scope channels:read: not granted, so public channels cannot be looked up by name",
			"Slack scope commands: not granted, so the slash command does not work",
			"warning: Slack channel C0ALERTS00: cannot be checked without the scopes channels:read and groups:read",
			"warning: Slack channel #ops: cannot be checked without the scopes channels:read and groups:read",
		}},
	} {
		withClient(t, c.options, func(t *testing.T, client *Client, slack *slackstandin.Server) {
			c.setUp(slack)
			if diff := cmp.Diff(c.want, problems(client.Check(t.Context(), []string{alertsChannel, "#ops"}))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
