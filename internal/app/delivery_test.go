package app_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/demo/slackstandin"
)

func TestAfterAnOutageSlackGetsThePresentState(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		w.http = true
		w.start()
		old := w.broken("old")
		w.deploy("shop", "batch", 1, "n2")
		w.slack.SetDown(true)
		w.deploy("shop", "web", 1, unschedulable)
		w.evict("n2", "PreemptionByScheduler")
		w.pass(30 * time.Second)
		w.scaleToZero("batch")
		for range 3 {
			w.fix("old")
			w.pass(time.Minute)
			w.deploy("shop", "old", int32(len(w.podsOf("old")))+1, unschedulable)
			w.pass(4 * time.Minute)
		}
		w.fix("old")
		w.pass(time.Hour)
		w.says(w.metrics(), "k8sdiag_incidents_undelivered 2", `k8sdiag_slack_errors_total{class="outcome_unknown"`)
		w.start()
		w.slack.SetDown(false)
		w.pass(20 * time.Second)
		// The messages took turns during the outage, so any of them may come first.
		w.channel(alerts, "Resolved.*shop/old", "shop/(batch|web)", "shop/(batch|web)")
		w.says(w.slack.Transcript(), "[Resolved after 10m, prod] Deployment shop/batch: 1 pod evicted", "[warning, prod] Deployment shop/web")
		w.thread(old, "Resolved")
	})
}

func TestEveryLostReplyIsAdopted(t *testing.T) {
	inWorld(t, "storm: {threads: 1}", func(w *world) {
		w.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", LoseReply: true})
		w.deploy("shop", "web", 2, unschedulable)
		w.deploy("shop", "cart", 1, unschedulable)
		w.pass(3*time.Minute + 15*time.Second)
		w.start()
		w.pass(time.Minute)
		w.fix("web")
		w.pass(time.Minute)
		messages := w.channel(alerts, "Resolved.*shop/web", "1 more (incident|problem)")
		w.thread(messages[0], "Resolved")
		w.says(w.thread(messages[1]), "shop/cart")
	})
}

func TestWithoutTheHistoryScopeALostReplyRepeatsThePost(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.slack.SetScopes("chat:write", "commands")
		w.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", LoseReply: true, Times: 1})
		w.deploy("shop", "web", 1, unschedulable)
		w.pass(4 * time.Minute)
		w.channel(alerts, "shop/web", "shop/web")
	})
}

func TestUnusableChannelsAndDeletedMessages(t *testing.T) {
	inWorld(t, `routes: [{match: namespace=shop, channel: "#shop"}, {match: node=n1, channel: "#ops"}]`, func(w *world) {
		w.slack.SetArchived("shop", true)
		w.setReady("n1", corev1.ConditionUnknown)
		alert := w.broken("web")
		w.says(alert.PlainText(), "cannot post in #shop")

		w.slack.DeleteMessage(w.channel("ops", "Node n1")[0])
		w.setReady("n1", corev1.ConditionTrue)
		w.pass(5 * time.Second)
		w.thread(w.channel("ops", "Resolved.*Node n1")[0])
	})
}

func TestSettledIncidentsLeaveTheBook(t *testing.T) {
	inWorld(t, "storm: {threads: 1}", func(w *world) {
		w.deploy("shop", "cart", 1, unschedulable)
		w.broken("web")
		w.fix("web")
		w.fix("cart")
		w.pass(time.Hour)
		for bucket, want := range map[string]int{"incidents": 0, "summaries": 0, "history": 2} {
			if records, err := w.store.List(t.Context(), bucket); err != nil || len(records) != want {
				t.Errorf("%s has %d records, want %d (%v)", bucket, len(records), want, err)
			}
		}
	})
}

func TestAPoisonedAlertHoldsUpNoOtherAndStillArrives(t *testing.T) {
	for name, fault := range map[string]slackstandin.Fault{
		"fatal_error":   {Error: "fatal_error", InBlocks: true},
		"unlisted code": {Error: "never_heard_of", InBlocks: true},
		"proxy":         {Status: 403, InBlocks: true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				fault.Containing = "shop/cart"
				w.slack.Inject(fault)
				w.slack.Inject(slackstandin.Fault{Method: "conversations.history", Status: 500})
				w.deploy("shop", "cart", 2, unschedulable)
				w.deploy("shop", "web", 1, unschedulable)
				w.pass(2 * time.Minute)
				w.pass(2 * time.Minute)
				w.pass(2 * time.Minute)
				w.channel(alerts, "shop/web", "(?s)shop/cart.*Slack refused the full form")
				w.says(w.metrics(), "k8sdiag_incidents_undelivered 0", `k8sdiag_dropped_total{what="full-form"}`)
			})
		})
	}
}
