package slackstandin_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"
	"github.com/slack-go/slack/socketmode"

	standin "k8sdiag/internal/demo/slackstandin"
)

const alerts = standin.AlertsChannel

// patient keeps a busy machine from counting as a late ack.
var patient = standin.Options{NoRateLimits: true, AckDeadline: time.Minute}

func start(t *testing.T, opts standin.Options) (*standin.Server, *slack.Client) {
	t.Helper()
	s, err := standin.Start(opts)
	must(t, err)
	t.Cleanup(s.Close)
	return s, slack.New(standin.BotToken, slack.OptionAPIURL(s.APIURL()), slack.OptionAppLevelToken(standin.AppToken))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want %s", err, want)
	}
}

func wait(t *testing.T, s *standin.Server, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, s.Wait(ctx, holds))
}

func text(s string) slack.MsgOption { return slack.MsgOptionText(s, false) }

func plain(s string) *slack.TextBlockObject {
	return &slack.TextBlockObject{Type: "plain_text", Text: s}
}

func post(t *testing.T, s *standin.Server, api *slack.Client, options ...slack.MsgOption) standin.Message {
	t.Helper()
	channel, ts, err := api.PostMessage("#k8s-alerts", options...)
	must(t, err)
	m, _ := s.Reload(standin.Message{Channel: channel, TS: ts})
	return m
}

// handler gets what slack-go parsed, and returns the ack's payload.
type handler func(payload any) any

func connectSocket(t *testing.T, s *standin.Server, api *slack.Client, handle handler) {
	t.Helper()
	before := s.Connections()
	client := socketmode.New(api)
	go func() { _ = client.RunContext(t.Context()) }()
	go func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case e := <-client.Events:
				if e.Request != nil && e.Request.EnvelopeID != "" {
					_ = client.Ack(*e.Request, handle(e.Data))
				}
			}
		}
	}()
	wait(t, s, func() bool { return s.Connections() > before })
}

func connectHTTP(t *testing.T, s *standin.Server, _ *slack.Client, handle handler) {
	t.Helper()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, err := parseSigned(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		_ = json.NewEncoder(w).Encode(handle(payload))
	}))
	t.Cleanup(app.Close)
	s.SetRequestURLs(app.URL)
}

func parseSigned(r *http.Request) (any, error) {
	verifier, err := slack.NewSecretsVerifier(r.Header, standin.SigningSecret)
	if err != nil {
		return nil, err
	}
	body, _ := io.ReadAll(io.TeeReader(r.Body, &verifier))
	if err := verifier.Ensure(); err != nil {
		return nil, err
	}
	if r.Header.Get("Content-Type") == "application/json" {
		return slackevents.ParseEvent(body, slackevents.OptionNoVerifyToken())
	}
	r.PostForm, _ = url.ParseQuery(string(body))
	if !r.PostForm.Has("payload") {
		return slack.SlashCommandParse(r)
	}
	var callback slack.InteractionCallback
	err = json.Unmarshal([]byte(r.PostForm.Get("payload")), &callback)
	return callback, err
}

func overBothTransports(t *testing.T, opts standin.Options, test func(*testing.T, *standin.Server, *slack.Client, func(handler))) {
	for name, connect := range map[string]func(*testing.T, *standin.Server, *slack.Client, handler){
		"socket": connectSocket, "http": connectHTTP,
	} {
		t.Run(name, func(t *testing.T) {
			s, api := start(t, opts)
			test(t, s, api, func(handle handler) { connect(t, s, api, handle) })
		})
	}
}
