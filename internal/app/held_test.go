package app_test

import (
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// guard makes a webhook that fails closed, behind the Service bank/gate.
func (c *cluster) guard(name, resource string) *admissionv1.ValidatingWebhookConfiguration {
	configuration := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name:         name + ".example.com",
		ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "bank", Name: "gate"}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.OperationAll}, Rule: admissionv1.Rule{APIGroups: []string{"*"}, Resources: []string{resource}},
		}},
	}}}
	c.put(configuration)
	return configuration
}

// hold deletes an object that a finalizer keeps.
func (c *cluster) hold(o object, finalizer string) {
	o.SetDeletionTimestamp(new(metav1.NewTime(c.at())))
	o.SetFinalizers([]string{finalizer})
	c.put(o)
}

func TestAWebhookWithNoServiceIsHeardBeforeItsVictims(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "batch", 1, "n1")
		w.guard("other", "widgets")
		w.guard("policy", "pods")
		w.pass(90 * time.Second)
		w.channel(alerts)
		w.says(w.slack.Ask("scan"), "Service bank/gate does not exist")
		w.pass(time.Minute)
		w.says(w.thread(w.only(`^\[critical.*policy: its webhook has no backend`)), "patch validatingwebhookconfiguration/policy", "patch validatingwebhookconfiguration/other")

		w.refuse(webhookDown, "a", "b")
		w.hold(w.podsOf("batch")[0], "example.com/sweep")
		w.pass(12 * time.Minute)
		w.oneThread("policy: its webhook has no backend, so 1 pod and 2 workloads are affected")
		w.says(w.slack.Ask("scan"), "so 1 pod and 2 workloads are affected", "!results")
	})
}

func TestAWebhookThatBlocksItsOwnPodsIsOneThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("bank", "gate", 1, "n1")
		w.expose("bank", "gate")
		policy := w.guard("policy", "pods")
		w.pass(5 * time.Minute)
		w.channel(alerts)
		w.scaleToZero("gate")
		set := w.objects["*v1.ReplicaSet bank/gate-rs"].(*appsv1.ReplicaSet)
		set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: "True", Message: webhookDown, LastTransitionTime: metav1.NewTime(w.now())}}
		w.put(set)
		w.pass(5 * time.Minute)
		w.says(w.oneThread("its webhook has no backend.*cannot recover alone"), `"name":"policy.example.com","failurePolicy":"Ignore"`)

		policy.Webhooks[0].FailurePolicy = new(admissionv1.Ignore)
		w.put(policy)
		w.pass(time.Minute)
		w.says(w.oneThread("is now Ignore"), "annotate deployment/gate", "!cannot recover alone")

		set.Status.Conditions = nil
		w.put(set)
		w.deploy("bank", "gate", 1, "n1")
		w.pass(3 * time.Minute)
		w.oneThread("Resolved")
	})
}

func TestAWebhookThatIsInstalledAndRemovedIsQuiet(t *testing.T) {
	inWorld(t, "", func(w *world) {
		configuration := w.guard("policy", "widgets")
		w.pass(40 * time.Second)
		w.deploy("bank", "gate", 1, "n1")
		w.expose("bank", "gate")
		w.pass(5 * time.Minute)
		w.remove(w.objects["*v1.Service bank/gate"])
		w.pass(40 * time.Second)
		w.remove(configuration)
		w.pass(5 * time.Minute)
		w.channel(alerts)

		w.guard("leftover", "widgets")
		w.pass(3 * time.Minute)
		w.only(`^\[warning.*leftover`)
	})
}

func TestPodsThatOneFinalizerHoldsAreOneThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "slow", 1, "n1")
		w.hold(w.podsOf("slow")[0], "example.com/sweep")
		w.pass(8 * time.Minute)
		w.scaleToZero("slow")
		w.channel(alerts)

		w.deploy("shop", "web", 3, "n1")
		for _, pod := range w.podsOf("web") {
			w.hold(pod, "example.com/sweep")
		}
		w.pass(6 * time.Minute)
		w.says(w.slack.Ask("scan"), "stuck Terminating", "example.com/sweep", "!results")
		w.pass(5 * time.Minute)
		w.says(w.thread(w.only(`3 pods \(shop/web.*stuck Terminating.*example.com/sweep`)), "last resort")
		w.start()
		w.pass(time.Minute)
		w.scaleToZero("web")
		w.pass(3 * time.Minute)
		w.only("Resolved: 3 pods")
	})
}

func TestNamespacesThatWaitForOneAPIAreOneThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		var namespaces []*corev1.Namespace
		for _, name := range []string{"pr-1", "pr-2"} {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, DeletionTimestamp: new(metav1.NewTime(w.now()))}}
			namespace.Status.Conditions = []corev1.NamespaceCondition{{
				Type: corev1.NamespaceDeletionDiscoveryFailure, Status: "True",
				Message: "Discovery failed for some groups, 1 failing: unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: the server is currently unable to handle the request",
			}}
			w.put(namespace)
			namespaces = append(namespaces, namespace)
		}
		w.pass(11 * time.Minute)
		alert := w.only(`2 namespaces \(pr-1 and pr-2\): stuck Terminating.*v1beta1.metrics.k8s.io`)
		w.says(w.slack.Ask("scan"), "2 namespaces are stuck Terminating: APIService v1beta1.metrics.k8s.io is unavailable")
		w.slack.Click(ann, alert, "silence_1h")
		w.pass(time.Minute)
		w.only("Silenced")
		for _, namespace := range namespaces {
			w.remove(namespace)
		}
		w.pass(3 * time.Minute)
		w.only("Resolved: 2 namespaces")
	})
}

