package app_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"k8sdiag/internal/app"
	"k8sdiag/internal/backend"
	"k8sdiag/internal/config"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/lab"
	"k8sdiag/internal/testenv/memnet"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	ann, bob = "UANN", "UBOB"
	alerts   = slackstandin.AlertsChannel
)

// dawn is a Monday. The stored fixtures expire by the real clock, so it lies far in the future.
var dawn = time.Date(2046, time.March, 5, 6, 0, 0, 0, time.UTC)

// world is a whole bot, in App.Run, between scripted clusters and the Slack stand-in. It lives in a synctest bubble.
//
// There are two clocks. The bubble's drives every loop and timeout. The date that the bot and the
// clusters see moves only in pass, so that messages hold exact times and a day costs few ticks.
type world struct {
	*testing.T
	*cluster
	clusters []*cluster
	network  *memnet.Network
	slack    *lab.Slack
	bot      *app.App
	store    store.Store
	http     bool
	settings string
	clock    atomic.Pointer[time.Time]
	stop     func()
	log      *slog.Logger
	// secrets, if set, take the place of the stand-in's own tokens.
	secrets *config.Secrets
	// printed has the alerts of a bot without Slack.
	printed strings.Builder
}

// inBubble runs a test that calls prepare itself, in parallel with the others.
func inBubble(t *testing.T, test func(t *testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

// inWorld runs a timeline on a started bot with one cluster.
func inWorld(t *testing.T, settings string, timeline func(w *world)) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, settings, "prod")
		w.start()
		timeline(w)
	})
}

// onBothTransports runs a timeline over Socket Mode and over signed HTTP.
func onBothTransports(t *testing.T, settings string, timeline func(w *world)) {
	t.Parallel()
	for name, http := range map[string]bool{"socket": false, "http": true} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				w := prepare(t, settings, "prod")
				w.http = http
				w.start()
				timeline(w)
			})
		})
	}
}

// prepare makes a world whose bot is not started yet. It must be called in a bubble.
func prepare(t *testing.T, settings string, clusters ...string) *world {
	w := &world{T: t, settings: settings, network: new(memnet.Network), store: store.NewMemory(), stop: func() {}, log: slog.New(slog.DiscardHandler)}
	w.clock.Store(&dawn)
	w.slack = lab.StartSlack(t, slackstandin.Options{NoRateLimits: true, Now: w.now, Network: w.network})
	for _, name := range []string{"shop", "ops"} {
		w.slack.AddChannel(slackstandin.Channel{Name: name})
	}
	for _, name := range clusters {
		w.clusters = append(w.clusters, newCluster(name, w.now))
	}
	w.cluster = w.clusters[0]
	t.Cleanup(func() { w.stop() })
	return w
}

// now is the bubble's own time in a world without a date.
func (w *world) now() time.Time { return *cmp.Or(w.clock.Load(), new(time.Now())) }

func (w *world) load(settings string) (*config.Config, error) {
	path := filepath.Join(w.TempDir(), "config.yaml")
	if !strings.HasPrefix(settings, "slack:") {
		settings = w.slack.Config() + settings
	}
	w.must(os.WriteFile(path, []byte(settings), 0o600))
	return config.Load(path)
}

// start replaces the bot by a new process on the same store.
func (w *world) start() {
	w.Helper()
	w.stop()
	w.bot, w.stop = w.startReplica(w.store)
	w.pass(0)
}

