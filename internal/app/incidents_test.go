package app_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/demo/slackstandin"
)

func TestTheLifeOfAnIncident(t *testing.T) {
	onBothTransports(t, "routes: [{match: namespace=shop, mention: S0ONCALL, runbook: 'https://wiki.example/shop'}]", func(w *world) {
		w.deploy("shop", "web", 50, unschedulable)
		w.pass(3 * time.Minute)
		w.pass(14 * time.Second)
		w.channel(alerts)
		w.pass(time.Second)
		alert := w.only(`^\[warning, prod\] Deployment shop/web: 50 pods Pending, 0 of 50 ready\. None of 4 nodes fits.*nvidia.com/gpu.*subteam\^S0ONCALL.*\[Runbook\]`)
		w.says(w.thread(alert), "kubectl -n shop patch deployment web")

		w.start()
		w.deploy("shop", "web", 100, unschedulable)
		w.pass(4 * time.Minute)
		w.only("100 pods Pending")
		w.thread(alert, "Worse, up from 50")

		w.fix("web")
		w.pass(time.Second)
		w.only(`Resolved after 7m15s`)
		w.thread(alert, "Worse", "Resolved after 7m15s")

		w.deploy("shop", "web", 101, unschedulable)
		w.pass(4 * time.Minute)
		w.channel(alerts, `^\[warning.*1 pod Pending`, "Back again")
		w.thread(alert, "Worse", "Resolved", `Back again.*subteam`)

		w.fix("web")
		w.pass(time.Hour)
		w.says(w.slack.Click(ann, alert, "acknowledge"), "was resolved")
		w.deploy("shop", "web", 102, unschedulable)
		w.pass(4 * time.Minute)
		w.channel(alerts, "Resolved", "Back again", "1 pod Pending")
	})
}

func TestWhatPassesQuicklyIsNotPosted(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 3, unschedulable)
		w.setReady("n1", corev1.ConditionFalse)
		w.pass(20 * time.Second)
		w.setReady("n1", corev1.ConditionTrue)
		w.pass(2*time.Minute + 45*time.Second)
		w.fix("web")
		w.pass(time.Minute)
		w.scaleToZero("web")
		w.pass(4 * time.Hour)
		w.channel(alerts)
		w.broken("lasting") // a bot that had stopped would have been as quiet
	})
}

func TestADeadNodeIsOneThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		for i := range 5 {
			w.deploy("shop", fmt.Sprint("app", i), 10, "n1")
		}
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(5 * time.Minute)
		alert := w.only(`critical.*Node n1: not ready`)
		w.says(w.thread(alert), "shop/app0", "shop/app4", "tolerationSeconds")

		w.evict("n1", "DeletionByTaintManager")
		w.deploy("shop", "app0", 12, unschedulable)
		w.pass(10 * time.Second)
		w.start()
		w.pass(5 * time.Minute)
		w.channel(alerts, "Node n1", "Worse: Deployment shop/app0.*0 of 10 ready")
		w.thread(alert, "50 pods evicted from n1", "shop/app0: 2 pods Pending")

		w.remove(w.node("n1"))
		w.pass(5 * time.Minute)
		w.channel(alerts, "Resolved.*Node n1 was deleted", "Worse", "shop/app0: 2 pods Pending")
	})
}

func TestNodesThatFailTogetherShareAThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(5 * time.Second)
		w.setReady("n2", corev1.ConditionUnknown)
		w.pass(10 * time.Minute)
		alert := w.only(`2 nodes \(n1 and n2\): not ready.*zone-a`)
		w.thread(alert)
		w.setReady("n3", corev1.ConditionUnknown)
		w.setReady("n1", corev1.ConditionTrue)
		w.pass(time.Minute)
		w.channel(alerts, "Node n2: not ready", "Node n3: not ready")
	})
}

func TestFlapsAreOneThread(t *testing.T) {
	for outage, more := range map[time.Duration][]string{10 * time.Second: nil, 2 * time.Minute: {"Back again"}} {
		t.Run(outage.String(), func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				for range 4 {
					w.setReady("n1", corev1.ConditionUnknown)
					w.pass(outage)
					w.setReady("n1", corev1.ConditionTrue)
					w.pass(time.Minute)
				}
				channel := func(first string) { w.channel(alerts, append([]string{first}, more...)...) }
				channel("Node n1: flapping.*4 times")
				w.start()
				w.pass(10 * time.Minute)
				channel(`^\[critical`)
				w.pass(30 * time.Minute)
				channel("Resolved")
			})
		})
	}
}

func TestACrashLoopStaysOneIncident(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "api", 3, "n1")
		w.crash("api", true)
		for range 6 {
			w.crash("api", true)
			w.pass(40 * time.Second)
			w.crash("api", false)
			w.pass(5 * time.Second)
		}
		w.thread(w.only("3 pods crash-looping"))
	})
}

