package slackstandin_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/slack-go/slack"

	standin "k8sdiag/internal/demo/slackstandin"
)

func TestCredentialsAndScopes(t *testing.T) {
	s, api := start(t, standin.Options{Scopes: []string{"commands", "chat:write"}})
	identity, err := api.AuthTest()
	must(t, err)
	if scopes := identity.Header.Get("x-oauth-scopes"); scopes != "commands,chat:write" || identity.BotID != standin.BotID {
		t.Errorf("got %+v", identity)
	}
	_, err = api.GetConversationHistory(&slack.GetConversationHistoryParameters{ChannelID: alerts})
	wantError(t, err, "missing_scope")
	_, err = api.GetUserGroupMembers("S1")
	wantError(t, err, "missing_scope")
	s.SetScopes("usergroups:read")
	s.SetUserGroup("S1", "UANN")
	if members, err := api.GetUserGroupMembers("S1"); err != nil || len(members) != 1 {
		t.Errorf("got %v, %v", members, err)
	}
	for token, want := range map[string]string{"": "not_authed", "xoxb-other": "invalid_auth", standin.AppToken: "not_allowed_token_type"} {
		_, err := slack.New(token, slack.OptionAPIURL(s.APIURL())).AuthTest()
		wantError(t, err, want)
	}
	if got := s.Violations(); got != nil {
		t.Errorf("the workspace's settings are not the client's fault: %q", got)
	}
}

func TestChannelsRefusePosts(t *testing.T) {
	s, api := start(t, patient)
	for want, channel := range map[string]standin.Channel{
		"is_archived":       {Name: "old", Archived: true},
		"not_in_channel":    {Name: "public", WithoutBot: true},
		"channel_not_found": {Name: "secret", Private: true, WithoutBot: true},
	} {
		_, _, err := api.PostMessage(s.AddChannel(channel), text("hello"))
		wantError(t, err, want)
	}
	_, err := api.PostEphemeral(s.AddChannel(standin.Channel{Name: "few", Members: []string{"UBOB"}}), "UANN", text("hello"))
	wantError(t, err, "user_not_in_channel")

	listed, _, err := api.GetConversations(&slack.GetConversationsParameters{Types: []string{"public_channel", "private_channel"}, ExcludeArchived: true})
	must(t, err)
	member := map[string]bool{}
	for _, c := range listed {
		member[c.Name] = c.IsMember
	}
	if diff := cmp.Diff(map[string]bool{"k8s-alerts": true, "public": false, "few": true}, member); diff != "" {
		t.Error(diff)
	}
}

func metadata(eventType string) slack.MsgOption {
	return slack.MsgOptionMetadata(slack.SlackMetadata{EventType: eventType, EventPayload: map[string]any{"key": "k1"}})
}

func TestUpdate(t *testing.T) {
	s, api := start(t, patient)
	rich := slack.NewRichTextBlock("r", slack.NewRichTextSection(slack.NewRichTextSectionTextElement("in a block", nil)))
	m := post(t, s, api, text("first"), slack.MsgOptionBlocks(rich), metadata("incident"))

	_, _, _, err := api.UpdateMessage("#k8s-alerts", m.TS, text("by name"))
	wantError(t, err, "channel_not_found")
	_, _, _, err = api.UpdateMessage(alerts, m.TS, slack.MsgOptionBlocks(slack.NewDividerBlock()))
	wantError(t, err, "block_mismatch")
	_, _, _, err = api.UpdateMessage(alerts, m.TS, text("second"))
	must(t, err)
	if now, _ := s.Reload(m); now.PlainText() != "second" || now.Metadata == nil || now.Edits != 1 || m.PlainText() != "in a block" {
		t.Errorf("was %+v, is %+v", m, now)
	}

	s.DeleteMessage(m)
	_, _, _, err = api.UpdateMessage(alerts, m.TS, text("third"))
	wantError(t, err, "message_not_found")
	if reply := post(t, s, api, text("orphan"), slack.MsgOptionTS(m.TS)); reply.ThreadTS != "" {
		t.Errorf("the reply is under %s", reply.ThreadTS)
	}
}

