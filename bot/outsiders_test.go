package bot

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"k8sdiag/internal/demo/slackstandin"
)

func TestPeopleOfAnotherOrganizationAreRefused(t *testing.T) {
	grid := []string{"T0SISTER"}
	for name, c := range map[string]struct {
		team          string
		grid, allowed []string
		served        bool
	}{
		"the bot's workspace":        {served: true},
		"a guest":                    {team: "T0GUEST"},
		"a guest who is allowed":     {team: "T0GUEST", allowed: []string{"T0GUEST"}, served: true},
		"another guest is allowed":   {team: "T0GUEST", allowed: []string{"T0OTHER"}},
		"all guests are allowed":     {team: "E0GUEST", allowed: []string{"*"}, served: true},
		"a sister workspace":         {team: "T0SISTER", grid: grid, served: true},
		"the enterprise as the team": {team: slackstandin.EnterpriseID, grid: grid, served: true},
		"a guest of an enterprise":   {team: "T0GUEST", grid: grid},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, c.grid...)
				shared, user := f.slack.AddChannel(slackstandin.Channel{Name: "shared", External: true}), f.bob
				user.Team = c.team
				a := pendingAlert("web")
				ref, err := f.client.PostAlert(f.Context(), shared, a, "key")
				f.did("the alert", err)
				a.Message = ref
				f.backend.alerts = append(f.backend.alerts, a)
				alert := f.last()

				// The form is opened while all are allowed, so that its submission is checked by itself.
				f.access.ExternalTeams = []string{"*"}
				f.click(user, alert, actionSilenceForm)
				f.access.ExternalTeams = c.allowed

				check := func(what, answer, served string) {
					t.Helper()
					if strings.Contains(answer, served) != c.served || strings.Contains(answer, "access.externalTeams") == c.served {
						t.Errorf("%s got %q", what, answer)
					}
				}
				err = user.Submit(nil)
				f.bot.jobs.Wait()
				check("a form", fmt.Sprint(err, f.last().PlainText()), "Silenced by")
				f.did("a command", user.Command(shared, "pending web"))
				check("a command", f.last().PlainText(), "shop/web-1")
				_, err = user.Mention(shared, "pending web")
				f.did("a mention", err)
				check("a mention", f.last().PlainText(), "shop/web-1")
				check("a click", f.click(user, alert, actionAcknowledge).PlainText(), "Acknowledged by")
			})
		})
	}
}

func TestAnUnknownOrganizationStopsAClickAndNoCommand(t *testing.T) {
	withBot(t, func(f *fixture) {
		alert := f.post(pendingAlert("web"))
		f.slack.Inject(slackstandin.Fault{Method: "auth.test", Error: "internal_error"})
		if got := f.click(f.bob, alert, actionAcknowledge).PlainText(); !strings.Contains(got, "cannot tell which organization") {
			f.Errorf("a click got %q", got)
		}
		if got := f.commands("pending web").PlainText(); !strings.Contains(got, "shop/web-1") {
			f.Errorf("a command got %q", got)
		}
	})
}
