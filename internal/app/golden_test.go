package app_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/slackgolden"
)

// These timelines pin every post, reply and edit that the real engine makes. bot's goldens pin each kind of message alone.

// record returns a function that lets time pass and records what Slack then shows anew.
func (w *world) record(name string) (after func(d time.Duration, title string)) {
	r := slackgolden.Record(w.T, w.slack.Server, name)
	return func(d time.Duration, title string) {
		w.Helper()
		w.pass(d)
		r.Step(title)
		for _, m := range w.slack.AllMessages() {
			for _, c := range m.Controls() {
				if c.ActionID == "undo_silence" || c.ActionID == "undo_whitelist" {
					r.Mask(c.Value, "RANDOMID")
				}
			}
		}
	}
}

func TestGoldenPendingPods(t *testing.T) {
	inWorld(t, "routes: [{match: namespace=shop, mention: S0ONCALL, runbook: 'https://wiki.example/shop'}]", func(w *world) {
		after := w.record("pending")
		w.deploy("shop", "web", 3, unschedulable)
		after(4*time.Minute, "3 pods are Pending")
		alert := w.only("Pending")
		after(time.Hour, "only time passes")
		w.deploy("shop", "web", 10, unschedulable)
		after(4*time.Minute, "it is scaled to 10")
		w.start()
		after(time.Minute, "the bot restarts")
		w.node("gpu-1").Spec.Taints, w.node("gpu-1").Labels["pool"] = nil, "cpu"
		w.put(w.node("gpu-1"))
		after(2*time.Minute, "the only suitable node loses its label")
		w.slack.Click(ann, alert, "acknowledge")
		after(0, "Ann acknowledges")
		w.slack.Click(bob, alert, "diagnose_again")
		after(0, "Bob diagnoses again")
		w.slack.Click(bob, alert, "silence_1h")
		after(0, "Bob silences it")
		after(61*time.Minute, "the silence ends")
		w.fix("web")
		after(time.Minute, "the pods run")
		w.deploy("shop", "web", 11, unschedulable)
		after(4*time.Minute, "another pod is Pending")
		w.scaleToZero("web")
		after(time.Minute, "the pods are deleted")
	})
}

func TestGoldenCrashLoop(t *testing.T) {
	inWorld(t, "", func(w *world) {
		after := w.record("crashloop")
		w.deploy("shop", "web", 3, "n1")
		for round := range 3 {
			for range 3 {
				w.crash("web", true)
				w.pass(40 * time.Second)
				w.crash("web", false)
				w.pass(5 * time.Second)
			}
			after(0, fmt.Sprintf("%d crashes", 3*round+3))
		}
		w.slack.Click(ann, w.only("crash-looping"), "diagnose_again")
		after(0, "Ann diagnoses again")
		w.fix("web")
		after(15*time.Minute, "the pods stay up")
	})
}

func TestGoldenDeadNodes(t *testing.T) {
	inWorld(t, "", func(w *world) {
		after := w.record("nodes")
		w.deploy("shop", "web", 4, "n1")
		w.deploy("bank", "ledger", 2, "n1")
		w.setReady("n1", corev1.ConditionUnknown)
		after(20*time.Second, "n1 stops reporting")
		w.setReady("n2", corev1.ConditionUnknown)
		after(30*time.Second, "n2 does too")
		after(250*time.Second, "only time passes")
		w.slack.Click(ann, w.only("not ready"), "diagnose_again")
		after(0, "Ann diagnoses again")
		w.evict("n1", "DeletionByTaintManager")
		w.deploy("shop", "web", 6, unschedulable)
		after(5*time.Minute, "n1's pods are evicted, and their replacements are Pending")
		w.setReady("n2", corev1.ConditionTrue)
		after(time.Minute, "n2 is back")
		w.remove(w.node("n1"))
		after(5*time.Minute, "n1 is deleted")
	})
}

