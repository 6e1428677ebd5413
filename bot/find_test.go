package bot

import (
	"testing"
	"time"

	"k8sdiag/internal/demo/slackstandin"
)

func TestAnotherAppsMessageHidesNoPostOfOurs(t *testing.T) {
	withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
		want, _ := c.PostNotice(t.Context(), alertsChannel, "hello", "key")
		for range historyPage + 1 {
			slack.PostAsAnotherApp(alertsChannel)
		}
		if got, found, err := c.Find(t.Context(), alertsChannel, "", "key", time.Now()); !found || got != want {
			t.Errorf("got %v, %t, %v; want %v", got, found, err, want)
		}
	})
}

func TestAFailingLookUpIsWaitedForOnlyWhileSlackIsDown(t *testing.T) {
	for _, fault := range []slackstandin.Fault{{Status: 500}, {Error: "fatal_error"}, {Hang: true}, {RetryAfter: time.Hour}} {
		for method, keepsWaiting := range map[string]bool{readHistory: false, "": true} {
			withClient(t, Options{}, func(t *testing.T, c *Client, slack *slackstandin.Server) {
				fault.Method = method
				slack.Inject(fault)
				if _, _, err := c.Find(t.Context(), alertsChannel, "", "key", time.Now()); err == nil || failureOf(err).Class == Throttled {
					t.Errorf("%+v: at first got %v, want an error that holds up no other post", fault, err)
				}
				time.Sleep(historyPatience)
				if _, found, err := c.Find(t.Context(), alertsChannel, "", "key", time.Now()); found || (err != nil) != keepsWaiting {
					t.Errorf("%+v: later got %t, %v", fault, found, err)
				}
			})
		}
	}
}
