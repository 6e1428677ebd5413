package app_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/app"
	"k8sdiag/internal/config"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/faultystore"
)

const webhookToken = "webhook-token"

// promAlert is one alert of Alertmanager's webhook.
type promAlert struct {
	Status       string            `json:"status"`
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL"`
}

// promAlert makes a warning that starts now, with labels written as "a=b c=d".
func (w *world) promAlert(name, labels string) promAlert {
	a := promAlert{Status: "firing", Labels: map[string]string{"alertname": name, "severity": "warning"}, StartsAt: w.now()}
	for pair := range strings.FieldsSeq(labels) {
		key, value, _ := strings.Cut(pair, "=")
		a.Labels[key] = value
	}
	return a
}

func (w *world) ended(a promAlert) promAlert {
	a.Status, a.EndsAt = "resolved", w.now()
	return a
}

func (w *world) postAlerts(replica *app.App, alerts ...promAlert) (status int) {
	body, err := json.Marshal(map[string]any{"version": "4", "alerts": alerts})
	w.must(err)
	request, recorder := httptest.NewRequest("POST", "/alertmanager", bytes.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+webhookToken)
	replica.Handler().ServeHTTP(recorder, request)
	return recorder.Code
}

// notify posts alerts to the bot, and lets groupWait pass.
func (w *world) notify(alerts ...promAlert) {
	w.Helper()
	if status := w.postAlerts(w.bot, alerts...); status != http.StatusOK {
		w.Fatalf("the webhook answers %d", status)
	}
	w.pass(20 * time.Second)
}

func (w *world) podAlert(name, app, labels string) promAlert {
	pod := w.podsOf(app)[0]
	return w.promAlert(name, fmt.Sprintf("namespace=%s pod=%s %s", pod.Namespace, pod.Name, labels))
}

// mendWeb is fix with the Deployment's status too, which explain reads.
func (w *world) mendWeb() {
	w.fix("web")
	d, n := w.objects["*v1.Deployment shop/web"].(*appsv1.Deployment), int32(len(w.podsOf("web")))
	d.Status = appsv1.DeploymentStatus{Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
	w.put(d)
}

func TestGoldenAlertmanager(t *testing.T) {
	inWorld(t, "rules: [{id: pod-pending, for: 1h}]", func(w *world) {
		after := w.record("alertmanager")
		w.deploy("shop", "web", 3, unschedulable)
		w.pass(15 * time.Minute)
		stuck := w.promAlert("KubeDeploymentReplicasMismatch", "namespace=shop deployment=web job=kube-state-metrics pod=kube-state-metrics-0")
		stuck.Annotations = map[string]string{"summary": "Deployment has too few replicas.", "runbook_url": "https://runbooks.example/replicas"}
		stuck.GeneratorURL = "https://ann:secret@prometheus.example/graph?g0.expr=up"
		w.notify(stuck)
		after(0, "an alert names a Deployment whose pods are Pending")
		w.mendWeb()
		after(5*time.Minute, "the pods run")
		w.notify(w.ended(stuck))
		after(0, "the alert resolves")

		odd := w.promAlert("<!channel>订单延迟", "severity=critical team=<@U123>\x1b[2J")
		odd.Annotations = map[string]string{"description": "@here see <https://evil.example|this>\r\n*now*\u202e", "runbook_url": "javascript:alert(1)"}
		odd.GeneratorURL = "file:///etc/passwd"
		w.notify(odd)
		after(0, "an alert names nothing, and is full of markup")
		after(26*time.Hour, "it is neither repeated nor resolved")

		w.crash("web", true)
		after(time.Minute, "the pods crash")
		w.notify(w.podAlert("KubePodCrashLooping", "web", ""))
		after(0, "an alert names one of them")
	})
}

func TestAnAlertIsToldOnceInOurOwnThread(t *testing.T) {
	inWorld(t, `routes: [{match: rule=alertmanager, channel: "#ops"}]`, func(w *world) {
		own := w.broken("web")
		alert := w.podAlert("KubePodNotReady", "web", "")
		w.notify(alert)
		w.notify(alert, w.podAlert("KubePodNotReady", "web", "prometheus_replica=1"))
		w.start()
		w.notify(w.ended(alert), w.ended(w.podAlert("KubePodNotReady", "web", "prometheus_replica=1")))
		w.says(w.only("Pending").PlainText(), "!Resolved")

		again := w.podAlert("KubePodNotReady", "web", "")
		w.notify(again)
		w.thread(own, "Also: Deployment shop/web: KubePodNotReady")
		w.mendWeb()
		w.pass(2 * time.Hour)
		w.thread(w.only("(?s)Resolved.*Alertmanager has not yet resolved KubePodNotReady"), "Also", "Resolved")
		w.channel("ops")

		// It fires long after our problem, so it is about something else.
		w.notify(again)
		w.channel("ops", "(?s)KubePodNotReady.*finds nothing wrong")
	})
}

func TestAnAlertAboutAVictimIsToldInTheCulpritsThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 2, "n1")
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(10 * time.Minute)
		w.notify(
			w.promAlert("KubeNodeNotReady", "node=n1 namespace=monitoring pod=kube-state-metrics-0 severity=critical"),
			w.promAlert("KubeDeploymentReplicasMismatch", "namespace=monitoring exported_namespace=shop deployment=web pod=exporter-0"),
		)
		w.thread(w.only("Node n1"), "(?s)Also: (.*(Node n1: KubeNodeNotReady|shop/web: KubeDeploymentReplicasMismatch)){2}")
	})
}

