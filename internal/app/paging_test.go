package app_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
)

func TestAnIncidentIsOneAlertThroughRestartsOfEitherSide(t *testing.T) {
	withPagers(t, "routes: [{runbook: 'https://wiki.example/pending'}]", func(w *world, first, second *pager) {
		message := w.broken("web")
		alert := first.only()
		want := map[string]string{
			"alertname": "pod-pending", "rule": "pod-pending", "cluster": "prod", "severity": "warning", "namespace": "shop", "workload": "web",
			"source": "k8sdiag", "incident": alert.Labels["incident"],
		}
		if diff := cmp.Diff(want, alert.Labels); diff != "" {
			t.Error(diff)
		}
		w.says(alert.Annotations["summary"], "Deployment shop/web: 3 pods Pending")
		w.says(alert.Annotations["cause"], "is not tolerated")
		w.says(alert.Annotations["fix"], "Tolerate", "Disturbs: Restarts all 3", "\nkubectl -n shop patch")
		w.says(alert.Annotations["thread_url"], w.slack.Permalink(message))
		w.says(alert.Annotations["runbook_url"], "https://wiki.example/pending")

		w.stop()
		w.pass(20 * time.Minute)
		w.start()
		second.set(func() { clear(second.alerts) })
		w.pass(20 * time.Second)
		w.says(second.only().Annotations["thread_url"], w.slack.Permalink(message))
		w.deploy("shop", "web", 5, unschedulable)
		w.pass(3 * time.Hour)
		w.says(first.only().Annotations["summary"], "5 pods")

		w.fix("web")
		w.pass(time.Minute)
		first.saw("fires", "ends")
		second.saw("fires", "ends")
		w.pass(2 * time.Hour)
		if live := must(incident.NewArchive(w.store).Live(t.Context())); len(live) > 0 {
			t.Errorf("%d incidents were never closed", len(live))
		}
	})
}

func TestASilenceEndsTheAlertUntilItIsOver(t *testing.T) {
	withPagers(t, "", func(w *world, first, second *pager) {
		message := w.broken("web")
		before := first.only()
		second.set(func() { second.status = http.StatusBadGateway })
		w.slack.Click(ann, message, "silence_1h")
		w.pass(time.Second)
		first.saw("fires", "ends")
		w.start()
		w.pass(time.Minute)
		second.set(func() { second.status = 0 })
		w.pass(6 * time.Second)
		second.saw("fires", "ends")

		w.pass(time.Hour)
		second.saw("fires", "ends", "fires")
		if diff := cmp.Diff(before.Labels, second.only().Labels); diff != "" {
			t.Error(diff)
		}
	})
}

func TestWhatIsNotPostedDoesNotPage(t *testing.T) {
	withPagers(t, "maintenance: [{schedule: '0 6 * * *', duration: 30m, match: workload=planned}]\nrules: [{id: node-pressure, verdict: digest}]", func(w *world, first, _ *pager) {
		w.deploy("shop", "planned", 1, unschedulable)
		w.setPressure("n1", true)
		w.pass(20 * time.Minute)
		first.saw()
		w.pass(11 * time.Minute)
		first.saw("fires.*planned")
	})
}

func TestOnlyARiseToCriticalPagesAgain(t *testing.T) {
	withPagers(t, "", func(w *world, first, _ *pager) {
		w.deploy("shop", "web", 1, "n1")
		w.crash("web", true)
		w.deploy("shop", "web", 2, "n2")
		w.pass(2 * time.Minute)
		first.saw("fires.*node:n1.*severity:warning")
		w.crash("web", true)
		w.pass(10 * time.Minute)
		first.saw("fires.*warning", "ends.*warning", "fires.*namespace:shop rule.*critical")

		pod := w.podsOf("web")[0]
		w.run(pod, "n1")
		w.put(pod)
		w.pass(20 * time.Minute)
		w.expect("the channel", w.slack.Alerts(`^\[warning`), []string{"shop/web"})
		w.start()
		w.pass(time.Minute)
		first.saw("fires.*warning", "ends.*warning", "fires.*critical")
	})
}

