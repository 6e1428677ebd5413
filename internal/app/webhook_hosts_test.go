package app_test

import (
	"net/http"
	"path/filepath"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/config"
	"k8sdiag/internal/state/store"
)

func TestAnAlertAboutAClaimIsToldInTheThreadOfItsWorkload(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.put(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv"}})
		w.put(&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "data", Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "pv"}, Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
		})
		w.deploy("shop", "web", 1, "n1")
		w.podsOf("web")[0].Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		w.crash("web", true)
		w.pass(10 * time.Minute)
		w.notify(w.promAlert("KubePersistentVolumeFillingUp", "namespace=shop persistentvolumeclaim=data node=n1 job=kubelet"))
		w.thread(w.only("crash-looping"), "Also: PersistentVolumeClaim shop/data: KubePersistentVolumeFillingUp.*exits with code 1")
	})
}

func TestACriticalAlertIsHeardAboveAWarningOfOurs(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.broken("web")
		w.notify(w.podAlert("CheckoutDown", "web", "severity=critical"))
		w.pass(time.Hour)
		w.channel(alerts, "Pending", "Worse: Deployment shop/web: CheckoutDown")

		w.slack.Click(ann, w.broken("cart"), "silence_1h")
		before := len(w.slack.Messages(alerts))
		w.notify(w.podAlert("KubePodNotReady", "cart", ""), w.podAlert("CartDown", "cart", "severity=critical"))
		w.expect("the channel", w.slack.Messages(alerts)[before:], []string{"shop/cart: CartDown"})
	})
}

func TestAnAlertRoutedElsewhereDoesNotMoveOurThread(t *testing.T) {
	inWorld(t, `routes: [{match: rule=alertmanager, channel: "#ops"}]`, func(w *world) {
		own := w.broken("web")
		w.notify(w.promAlert("Mismatch", "namespace=shop deployment=web"))
		w.mendWeb()
		w.pass(time.Minute)
		w.deploy("shop", "web", 4, unschedulable)
		w.pass(4 * time.Minute)
		w.mendWeb()
		w.pass(time.Minute)
		w.thread(own, "Also", "Resolved", "Back again", "Resolved")
		w.channel("ops")
	})
}

func TestTwoAlertsAndARecurringProblemShareAThreadForOneFault(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 2, unschedulable)
		w.notify(w.podAlert("KubePodNotReady", "web", ""), w.promAlert("Mismatch", "namespace=shop deployment=web"))
		w.pass(time.Hour)
		w.mendWeb()
		w.pass(5 * time.Minute)
		w.says(w.only("shop/web").PlainText(), "no longer finds this fault")
		w.deploy("shop", "web", 3, unschedulable)
		w.pass(5 * time.Minute)
		w.only("1 pod Pending")
	})
}

func TestAnAlertAboutAPodThatIsGoneGoesByItsWorkload(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 1, "n1")
		w.notify(w.promAlert("OOMKilled", "namespace=shop pod=web-rs-x2k4p"))
		w.only("nothing wrong with Deployment shop/web.*Pod shop/web-rs-x2k4p was not found")
	})
}

func TestAnAlertOutlastsARestartOnTheEmbeddedStore(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w, path := prepare(t, "", "prod"), filepath.Join(t.TempDir(), "state.db")
		open := func() {
			var err error
			w.store, err = store.Open(t.Context(), "", path, w.log)
			w.must(err)
			w.start()
		}
		closeStore := func() {
			w.stop()
			w.must(w.store.Close())
		}
		open()
		if status := w.postAlerts(w.bot, w.promAlert("TargetDown", "job=db")); status != http.StatusOK {
			t.Errorf("the webhook answers %d", status)
		}
		closeStore()
		open()
		defer closeStore()
		w.pass(time.Minute)
		w.thread(w.only("TargetDown"))
	})
}

func TestAnAlertIsHeardWhileItsClusterCannotBeRead(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := onAPIServer(t)
		w.deploy("shop", "web", 1, unschedulable)
		w.server.Refuse(http.StatusServiceUnavailable, "/")
		w.start()
		alert := w.podAlert("KubePodNotReady", "web", "")
		w.notify(alert)
		w.pass(2 * time.Minute)
		w.channel(alerts, "(?s)KubePodNotReady.*cannot read the cluster", "cannot be followed")
		w.server.Intercept(nil)
		w.pass(10 * time.Minute)
		w.channel(alerts, "Deployment shop/web: 1 pod Pending", "Resolved.*cannot be followed")
	})
}

func TestOurWarningIsHeardAboveAnAlertForInformation(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 1, unschedulable)
		w.notify(w.podAlert("PodWaits", "web", "severity=info"))
		w.pass(time.Hour)
		w.thread(w.channel(alerts, "1 pod Pending", "Worse, now warning")[0], "Worse, now warning")
	})
}

func TestACriticalAlertIsNotBuriedInASummary(t *testing.T) {
	inWorld(t, "storm: {threads: 1}", func(w *world) {
		w.broken("cart")
		w.broken("web")
		w.notify(w.podAlert("KubePodNotReady", "web", ""), w.podAlert("CheckoutDown", "web", "severity=critical"))
		w.channel(alerts, "shop/cart", "1 more incident", `^\[critical.*shop/web: CheckoutDown`)
	})
}

func TestAnAlertStandsForOurPageOnlyIfItToldOfThatProblem(t *testing.T) {
	t.Run("it did", func(t *testing.T) {
		withPagers(t, "", func(w *world, first, _ *pager) {
			w.deploy("shop", "web", 1, unschedulable)
			w.notify(w.podAlert("KubePodNotReady", "web", ""))
			w.pass(time.Hour)
			w.only("1 pod Pending")
			first.saw()
		})
	})
	t.Run("it was for information", func(t *testing.T) {
		withPagers(t, "", func(w *world, first, _ *pager) {
			w.deploy("shop", "web", 1, unschedulable)
			w.notify(w.podAlert("PodWaits", "web", "severity=info"))
			w.pass(4 * time.Minute)
			first.saw("fires.*pod-pending")
		})
	})
	t.Run("the problem began later", func(t *testing.T) {
		withPagers(t, "", func(w *world, first, _ *pager) {
			w.notify(w.promAlert("NodeClockSkew", "node=n1 severity=critical"))
			w.pass(5 * time.Minute)
			w.setReady("n1", corev1.ConditionUnknown)
			w.pass(2 * time.Minute)
			first.saw("fires.*node-not-ready")
		})
	})
}

func TestTheNodesThatADaemonSetLeavesOutDoNotExplainAnAlert(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.release("logs", "/var/log", 1, "n1", "n2", "n3")
		set := w.objects["*v1.DaemonSet kube-system/logs"].(*appsv1.DaemonSet)
		set.Status.NumberReady, set.Status.NumberAvailable = 3, 3
		w.put(set)
		w.notify(w.podAlert("CPUThrottlingHigh", "logs", ""), w.promAlert("KubeDaemonSetRolloutStuck", "namespace=kube-system daemonset=logs"))
		for _, message := range w.channel(alerts, "finds nothing wrong", "finds nothing wrong") {
			w.says(w.thread(message), "!tolerat")
		}
	})
}

func TestWithoutSlackAnAlertIsPrintedOnce(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.secrets = &config.Secrets{AlertmanagerToken: config.NewSecret(webhookToken)}
		w.start()
		alert := w.promAlert("TargetDown", "job=db")
		alert.Annotations = map[string]string{"summary": "A target is down."}
		w.notify(alert)
		w.stop()
		w.says(w.printed.String(), "found nothing to explain", "TargetDown job=db", "!Also (")
	})
}
