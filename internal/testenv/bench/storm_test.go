package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/app"
	"k8sdiag/internal/backend"
	"k8sdiag/internal/config"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/question"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/lab"
	"k8sdiag/internal/testenv/refload"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// These run whole replicas in this process, on the reference workload in memory. The CPU includes the Slack stand-in's.

var reference = refload.Size{Nodes: 1000, Pods: 30_000, History: 10}

type storm struct {
	*testing.B
	cache *kube.Cache
	slack *lab.Slack
}

func newStorm(b *testing.B) storm {
	s := storm{b, kube.NewReplayCache("bench", time.Now), lab.StartSlack(b, slackstandin.Options{})}
	for object := range reference.Objects() {
		s.cache.Seed(object)
	}
	s.cache.Apply(watch.Deleted, reference.Pending())
	return s
}

func (s storm) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

// start runs a replica, on a file unless there is a URL of Redis. It takes clicks if it has the second of lab.SocketEnv.
func (s storm) start(settings, redisURL string, env []string) {
	path, log := filepath.Join(s.TempDir(), "config.yaml"), slog.New(slog.NewTextHandler(io.Discard, nil))
	s.must(os.WriteFile(path, []byte(s.slack.Config()+"groupWait: 0s\n"+settings), 0o600))
	cfg, err := config.Load(path)
	s.must(err)
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		s.Setenv(name, value)
	}
	secrets, err := config.LoadSecrets()
	s.must(err)
	state, err := store.Open(s.Context(), redisURL, filepath.Join(s.TempDir(), "k8sdiag.db"), log)
	s.must(err)
	replica := app.New(app.Options{Config: cfg, Secrets: secrets, Clusters: []backend.Cluster{{Name: "bench", Cache: s.cache}}, Store: state, Log: log, Now: time.Now})
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { replica.Run(ctx) })
	s.Cleanup(func() {
		stop()
		running.Wait()
		s.must(state.Close())
	})
	time.Sleep(2 * time.Second)
}

// awaitPost returns once a post or an edit has the text. It looks at each call once, to cost little.
func (s storm) awaitPost(text string) {
	for seen, began := 0, time.Now(); time.Since(began) < lab.Patience/4; time.Sleep(20 * time.Millisecond) {
		for calls := s.slack.Calls("chat.postMessage"); seen < len(calls); seen++ {
			if strings.Contains(calls[seen].Args["text"], text) {
				return
			}
		}
	}
	s.Fatalf("%q was not posted", text)
}

func cpuOf(do func()) float64 {
	runtime.GC()
	before := cpuTime(os.Getpid())
	do()
	return (cpuTime(os.Getpid()) - before).Seconds()
}

// settle waits until the process has caught up, and returns the share of a core that it then uses.
func settle() (share float64) {
	const period = 5 * time.Second
	for last, began := 100.0, time.Now(); ; last = share {
		before := cpuTime(os.Getpid())
		time.Sleep(period)
		if share = float64(cpuTime(os.Getpid())-before) / float64(period); share < 0.5 && share > 0.8*last || time.Since(began) > 3*time.Minute {
			return share
		}
	}
}

func (s storm) crash(workloads int) {
	for i := range workloads {
		s.cache.Apply(watch.Added, reference.Crashing(i, time.Now().Add(-4*time.Minute)))
	}
}

func BenchmarkCriticalAfterCrashes(b *testing.B) {
	const settings = `rules: [{id: vital, signal: pod-crashing, when: 'namespace == "bench"', verdict: alert, severity: critical}, {id: pod-crashing, criticalWhen: "false"}]`
	for _, workloads := range []int{500, 5000, 10_000} {
		b.Run(fmt.Sprint(workloads), func(b *testing.B) {
			s := newStorm(b)
			s.start(settings, "", lab.SocketEnv[:1])
			vital := reference.Crashing(workloads, time.Now().Add(-time.Minute))
			vital.Namespace = "bench"
			b.ReportMetric(cpuOf(func() {
				s.crash(workloads)
				s.cache.Apply(watch.Added, vital)
				s.awaitPost("bench/crashing")
			}), "CPU-s/post")
			b.ReportMetric(100*settle(), "%core/after")
		})
	}
}

func BenchmarkScanOfPendingWorkloads(b *testing.B) {
	s := newStorm(b)
	for i := range 3000 {
		s.cache.Apply(watch.Added, reference.Choosy(i, time.Now().Add(-4*time.Minute)))
	}
	scan := func() {
		if reports, err := question.Ask(b.Context(), s.cache.Snapshot(), question.Question{Topic: "scan", Rules: rules.Default()}); err != nil || len(reports) < 500 {
			b.Errorf("%d reports: %v", len(reports), err)
		}
	}
	b.ReportMetric(cpuOf(scan), "CPU-s/scan")

	s.start("rules: [{id: node-not-ready, for: 0s}]\nroutes: [{match: rule=node-not-ready, channel: '#nodes'}]", "", lab.SocketEnv[:1])
	s.slack.AddChannel(slackstandin.Channel{Name: "nodes"})
	var scanning sync.WaitGroup
	defer scanning.Wait()
	scanning.Go(scan)
	time.Sleep(500 * time.Millisecond)
	died := time.Now()
	s.cache.Apply(watch.Modified, refload.DeadNode(7, died))
	s.awaitPost("Node node-7")
	b.ReportMetric(time.Since(died).Seconds(), "s/alert")
}

func BenchmarkClickOnAFollower(b *testing.B) {
	const incidents = 10_000
	s, redis := newStorm(b), lab.StartRedis(b, lab.RedisOptions{})
	s.start("", redis.URL, lab.SocketEnv[:1])
	s.crash(incidents)
	alert := s.slack.AwaitAlert("^.critical.*Deployment team-.*crash-looping")
	settle()
	s.start("", redis.URL, lab.SocketEnv)
	if listed := s.slack.Ask("incidents"); !strings.Contains(strings.ReplaceAll(listed, ",", ""), fmt.Sprint(incidents)) {
		b.Fatalf("not all incidents are open: %.300s", listed)
	}
	click := func(user, action, want string) float64 {
		u, began := s.slack.User(user), time.Now()
		before := len(u.Ephemerals())
		for s.must(u.Click(alert, action)); len(u.Ephemerals()) == before && time.Since(began) < lab.Patience; {
			time.Sleep(2 * time.Millisecond)
		}
		took := time.Since(began).Seconds()
		if len(lab.Matching(u.Ephemerals(), want)) == 0 {
			b.Errorf("%s: no answer matches %q", action, want)
		}
		return took
	}
	var together sync.WaitGroup
	times := make([]float64, 4)
	for i := range times {
		together.Go(func() {
			times[i] = click(fmt.Sprint("UUSER", i), "acknowledge", "Acknowledged by|already acknowledged")
		})
	}
	together.Wait()
	b.ReportMetric(slices.Max(times), "s/four-acks")
	b.ReportMetric(click("UANN", "silence_1h", "Silenced"), "s/silence")
}