func TestMatchersChooseWhatIsSentAndWhen(t *testing.T) {
	withPagers(t, "  match: [severity=critical, namespace=shop]\n"+escalation, func(w *world, first, _ *pager) {
		w.deploy("bank", "ledger", 1, unschedulable)
		w.broken("web")
		first.saw()
		w.pass(10 * time.Minute)
		first.saw("fires.*rule:overdue severity:critical.*web")
	})
}

func TestAProblemThatMovesToAnotherThreadKeepsItsAlert(t *testing.T) {
	const rule = `rules: [{id: overdue, signal: pod-pending, when: age > duration("10m"), verdict: alert, severity: %s}]` + "\nroutes: [{match: rule=overdue, channel: '#ops'}]"
	for severity, want := range map[string][]string{
		"warning":  {"fires.*pod-pending"},
		"critical": {"fires.*pod-pending", "ends.*pod-pending", "fires.*overdue.*critical"},
	} {
		t.Run(severity, func(t *testing.T) {
			withPagers(t, fmt.Sprintf(rule, severity), func(w *world, first, _ *pager) {
				w.broken("web")
				w.pass(4 * time.Minute)
				w.pass(4 * time.Minute)
				w.only("Moved")
				w.start()
				w.pass(2 * time.Hour)
				first.saw(want...)
				w.says(first.only().Annotations["thread_url"], w.slack.Permalink(w.channel("ops", "shop/web")[0]))
				w.fix("web")
				w.pass(2 * time.Minute)
				first.saw(append(want, "ends")...)
			})
		})
	}
}

func TestAlertsOfThreadsThatMergeLastAsLongAsTheCulprits(t *testing.T) {
	withPagers(t, "", func(w *world, first, _ *pager) {
		w.lackSecret("shop", "web", "tls")
		w.lackSecret("bank", "ledger", "db")
		w.pass(5 * time.Minute)
		first.saw("fires.*web", "fires.*ledger")
		w.lackSecret("shop", "cart", "db")
		w.pass(5 * time.Minute)
		w.lack("web", "CreateContainerConfigError", `secret "db" not found`)
		w.pass(10 * time.Minute)
		w.expect("the channel", w.slack.Alerts("3 workloads"), []string{"Secret db"})
		first.saw("fires.*web", "fires.*ledger")
		for _, app := range []string{"web", "ledger", "cart"} {
			w.fix(app)
		}
		w.pass(10 * time.Minute)
		first.saw("fires", "fires", "ends.*web", "ends.*ledger")
	})
}

func TestLabelsHoldWhatAllMembersShare(t *testing.T) {
	withPagers(t, "  match: namespace=bank", func(w *world, first, _ *pager) {
		w.lackSecret("shop", "web", "db")
		w.lackSecret("bank", "ledger", "db")
		w.pass(5 * time.Minute)
		w.says(fmt.Sprint(first.only().Labels), "node:n1", "!namespace", "!workload")
	})
}

func TestIncidentsThatLookAlikeEndOneByOne(t *testing.T) {
	withPagers(t, "", func(w *world, first, _ *pager) {
		var services []*corev1.Service
		for _, name := range []string{"web", "cart"} {
			w.deploy("shop", name, 1, "n1")
			services = append(services, &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
				Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": name + "x"}, Ports: []corev1.ServicePort{{Port: 80}}},
			})
			w.put(services[len(services)-1])
		}
		w.pass(20 * time.Minute)
		first.saw("fires", "fires")
		w.remove(services[0])
		w.pass(10 * time.Minute)
		w.says(first.only().Annotations["summary"], "shop/cart")
	})
}

func TestAProblemThatReturnsFiresAgain(t *testing.T) {
	withPagers(t, "", func(w *world, first, _ *pager) {
		for range 2 {
			w.setPressure("n1", true)
			w.pass(time.Minute)
			w.setPressure("n1", false)
			w.pass(time.Minute)
		}
		first.saw("fires", "ends", "fires", "ends")
		if len(first.alerts) != 1 {
			t.Errorf("it came back with other labels: %v", first.history)
		}
	})
}

