package slackstandin_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"

	standin "k8sdiag/internal/demo/slackstandin"
)

func TestCommandAndResponseURL(t *testing.T) {
	overBothTransports(t, patient, func(t *testing.T, s *standin.Server, _ *slack.Client, connect func(handler)) {
		ann := s.User("UANN")
		if err := ann.Command(alerts, "help"); !errors.Is(err, standin.ErrNotConnected) {
			t.Fatalf("without an app: %v", err)
		}
		got := make(chan slack.SlashCommand, 1)
		connect(func(p any) any {
			got <- p.(slack.SlashCommand)
			return slack.Msg{Text: "working"}
		})
		must(t, ann.Command("#k8s-alerts", "pending 商店/web"))
		command := <-got
		if command.Text != "pending 商店/web" || command.UserID != "UANN" || command.ChannelID != alerts {
			t.Errorf("the app got %+v", command)
		}
		for range 4 {
			must(t, slack.PostWebhook(command.ResponseURL, &slack.WebhookMessage{Text: "done", ReplaceOriginal: true}))
		}
		must(t, slack.PostWebhook(command.ResponseURL, &slack.WebhookMessage{Text: "shared", ResponseType: "in_channel"}))
		wantError(t, slack.PostWebhook(command.ResponseURL, &slack.WebhookMessage{Text: "sixth"}), "404")
		if diff := cmp.Diff([][]string{{"done"}, {"shared"}}, [][]string{texts(ann.Ephemerals()), texts(s.Messages(alerts))}); diff != "" {
			t.Error(diff)
		}
	})
}

func texts(messages []standin.Message) []string {
	var all []string
	for _, m := range messages {
		all = append(all, m.PlainText())
	}
	return all
}

func silenceModal() slack.ModalViewRequest {
	hour, day := slack.NewOptionBlockObject("1h", plain("An hour"), nil), slack.NewOptionBlockObject("1d", plain("A day"), nil)
	return slack.ModalViewRequest{
		Type: slack.VTModal, Title: plain("Silence"), Submit: plain("Save"), PrivateMetadata: "incident-1",
		Blocks: slack.Blocks{BlockSet: []slack.Block{
			slack.NewInputBlock("why", plain("Reason"), nil, slack.NewPlainTextInputBlockElement(nil, "reason")),
			slack.NewInputBlock("long", plain("For"), nil,
				slack.NewOptionsSelectBlockElement(slack.OptTypeStatic, nil, "duration", hour, day).WithInitialOption(hour)),
		}},
	}
}

func TestClickOpensModalAndSubmitCloses(t *testing.T) {
	overBothTransports(t, patient, func(t *testing.T, s *standin.Server, api *slack.Client, connect func(handler)) {
		got := make(chan slack.InteractionCallback, 3)
		connect(func(p any) any {
			callback := p.(slack.InteractionCallback)
			got <- callback
			if callback.View.State != nil && callback.View.State.Values["why"]["reason"].Value == "bad" {
				return slack.NewErrorsViewSubmissionResponse(map[string]string{"why": "Say more."})
			}
			return nil
		})
		ann := s.User("UANN")
		m := post(t, s, api, text("alert"), slack.MsgOptionBlocks(slack.NewActionBlock("", slack.NewButtonBlockElement("silence", "v", plain("Silence")))))
		wantError(t, ann.Click(m, "absent"), "no control")
		must(t, ann.Click(m, "silence"))
		click := <-got
		if action := click.ActionCallback.BlockActions[0]; action.Value != "v" || click.Message.Timestamp != m.TS {
			t.Errorf("the app got %+v on %s", action, click.Message.Timestamp)
		}
		_, err := api.OpenView(click.TriggerID, silenceModal())
		must(t, err)
		_, err = api.OpenView(click.TriggerID, silenceModal())
		wantError(t, err, "exchanged_trigger_id")

		wantError(t, ann.Submit(nil), "why: Please complete")
		wantError(t, ann.Submit(map[string]string{"reason": "bad", "duration": "A day"}), "why: Say more.")
		<-got
		must(t, ann.Submit(map[string]string{"reason": "upgrade"}))
		view := (<-got).View
		if d := view.State.Values["long"]["duration"].SelectedOption.Value; d != "1d" || view.PrivateMetadata != "incident-1" {
			t.Errorf("submitted %q with %q", d, view.PrivateMetadata)
		}
		if _, open := ann.Modal(); open {
			t.Error("the modal is still open")
		}
	})
}