func TestGoldenFlapping(t *testing.T) {
	inWorld(t, "", func(w *world) {
		after := w.record("flapping")
		for n := range 4 {
			w.setReady("n1", corev1.ConditionUnknown)
			w.pass(2 * time.Minute)
			w.setReady("n1", corev1.ConditionTrue)
			after(time.Minute, fmt.Sprint("outage ", n+1))
		}
		after(40*time.Minute, "the node stays up")
	})
}

func TestGoldenEvictions(t *testing.T) {
	inWorld(t, "", func(w *world) {
		after := w.record("evictions")
		w.deploy("shop", "web", 2, "n1")
		w.deploy("shop", "batch", 2, "n2")
		w.node("n1").Spec.Unschedulable = true
		w.put(w.node("n1"))
		w.evict("n1", "EvictionByEvictionAPI")
		w.evict("n2", "PreemptionByScheduler")
		after(time.Minute, "n1 is drained, and pods on n2 are preempted")
		w.slack.Click(ann, w.only("evicted"), "diagnose_again")
		after(0, "Ann diagnoses again")
		w.scaleToZero("batch")
		w.scaleToZero("web")
		after(15*time.Minute, "no more evictions")
		w.slack.Inject(slackstandin.Fault{Method: "chat.update", Error: "service_unavailable"})
		w.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", Error: "service_unavailable", Times: 50})
		w.deploy("shop", "batch", 1, "n2")
		w.evict("n2", "PreemptionByScheduler")
		w.scaleToZero("batch")
		after(20*time.Minute, "another preemption comes and goes while Slack fails")
		w.slack.Ask("digest")
		after(0, "somebody asks for a digest")
	})
}

func TestGoldenNoiseAndDigest(t *testing.T) {
	inWorld(t, `digests: [{name: daily, schedule: "CRON_TZ=Asia/Shanghai 0 16 * * *", channel: "#ops"}]`, func(w *world) {
		after := w.record("noise")
		w.chatter(time.Minute, "n1")
		after(0, "an agent writes n1 every 2 s")
		w.slack.OpenForm(ann, w.only("writes"), "whitelist")
		w.slack.Submit(ann, map[string]string{"reason": "inventory"})
		w.chatter(time.Minute, "n1", "n2")
		after(0, "Ann whitelists that, and it writes n2 as well")
		w.slack.Click(bob, w.broken("cart"), "silence_1d")
		after(2*time.Hour, "Bob silences another incident, and the digest is due")
	})
}

func TestGoldenSummaries(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "storm: {threads: 1}", "prod")
		after := w.record("summaries")
		for i := range 23 {
			w.deploy("shop", fmt.Sprintf("app%02d", i), 1, unschedulable)
		}
		w.clock.Store(new(dawn.Add(time.Hour)))
		w.start()
		after(20*time.Second, "23 problems are found on start")
		for _, node := range []string{"n1", "n2", "gpu-1"} {
			w.setReady(node, corev1.ConditionUnknown)
			w.pass(35 * time.Second)
		}
		after(20*time.Second, "three nodes fail, one after the other")
		for i := range 23 {
			w.fix(fmt.Sprintf("app%02d", i))
		}
		after(time.Minute, "the pods run")
	})
}

func TestGoldenReloads(t *testing.T) {
	inWorld(t, `routes: [{match: namespace=shop, channel: "#shop"}]`, func(w *world) {
		after := w.record("reloads")
		w.slack.SetArchived("shop", true)
		w.broken("web")
		after(0, "an incident is routed to an archived channel")
		w.bot.Reload(w.load(w.settings + "\nrules: [{id: fragile, signal: pod-pending, verdict: benign, when: 'int(labels[\"tier\"]) > 1'}]"))
		after(time.Minute, "a rule fails at run time")
		w.bot.Reload(w.load(w.settings + "\nrules: [{id: pod-pending, severity: critical, message: '{{ workload }} is stuck on {{ cause }}'}]"))
		after(time.Minute, "the rule becomes critical")
		w.bot.Reload(nil, fmt.Errorf("config.yaml:3: unknown key %q", "rulez"))
		after(time.Second, "a config is refused")
		w.bot.Reload(w.load(w.settings + "\nrules: [{id: pod-pending, disabled: true}]"))
		after(time.Second, "the rule is disabled")
	})
}
