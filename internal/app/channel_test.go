package app_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *cluster) setPressure(name string, on bool) {
	node := c.node(name)
	node.Status.Conditions = node.Status.Conditions[:1]
	if on {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(c.at())})
	}
	c.put(node)
}

func TestANodeThatDiesAfterOtherTroubleIsHeard(t *testing.T) {
	for name, c := range map[string]struct {
		trouble func(*world)
		record  string
	}{
		"resolved pressure": {func(w *world) {
			w.setPressure("n1", true)
			w.pass(2 * time.Minute)
			w.setPressure("n1", false)
		}, "Resolved.*Node n1: under pressure"},
		"lasting pressure": {func(w *world) { w.setPressure("n1", true) }, `^\[warning.*Node n1: under pressure`},
		"an eviction": {func(w *world) {
			w.deploy("shop", "web", 2, "n1")
			w.evict("n1", "DeletionByTaintManager")
			w.pass(30 * time.Second)
			w.scaleToZero("web")
			w.pass(11 * time.Minute)
		}, "Resolved.*evicted from n1"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				c.trouble(w)
				w.pass(5 * time.Minute)
				w.setReady("n1", corev1.ConditionUnknown)
				w.pass(46 * time.Second)
				w.channel(alerts, c.record, `^\[critical.*Node n1: not ready`)
			})
		})
	}
}

func TestAnotherProblemOfAWorkloadLeavesTheResolvedMessageAlone(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.broken("web")
		w.fix("web")
		w.pass(time.Minute)
		w.crash("web", true)
		w.pass(time.Minute)
		w.channel(alerts, "Resolved.*Pending", "crash-looping")
	})
}

func TestAProblemThatKeepsReturningIsSaidOnceUnlessItStays(t *testing.T) {
	inWorld(t, "", func(w *world) {
		for range 6 {
			w.setPressure("n1", true)
			w.pass(time.Minute)
			w.setPressure("n1", false)
			w.pass(time.Minute)
		}
		w.channel(alerts, "Resolved", "Back again.*only its thread will say so")
		w.start()
		w.setPressure("n1", true)
		w.pass(4 * time.Minute)
		w.channel(alerts, "under pressure", "Back again")
		w.pass(2 * time.Hour)
		w.channel(alerts, "under pressure", "Back again", "This time it lasts")
	})
}

const escalation = `rules: [{id: overdue, signal: pod-pending, when: age > duration("10m"), verdict: alert, severity: critical}]` + "\n"

func TestAnEscalationInOneChannelIsBroadcast(t *testing.T) {
	inWorld(t, escalation, func(w *world) {
		w.broken("web")
		w.pass(time.Hour)
		w.channel(alerts, `^\[critical.*rule overdue`, "Worse, now critical")
	})
}

func TestAnEscalationToAnotherChannelSaysWhere(t *testing.T) {
	inWorld(t, escalation+"routes: [{match: rule=overdue, channel: '#ops'}]", func(w *world) {
		alert := w.broken("web")
		w.pass(10 * time.Minute)
		w.channel("ops", `^\[critical.*shop/web`)
		w.says(w.only("Moved.*in #ops, under rule overdue").PlainText(), "!Resolved", "!resolved", "!✅")
		w.thread(alert, "^➡️ Moved.*#ops")
	})
}

func TestASilenceOnPendingPodsDoesNotMuteTheirFailedJob(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.slack.Ask("silence 2h rule=pod-pending")
		spec := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, NodeSelector: map[string]string{"pool": "gpu"}, Containers: []corev1.Container{{Name: "main", Image: "train"}}}
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "train"}, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: spec}}}
		w.put(job)
		owner := metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID, Controller: new(true)}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "train-abcde", OwnerReferences: []metav1.OwnerReference{owner}}, Spec: spec}
		pod.Status.Phase = corev1.PodPending
		w.put(pod)
		w.pass(5 * time.Minute)
		w.channel(alerts)
		job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: "True", Reason: "DeadlineExceeded", LastTransitionTime: metav1.NewTime(w.now())}}
		w.put(job)
		w.pass(time.Minute)
		w.only("Job shop/train: failed.*workload-job-failed")
	})
}

