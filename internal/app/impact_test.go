package app_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// serve makes a Deployment with a Service, and lets it run for a while.
func (w *world) serve(namespace, app, service string, replicas int32, node string) {
	w.deploy(namespace, app, replicas, node)
	w.put(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: service}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": app}}})
	w.skip(time.Hour)
}

// skip moves the date on in one step.
func (w *world) skip(d time.Duration) {
	settle()
	w.clock.Store(new(w.now().Add(d)))
	settle()
}

func (c *cluster) setPodsReady(app string) {
	for _, pod := range c.podsOf(app) {
		pod.Status.ContainerStatuses[0].Ready = true
		c.setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: "True"})
		c.put(pod)
	}
}

const dnsDown = `Cluster DNS is down: Deployment kube-system/coredns has 0 of 2 pods ready \(2 pods crash-looping\)`

func TestClusterDNSIsCriticalAndSteadyThroughItsCrashes(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.serve("kube-system", "coredns", "kube-dns", 2, "n1")
		for round := range 4 {
			w.crash("coredns", true)
			w.pass(20 * time.Second)
			w.only(`^\[critical.*` + dnsDown)
			w.crash("coredns", false)
			w.setPodsReady("coredns")
			if round == 2 {
				w.start()
			}
			w.pass(5 * time.Second)
			w.thread(w.only(`^\[critical.*` + dnsDown))
		}
		w.says(w.askIn(alerts, "probes kube-system/deploy/coredns"), "Cluster DNS is down: Deployment coredns has 0 of 2 pods ready, and Service kube-dns has none.")
	})
}

func TestClusterDNSIsHeardDuringAStorm(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.serve("kube-system", "coredns", "kube-dns", 2, "n1")
		for i := range 20 {
			w.deploy("shop", fmt.Sprint("app", i), 1, unschedulable)
		}
		w.pass(4 * time.Minute)
		before := len(w.slack.Messages(alerts))
		w.crash("coredns", true)
		w.pass(20 * time.Second)
		w.expect("what the channel got since", w.slack.Messages(alerts)[before:], []string{dnsDown})
	})
}

func TestOnlyAWebhookThatFailsClosedIsAnOutage(t *testing.T) {
	inWorld(t, "", func(w *world) {
		for _, policy := range []admissionv1.FailurePolicyType{admissionv1.Fail, admissionv1.Ignore} {
			name := strings.ToLower(string(policy))
			w.put(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []admissionv1.ValidatingWebhook{{
				Name: name + ".example.com", FailurePolicy: &policy,
				ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "shop", Name: name}},
			}}})
			w.serve("shop", name, name, 1, unschedulable)
			w.pass(time.Minute)
		}
		w.channel(alerts, `^\[critical.*Webhook fail.example.com is down`, `^\[warning.*shop/ignore: 1 pod Pending, 0 of 1 ready; Service ignore has no ready pod`)
	})
}

func TestAWarningThatBecomesCriticalTakesTheCriticalRoute(t *testing.T) {
	inWorld(t, "routes: [{match: severity=critical, channel: '#ops'}]", func(w *world) {
		w.serve("shop", "web", "web", 2, "n1")
		old := w.podsOf("web")
		w.deploy("shop", "web", 3, unschedulable)
		w.pass(4 * time.Minute)
		w.only(`^\[warning.*shop/web: 1 pod Pending, 2 of 2 ready\n`)
		w.channel("ops")

		for _, pod := range old {
			w.remove(pod)
		}
		w.pass(20 * time.Second)
		w.only("Moved.*#ops")
		w.channel("ops", `^\[critical.*shop/web: 1 pod Pending, 0 of 2 ready; Service web has no ready pod`)
	})
}

func TestASeverityThatAUserSetStands(t *testing.T) {
	for rule, severity := range map[string]string{
		"{id: pod-crashing, keepFor: 1m}":                  "critical",
		"{id: pod-crashing, severity: warning}":            "warning",
		"{id: mine, signal: pod-crashing, verdict: alert}": "warning",
		`{id: pod-crashing, severity: info, criticalWhen: 'down && namespaceLabels.env == "prod" && nodeLabels["topology.kubernetes.io/zone"] == "zone-a"'}`: "critical",
		`{id: pod-crashing, severity: info, criticalWhen: 'namespaceLabels.env == "test"'}`:                                                                  "info",
	} {
		t.Run(rule, func(t *testing.T) {
			inWorld(t, "rules: ["+rule+"]", func(w *world) {
				w.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"env": "prod"}}})
				w.serve("shop", "web", "web", 2, "n1")
				w.crash("web", true)
				w.pass(20 * time.Second)
				w.only(`^\[` + severity + ".*2 pods crash-looping, 0 of 2 ready")
				w.says(w.askIn(alerts, "why shop/deploy/web"), "alerts as "+severity)
			})
		})
	}
}