// startReplica runs one more process. Its caches know only what a first list shows.
func (w *world) startReplica(s store.Store) (replica *app.App, stop func()) {
	w.Helper()
	cfg, err := w.load(w.settings)
	w.must(err)
	o := app.Options{Config: cfg, Store: s, Now: w.now, Unpaced: true, DialSlack: w.network.Dial, DialAlertmanager: w.network.Dial, Out: &w.printed, Log: w.log}
	o.Secrets.SlackBotToken = config.NewSecret(slackstandin.BotToken)
	o.Secrets.AlertmanagerToken = config.NewSecret(webhookToken)
	if w.http {
		o.Secrets.SlackSigningSecret = config.NewSecret(slackstandin.SigningSecret)
	} else {
		o.Secrets.SlackAppToken = config.NewSecret(slackstandin.AppToken)
	}
	o.Secrets = *cmp.Or(w.secrets, &o.Secrets)
	for _, c := range w.clusters {
		o.Clusters = append(o.Clusters, backend.Cluster{Name: c.name, Cache: c.list()})
	}
	replica = app.New(o)
	listener, server := w.network.Listen(), &http.Server{Handler: replica.Handler(), ReadHeaderTimeout: time.Minute}
	if w.http {
		w.slack.SetRequestURLs("http://" + listener.Addr().String() + "/slack")
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(listener) }) // it ends through Close
	running.Go(func() {
		replica.Run(ctx)
		server.Close()
	})
	return replica, func() {
		cancel()
		running.Wait()
		synctest.Wait()
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// pass moves the date on, in at most 120 steps, and lets the bot catch up before and after each.
func (w *world) pass(d time.Duration) {
	if w.clock.Load() == nil {
		time.Sleep(d)
		synctest.Wait()
		return
	}
	settle()
	for end, step := w.now().Add(d), max(time.Second, d/120); w.now().Before(end); {
		w.clock.Store(new(w.now().Add(min(step, end.Sub(w.now())))))
		settle()
	}
}

// settle gives each of the bot's loops a turn, since none sleeps longer than a second, and waits until all are idle.
func settle() {
	time.Sleep(time.Second)
	synctest.Wait()
}

// channel checks that a channel holds exactly one message for each pattern, in order, and returns them.
func (w *world) channel(name string, patterns ...string) []slackstandin.Message {
	w.Helper()
	return w.expect("channel "+name, w.slack.Messages(name), patterns)
}

// only checks that the default channel holds one message, and returns it.
func (w *world) only(pattern string) slackstandin.Message {
	w.Helper()
	return w.channel(alerts, pattern)[0]
}

// thread checks a thread's replies after the evidence, which it returns.
func (w *world) thread(parent slackstandin.Message, patterns ...string) string {
	w.Helper()
	return w.expect("the thread", w.slack.Replies(parent), append([]string{"."}, patterns...))[0].PlainText()
}

func (w *world) expect(where string, messages []slackstandin.Message, patterns []string) []slackstandin.Message {
	w.Helper()
	if len(messages) != len(patterns) {
		w.Fatalf("%s has %d messages, want %q", where, len(messages), patterns)
	}
	for i, pattern := range patterns {
		if len(lab.Matching([]slackstandin.Message{messages[i]}, pattern)) == 0 {
			w.Fatalf("message %d of %s does not match %q:\n%s", i, where, pattern, messages[i].PlainText())
		}
	}
	return messages
}

// says checks that text has each phrase, or lacks it if that starts with "!".
func (w *world) says(text string, phrases ...string) {
	w.Helper()
	for _, phrase := range phrases {
		if rest, lacks := strings.CutPrefix(phrase, "!"); strings.Contains(text, rest) == lacks {
			w.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

func (w *world) askIn(channel, command string) string {
	w.Helper()
	id := cmp.Or(w.channelID(channel), channel)
	return w.slack.Private(ann, func(u slackstandin.User) error { return u.Command(id, command) }).PlainText()
}

func (w *world) channelID(name string) string {
	for _, c := range w.slack.Channels() {
		if c.Name == name {
			return c.ID
		}
	}
	return ""
}

func (w *world) metrics() string { return metricsOf(w.bot) }

func metricsOf(replica *app.App) string {
	recorder := httptest.NewRecorder()
	replica.Handler().ServeHTTP(recorder, httptest.NewRequest("GET", "/metrics", nil))
	return recorder.Body.String()
}

// broken makes a Deployment that cannot be scheduled, and returns its message once that is posted.
func (w *world) broken(name string) slackstandin.Message {
	w.Helper()
	w.deploy("shop", name, 3, unschedulable)
	w.pass(3*time.Minute + 20*time.Second)
	return w.expect("the channel", w.slack.Alerts(fmt.Sprintf("shop/%s:", name)), []string{"Pending"})[0]
}
