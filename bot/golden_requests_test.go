package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/silences"
)

// answers makes the backend answer every question alike.
func (f *fixture) answers(err error, reports ...diagnose.Report) {
	f.backend.ask = func(context.Context, Question) ([]diagnose.Report, error) { return reports, err }
}

func (f *fixture) mentions(parent slackstandin.Message, texts ...string) {
	f.Helper()
	for _, text := range texts {
		_, err := f.bob.MentionInThread(parent, text)
		f.did("in the thread: @k8sdiag "+text, err)
	}
}

// modal records the modal that Ann has in front.
func (f *fixture) modal() slackstandin.View {
	f.Helper()
	view, open := f.ann.Modal()
	if !open {
		f.Fatal("no modal is open")
	}
	f.golden.View(view)
	return view
}

func (f *fixture) submit(values map[string]string) {
	f.Helper()
	err := f.ann.Submit(values)
	if objections, ok := errors.AsType[slackstandin.FieldErrors](err); ok {
		f.did(fmt.Sprintf("submitting %q is refused: %q", values, map[string]string(objections)), nil)
	} else {
		f.did(fmt.Sprintf("submitting %q", values), err)
	}
}

func TestGoldenHelpAndMistakes(t *testing.T) {
	withGolden(t, "help", func(f *fixture) {
		f.commands("help", "help silence", "pending --help", "pendnig web", "why is web down?", "please mute web", "doctor", "probes", "pending web --watch",
			"pending web -n", "pending web for=1m", "scan shop/web", "reconcile deploy/web for=1h", "reconcile deploy/web for=long", "ack", "unsilence",
			"whitelist remove", "whitelist add x", "silences now", "silence 1h", "silence namespace=shop", "silence 2y namespace=shop", "silence 400d namespace=shop",
			"silence 0s namespace=shop", "silence 1h namspace=shop", "incidents 2h", "incidents color=red")
	})
}

func TestGoldenAnswers(t *testing.T) {
	withGolden(t, "answers", func(f *fixture) {
		f.click(f.ann, f.commands("pending web-1 -n shop cluster=prod"), actionShare)
		f.answers(nil, diagnose.Report{Summary: "Nothing triggers it."})
		f.commands("reconcile deploy/web for=5s also=cm,secret")
		_, err := f.bob.Mention(alertsChannel, "node n1")
		f.did("@k8sdiag node n1", err)
		f.answers(nil)
		f.commands("pending", "scan")

		var many []diagnose.Report
		for _, a := range pendingAlerts(60) {
			many = append(many, a.Report)
		}
		many[1].Subject.Cluster = "test"
		f.answers(nil, many[:4]...)
		f.commands("scan shop")
		f.answers(nil, many...)
		f.commands("scan -A")
		f.answers(nil, diagnose.Report{Summary: "It is long.", Sections: slices.Repeat([]diagnose.Section{{Title: "A section"}}, 190)})
		f.commands("workload deploy/web -n shop")
	})
}

func TestGoldenChoicesAndErrors(t *testing.T) {
	withGolden(t, "errors", func(f *fixture) {
		choice := &diagnose.ChoiceError{Problem: `"web" matches 14 pods`, Choices: []diagnose.Choice{{Cluster: "test", Target: "shop/web"}}}
		for i := range 13 {
			choice.Choices = append(choice.Choices, diagnose.Choice{Target: fmt.Sprint("shop/web-", i)})
		}
		f.answers(choice)
		offer := f.commands("probes web")
		f.answers(nil, diagnose.Report{Summary: "shop/web is ready."})
		f.click(f.ann, offer, actionChoose)
		for _, err := range []error{errors.New("there is no namespace shpo"), context.DeadlineExceeded, context.Canceled} {
			f.answers(err)
			f.commands("scan")
		}
		f.backend.ask = func(context.Context, Question) ([]diagnose.Report, error) { panic("a bug") }
		f.commands("scan", "ack nope")
		f.backend.failure = errors.New("the store is away")
		f.commands("silence 1h namespace=shop", "silences")
	})
}

func TestGoldenClicks(t *testing.T) {
	withGolden(t, "clicks", func(f *fixture) {
		alert := f.post(pendingAlert("web"))
		taken := f.click(f.ann, alert, actionAcknowledge)
		f.click(f.bob, alert, actionAcknowledge)
		f.click(f.ann, taken, actionUndoAck)
		f.click(f.ann, taken, actionUndoAck)
		silenced := f.click(f.ann, alert, actionSilenceShift)
		f.click(f.bob, alert, actionSilenceHour)
		f.click(f.ann, silenced, actionUndoSilence)
		f.click(f.ann, silenced, actionUndoSilence)
		f.answers(nil, diagnose.Report{Summary: "It still does not fit."})
		f.click(f.ann, f.click(f.ann, alert, actionDiagnoseAgain), actionShare)
		f.mentions(alert, "ack", "silence 2h deploying", "diagnose")
		f.commands("unack ID-WEB, nope", "silence 30m node=n9 new disk", "unsilence S1 s2")
		f.backend.alerts[0].Resolved = noon
		f.click(f.ann, alert, actionAcknowledge)
		f.click(f.ann, alert, actionSilenceDay)
	})
}

