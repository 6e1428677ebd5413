package app_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/demo/slackstandin"
)

func TestSilenceAndAcknowledge(t *testing.T) {
	onBothTransports(t, "", func(w *world) {
		alert := w.broken("web")
		w.says(w.slack.Click(ann, alert, "acknowledge"), "Acknowledged by")
		w.says(w.slack.Click(bob, alert, "acknowledge"), "already acknowledged")

		var both sync.WaitGroup
		answers := make([]string, 2)
		for i, user := range []string{ann, bob} {
			both.Go(func() { answers[i] = w.slack.Click(user, alert, "silence_1h") })
		}
		both.Wait()
		if strings.Count(strings.Join(answers, ""), "Already silenced") != 1 {
			w.Errorf("two clicks at once must make one silence: %q", answers)
		}
		w.start()
		w.only("Acknowledged by.*UANN.*Silenced by.*Undo silence")
		w.says(w.slack.Ask("silences"), "1 silence in force", "workload=web")
		w.says(w.slack.Ask("why deploy/web"), "rule pod-pending", "): posted ", "muted by silence")

		w.deploy("shop", "web", 30, unschedulable)
		w.pass(59 * time.Minute)
		w.thread(alert)
		w.pass(2 * time.Minute)
		w.thread(alert, "The silence has ended, and the problem is still there.*30 pods")

		w.slack.Click(ann, alert, "silence_1d")
		w.pass(0)
		muted := w.channel(alerts, "Silenced by", "The silence has ended")[0]
		w.says(w.slack.Click(bob, muted, "undo_silence"), "Removed silence")
		w.says(w.slack.Click(bob, muted, "undo_silence"), "removed already")
		w.slack.Click(ann, muted, "undo_acknowledge")
		w.pass(0)
		w.says(w.slack.Messages(alerts)[0].PlainText(), "!Silenced by", "!Acknowledged by")
	})
}

func TestTheSilenceForm(t *testing.T) {
	onBothTransports(t, "", func(w *world) {
		w.deploy("shop", "cart", 1, unschedulable)
		alert := w.broken("web")
		form := w.slack.OpenForm(ann, alert, "silence_custom")
		w.says(form.PlainText(), "Would match 1 open incident")
		w.must(w.slack.User(ann).Choose(form, "scope", "namespace"))
		w.slack.Await("the preview", func() bool {
			form, _ = w.slack.User(ann).Modal()
			return strings.Contains(form.PlainText(), "Would match 2 open incidents")
		})
		if objection, ok := errors.AsType[slackstandin.FieldErrors](w.slack.User(ann).Submit(map[string]string{"duration": "soon"})); !ok || objection["duration"] == "" {
			w.Errorf("a bad duration got %v", objection)
		}
		w.slack.Submit(ann, map[string]string{"duration": "2 hours", "reason": "new pool on its way"})
		w.pass(0)
		w.channel(alerts, "Silenced by.*new pool on its way", "Silenced by")

		w.must(w.slack.User(bob).OpenHome())
		w.slack.Await("the Home tab", func() bool {
			home, _ := w.slack.User(bob).Home()
			return strings.Contains(home.PlainText(), "shop/cart") && strings.Contains(home.PlainText(), "new pool on its way")
		})
	})
}

func TestASilenceMadeAheadHoldsBackTheFirstPost(t *testing.T) {
	inWorld(t, `maintenance: [{name: patching, schedule: "0 6 * * *", duration: 30m, match: node=n1}]`, func(w *world) {
		w.says(w.slack.Ask("silence 1h"), "needs a duration and at least one matcher")
		w.says(w.slack.Ask(`silence 1h namespace=~".*"`), "would match everything, or nearly")
		w.says(w.slack.Ask("silences"), "1 silence in force", "node=n1")
		w.says(w.slack.Ask(slackstandin.AsTyped(`silence 10m workload=~"we.*" moving house`)), "Silenced by", "moving house")
		w.deploy("shop", "web", 1, unschedulable)
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(9 * time.Minute)
		w.channel(alerts)
		w.says(w.slack.Ask("why web"), "not posted; muted by silence")
		w.pass(20 * time.Minute)
		w.only("shop/web")
		w.pass(2 * time.Minute)
		w.channel(alerts, "shop/web", "Node n1")
	})
}