func TestOurRuleJoinsTheThreadOfAnAlertThatCameFirst(t *testing.T) {
	for _, alertEndsFirst := range []bool{true, false} {
		t.Run(fmt.Sprint(alertEndsFirst), func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				w.deploy("shop", "web", 3, unschedulable)
				alert := w.podAlert("KubePodNotReady", "web", "")
				w.notify(alert)
				w.only("(?s)KubePodNotReady.*taint")
				w.pass(4 * time.Minute)
				w.thread(w.only("3 pods Pending"), "Also: Deployment shop/web: 3 pods Pending")
				steps := []func(){func() { w.mendWeb(); w.pass(2 * time.Minute) }, func() { w.notify(w.ended(alert)) }}
				if alertEndsFirst {
					steps[0], steps[1] = steps[1], steps[0]
				}
				steps[0]()
				w.says(w.only("shop/web").PlainText(), "!Resolved")
				steps[1]()
				w.thread(w.only("Resolved.*Pending"), "Also", "Resolved")
			})
		})
	}
}

func TestAnOldAlertDoesNotBuryANewProblem(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 2, "n1")
		w.notify(w.podAlert("CPUThrottlingHigh", "web", "severity=info"))
		w.says(w.thread(w.only("finds nothing wrong with Pod shop/web")), "CPUThrottlingHigh", "severity=info", "!Fix", "!kubectl")
		w.pass(time.Hour)
		w.crash("web", true)
		w.pass(time.Minute)
		w.channel(alerts, "CPUThrottlingHigh", "crash-looping")
	})
}

func TestThirtyPodsFromAPairOfAlertmanagersAreOneThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 30, "n1")
		var all, ends []promAlert
		for _, replica := range []string{"0", "1"} {
			for _, pod := range w.podsOf("web") {
				all = append(all, w.promAlert("HighLatency", "namespace=shop prometheus_replica="+replica+" pod="+pod.Name))
			}
			w.notify(all...)
		}
		w.thread(w.only("Deployment shop/web: HighLatency, 30 alerts"))
		// The alerts outlast their pods, and the process that saw those.
		w.scaleToZero("web")
		w.start()
		for _, a := range all {
			ends = append(ends, w.ended(a))
		}
		w.notify(ends[:59]...)
		w.says(w.only("HighLatency").PlainText(), "!Resolved")
		w.notify(ends...)
		w.notify(all...) // late
		w.notify(ends...)
		w.pass(20 * time.Minute)
		w.says(w.slack.Replies(w.only("Resolved.*HighLatency"))[1].PlainText(), "!Worse")
	})
}

func TestAlertsThatMakeNoThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		outOfOrder := w.promAlert("TargetDown", "job=db")
		w.notify(w.ended(outOfOrder))
		w.notify(outOfOrder, w.promAlert("Watchdog", "severity=none"), w.promAlert("InfoInhibitor", "namespace=shop severity=none"),
			w.promAlert("PodPending", "source=k8sdiag namespace=shop workload=web"))
		w.pass(5 * time.Minute)
		w.channel(alerts)
	})
}

func TestAnAlertThatFiresAgainReopensItsThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		first := w.promAlert("TargetDown", "job=db")
		w.notify(first)
		end := w.ended(first)
		w.notify(end)
		w.notify(w.promAlert("TargetDown", "job=db"))
		w.notify(end) // late
		w.thread(w.channel(alerts, "TargetDown", "Back again")[0], "Resolved", "Back again")
	})
}

