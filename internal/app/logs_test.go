package app_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/apistandin"
	"k8sdiag/internal/testenv/lab"
)

const refusedLog = "starting\npanic: dial tcp orders-db:5432: connect: connection refused\n"

// withLogs runs a timeline on a bot that follows an API server, by the bubble's clock. It can read what the bot has logged.
func withLogs(t *testing.T, settings string, timeline func(w *world, logged func() string)) {
	inBubble(t, func(t *testing.T) {
		time.Sleep(time.Until(dawn))
		w := prepare(t, settings, "prod")
		w.clock.Store(nil)
		file, err := os.Create(filepath.Join(t.TempDir(), "log"))
		w.must(err)
		t.Cleanup(func() { file.Close() })
		w.log = slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug}))
		w.server, w.watchLog = apistandin.Start(t, apistandin.Options{}), w.log
		for _, o := range w.objects {
			w.server.Put(o)
		}
		w.start()
		w.pass(5 * time.Second)
		timeline(w, func() string {
			text, err := os.ReadFile(file.Name())
			w.must(err)
			return string(text)
		})
	})
}

func (w *world) onLog(serve func(out http.ResponseWriter, r *http.Request)) {
	w.server.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		isLog := strings.HasSuffix(r.URL.Path, "/log")
		if isLog {
			serve(out, r)
		}
		return isLog
	})
}

func (w *world) serveLog(text string) {
	w.onLog(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, text) })
}

func (w *world) freezeLogs() {
	w.onLog(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
}

func (w *world) crashLoop(app string, replicas int32) {
	w.deploy("shop", app, replicas, "n1")
	w.crash(app, true)
}

func (w *world) stored() string {
	var all strings.Builder
	buckets, err := w.store.Buckets(w.Context())
	w.must(err)
	for _, bucket := range buckets {
		records, err := w.store.List(w.Context(), bucket)
		w.must(err)
		for _, r := range records {
			fmt.Fprintln(&all, r.Key, string(r.Value))
		}
	}
	return all.String()
}

func TestSecretsInLogsStayThere(t *testing.T) {
	// Each secret has the mark, whatever its shape.
	const mark = "s3cr3t"
	noise := "logging in with hunters3cr3t\nAuthorization: Bearer eyJs3cr3t.eyJzdWIiOiIxIn0.c2lnbmF0dXJl\nDB_PASSWORD=s3cr3tA\nusing amqp://app:s3cr3tB@mq/\n"
	apps := map[string]struct {
		log, message string
		fromLog      bool
		fact         string
	}{
		"refused":  {log: "panic: cannot open postgres://app:s3cr3tC@orders-db:5432/shop?password=s3cr3tD: dial tcp orders-db:5432: connect: connection refused", fact: "orders-db:5432"},
		"variable": {log: "FATAL: environment variable STRIPE_KEY is not set (token=ghp_s3cr3tE)", fact: "STRIPE_KEY"},
		"lookup":   {log: `fatal: Get "https://bob:s3cr3tF@api.pay.example/v1/s3cr3tG?key=s3cr3tH": dial tcp: lookup api.pay.example: no such host`, fact: "api.pay.example"},
		"panics":   {log: "panic: bad key s3cr3tI\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:9 +0x1d", fact: "panic"},
		"unknown":  {log: "giving up on s3cr3tJ", fact: "exit code 1"},
		"told":     {message: "dial tcp cache:6379: connect: connection refused (redis://:s3cr3tK@cache:6379 password=s3cr3tL)", fact: "cache:6379"},
		"untold":   {message: "bye, token: s3cr3tM, https://bob:s3cr3tN@example.com/", fact: "exit code 1"},
		"fallback": {message: noise + "open /etc/app/app.yaml: no such file or directory", fromLog: true, fact: "/etc/app/app.yaml"},
		"fellback": {message: noise + "giving up on s3cr3tO", fromLog: true, fact: "exit code 1"},
	}
	withLogs(t, "storm: {threads: 20}\n", func(w *world, logged func() string) {
		w.onLog(func(out http.ResponseWriter, r *http.Request) {
			for name, app := range apps {
				if strings.Contains(r.URL.Path, "/"+name+"-rs") && app.fromLog {
					fmt.Fprintln(out, app.message)
				} else if strings.Contains(r.URL.Path, "/"+name+"-rs") {
					fmt.Fprintln(out, noise+app.log)
				}
			}
		})
		for name, app := range apps {
			w.crashLoop(name, 1)
			pod := w.podsOf(name)[0]
			pod.Status.ContainerStatuses[0].LastTerminationState.Terminated.Message = app.message
			if app.fromLog {
				pod.Spec.Containers[0].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
			}
			w.put(pod)
		}
		w.pass(time.Minute)
		w.must(w.slack.User(ann).OpenHome())
		settle()
		home, _ := w.slack.User(ann).Home()
		for name, app := range apps {
			alert := w.expect("the channel", w.slack.Alerts("shop/"+name+":"), []string{"crash-looping"})[0]
			w.says(alert.PlainText(), app.fact)
			w.says(w.slack.Click(ann, alert, "diagnose_again"), app.fact)
			list := w.slack.Private(ann, func(u slackstandin.User) error { return u.Command(alerts, "incidents workload="+name) })
			w.says(w.slack.Click(ann, list, "details"), app.fact)
			for _, verb := range []string{"probes ", "pending ", "evicted ", "why "} {
				w.askIn(alerts, verb+"shop/"+w.podsOf(name)[0].Name)
			}
			w.askIn(alerts, "workload shop/deploy/"+name)
			w.pass(10 * time.Second)
		}
		w.askIn(alerts, "digest")
		w.askIn(alerts, "scan")
		w.evict("n1", "EvictionByEvictionAPI")
		w.pass(time.Second)
		for name := range apps {
			w.scaleToZero(name)
		}
		w.pass(5 * time.Minute)
		w.must(w.bot.PostDigest(w.Context()))

		slack, err := json.Marshal([]any{home, w.slack.AllMessages(), w.slack.User(ann).Ephemerals()})
		w.must(err)
		for where, text := range map[string]string{"Slack": string(slack), "the store": w.stored(), "the bot's log": logged(), "the metrics": w.metrics()} {
			if i := strings.Index(strings.ToLower(text), mark); i >= 0 {
				w.Errorf("a secret is in %s: %s", where, text[max(0, i-200):i+len(mark)+1])
			}
		}
		w.says(string(slack), "orders-db:5432")
		w.says(w.stored(), "orders-db:5432")
		w.says(logged(), "shop/refused")
	})
}

func TestCrashLogLinesArePostedWithCredentialsMasked(t *testing.T) {
	withLogs(t, "crashLogLines: 2\n", func(w *world, _ func() string) {
		w.serveLog("first\nsecond, with password=hunter2\nthird\n")
		w.crashLoop("api", 1)
		w.pass(time.Minute)
		w.says(w.thread(w.only("crash-looping")), "!first", "second", "third", "!hunter2")
		if requests := w.server.Requests("/log?"); len(requests) != 1 {
			w.Errorf("want one request for the lines and the cause, got %q", requests)
		}
	})
}

func TestAnAlertSaysWhyItsLogWasNotRead(t *testing.T) {
	for name, c := range map[string]struct {
		settings    string
		prepare     func(*world)
		says        string
		maxRequests int
	}{
		"off":       {"readLogs: false\ncrashLogLines: 5\n", func(w *world) { w.serveLog(refusedLog) }, "switched off", 0},
		"forbidden": {"", func(w *world) { w.server.Refuse(http.StatusForbidden, "/log?") }, "pods/log", 6},
		"frozen":    {"", (*world).freezeLogs, "could not be read", 6},
		"gone":      {"", func(w *world) { w.serveLog("unable to retrieve container logs for containerd://1f") }, "log is not available", 14},
	} {
		t.Run(name, func(t *testing.T) {
			withLogs(t, c.settings+"groupWait: 0s\nrules: [{id: pod-crashing, for: 0s}]\n", func(w *world, _ func() string) {
				c.prepare(w)
				w.crashLoop("api", 30)
				w.pass(4 * time.Second)
				w.only("exit code 1")
				w.pass(40 * time.Second)
				w.says(w.thread(w.only("30 pods")), c.says, "!orders-db", "!fails differently")
				w.says(w.askIn(alerts, "probes shop/"+w.podsOf("api")[29].Name), c.says, "!orders-db")
				if requests := w.server.Requests("/log?"); len(requests) > c.maxRequests {
					w.Errorf("want up to %d requests, got %q", c.maxRequests, requests)
				}
			})
		})
	}
}

func TestTheFirstPostHasTheCauseAndKeepsItThroughRestarts(t *testing.T) {
	const rule = "rules: [{id: pod-crashing, for: 0s}, {id: unread, signal: pod-crashing, when: detail == '', verdict: alert}]\n"
	withLogs(t, "groupWait: 0s\n"+rule, func(w *world, _ func() string) {
		w.onLog(func(out http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Second)
			fmt.Fprint(out, refusedLog)
		})
		w.crashLoop("api", 1)
		w.pass(1500 * time.Millisecond)
		w.only("orders-db:5432")
		for _, trouble := range []func(){func() { w.serveLog("unable to retrieve container logs for containerd://1f") }, w.freezeLogs} {
			trouble()
			for _, waiting := range []bool{true, false, true} {
				w.crash("api", waiting)
				for range 20 {
					w.pass(time.Second)
					w.thread(w.only("orders-db:5432"))
				}
			}
		}
		w.serveLog("exec /app/server: exec format error\n")
		w.pass(time.Minute)
		w.crash("api", true)
		w.pass(time.Minute)
		w.says(w.only("crash-looping").PlainText(), "!orders-db")
	})
}

