package app_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// call gives a Deployment of shop, and its pods, an address in their env.
func (c *cluster) call(app, address string) {
	env := []corev1.EnvVar{{Name: "DB_ADDR", Value: address}}
	deployment, set := c.objects["*v1.Deployment shop/"+app].(*appsv1.Deployment), c.objects["*v1.ReplicaSet shop/"+app+"-rs"].(*appsv1.ReplicaSet)
	deployment.Spec.Template.Spec.Containers[0].Env, set.Spec.Template.Spec.Containers[0].Env = env, env
	c.put(deployment)
	c.put(set)
	for _, pod := range c.podsOf(app) {
		pod.Spec.Containers[0].Env = env
		c.put(pod)
	}
}

func (c *cluster) resize(app string, replicas int32) {
	deployment, set := c.objects["*v1.Deployment shop/"+app].(*appsv1.Deployment), c.objects["*v1.ReplicaSet shop/"+app+"-rs"].(*appsv1.ReplicaSet)
	deployment.Spec.Replicas, set.Spec.Replicas = &replicas, &replicas
	c.put(deployment)
	c.put(set)
	c.scaleToZero(app)
	c.deploy("shop", app, replicas, "n1")
}

func (c *cluster) selectBy(service, app string) {
	c.put(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: service}, Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": app}, Ports: []corev1.ServicePort{{Port: 443}},
	}})
}

func (c *cluster) routeTo(service string) {
	backend := &networkingv1.IngressServiceBackend{Name: service, Port: networkingv1.ServiceBackendPort{Number: 443}}
	c.put(&networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "front"},
		Spec:       networkingv1.IngressSpec{DefaultBackend: &networkingv1.IngressBackend{Service: backend}},
	})
}

// install makes an Ingress, a web that calls orders, and orders, a minute apart and each before what it needs.
func (w *world) install() {
	for _, step := range []func(){
		func() { w.routeTo("web") },
		func() { w.expose("shop", "web"); w.deploy("shop", "web", 2, "n1"); w.call("web", "orders:443") },
		func() { w.deploy("shop", "orders", 1, "n1") },
		func() { w.expose("shop", "orders") },
	} {
		step()
		w.pass(time.Minute)
	}
}

func TestABrokenPathIsOneThreadUntilItIsMended(t *testing.T) {
	for name, c := range map[string]struct {
		fail, mend func(*world)
		title, fix string
	}{
		"a selector": {
			func(w *world) { w.selectBy("orders", "ordres") }, func(w *world) { w.selectBy("orders", "orders") },
			"Service shop/orders: selects no pod", "patch service orders",
		},
		"zero replicas": {
			func(w *world) { w.resize("orders", 0) }, func(w *world) { w.resize("orders", 1) },
			"Deployment shop/orders: scaled to zero", "scale deployment/orders --replicas=1",
		},
		"an Ingress": {
			func(w *world) { w.routeTo("webb") }, func(w *world) { w.routeTo("web") },
			"Ingress shop/front: backend missing", "patch ingress front",
		},
		"an address": {
			func(w *world) { w.call("web", "orders:80") }, func(w *world) { w.call("web", "orders:443") },
			"Deployment shop/web: wrong address", "DB_ADDR=orders:443",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				w.install()
				c.fail(w)
				w.pass(5 * time.Second)
				w.says(w.slack.Ask("scan"), c.fix)
				w.channel(alerts)
				w.pass(6 * time.Minute)
				w.says(w.oneThread(c.title), c.fix)
				w.start()
				w.pass(6 * time.Minute)
				w.says(w.only(c.title).PlainText(), "!Resolved")
				c.mend(w)
				w.pass(5 * time.Minute)
				w.oneThread("Resolved")
			})
		})
	}
}

func TestPodsThatFailOnABrokenServiceShareItsThread(t *testing.T) {
	for title, fail := range map[string]func(*world){
		"Service shop/orders: selects no pod":    func(w *world) { w.selectBy("orders", "ordres") },
		"Deployment shop/orders: scaled to zero": func(w *world) { w.resize("orders", 0) },
	} {
		t.Run(title, func(t *testing.T) {
			withLogs(t, "", func(w *world, _ func() string) {
				w.install()
				w.serveLog("FATAL dial tcp orders:443: connect: connection refused")
				fail(w)
				for range 3 {
					w.crash("web", true)
					w.pass(2 * time.Minute)
				}
				w.oneThread(title + ".*, so 1 workload is crash-looping")
			})
		})
	}
}

func TestTheOrdinaryLifeOfServicesIsQuiet(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.install()
		w.expose("shop", "unused")
		w.deploy("shop", "reports", 1, "n1")
		w.expose("shop", "reports")
		w.call("reports", "optional-cache:6379")
		w.replace("orders", "n2")
		w.resize("orders", 0)
		w.pass(2 * time.Minute)
		w.resize("orders", 1)
		w.pass(6 * time.Minute)

		w.resize("reports", 0)
		w.pass(6 * time.Minute)
		w.says(w.slack.Ask("digest"), "service-stopped")

		w.resize("web", 0)
		w.resize("orders", 0)
		w.pass(6 * time.Minute)
		w.channel(alerts)
	})
}

func TestAnAppAtZeroBehindALoadBalancerIsAnOutage(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 2, "n1")
		w.expose("shop", "web")
		service := w.objects["*v1.Service shop/web"].(*corev1.Service)
		service.Spec.Type = corev1.ServiceTypeLoadBalancer
		w.put(service)
		w.pass(time.Minute)
		w.resize("web", 0)
		w.pass(5 * time.Minute)
		w.oneThread(`^\[critical.*scaled to zero`)
		w.skip(2 * time.Hour)
		w.says(w.only("scaled to zero").PlainText(), "!Resolved")
	})
}

func TestAWebhookWhoseServiceSelectsNothingIsOneThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("bank", "gate", 1, "n1")
		w.expose("bank", "gate")
		w.guard("policy", "pods")
		w.pass(5 * time.Minute)
		service := w.objects["*v1.Service bank/gate"].(*corev1.Service)
		service.Spec.Selector = map[string]string{"app": "gaet"}
		w.put(service)
		w.pass(10 * time.Minute)
		w.says(w.oneThread("gate"), "patch service gate")
	})
}

func TestAWebhookWithoutPodsIsNotAlsoABrokenService(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.expose("bank", "gate")
		w.guard("policy", "widgets")
		w.pass(10 * time.Minute)
		w.oneThread(`^\[warning.*its webhook has no backend`)
	})
}