func TestDrainsGoToTheDigestAndPreemptionsAlert(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 2, "n1")
		w.deploy("shop", "batch", 2, "n2")
		w.node("n1").Spec.Unschedulable = true
		w.put(w.node("n1"))
		w.evict("n1", "EvictionByEvictionAPI")
		w.evict("n2", "PreemptionByScheduler")
		w.pass(time.Minute)
		w.only("shop/batch: 2 pods evicted")
		w.says(w.slack.Ask("digest"), "eviction-planned: 1", "preemption: 1")

		victim := w.podsOf("batch")[0].Name
		w.scaleToZero("batch")
		w.scaleToZero("web")
		w.start()
		w.pass(15 * time.Minute)
		w.only("Resolved.*2 pods evicted.*No more evictions for 10m")
		w.says(w.slack.Ask("evicted "+victim), "reempt", "As recorded when the pod left")
	})
}

func (w *world) chatter(length time.Duration, nodes ...string) {
	for range length / (2 * time.Second) {
		for _, node := range nodes {
			w.stamp(node, "agent")
		}
		w.pass(2 * time.Second)
	}
}

func TestWhitelistingNoise(t *testing.T) {
	onBothTransports(t, "", func(w *world) {
		w.chatter(time.Minute, "n1")
		alert := w.only("Node n1: repeated writes by agent.*made 30 writes")
		form := w.slack.OpenForm(ann, alert, "whitelist")
		w.says(form.PlainText(), "agent", "example.com/sync", "would have matched 30 of")
		w.says(w.slack.Submit(ann, map[string]string{"scope": "all", "reason": "inventory"}), "Whitelisted by")
		w.chatter(time.Minute, "n1", "n2")
		alert = w.only("Whitelisted by.*inventory")
		w.thread(alert)
		w.says(w.slack.Ask("whitelist"), "60 hits")
		undo, _ := alert.Control("undo_whitelist")
		w.says(w.slack.Ask("why n2"), "whitelist entry "+undo.Value)

		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(time.Minute)
		w.channel(alerts, "Whitelisted", "Node n1: not ready")

		w.says(w.slack.Click(bob, alert, "undo_whitelist"), "Removed")
		w.chatter(time.Minute, "n2")
		w.thread(alert, "Back again")
	})
}

func TestStorms(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		for i := range 100 {
			w.deploy("shop", fmt.Sprintf("app%03d", i), 5, unschedulable)
		}
		w.clock.Store(new(dawn.Add(time.Hour)))
		w.start()
		w.pass(20 * time.Second)
		messages := w.channel(alerts, "Pending", "Pending", "Pending", "Pending", "Pending", "95 more problems found on start")
		summary, everything := messages[5], ""
		for _, m := range w.slack.AllMessages() {
			everything += m.PlainText()
		}
		for i := range 100 {
			w.says(everything, fmt.Sprintf("shop/app%03d", i))
		}
		w.says(w.slack.Click(ann, w.slack.Replies(summary)[0], "details"), "kubectl")

		for i := range 7 {
			name := fmt.Sprint("lone", i)
			w.addNodes(name)
			w.setReady(name, corev1.ConditionUnknown)
			w.pass(35 * time.Second)
		}
		w.pass(20 * time.Second)
		// The budget is 8 threads, and 2 more for critical ones. Past it, each of these makes a new summary.
		w.expect("the channel", w.slack.Messages(alerts)[6:], []string{"lone0", "lone1", "lone2", "lone3", "lone4", "lone5.*1 node down", "lone6.*1 node down"})

		for i := range 100 {
			w.fix(fmt.Sprintf("app%03d", i))
		}
		w.pass(5 * time.Second)
		summary, _ = w.slack.Reload(summary)
		w.says(summary.PlainText(), "All have ended")
	})
}

func TestSeveralClusters(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod", "上海")
		w.start()
		for _, c := range w.clusters {
			c.deploy("shop", "web", 1, unschedulable)
		}
		w.clusters[1].deploy("shop", "pay", 1, "n1")
		w.pass(4 * time.Minute)
		w.says(w.slack.Click(ann, w.slack.AwaitAlert("上海"), "silence_1h"), "matches 1 open incident")
		w.says(w.slack.Ask("probes pay"), "[上海]")
		w.says(w.slack.Ask("pending deploy/web cluster=上海"), "nvidia.com/gpu")
		w.says(w.slack.Ask("pending web cluster=test"), "prod, 上海")
		choice := w.slack.Private(ann, func(u slackstandin.User) error { return u.Command(alerts, "pending deploy/web") })
		w.says(choice.PlainText(), "is in 2 clusters")
		w.says(w.slack.Click(ann, choice, "choose"), "nvidia.com/gpu")

		w.clusters = w.clusters[1:]
		w.start()
		w.slack.AwaitAlert("Closed.*prod.*no longer watched")
	})
}