func TestAReplicaWithoutItsLogDoesNotFailDifferently(t *testing.T) {
	withLogs(t, "", func(w *world, _ func() string) {
		w.deploy("shop", "api", 3, "n1")
		second := w.podsOf("api")[1].Name
		w.onLog(func(out http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.URL.Path, second) {
				out.WriteHeader(http.StatusInternalServerError)
			}
			fmt.Fprint(out, refusedLog)
		})
		w.crash("api", true)
		w.pass(time.Minute)
		w.says(w.thread(w.only("orders-db:5432")), "!fails differently")
	})
}

func TestAScanFetchesItsLogsSideBySide(t *testing.T) {
	withLogs(t, "rules: [{id: pod-crashing, for: 1h}]\n", func(w *world, _ func() string) {
		w.onLog(func(out http.ResponseWriter, _ *http.Request) {
			time.Sleep(200 * time.Millisecond)
			fmt.Fprint(out, refusedLog)
		})
		for i := range 60 {
			name := fmt.Sprint("app", i)
			w.deploy("shop", name, 1, fmt.Sprint("n", 1+i%3))
			w.crash(name, true)
		}
		w.pass(time.Second)
		w.must(w.slack.User(ann).Command(alerts, "scan"))
		w.pass(1500 * time.Millisecond)
		if answers := lab.Matching(w.slack.User(ann).Ephemerals(), "orders-db:5432"); len(answers) == 0 || len(w.server.Requests("/log?")) != 60 {
			w.Errorf("want an answer from 60 logs, got %d from %d", len(answers), len(w.server.Requests("/log?")))
		}
	})
}
