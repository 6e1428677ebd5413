package app_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/demo/slackstandin"
)

const (
	shopConfined    = "access: {channels: [{channel: '#shop', namespaces: [shop]}]}\n"
	defaultConfined = "access: {channels: [{channel: '#k8s-alerts', namespaces: [shop]}]}\n"
	allToShop       = "routes: [{match: cluster=prod, channel: '#shop'}]\n"
)

func (w *world) breakShopAndBank() {
	w.deploy("bank", "ledger", 1, unschedulable)
	w.deploy("shop", "web", 1, unschedulable)
	w.pass(4 * time.Minute)
}

func (w *world) allIn(channel string) string {
	return w.sentTo(&room{name: channel, id: w.channelID(channel)})
}

func TestAGroupIsSplitAtAConfinedChannel(t *testing.T) {
	for _, key := range []string{"cause", "node"} {
		t.Run(key, func(t *testing.T) {
			inWorld(t, shopConfined+allToShop+"rules: [{id: pod-pending, groupBy: ["+key+"]}]", func(w *world) {
				w.breakShopAndBank()
				w.only("bank/ledger")
				w.says(w.slack.Click(ann, w.channel("shop", "shop/web")[0], "silence_1h"), "Silenced by", "namespace=shop")
				w.pass(5 * time.Second)
				w.says(w.only("bank/ledger").PlainText(), "!Silenced")
				w.says(w.allIn("shop"), "!bank", "namespace=shop", "undo_silence")
			})
		})
	}
}

func TestAConfinedChannelSeesOnlyThatAWiderSilenceIsThere(t *testing.T) {
	inWorld(t, shopConfined+allToShop, func(w *world) {
		w.breakShopAndBank()
		w.says(w.slack.Ask(`silence 1h namespace=~"shop|bank" the vault moves`), "Silenced")
		w.pass(5 * time.Second)
		alert := w.channel("shop", "Silenced by.*reaches beyond this channel")[0]
		w.says(w.askIn("shop", "digest"), "silences that reach beyond this channel")
		_, err := w.slack.User(bob).MentionInThread(alert, "unsilence")
		w.must(err)
		w.slack.AwaitReply(alert, "Name the silence")
		w.says(w.allIn("shop"), "!bank", "!vault", "!undo_silence")
		w.only("Silenced by.*the vault moves")
	})
}

func TestAnAlertThatNoChannelMaySeeWaitsForOne(t *testing.T) {
	withLogs(t, defaultConfined, func(w *world, logged func() string) {
		w.breakShopAndBank()
		w.only("shop/web")
		w.says(w.metrics(), "k8sdiag_incidents_undelivered 1")
		if lines := strings.Count(logged(), "no channel is known that may see it"); lines != 1 {
			w.Errorf("the log says so %d times", lines)
		}
		w.bot.Reload(w.load("rules: [{id: pod-pending, when: namspace == 'bank'}]"))
		w.pass(2 * time.Second)
		w.channel(alerts, "shop/web", "a fault in its setup")

		w.bot.Reload(w.load(defaultConfined + "routes: [{match: namespace=bank, channel: '#ops'}]"))
		w.pass(5 * time.Second)
		w.channel("ops", "bank/ledger.*taint")
		w.says(w.metrics(), "k8sdiag_incidents_undelivered 0")
		w.says(w.allIn("k8s-alerts"), "!bank")
	})
}

func TestTheFallbackIsConfinedToo(t *testing.T) {
	inWorld(t, defaultConfined+"routes: [{match: cluster=prod, channel: '#ops'}]", func(w *world) {
		w.slack.SetArchived("ops", true)
		w.lackSecret("bank", "ledger", "token")
		w.lackSecret("shop", "web", "token")
		w.pass(5 * time.Minute)
		w.only("shop/web.*cannot post in #ops")
		w.says(w.metrics(), "k8sdiag_incidents_undelivered 1")
		w.slack.SetArchived("ops", false)
		w.pass(time.Minute)
		w.channel("ops", "bank/ledger")
		w.says(w.allIn("k8s-alerts"), "!bank")
	})
}

func TestANodesThreadInAConfinedChannelHasOnlyItsEvictions(t *testing.T) {
	inWorld(t, shopConfined+allToShop, func(w *world) {
		w.deploy("bank", "ledger", 1, "n1")
		w.deploy("shop", "web", 1, "n1")
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(2 * time.Minute)
		w.evict("n1", "DeletionByTaintManager")
		w.pass(time.Minute)
		w.says(w.allIn("shop"), "Node n1", "shop/web: 1 pod evicted", "!bank", "!ledger")
		w.only("bank/ledger.*evicted")
	})
}

func TestAChannelIsConfinedHoweverItIsWritten(t *testing.T) {
	for name, swapped := range map[string]bool{"routed by ID": false, "confined by ID": true} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				w := prepare(t, "", "prod")
				routed, confined := w.channelID("shop"), "#shop"
				if swapped {
					routed, confined = confined, routed
				}
				w.settings = fmt.Sprintf("routes: [{match: cluster=prod, channel: %q}]\naccess: {channels: [{channel: %q, namespaces: [shop]}]}", routed, confined)
				fault := w.slack.Inject(slackstandin.Fault{Method: "conversations.info", Error: "service_unavailable"})
				w.start()
				w.deploy("bank", "ledger", 1, unschedulable)
				w.deploy("shop", "web", 1, unschedulable)
				w.pass(3*time.Minute + 20*time.Second)
				w.channel("shop")
				fault.Heal()
				w.pass(30 * time.Second)
				w.channel("shop", "shop/web")
				w.only("bank/ledger")
			})
		})
	}
}

func TestAThreadLeavesAChannelThatBecomesConfined(t *testing.T) {
	inWorld(t, allToShop, func(w *world) {
		w.breakShopAndBank()
		w.bot.Reload(w.load(allToShop + shopConfined))
		w.pass(time.Minute)
		before := w.allIn("shop")
		w.fix("ledger")
		w.pass(5 * time.Minute)
		w.only("Resolved.*bank/ledger")
		if after := w.allIn("shop"); strings.Count(after, "bank") != strings.Count(before, "bank") {
			w.Errorf("the channel went on to hear of bank:\n%s", after)
		}
	})
}

func TestAnOutageOfSlackSendsNothingAstray(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		w.settings = fmt.Sprintf("routes: [{match: cluster=prod, channel: '#shop'}]\naccess: {channels: [{channel: %q, namespaces: [shop]}, {channel: %q, namespaces: [shop]}]}",
			w.channelID("shop"), w.slack.AddChannel(slackstandin.Channel{Name: "team"}))
		lookUps := w.slack.Inject(slackstandin.Fault{Method: "conversations.info", Error: "service_unavailable"})
		posts := w.slack.Inject(slackstandin.Fault{Method: "chat.postMessage", Error: "service_unavailable"})
		w.start()
		w.deploy("shop", "web", 1, unschedulable)
		w.pass(6 * time.Minute)
		lookUps.Heal()
		w.pass(30 * time.Second)
		posts.Heal()
		w.pass(5 * time.Minute)
		w.channel("shop", "shop/web")
		w.channel("team")
	})
}