func TestClickInEphemeralMessageAndHome(t *testing.T) {
	overBothTransports(t, patient, func(t *testing.T, s *standin.Server, api *slack.Client, connect func(handler)) {
		got := make(chan slack.InteractionCallback, 1)
		connect(func(p any) any { got <- p.(slack.InteractionCallback); return nil })
		menu := slack.NewActionBlock("b", slack.NewOverflowBlockElement("more", slack.NewOptionBlockObject("8h", plain("8 hours"), nil)))
		ann := s.User("UANN")

		_, err := api.PostEphemeral(alerts, ann.ID, slack.MsgOptionBlocks(menu))
		must(t, err)
		wantError(t, s.User("UBOB").Choose(ann.Ephemerals()[0], "more", "8h"), "only UANN")
		must(t, ann.Choose(ann.Ephemerals()[0], "more", "8h"))
		click := <-got
		if !click.Container.IsEphemeral || click.Message.Timestamp != "" || click.ActionCallback.BlockActions[0].SelectedOption.Value != "8h" {
			t.Errorf("the app got %+v", click)
		}
		must(t, slack.PostWebhook(click.ResponseURL, &slack.WebhookMessage{DeleteOriginal: true}))
		if left := ann.Ephemerals(); len(left) != 0 {
			t.Errorf("not deleted: %v", left)
		}

		_, err = api.PublishViewContext(t.Context(), slack.PublishViewContextRequest{
			UserID: ann.ID, View: slack.HomeTabViewRequest{Type: slack.VTHomeTab, Blocks: slack.Blocks{BlockSet: []slack.Block{menu}}},
		})
		must(t, err)
		home, _ := ann.Home()
		must(t, ann.Choose(home, "b/more", "8 hours"))
		if click = <-got; click.View.ID != home.ID || click.ResponseURL != "" || click.Channel.ID != "" {
			t.Errorf("the app got %+v", click)
		}
	})
}

func TestMentionAndRedelivery(t *testing.T) {
	overBothTransports(t, patient, func(t *testing.T, s *standin.Server, api *slack.Client, connect func(handler)) {
		got := make(chan slackevents.EventsAPIEvent, 2)
		connect(func(p any) any { got <- p.(slackevents.EventsAPIEvent); return nil })
		parent := post(t, s, api, text("alert"))
		_, err := s.User("UANN").MentionInThread(parent, standin.AsTyped(`node a.example.com --why "x<y"`))
		must(t, err)
		must(t, s.RedeliverEvent())
		first, again := <-got, <-got
		mention := first.InnerEvent.Data.(*slackevents.AppMentionEvent)
		want := "<@U0K8SDIAG> node <http://a.example.com|a.example.com> —why “x&lt;y”"
		if mention.Text != want || mention.ThreadTimeStamp != parent.TS {
			t.Errorf("the app got %+v", mention)
		}
		if first.Data.(*slackevents.EventsAPICallbackEvent).EventID != again.Data.(*slackevents.EventsAPICallbackEvent).EventID {
			t.Error("the event's ID changed")
		}
		_, err = s.User("UANN").Mention(s.AddChannel(standin.Channel{Name: "other", WithoutBot: true}), "help")
		wantError(t, err, "not in the channel")
	})
}

func TestLateAckAndExpiredTrigger(t *testing.T) {
	overBothTransports(t, standin.Options{AckDeadline: 500 * time.Millisecond}, func(t *testing.T, s *standin.Server, api *slack.Client, connect func(handler)) {
		trigger := make(chan string)
		connect(func(p any) any { trigger <- p.(slack.SlashCommand).TriggerID; return nil })
		if err := s.User("UANN").Command(alerts, "help"); !errors.Is(err, standin.ErrLateAck) {
			t.Fatalf("got %v", err)
		}
		_, err := api.OpenView(<-trigger, silenceModal())
		wantError(t, err, "expired_trigger_id")
		if got := s.Violations(); len(got) != 2 {
			t.Errorf("violations: %q", got)
		}
	})
}

func TestEachPayloadGoesToOneConnection(t *testing.T) {
	s, api := start(t, patient)
	var first, second atomic.Int32
	connectSocket(t, s, api, func(any) any { first.Add(1); return nil })
	connectSocket(t, s, api, func(any) any { second.Add(1); return nil })
	for range 4 {
		must(t, s.User("UANN").Command(alerts, "help"))
	}
	if first.Load() != 2 || second.Load() != 2 {
		t.Errorf("got %d and %d of 4", first.Load(), second.Load())
	}
}

func TestClientReconnects(t *testing.T) {
	s, api := start(t, patient)
	connectSocket(t, s, api, func(any) any { return nil })
	opened := func(n int) func() bool {
		return func() bool { return len(s.Calls("apps.connections.open")) >= n }
	}
	for i, cut := range []func(){s.DropSockets, func() { s.Disconnect("refresh_requested") }} {
		cut()
		wait(t, s, func() bool { return opened(i+2)() && s.Connections() == 1 })
	}
	s.SetLinkDisabled(true)
	wait(t, s, opened(5))
	if s.Connections() != 0 {
		t.Error("connected while the link is disabled")
	}
}