func TestAStatefulSetOnADeadNodeSharesTheNodesThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(2))}}
		w.put(set)
		for i, name := range []string{"db-0", "db-1"} {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, OwnerReferences: []metav1.OwnerReference{{Kind: "StatefulSet", Name: "db", UID: set.UID, Controller: new(true)}}}}
			w.run(pod, workers[i])
			w.put(pod)
		}
		w.deploy("shop", "web", 1, "n2")
		w.setReady("n2", corev1.ConditionUnknown)
		w.pass(5 * time.Minute)
		w.evict("n2", "DeletionByTaintManager")
		w.deploy("shop", "web", 2, "n1")
		w.pass(15 * time.Minute)
		alert := w.only("Node n2: not ready")
		var thread string
		for _, reply := range w.slack.Replies(alert) {
			thread += reply.PlainText()
		}
		w.says(thread, "Pod db-1 has been Terminating")
	})
}

// autoscale gives a Deployment in shop an autoscaler with one condition.
func (c *cluster) autoscale(app string, condition autoscalingv2.HorizontalPodAutoscalerCondition) {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: app}}
	if known, ok := c.objects[keyOf(hpa)].(*autoscalingv2.HorizontalPodAutoscaler); ok {
		hpa = known
	}
	condition.LastTransitionTime = metav1.NewTime(c.at())
	hpa.Spec = autoscalingv2.HorizontalPodAutoscalerSpec{MaxReplicas: 2, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: app}}
	hpa.Status = autoscalingv2.HorizontalPodAutoscalerStatus{CurrentReplicas: 2, Conditions: []autoscalingv2.HorizontalPodAutoscalerCondition{condition}}
	c.put(hpa)
}

func withoutMetrics(message string) autoscalingv2.HorizontalPodAutoscalerCondition {
	return autoscalingv2.HorizontalPodAutoscalerCondition{Type: autoscalingv2.ScalingActive, Status: "False", Reason: "FailedGetResourceMetric", Message: message}
}

var (
	scalingWell = autoscalingv2.HorizontalPodAutoscalerCondition{Type: autoscalingv2.ScalingActive, Status: "True"}
	atMaximum   = autoscalingv2.HorizontalPodAutoscalerCondition{Type: autoscalingv2.ScalingLimited, Status: "True", Reason: "TooManyReplicas"}
)

func TestAutoscalersWithoutTheMetricsAPIAreOneThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		for _, app := range fiveApps {
			w.deploy("shop", app, 2, "n1")
			w.autoscale(app, withoutMetrics("the server is currently unable to handle the request (get pods.metrics.k8s.io)"))
		}
		const title = "5 autoscalers cannot scale: the metrics API metrics.k8s.io does not answer"
		w.pass(3 * time.Minute)
		w.says(w.slack.Ask("scan"), title)
		w.channel(alerts)
		w.pass(8 * time.Minute)
		w.oneThread(title)
		for _, app := range fiveApps {
			w.autoscale(app, scalingWell)
		}
		w.pass(3 * time.Minute)
		w.oneThread("Resolved: 5 autoscalers")
	})
}

func TestAnAutoscalerIsHeardOnlyIfItStaysAtItsMaximum(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 2, "n1")
		w.autoscale("gone", autoscalingv2.HorizontalPodAutoscalerCondition{Type: autoscalingv2.AbleToScale, Status: "False", Reason: "FailedGetScale", Message: `deployments.apps "gone" not found`})
		for _, step := range []struct {
			state autoscalingv2.HorizontalPodAutoscalerCondition
			lasts time.Duration
		}{
			{withoutMetrics("no metrics returned from resource metrics API"), 2 * time.Minute},
			{atMaximum, 12 * time.Minute},
			{autoscalingv2.HorizontalPodAutoscalerCondition{Type: autoscalingv2.ScalingActive, Status: "False", Reason: "ScalingDisabled"}, time.Hour},
			{atMaximum, 14 * time.Minute},
		} {
			w.autoscale("web", step.state)
			w.pass(step.lasts)
			w.channel(alerts)
		}
		w.pass(2 * time.Minute)
		w.says(w.thread(w.only("shop/web: held at its maximum")), `"maxReplicas":4`)
		w.autoscale("web", scalingWell)
		w.pass(3 * time.Minute)
		w.says(w.only("Resolved").PlainText(), "!was deleted")
	})
}

func TestAWebhookThatIsScaledToZeroIsOneThread(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("bank", "gate", 1, "n1")
		w.expose("bank", "gate")
		w.guard("policy", "pods")
		w.pass(5 * time.Minute)
		server := w.objects["*v1.Deployment bank/gate"].(*appsv1.Deployment)
		server.Spec.Replicas = new(int32(0))
		w.put(server)
		w.scaleToZero("gate")
		w.refuse(webhookDown, "a", "b")
		w.pass(10 * time.Minute)
		w.says(w.oneThread("its webhook has no backend"), "scale deployment/gate --replicas=1")
		w.says(w.slack.Ask("scan"), "!results")
	})
}

func TestPodsGetTimeToGoWhenTheirNodeReturns(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 1, "n2")
		stranded := w.podsOf("web")[0]
		w.setReady("n2", corev1.ConditionUnknown)
		w.pass(5 * time.Minute)
		w.evict("n2", "DeletionByTaintManager")
		w.deploy("shop", "web", 2, "n1")
		w.pass(30 * time.Minute)
		w.setReady("n2", corev1.ConditionTrue)
		w.pass(3 * time.Minute)
		w.remove(stranded)
		w.pass(time.Minute)
		w.only("Resolved.*Node n2")
	})
}