func TestAskingInSlack(t *testing.T) {
	onBothTransports(t, "", func(w *world) {
		alert := w.broken("web")
		pod := w.podsOf("web")[0].Name
		for _, typed := range []string{
			"pending shop/" + pod, "Pending `" + pod + "`", slackstandin.AsTyped(`pending --namespace shop "pod/` + pod + `"`),
			"pending deploy/web", "pending " + pod + "   0/1   Pending   0   5m", "pending", "workload deploy/web", "scan",
		} {
			w.says(w.slack.Ask(typed), "nvidia.com/gpu")
		}
		for typed, want := range map[string]string{
			"pendnig web": "Did you mean pending?", "pending wbe": "shop/" + pod, "pending web": "2 other pods of Deployment shop/web", "为什么 web 挂了": "nvidia.com/gpu",
			"thanks": "That is no command", "silence web": "needs a duration", "help": "unsilence ID",
			"node n1": "Node n1 is in its normal control loop", "incidents": "1 open incident", "evicted " + pod: "was not evicted: it has never been on a node", "unsilence nope": "No silence nope", "scan -n shpo": "no namespace shpo",
		} {
			w.says(w.slack.Ask(typed), want)
		}
		w.says(w.slack.Click(ann, alert, "diagnose_again"), "nvidia.com/gpu")

		private := w.slack.Private(ann, func(u slackstandin.User) error { return u.Command(alerts, "pending deploy/web") })
		w.only("Pending")
		w.must(w.slack.User(ann).Click(private, "share"))
		w.slack.AwaitAlert("Shared by.*nvidia.com/gpu")

		_, err := w.slack.User(bob).MentionInThread(alert, "why")
		w.must(err)
		w.slack.AwaitReply(alert, "rule pod-pending alerts as warning")
		_, err = w.slack.User(bob).MentionInThread(alert, "silence 2h")
		w.must(err)
		w.slack.AwaitReply(alert, "Silenced.*workload=web")
	})
}

const teamSettings = `
routes: [{match: severity=critical, channel: "#ops"}]
access:
  silence: {users: [UANN], groups: [S0SRE]}
  channels: [{channel: "#shop", namespaces: [shop]}]
`

func TestRoutingAndAccess(t *testing.T) {
	onBothTransports(t, teamSettings, func(w *world) {
		w.slack.SetUserGroup("S0SRE", "UCAT")
		w.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Annotations: map[string]string{"k8sdiag.io/channel": "#shop"}}})
		w.deploy("bank", "vault", 1, "gpu-1")
		w.deploy("bank", "ledger", 1, unschedulable)
		w.deploy("bank", "teller", 1, "n1")
		w.deploy("shop", "web", 1, unschedulable)
		for _, pod := range append(w.podsOf("vault"), w.podsOf("web")...) {
			pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80, ContainerPort: 80, Protocol: "TCP"}}
			w.put(pod)
		}
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(4 * time.Minute)
		other := w.only("bank/ledger")
		w.channel("ops", "Node n1")
		alert := w.channel("shop", "shop/web")[0]
		secrets := []string{"!vault", "!ledger", "!teller", "!bank/"}
		w.says(w.thread(alert), append(secrets, "another namespace")...)
		w.says(w.askIn(alerts, "pending deploy/web"), "vault")

		w.says(w.slack.Click(bob, other, "silence_1h"), "not allowed")
		w.says(w.slack.Click("UCAT", other, "silence_1h"), "Silenced by")
		// A refusal names no secret either, so each command must also give its answer.
		for command, answer := range map[string]string{
			"pending deploy/web": "has been Pending", "pending": "has been Pending", "scan": "has been Pending",
			"node n1": "has a real problem", "why n1": "rule node-not-ready alerts", "incidents": "1 open incident",
			"silences": "No silences are in force", "digest": "1 incident fired", "pending l": `there is no pod "l"`,
			"evicted t": `there is no pod "t"`, "workload deploy/v": `there is no Deployment "v"`, "probes x": `there is no pod "x"`,
		} {
			w.says(w.askIn("shop", command), append(secrets, answer)...)
		}
		w.says(w.askIn("shop", "silence 1h namespace=bank"), "must name one of its namespaces")
		w.says(w.askIn("shop", "silence 1h rule=pod-pending"), "must name one of its namespaces")
		w.says(w.slack.Click(ann, alert, "silence_1h"), "Silenced by")

		w.slack.OpenForm(ann, alert, "silence_custom")
		w.bot.Reload(w.load("access: {silence: {users: [UBOB]}}"))
		w.says(fmt.Sprint(w.slack.User(ann).Submit(nil)), "not allowed to change silences")
		w.says(w.slack.Ask("silences"), "2 silences")
	})
}

