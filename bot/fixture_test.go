package bot

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/memnet"
	"k8sdiag/internal/testenv/slackgolden"
	"k8sdiag/silences"
)

const alertsChannel = slackstandin.AlertsChannel

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// fixture is a Bot on signed HTTP, between the stand-in and a backend in memory.
type fixture struct {
	*testing.T
	slack    *slackstandin.Server
	client   *Client
	bot      *Bot
	backend  *memoryBackend
	access   Access
	ann, bob slackstandin.User
	golden   *slackgolden.Recorder

	mu    sync.Mutex
	drops []string
}

func newFixture(t *testing.T, gridTeams ...string) *fixture {
	network := new(memnet.Network)
	server, err := slackstandin.Start(slackstandin.Options{GridTeams: gridTeams, NoRateLimits: true, Network: network, Now: func() time.Time { return noon }})
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{T: t, slack: server, backend: &memoryBackend{}, ann: server.User("UANN"), bob: server.User("UBOB")}
	f.backend.ask = func(context.Context, Question) ([]diagnose.Report, error) {
		return []diagnose.Report{pendingReport("web")}, nil
	}
	f.client = NewClient(Options{
		BotToken: slackstandin.BotToken, SigningSecret: slackstandin.SigningSecret, APIURL: server.APIURL(), Unpaced: true, Dial: network.Dial,
		OnDrop: func(what string) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.drops = append(f.drops, what)
		},
	})
	f.bot = New(f.client, f.backend, func() Access { return f.access })
	listener, endpoint := network.Listen(), &http.Server{Handler: f.bot.Handler(), ReadHeaderTimeout: time.Minute}
	go func() { _ = endpoint.Serve(listener) }() // it ends through Close
	server.SetRequestURLs("http://" + listener.Addr().String())
	t.Cleanup(func() {
		_ = f.bot.Run(t.Context()) // the context has ended, so it only waits for the work in hand
		endpoint.Close()
		server.Close()
		if violations := server.Violations(); len(violations) > 0 {
			t.Errorf("Slack refused: %q", violations)
		}
	})
	return f
}

// withBot runs a test in a bubble, where Slack's deadlines do not depend on the machine's load.
func withBot(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) { test(newFixture(t)) })
}

// withGolden also compares all messages with testdata/slack/NAME.txt.
func withGolden(t *testing.T, name string, test func(*fixture)) {
	withBot(t, func(f *fixture) {
		f.golden = slackgolden.Record(f.T, f.slack, name)
		test(f)
	})
}

// did waits until the bot has served an action, and records the result.
func (f *fixture) did(title string, err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("%s: %v", title, err)
	}
	f.bot.jobs.Wait()
	if f.golden != nil {
		f.golden.Step(title)
	}
}

// commands has Ann type each command, and returns the last answer.
func (f *fixture) commands(texts ...string) slackstandin.Message {
	f.Helper()
	for _, text := range texts {
		f.did("/k8sdiag "+text, f.ann.Command(alertsChannel, text))
	}
	return f.last()
}

// click returns the newest message after a click.
func (f *fixture) click(u slackstandin.User, on slackstandin.Clickable, actionID string) slackstandin.Message {
	f.Helper()
	f.did(u.ID+" clicks "+actionID, u.Click(on, actionID))
	return f.last()
}

func (f *fixture) last() slackstandin.Message {
	if all := f.slack.AllMessages(); len(all) > 0 {
		return all[len(all)-1]
	}
	return slackstandin.Message{}
}

// post posts an alert and makes it known to the backend.
func (f *fixture) post(a Alert) slackstandin.Message {
	f.Helper()
	ref, err := f.client.PostAlert(f.Context(), alertsChannel, a, "key")
	f.did("the alert "+a.ID, err)
	a.Message = ref
	f.backend.alerts = append(f.backend.alerts, a)
	return f.last()
}

func matchers(texts ...string) silences.Matchers {
	m, err := silences.ParseMatchers(texts)
	if err != nil {
		panic(err)
	}
	return m
}

func pendingReport(name string) diagnose.Report {
	return diagnose.Report{
		Subject: diagnose.Subject{Cluster: "prod", Kind: "Pod", Namespace: "shop", Name: name + "-1"},
		Summary: "shop/" + name + "-1 has been Pending for 4m.",
		Findings: []diagnose.Finding{
			{Code: diagnose.CodeTaint, Message: "Taint gpu=true:NoSchedule is not tolerated.", Confidence: diagnose.Confirmed},
			{Code: diagnose.CodeUnknown, Message: "The autoscaler seems to be at its limit.", Confidence: diagnose.Inferred},
		},
		Progress: "a node is starting",
		Sections: []diagnose.Section{{Title: "Closest node", Lines: []string{"✗ taint", "has room"}}, {Title: "Other nodes", Lines: []string{"n1: too little memory"}}},
		Fixes: []diagnose.Fix{
			{Description: "Tolerate the taint.", Commands: []string{"kubectl -n shop patch deployment " + name + ` -p '{"spec":{}}'`}, Checked: true},
			{Description: "Add a node."},
		},
		NotChecked: []string{"volumes", "quotas"},
	}
}

func pendingAlert(name string) Alert {
	return Alert{
		ID: "id-" + name, Cluster: "prod", Rule: "pod-pending", Severity: "warning", Since: noon.Add(-4 * time.Minute),
		Title: "Deployment shop/" + name + ": 3 pods Pending", Cause: "None of 4 nodes fits.", Report: pendingReport(name),
		Labels:   silences.Labels{"cluster": "prod", "namespace": "shop", "workload": name, "rule": "pod-pending"},
		Scope:    matchers("cluster=prod", "rule=pod-pending", "namespace=shop", "workload="+name),
		Question: Question{Topic: "pending", Target: "shop/" + name + "-1", Cluster: "prod"},
	}
}

func pendingAlerts(count int) (all []Alert) {
	for i := range count {
		all = append(all, pendingAlert(fmt.Sprint("app", i)))
	}
	return all
}

var syncEntry = silences.Entry{Cluster: "prod", Kind: "Node", Name: "n1", Writer: "agent", Paths: []string{"metadata.annotations[example.com/sync]"}}

func noiseAlert() Alert {
	return Alert{
		ID: "id-noise", Cluster: "prod", Rule: "node-noise", Severity: "info", Since: noon.Add(-time.Hour),
		Title: "Node n1: repeated writes by agent", Cause: "agent made 30 writes.", Proposal: new(syncEntry),
		Report: diagnose.Report{Subject: diagnose.Subject{Kind: "Node", Name: "n1"}},
		Labels: silences.Labels{"cluster": "prod", "node": "n1", "rule": "node-noise"}, Scope: matchers("rule=node-noise", "node=n1"),
		Question: Question{Topic: "node", Target: "n1", Cluster: "prod"},
	}
}
