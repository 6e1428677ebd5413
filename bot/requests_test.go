package bot

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/diagnose"
	"k8sdiag/internal/command"
	"k8sdiag/internal/demo/slackstandin"
)

func TestOnlySignedRequestsAreServed(t *testing.T) {
	withBot(t, func(f *fixture) {
		const secret, challenge = slackstandin.SigningSecret, `{"type":"url_verification","challenge":"abc"}`
		for _, c := range []struct {
			method, secret, body string
			age                  time.Duration
			status               int
		}{
			{"POST", secret, challenge, 0, 200}, {"POST", secret, "ssl_check=1", 0, 200},
			{"POST", "another secret", challenge, 0, 401}, {"POST", "", challenge, 0, 401}, {"POST", secret, challenge, time.Hour, 401},
			{"GET", secret, "", 0, 405}, {"POST", secret, strings.Repeat("x", maxRequest+1), 0, 413},
			{"POST", secret, "{", 0, 400}, {"POST", secret, "payload={", 0, 400}, {"POST", secret, "hello=world", 0, 400},
		} {
			request, response := httptest.NewRequestWithContext(f.Context(), c.method, "/slack", strings.NewReader(c.body)), httptest.NewRecorder()
			if c.secret != "" {
				slackstandin.Sign(request.Header, c.secret, time.Now().Add(-c.age), []byte(c.body))
			}
			f.bot.Handler().ServeHTTP(response, request)
			if echoed := strings.Contains(response.Body.String(), "abc"); response.Code != c.status || echoed != (c.status == http.StatusOK && c.body == challenge) {
				f.Errorf("%s %.30q with the secret %q: %d %s", c.method, c.body, c.secret, response.Code, response.Body)
			}
		}
		if diff := cmp.Diff([]string{"unsigned", "unsigned", "stale", "oversized", "malformed", "malformed", "malformed"}, f.drops); diff != "" {
			f.Errorf("drops (-want +got):\n%s", diff)
		}
	})
}

func TestAnEventThatComesAgainIsAnsweredOnce(t *testing.T) {
	withBot(t, func(f *fixture) {
		_, err := f.bob.Mention(alertsChannel, "scan")
		f.did("a mention", err)
		f.did("its redelivery", f.slack.RedeliverEvent())
		if len(f.backend.asked) != 1 {
			f.Errorf("asked %v", f.backend.asked)
		}
	})
}

func TestAFloodOfQuestionsHoldsUpNoSilence(t *testing.T) {
	withBot(t, func(f *fixture) {
		release := make(chan struct{})
		alert := f.post(pendingAlert("web"))
		f.backend.ask = func(context.Context, Question) ([]diagnose.Report, error) { <-release; return nil, nil }
		defer close(release)
		for range cap(f.bot.questions.admitted) + 1 {
			if err := f.bob.Command(alertsChannel, "scan"); err != nil {
				f.Fatal(err)
			}
		}
		if got := f.last().PlainText(); !strings.Contains(got, busy) {
			f.Errorf("the question past the limit got %q", got)
		}
		for action, want := range map[string]string{actionDiagnoseAgain: busy, actionSilenceHour: "Silenced by"} {
			before := len(f.ann.Ephemerals())
			if err := f.ann.Click(alert, action); err != nil {
				f.Fatal(err)
			}
			if err := f.slack.Wait(f.Context(), func() bool { return len(f.ann.Ephemerals()) > before }); err != nil {
				f.Fatal(err)
			}
			if got := f.last().PlainText(); !strings.Contains(got, want) {
				f.Errorf("%s got %q, want %q", action, got, want)
			}
		}
	})
}

func TestTheBackendLearnsWhatAChannelMaySee(t *testing.T) {
	withBot(t, func(f *fixture) {
		shop, bank := f.slack.AddChannel(slackstandin.Channel{Name: "shop", Private: true}), f.slack.AddChannel(slackstandin.Channel{Name: "bank"})
		f.access.Channels = []ChannelAccess{{Channel: "#Shop", Namespaces: []string{"shop"}}, {Channel: bank, Namespaces: []string{"bank-*"}}}
		for _, channel := range []string{shop, bank, alertsChannel} {
			_, err := f.bob.Mention(channel, "scan")
			f.did("a mention", err)
		}
		f.access.Channels = append(f.access.Channels, ChannelAccess{Channel: "*", Namespaces: []string{"public"}})
		f.commands("scan")
		want := []Caller{{"UBOB", []string{"shop"}}, {"UBOB", []string{"bank-*"}}, {"UBOB", nil}, {"UANN", []string{"public"}}}
		if diff := cmp.Diff(want, f.backend.callers); diff != "" {
			f.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestAQuestionInAThreadIsAboutItsIncident(t *testing.T) {
	withBot(t, func(f *fixture) {
		f.mentions(f.post(pendingAlert("web")), "pending", "scan", "probes other")
		f.mentions(f.post(noiseAlert()), "node", "pending")
		var got []string
		for _, q := range f.backend.asked {
			got = append(got, command.QueryOf(q).String())
		}
		want := []string{"pending shop/web-1 cluster=prod", "scan -n shop cluster=prod", "probes other cluster=prod", "node n1 cluster=prod", "pending cluster=prod"}
		if diff := cmp.Diff(want, got); diff != "" {
			f.Errorf("(-want +got):\n%s", diff)
		}
	})
}