func TestMetadata(t *testing.T) {
	s, api := start(t, patient)
	if m := post(t, s, api, text("x"), metadata("k8sdiag.incident")); m.Metadata != nil || len(s.Violations()) != 1 {
		t.Errorf("a dotted type gave %+v and %q", m.Metadata, s.Violations())
	}
	deep := slack.SlackMetadata{EventType: "a", EventPayload: map[string]any{"x": map[string]any{"y": []int{1}}}}
	_, _, err := api.PostMessage(alerts, text("x"), slack.MsgOptionMetadata(deep))
	wantError(t, err, "invalid_metadata_schema")

	post(t, s, api, text("x"), metadata("incident"))
	for _, all := range []bool{false, true} {
		history, err := api.GetConversationHistory(&slack.GetConversationHistoryParameters{ChannelID: alerts, IncludeAllMetadata: all})
		must(t, err)
		if got := history.Messages[0].Metadata.EventPayload["key"] == "k1"; got != all {
			t.Errorf("include_all_metadata=%v: payload present: %v", all, got)
		}
	}
}

func TestHistoryPagesNewestFirstWithoutReplies(t *testing.T) {
	s, api := start(t, patient)
	var posted []standin.Message
	for i := range 5 {
		posted = append(posted, post(t, s, api, text(fmt.Sprint(i))))
	}
	post(t, s, api, text("reply"), slack.MsgOptionTS(posted[0].TS))

	var got []string
	for query := (slack.GetConversationHistoryParameters{ChannelID: alerts, Limit: 2, Oldest: posted[1].TS}); ; {
		history, err := api.GetConversationHistory(&query)
		must(t, err)
		for _, m := range history.Messages {
			got = append(got, m.Text)
		}
		if query.Cursor = history.ResponseMetaData.NextCursor; query.Cursor == "" {
			break
		}
	}
	thread, _, _, err := api.GetConversationReplies(&slack.GetConversationRepliesParameters{ChannelID: alerts, Timestamp: posted[0].TS})
	must(t, err)
	for _, m := range thread {
		got = append(got, m.Text)
	}
	if diff := cmp.Diff([]string{"4", "3", "2", "0", "reply"}, got); diff != "" {
		t.Error(diff)
	}
	if link, err := api.GetPermalink(&slack.PermalinkParameters{Channel: alerts, Ts: posted[0].TS}); link != s.Permalink(posted[0]) {
		t.Errorf("got %q, %v", link, err)
	}
}

func TestBurstIsThrottled(t *testing.T) {
	s, api := start(t, standin.Options{RateFactor: 0.01})
	post(t, s, api, text("the one that fits"))
	_, _, err := api.PostMessage(alerts, text("too many"))
	var throttled *slack.RateLimitedError
	if !errors.As(err, &throttled) || throttled.RetryAfter < 30*time.Second {
		t.Fatalf("got %v", err)
	}
	time.Sleep(600 * time.Millisecond)
	_, _, err = api.PostMessage(s.AddChannel(standin.Channel{Name: "other"}), text("Retry-After holds for the workspace"))
	wantError(t, err, "rate limit")
	if calls := s.Calls("chat.postMessage"); calls[1].TooSoon || !calls[2].TooSoon {
		t.Errorf("calls: %+v", calls)
	}
}

func TestFaults(t *testing.T) {
	for name, c := range map[string]struct {
		fault  standin.Fault
		err    string
		posted int
	}{
		"throttled":  {standin.Fault{RetryAfter: time.Nanosecond}, "retry after 1s", 0},
		"status":     {standin.Fault{Status: 503}, "503", 0},
		"error":      {standin.Fault{Error: "fatal_error"}, "fatal_error", 0},
		"hang":       {standin.Fault{Hang: true}, "canceled", 0},
		"lost reply": {standin.Fault{LoseReply: true}, "chat.postMessage", 1},
		"held reply": {standin.Fault{HoldReply: true}, "canceled", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, api := start(t, patient)
			c.fault.Method, c.fault.Channel, c.fault.Times = "chat.postMessage", "k8s-alerts", 1
			injected := s.Inject(c.fault)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if c.err == "canceled" {
				go func() { <-injected.Hit(); cancel() }()
			}
			_, _, err := api.PostMessageContext(ctx, alerts, text("x"))
			wantError(t, err, c.err)
			if got := len(s.Messages(alerts)); got != c.posted {
				t.Errorf("%d messages, want %d", got, c.posted)
			}
			post(t, s, api, text("the fault is used up"))
		})
	}
}

func TestDown(t *testing.T) {
	s, api := start(t, patient)
	s.SetDown(true)
	_, _, err := api.PostMessage(alerts, text("lost"))
	wantError(t, err, "chat.postMessage")
	s.SetDown(false)
	post(t, s, api, text("back"))
	if diff := cmp.Diff([]string{"back"}, texts(s.Messages(alerts))); diff != "" {
		t.Error(diff)
	}
}
