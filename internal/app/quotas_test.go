package app_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *cluster) limitServices(used, hard string) {
	c.put(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "team"}, Status: corev1.ResourceQuotaStatus{
		Used: corev1.ResourceList{corev1.ResourceServices: resource.MustParse(used)}, Hard: corev1.ResourceList{corev1.ResourceServices: resource.MustParse(hard)},
	}})
}

func TestAFullQuotaAlertsOnlyOnceAServiceIsMissed(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 1, "n1")
		w.expose("shop", "web")
		w.limitServices("1", "1")
		web := w.objects["*v1.Deployment shop/web"].(*appsv1.Deployment)
		web.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "ORDERS_ADDR", Value: "orders:443"}}
		w.put(web)
		w.pass(time.Hour)
		w.channel(alerts)

		w.deploy("shop", "orders", 1, "n1")
		w.pass(5 * time.Minute)
		w.says(w.oneThread("ResourceQuota shop/team.*Service orders does not exist.*1 of 1 used"), `"services":"2"`)
		w.limitServices("2", "2")
		w.expose("shop", "orders")
		w.pass(10 * time.Minute)
		w.only("Resolved")
	})
}