// lack leaves a Deployment's pods unable to start, for that reason and message.
func (c *cluster) lack(app, reason, message string) {
	for _, pod := range c.podsOf(app) {
		pod.Status.Phase = corev1.PodPending
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}}}
		c.setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: "False"})
		c.put(pod)
	}
}

func (w *world) lackSecret(namespace, app, secret string) {
	w.deploy(namespace, app, 2, "n1")
	w.lack(app, "CreateContainerConfigError", fmt.Sprintf("secret %q not found", secret))
}

func TestThirtyWorkloadsWithOneCulpritAreOneThread(t *testing.T) {
	for culprit, fail := range map[string]func(w *world, namespace, app string){
		"Secret db-credentials is missing in bank and shop": func(w *world, namespace, app string) { w.lackSecret(namespace, app, "db-credentials") },
		"pulls from docker.io fail, as the registry is down": func(w *world, namespace, app string) {
			w.deploy(namespace, app, 2, "n1")
			w.lack(app, "ErrImagePull", `failed to pull and unpack image "docker.io/library/`+app+`:latest": unexpected status from HEAD request to https://registry-1.docker.io/v2/library/`+app+`/manifests/latest: 503 Service Unavailable`)
		},
	} {
		t.Run(culprit, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				for i := range 30 {
					fail(w, []string{"shop", "bank"}[i%2], fmt.Sprintf("app%02d", i))
					w.pass(2 * time.Second)
				}
				w.pass(5 * time.Minute)
				w.start()
				w.pass(20 * time.Minute)
				alert := w.only("30 workloads cannot start: " + culprit)
				evidence := w.slack.Replies(alert)[0].PlainText()
				for i := range 30 {
					w.says(evidence, fmt.Sprintf("/app%02d", i))
				}
				w.says(evidence, "!Also possible")
				for i := range 30 {
					w.fix(fmt.Sprintf("app%02d", i))
					w.pass(2 * time.Second)
				}
				w.only("Resolved: 30 workloads")
			})
		})
	}
}

func TestCulpritsKeepToTheirNamesChannelsAndSilences(t *testing.T) {
	inWorld(t, "routes: [{match: namespace=bank, channel: '#ops'}]", func(w *world) {
		w.slack.Ask("silence 20m workload=muted")
		for _, app := range []string{"a", "b", "muted"} {
			w.lackSecret("shop", app, "db")
		}
		w.lackSecret("bank", "c", "db")
		w.pass(time.Minute)
		w.lackSecret("shop", "d", "tls")
		w.pass(5 * time.Minute)
		alert := w.channel(alerts, "2 workloads cannot start: Secret db is missing in shop", "shop/d.*tls")[0]
		w.channel("ops", "bank/c.*db")

		w.pass(20 * time.Minute)
		w.channel(alerts, "3 workloads", "tls")
		w.slack.Click(ann, alert, "silence_1h")
		w.lackSecret("shop", "e", "db")
		w.pass(10 * time.Minute)
		w.channel(alerts, "4 workloads.*Silenced", "tls")
		w.says(w.channel("ops", "bank/c")[0].PlainText(), "!Silenced")
	})
}

func TestThePodsOfANodeThatReturnsGetTimeToBecomeReady(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.deploy("shop", "web", 1, "n1")
		w.setReady("n1", corev1.ConditionUnknown)
		pod := w.podsOf("web")[0]
		pod.Status.ContainerStatuses[0].Ready = false
		w.setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: "False"})
		w.put(pod)
		w.pass(20 * time.Minute)
		w.setReady("n1", corev1.ConditionTrue)
		w.pass(time.Minute)
		w.only("Resolved.*Node n1")
		w.pass(10 * time.Minute)
		w.channel(alerts, "Node n1", "shop/web.*not ready")
	})
}