func TestAnAlertOfAnotherClusterIsNotExplainedFromOurs(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "clusters: [{name: prod}, {name: test}]", "prod", "test")
		w.start()
		own := w.broken("web")
		w.notify(w.podAlert("KubePodNotReady", "web", "cluster=staging"))
		w.notify(w.podAlert("KubePodNotReady", "web", ""))
		w.notify(w.podAlert("KubePodNotReady", "web", "cluster=test"))
		w.notify(w.podAlert("KubePodNotReady", "web", "cluster=Prod"))
		posted := w.channel(alerts, "Pending", "(?s)no cluster named staging.*cluster staging", "no label cluster", "(?s)was not found.*cluster test")
		w.says(posted[1].PlainText()+w.thread(posted[1]), "!prod", "!taint", "!Diagnose again")
		w.thread(own, "Also")
		w.slack.Click(ann, posted[1], "silence_1h")
		w.pass(time.Second)
		w.says(w.slack.Messages(alerts)[1].PlainText(), "Silenced by", "cluster=staging")
	})
}

func TestTheOneUnnamedClusterTakesAnyClusterLabel(t *testing.T) {
	inWorld(t, "", func(w *world) {
		own := w.broken("web")
		w.notify(w.podAlert("KubePodNotReady", "web", "cluster=eu-1"))
		w.only("Pending")
		w.thread(own, "Also")
	})
}

func TestAlertsFollowRoutesSilencesRulesAndTheStormBudget(t *testing.T) {
	settings := `routes: [{match: alertname=DiskFull label.team=db, channel: "#ops"}]
storm: {threads: 2}
rules: [{id: slow, signal: alertmanager, when: 'alertname == "Slow"', verdict: digest}]`
	inWorld(t, settings, func(w *world) {
		w.slack.Ask("silence 1h alertname=Noisy")
		before := len(w.slack.Messages(alerts))
		w.notify(w.promAlert("DiskFull", "team=db severity=page"), w.promAlert("Noisy", ""), w.promAlert("Slow", ""))
		w.channel("ops", "(?s)DiskFull.*critical")
		w.expect("the channel", w.slack.Messages(alerts)[before:], nil)
		w.notify(w.promAlert("A", ""), w.promAlert("B", ""), w.promAlert("C", ""), w.promAlert("D", ""))
		if posted := w.slack.Messages(alerts)[before:]; len(posted) != 3 {
			w.Errorf("got %d messages, want two threads and a summary", len(posted))
		}
	})
}

func TestAConfinedChannelLearnsNothingOfOtherNamespacesFromAnAlert(t *testing.T) {
	settings := `routes: [{match: rule=alertmanager, channel: "#shop"}]
access: {channels: [{channel: "#shop", namespaces: [shop]}]}`
	inWorld(t, settings, func(w *world) {
		w.deploy("shop", "web", 1, "n1")
		w.deploy("bank", "ledger", 1, "n1")
		scraped := w.promAlert("Mismatch", "exported_namespace=shop deployment=web namespace=bank pod=ledger-exporter service=vault")
		scraped.Annotations = map[string]string{"summary": "ledger-exporter says so", "description": "web has too few pods"}
		scraped.GeneratorURL = "http://prometheus.bank:9090/graph"
		w.notify(scraped, w.podAlert("Slow", "ledger", ""))
		message := w.channel("shop", "Deployment shop/web: Mismatch")[0]
		w.says(message.PlainText()+w.thread(message)+fmt.Sprint(message.Controls()), "too few pods", "left out", "!bank", "!ledger", "!vault")
		w.only("bank/ledger: Slow")
	})
}

func TestAnAlertThatAFollowerTookOutlastsTheLeaderAndTheStore(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := prepare(t, "", "prod")
		w.start()
		connection := faultystore.New(w.store)
		follower, stopFollower := w.startReplica(connection)
		defer stopFollower()
		alert := w.promAlert("TargetDown", "job=db")
		connection.Down.Store(true)
		if status := w.postAlerts(follower, alert); status != http.StatusServiceUnavailable {
			w.Errorf("without the store, the webhook answers %d", status)
		}
		connection.Down.Store(false)
		if status := w.postAlerts(follower, alert); status != http.StatusOK {
			w.Errorf("the follower answers %d", status)
		}
		w.pass(20 * time.Second)
		w.only("TargetDown")

		w.stop()
		w.bot = follower
		w.pass(time.Minute)
		w.thread(w.only("TargetDown"))
		w.notify(w.ended(alert))
		w.thread(w.only("Resolved"), "Resolved")
	})
}

func TestWithoutATokenThereIsNoWebhook(t *testing.T) {
	cfg, err := config.Load("")
	if err != nil {
		t.Fatal(err)
	}
	w := &world{T: t}
	if status := w.postAlerts(app.New(app.Options{Config: cfg, Store: store.NewMemory(), Now: time.Now})); status != http.StatusNotFound {
		t.Errorf("the webhook answers %d", status)
	}
}
