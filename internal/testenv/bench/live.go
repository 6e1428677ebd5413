package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
	"k8sdiag/internal/testenv/refload"
)

const (
	idleFor = 30 * time.Second
	// Slack takes one post a second in each channel, so the alerts that are timed go to several.
	channels, timedAlerts, ruleWait = 10, 100, 5 * time.Second
)

func measureLive(r *run, size refload.Size) {
	l, small := newLive(r, size), refload.Size{Nodes: size.Nodes / 10, Pods: size.Pods / 10, History: size.History}
	l.grow(refload.Size{}, small)
	bot, plain := l.starts(small)
	bot.Kill()
	plain.Kill()
	l.grow(small, size)
	bot, plain = l.starts(size)
	l.steadyState(size, bot, plain)
	plain.Kill()
	l.deliveryLag(size)
	bot.Kill()
	l.outage(size)
}

func (l live) secondsUntil(url string, began time.Time) float64 {
	for _, err := lab.Get(url); err != nil; _, err = lab.Get(url) {
		if time.Sleep(10 * time.Millisecond); time.Since(began) > lab.Patience {
			l.Fatalf("%v", err)
		}
	}
	return time.Since(began).Seconds()
}

// starts starts each three times, one at a time, and leaves the last pair running.
func (l live) starts(size refload.Size) (bot *lab.Bot, plain *lab.Process) {
	settings := fmt.Sprintf("%sgroupWait: 0s\nstorm: {threads: 100}\nrules: [{id: pod-pending, for: %s}]\nroutes:\n", l.slack.Config(), ruleWait)
	for i := range channels {
		if len(l.slack.Channels()) <= channels {
			l.slack.AddChannel(slackstandin.Channel{Name: fmt.Sprint("team-", i)})
		}
		settings += fmt.Sprintf("  - {match: namespace=team-%d, channel: '#team-%[1]d'}\n", i)
	}
	self, err := os.Executable()
	l.must(err)
	var ready, peak [3][]float64
	for round := range 3 {
		if round > 0 {
			bot.Kill()
			plain.Kill()
		}
		for _, strips := range []int{2, 1} {
			addr, began := lab.FreeAddr(l), time.Now()
			plain = lab.StartProcess(l, self, "-baseline", addr, "-kubeconfig", l.Kubeconfig, fmt.Sprint("-strip=", strips == 2))
			ready[strips] = append(ready[strips], l.secondsUntil("http://"+addr, began))
			time.Sleep(2 * time.Second)
			if peak[strips] = append(peak[strips], peakMemory(plain.PID())); strips == 2 {
				plain.Kill()
			}
		}
		bot = lab.NewBot(l, lab.BotOptions{Kubeconfig: l.Kubeconfig, Config: settings, Env: lab.SocketEnv})
		began := time.Now()
		bot.Start()
		ready[0] = append(ready[0], l.secondsUntil(bot.URL+"/readyz", began))
		time.Sleep(2 * time.Second)
		peak[0] = append(peak[0], peakMemory(bot.PID()))
	}
	for _, baseline := range []int{2, 1} {
		fmt.Printf("%s, beside %s\n", size, []string{1: "plain informers", 2: "informers that strip managedFields"}[baseline])
		report("time to ready", "s", median(ready[0]), median(ready[baseline]))
		report("peak memory at start", "MiB", median(peak[0]), median(peak[baseline]))
	}
	return bot, plain
}

func (l live) steadyState(size refload.Size, bot *lab.Bot, plain *lab.Process) {
	cpuOver := func(do func()) (ours, theirs float64) {
		a, b := cpuTime(bot.PID()), cpuTime(plain.PID())
		do()
		return (cpuTime(bot.PID()) - a).Seconds(), (cpuTime(plain.PID()) - b).Seconds()
	}
	// Nine writes in ten are to pods, and the rest are heartbeats of nodes.
	ours, theirs := cpuOver(func() {
		l.each(*writes, func(i int) {
			request, field := l.Client.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).Resource("nodes").Name(fmt.Sprint("node-", i/10%size.Nodes)), "lastHeartbeatTime"
			if i%10 != 0 {
				pod := size.Pod(i % size.Pods)
				request, field = l.Client.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).Namespace(pod.Namespace).Resource("pods").Name(pod.Name), "lastProbeTime"
			}
			patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready",%q:%q}]}}`, field, time.Now().UTC().Format(time.RFC3339))
			l.must(request.SubResource("status").Param("fieldManager", "kubelet").Body(patch).Do(l.ctx).Error())
		})
		time.Sleep(time.Second)
	})
	report("CPU per write", "µs", ours*1e6/float64(*writes), theirs*1e6/float64(*writes))
	report("peak memory in all", "MiB", peakMemory(bot.PID()), peakMemory(plain.PID()))
	ours, theirs = cpuOver(func() { time.Sleep(idleFor) })
	report("idle CPU", "%", 100*ours/idleFor.Seconds(), 100*theirs/idleFor.Seconds())
}

// deliveryLag times pods from the end of their rule's wait, by their own timestamps, to the post's arrival.
func (l live) deliveryLag(size refload.Size) {
	due := map[string]time.Time{}
	for i := range timedAlerts {
		pod := size.Pending()
		pod.Namespace, pod.Name = fmt.Sprint("team-", i%channels), fmt.Sprint("timed-", i)
		due["/"+pod.Name+":"] = l.create(pod).CreationTimestamp.Add(ruleWait)
		time.Sleep(400 * time.Millisecond)
	}
	time.Sleep(ruleWait + 5*time.Second)
	var lags []float64
	posts := l.slack.Calls("chat.postMessage")
	for name, at := range due {
		i := slices.IndexFunc(posts, func(c slackstandin.Call) bool { return c.Error == "" && strings.Contains(c.Args["text"], name) })
		if i < 0 {
			l.Fatalf("%s was not posted", name)
		}
		lags = append(lags, posts[i].Time.Sub(at).Seconds())
	}
	slices.Sort(lags)
	fmt.Printf("  from a rule's wait ending to the post, over %d alerts: median %.3f s, p99 %.3f s\n", len(lags), median(lags), lags[len(lags)*99/100])
}