// fillLists gives each list more items than get buttons.
func (f *fixture) fillLists() {
	f.backend.alerts = append(f.backend.alerts, pendingAlerts(11)...)
	f.backend.silences = []silences.Silence{window}
	f.backend.entries = []EntryUse{{Entry: silences.Entry{ID: "config:1", Kind: "Lease", Writer: silences.AnyWriter}, InConfig: true, Hits: 1}}
	for i := range 16 {
		s, e := annsSilence, syncEntry
		s.ID, e.ID, e.Author, e.Created = fmt.Sprint("s", i), fmt.Sprint("w", i), "UANN", noon
		f.backend.silences, f.backend.entries = append(f.backend.silences, s), append(f.backend.entries, EntryUse{Entry: e, Hits: i})
	}
}

func TestGoldenLists(t *testing.T) {
	withGolden(t, "lists", func(f *fixture) {
		f.commands("incidents", "silences", "whitelist")
		f.post(pendingAlert("web"))
		f.fillLists()
		f.commands("incidents", "silences", "whitelist")
		f.click(f.ann, f.commands("incidents workload=app3"), actionDetails)
	})
}

func TestGoldenSilenceForm(t *testing.T) {
	withGolden(t, "form_silence", func(f *fixture) {
		f.click(f.ann, f.post(pendingAlert("web")), actionSilenceForm)
		f.backend.alerts = append(f.backend.alerts, pendingAlerts(9)...)
		f.did("choosing the namespace", f.ann.Choose(f.modal(), fieldScope, "namespace"))
		f.did("choosing other matchers", f.ann.Choose(f.modal(), fieldScope, scopeCustom))
		f.modal()
		f.submit(map[string]string{fieldMatchers: "namespace!=shop"})
		f.submit(map[string]string{fieldMatchers: "workload=web", fieldDuration: "soon"})
		f.submit(map[string]string{fieldMatchers: "workload=web", fieldDuration: "2d", fieldReason: "moving"})
		f.commands("silence")
		f.did("typing a wrong key", f.ann.Choose(f.modal(), fieldMatchers, "color=red"))
		f.modal()
	})
}

func TestGoldenFormWithASlowStore(t *testing.T) {
	withGolden(t, "form_slow", func(f *fixture) {
		alert := f.post(noiseAlert())
		f.backend.delay = 5 * time.Second
		err := f.ann.Click(alert, actionSilenceForm)
		time.Sleep(2 * time.Second)
		f.golden.Step("2 s after the click")
		f.modal()
		f.did("once the store has answered", err)
		f.modal()
		f.submit(nil)
	})
}

func TestGoldenWhitelistForm(t *testing.T) {
	withGolden(t, "form_whitelist", func(f *fixture) {
		alert := f.post(noiseAlert())
		f.mentions(alert, "whitelist")
		for range 2 {
			f.click(f.ann, alert, actionWhitelist)
			f.modal()
			f.submit(map[string]string{fieldScope: scopeAllObjects, fieldReason: "inventory"})
		}
		f.click(f.ann, f.last(), actionUndoWhitelist)
		f.commands("whitelist remove w1")
		f.backend.digest.Suggestions = []Suggestion{{Entry: silences.Entry{Kind: "Lease", Writer: silences.AnyWriter, Paths: []string{"spec.renewTime"}}, Writes: 99}}
		f.click(f.ann, f.commands("digest"), actionWhitelistSuggested)
		f.modal()
		f.did("closing it", f.ann.CloseModal())
		f.backend.alerts[0].Proposal.Paths = slices.Repeat([]string{strings.Repeat("x", 500)}, 7)
		f.click(f.ann, alert, actionWhitelist)
		f.backend.alerts[0].Proposal = nil
		f.click(f.ann, alert, actionWhitelist)
	})
}

func TestGoldenHome(t *testing.T) {
	withGolden(t, "home", func(f *fixture) {
		home := func() slackstandin.View {
			view, _ := f.ann.Home()
			f.golden.View(view)
			return view
		}
		f.did("nothing to list", f.ann.OpenHome())
		empty := home()
		f.post(pendingAlert("web"))
		f.click(f.ann, empty, actionRefreshHome)
		f.click(f.ann, home(), actionAcknowledge)
		f.click(f.ann, home(), actionDetails)
		f.modal()
		f.fillLists()
		f.did("long lists", f.ann.OpenHome())
		home()
		f.backend.failure = errors.New("the store is away")
		f.did("without the store", f.ann.OpenHome())
		home()
		f.access.Channels = []ChannelAccess{{Channel: "#shop", Namespaces: []string{"shop"}}}
		f.did("where channels are confined", f.ann.OpenHome())
		home()
	})
}

func TestGoldenRefusals(t *testing.T) {
	withGolden(t, "refusals", func(f *fixture) {
		alert, noise := f.post(pendingAlert("web")), f.post(noiseAlert())
		f.access = Access{Silence: Permit{Users: []string{"UBOB"}}, Whitelist: Permit{Groups: []string{"S0SRE"}}}
		f.click(f.ann, alert, actionSilenceHour)
		f.click(f.ann, alert, actionSilenceForm)
		f.click(f.ann, noise, actionWhitelist)

		shop := f.slack.AddChannel(slackstandin.Channel{Name: "shop"})
		f.access = Access{Channels: []ChannelAccess{{Channel: "#shop", Namespaces: []string{"shop"}}}}
		f.did("in #shop: an incident of a node", f.ann.Command(shop, "ack id-noise"))
		f.did("in #shop: incidents", f.ann.Command(shop, "incidents"))
		f.answers(errors.New("no pod shop/web-1"))
		f.click(f.ann, f.last(), actionDetails)
		f.slack.SetScopes("chat:write", "app_mentions:read")
		_, err := f.bob.Mention(shop, "incidents")
		f.did("in a channel whose name cannot be read", err)
	})
}