func TestAWorkloadThatIsDownWithItsNodeMatchesToo(t *testing.T) {
	withPagers(t, "  match: namespace=shop", func(w *world, first, _ *pager) {
		w.deploy("shop", "web", 2, "n1")
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(5 * time.Minute)
		first.saw()
		w.evict("n1", "DeletionByTaintManager")
		w.deploy("shop", "web", 4, unschedulable)
		w.pass(5 * time.Minute)
		w.channel(alerts, "Node n1", "Worse")
		first.saw("fires.*node:n1 rule:node-not-ready")
	})
}

func TestNoReceiverWaitsForAnother(t *testing.T) {
	withPagers(t, "", func(w *world, first, second *pager) {
		first.set(func() { first.hangs = true })
		w.broken("web")
		second.saw("fires.*web")

		w.slack.SetDown(true)
		w.setReady("n1", corev1.ConditionUnknown)
		w.pass(46 * time.Second)
		second.saw("fires.*web", "fires.*n1")
		w.says(w.metrics(), fmt.Sprintf(`!errors_total{alertmanager=%q,class="unreachable"} 0`, first.url), fmt.Sprintf(`errors_total{alertmanager=%q,class="unreachable"} 0`, second.url))

		first.set(func() { first.hangs = false })
		w.slack.SetDown(false)
		w.fix("web")
		w.pass(2 * time.Minute)
		w.says(first.only().Annotations["thread_url"], w.slack.Permalink(w.slack.Alerts("Node n1")[0]))
	})
}

func TestAStormIsNotFolded(t *testing.T) {
	withPagers(t, "", func(w *world, first, _ *pager) {
		for i := range 100 {
			w.deploy("shop", fmt.Sprint("app", i), 1, unschedulable)
		}
		w.pass(3*time.Minute + 20*time.Second)
		first.saw(slices.Repeat([]string{"fires"}, 100)...)
	})
}

func TestItPagesWithoutSlack(t *testing.T) {
	withPagers(t, "", func(w *world, first, _ *pager) {
		w.secrets = &config.Secrets{}
		w.start()
		w.deploy("shop", "web", 1, unschedulable)
		w.pass(4 * time.Minute)
		w.says(fmt.Sprint(first.only().Annotations), "shop/web", "!thread_url")
		w.stop()
		w.says(w.printed.String(), "shop/web")
	})
}

func TestWhatPassedWhileNoAlertmanagerAnsweredFiresBriefly(t *testing.T) {
	withPagers(t, "", func(w *world, first, second *pager) {
		first.set(func() { first.status = http.StatusServiceUnavailable })
		second.set(func() { second.status = http.StatusUnauthorized })
		w.broken("web")
		w.slack.Click(ann, w.broken("muted"), "silence_1h")
		w.fix("web")
		w.fix("muted")
		w.pass(3 * time.Hour)
		w.start()
		first.set(func() { first.status = 0 })
		w.pass(45 * time.Second)
		w.says(first.only().Annotations["description"], "This ended at 2046-03-05 06:0")
		w.pass(30 * time.Second)
		first.saw("fires.*web", "ends.*web")
		second.set(func() { second.status = 0 })
		w.pass(time.Minute)
		second.saw()
	})
}

func TestAnAlertEndsInAnAlertmanagerWhoseClockIsBehind(t *testing.T) {
	withPagers(t, "", func(w *world, first, _ *pager) {
		first.set(func() { first.behind = 40 * time.Second })
		w.slack.Click(ann, w.broken("web"), "silence_1h")
		w.pass(time.Minute)
		first.saw("fires", "ends")
	})
}

func TestAlertmanagersAreAddedWithoutARestart(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.broken("gone")
		w.fix("gone")
		w.broken("web")
		added := w.startPager()
		w.bot.Reload(w.load("alertmanager: {urls: " + added.url + "}"))
		w.pass(2 * time.Second)
		added.saw("fires.*web")
	})
}