func TestAConfinedChannelGetsNoCauseThatWasWordedForAnother(t *testing.T) {
	inWorld(t, teamSettings, func(w *world) {
		w.deploy("bank", "vault", 1, "n1")
		w.deploy("shop", "web", 1, unschedulable)
		for _, pod := range append(w.podsOf("vault"), w.podsOf("web")...) {
			pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80, ContainerPort: 80, Protocol: "TCP"}}
			pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "n1"}
			w.put(pod)
		}
		w.pass(4 * time.Minute)
		w.only("shop/web.*bank/vault")
		list := w.slack.Private(ann, func(u slackstandin.User) error { return u.Command(w.channelID("shop"), "incidents") })
		w.says(list.PlainText()+w.slack.Click(ann, list, "details"), "shop/web", "hostPort 80", "!vault")
	})
}

func TestReloadingRules(t *testing.T) {
	inWorld(t, "", func(w *world) {
		alert := w.broken("web")
		w.bot.Reload(w.load("rules: [{id: pod-pending, when: namspace == 'x'}]"))
		w.pass(time.Second)
		w.channel(alerts, `^\[warning`, "configuration is refused.*namspace.*namespace")
		w.says(w.metrics(), "k8sdiag_config_last_reload_successful 0")

		w.bot.Reload(w.load(`rules: [{id: fragile, signal: pod-pending, verdict: benign, when: 'int(labels["tier"]) > 1'}]`))
		w.pass(time.Minute)
		w.channel(alerts, `^\[warning`, "refused", "Rule fragile fails at run time")
		w.thread(alert)

		w.bot.Reload(w.load("rules: [{id: pod-pending, severity: critical, message: '{{ workload }} is stuck on {{ cause }}'}]"))
		w.pass(time.Minute)
		w.thread(alert, "Worse, now critical.*web is stuck on taint")

		w.bot.Reload(w.load("rules: [{id: pod-pending, disabled: true}]"))
		w.pass(time.Second)
		w.thread(alert, "Worse", "Closed.*The problem may still be there")
		w.says(w.metrics(), `k8sdiag_incidents_opened_total{cluster="prod",rule="pod-pending"} 1`, `signal="pod-pending",verdict="alert"} 3`, "k8sdiag_delivery_lag_seconds_count 1")
	})
}

func TestARulesMessageFollowsTheAge(t *testing.T) {
	inWorld(t, `rules: [{id: pod-pending, message: '{{ age > duration("1h") ? "escalate" : "wait" }}'}]`, func(w *world) {
		w.says(w.broken("web").PlainText(), "wait")
		w.pass(70 * time.Minute)
		w.only("escalate")
	})
}
