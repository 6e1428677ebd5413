package bot

import (
	"strings"
	"testing"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/silences"
)

func TestAnEditedMentionRunsNothing(t *testing.T) {
	withBot(t, func(f *fixture) {
		mention, err := f.bob.MentionInThread(f.post(pendingAlert("web")), "silence 2h")
		f.did("a mention", err)
		f.commands("unsilence s1")
		f.did("an edit to a question", f.bob.EditMention(mention, "scan"))
		f.did("an edit", f.bob.EditMention(mention, "silence 2h deploying"))
		if told := f.bob.Ephemerals(); len(f.backend.silences)+len(f.backend.asked) > 0 || len(told) != 1 {
			f.Errorf("silences %v, questions %v, told %v", f.backend.silences, f.backend.asked, told)
		}
	})
}

func TestListsSayWhoAcknowledged(t *testing.T) {
	withBot(t, func(f *fixture) {
		f.backend.alerts = pendingAlerts(11)
		for _, i := range []int{0, 10} {
			f.backend.alerts[i].AckedBy, f.backend.alerts[i].AckedAt, f.backend.alerts[i].SilencedBy = "UBOB", noon, &annsSilence
		}
		f.commands("incidents")
		f.did("App Home", f.ann.OpenHome())
		home, _ := f.ann.Home()
		list := ""
		for _, page := range f.ann.Ephemerals() {
			list += page.PlainText()
		}
		for _, text := range []string{list, home.PlainText()} {
			if strings.Count(text, "UBOB") != 2 {
				f.Errorf("Bob has two of:\n%s", text)
			}
		}
	})
}

func TestTheFormWidensASilenceOnACulprit(t *testing.T) {
	withBot(t, func(f *fixture) {
		a := pendingAlert("web")
		a.Scope = matchers("cluster=prod", "culprit=Secret/db", "namespace=~bank|shop")
		a.SilencedBy = &silences.Silence{ID: "first", Matchers: a.Scope, Author: "UBOB", Reason: "rotating", End: noon}
		f.backend.silences = []silences.Silence{*a.SilencedBy}
		if got := scopesOf(a); len(got) != 2 {
			f.Errorf("scopes %v", got)
		}
		f.click(f.ann, f.post(a), actionSilenceForm)
		f.submit(map[string]string{fieldScope: "culprit", fieldDuration: "half an hour"})
		if got := f.backend.silences; len(got) != 1 || !got[0].Matchers.Equal(matchers("cluster=prod", "culprit=Secret/db")) || got[0].Reason != "rotating" {
			f.Errorf("in force: %+v", got)
		}
		if got := f.last().PlainText(); !strings.Contains(got, "matches 1 open incident") {
			f.Error(got)
		}
	})
}

func TestABroadcastWhoseAnswerWasLostIsFound(t *testing.T) {
	withBot(t, func(f *fixture) {
		alert := f.post(pendingAlert("web"))
		parent := MessageRef{Channel: alert.Channel, TS: alert.TS}
		f.slack.Inject(slackstandin.Fault{Method: postMessage, Times: 1, LoseReply: true})
		if _, err := f.client.Reply(f.Context(), parent, Notice{Text: "Worse", Broadcast: true}, "worse"); failureOf(err).Class != OutcomeUnknown {
			f.Fatal(err)
		}
		if ref, found, err := f.client.Find(f.Context(), parent.Channel, parent.TS, "worse", noon); !found || ref.TS != f.last().TS || !f.last().Broadcast {
			f.Errorf("found %v, %t, %v", ref, found, err)
		}
	})
}

func TestTheFormStartsAtTheUsersOwnSilence(t *testing.T) {
	for want, m := range map[string]silences.Matchers{"namespace": matchers("cluster=prod", "namespace=shop"), scopeCustom: matchers("workload=web")} {
		withBot(t, func(f *fixture) {
			a := pendingAlert("web")
			a.SilencedBy = &silences.Silence{ID: "first", Matchers: m, Author: f.ann.ID, End: noon}
			f.click(f.ann, f.post(a), actionSilenceForm)
			if view, _ := f.ann.Modal(); view.Value(fieldScope) != want || !strings.Contains(view.PlainText(), "This replaces") {
				f.Errorf("at %q:\n%s", view.Value(fieldScope), view.PlainText())
			}
		})
	}
}

func TestUndoShowsASilenceThatStillMutes(t *testing.T) {
	withBot(t, func(f *fixture) {
		a := pendingAlert("web")
		a.SilencedBy = &silences.Silence{ID: "wider", Matchers: matchers("namespace=shop"), Author: "UBOB", End: noon}
		f.post(a)
		if got := f.commands("silence 1h workload=web", "unsilence s1").PlainText(); !strings.Contains(got, "still mutes") || !strings.Contains(got, "ID wider") {
			f.Error(got)
		}
	})
}
