package app_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// replace deletes a Deployment's pods, and makes as many on a node.
func (c *cluster) replace(app, node string) {
	replicas := len(c.podsOf(app))
	c.scaleToZero(app)
	c.deploy("shop", app, int32(replicas), node)
}

// drainAndSwitchOff moves a Deployment from one node to another.
func (w *world) drainAndSwitchOff(node, app, to string) {
	w.node(node).Spec.Unschedulable = true
	w.put(w.node(node))
	w.evict(node, "EvictionByEvictionAPI")
	w.pass(5 * time.Second)
	w.replace(app, to)
	w.pass(5 * time.Second)
	w.setReady(node, corev1.ConditionUnknown)
}

// reclaim shuts a spot node down gracefully. Its pods stay as failed ones.
func (w *world) reclaim(name string) {
	node := w.node(name)
	node.Status.Conditions[0] = corev1.NodeCondition{Type: corev1.NodeReady, Status: "False", Reason: "KubeletNotReady", Message: "node is shutting down", LastTransitionTime: metav1.NewTime(w.now())}
	w.put(node)
	for _, pod := range w.pods(func(p *corev1.Pod) bool { return p.Spec.NodeName == name }) {
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, "Terminated", "Pod was terminated in response to imminent node shutdown."
		w.setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: "False"})
		w.put(pod)
	}
	w.pass(10 * time.Second)
	w.setReady(name, corev1.ConditionUnknown)
}

// startJob makes a Job in shop with one running pod.
func (c *cluster) startJob(name string) *batchv1.Job {
	spec := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyOnFailure, Containers: []corev1.Container{{Name: "main", Image: name}}}
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: spec}}}
	c.put(job)
	owner := metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: name, UID: job.UID, Controller: new(true)}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name + "-abcde", Labels: map[string]string{"app": name}, OwnerReferences: []metav1.OwnerReference{owner}}, Spec: spec}
	c.run(pod, "n3")
	c.put(pod)
	return job
}

// runJob lets a Job crash twice, and then end.
func (w *world) runJob(name string, end batchv1.JobConditionType) *batchv1.Job {
	job := w.startJob(name)
	for range 2 {
		w.crash(name, true)
		w.skip(30 * time.Second)
	}
	w.scaleToZero(name)
	job.Status.Conditions = []batchv1.JobCondition{{Type: end, Status: "True", Reason: "BackoffLimitExceeded", LastTransitionTime: metav1.NewTime(w.now())}}
	w.put(job)
	w.skip(5 * time.Second)
	w.skip(20 * time.Second)
	return job
}

// ordinaryRound is half an hour of what happens in any cluster. It returns its failed Job.
func (w *world) ordinaryRound(n int) *batchv1.Job {
	old, spot := fmt.Sprint("old", n), fmt.Sprint("spot", n)
	w.addNodes(old, spot)
	w.replace("web", old)
	w.deploy("shop", "web", int32(len(w.podsOf("web"))+1), old)
	w.skip(5 * time.Minute)
	w.drainAndSwitchOff(old, "web", spot)
	w.skip(time.Minute)
	w.skip(4 * time.Minute)
	w.remove(w.node(old))
	w.reclaim(spot)
	w.replace("web", "n1")
	w.skip(time.Minute)
	w.skip(4 * time.Minute)
	w.remove(w.node(spot))
	w.node("n1").Status.Conditions[0].LastHeartbeatTime = metav1.NewTime(w.now())
	w.put(w.node("n1"))
	w.runJob(fmt.Sprint("import", n), batchv1.JobComplete)
	return w.runJob(fmt.Sprint("ci", n), batchv1.JobFailed)
}

func TestOrdinaryLifeGoesToTheDigest(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.serve("shop", "web", "web", 2, "n1")
		w.ordinaryRound(0)
		w.runJob("ci1", batchv1.JobFailed)
		w.only("Job shop/ci0: failed")
		w.says(w.slack.Ask("digest"), "node-announced", "eviction-announced", "job-retrying", "job-failed-again")
	})
}

func TestADayOfOrdinaryLifeIsOneMessage(t *testing.T) {
	inWorld(t, "", func(w *world) {
		w.serve("shop", "web", "web", 2, "n1")
		var failed []*batchv1.Job
		for n := range 12 {
			if failed = append(failed, w.ordinaryRound(n)); n >= 2 {
				w.remove(failed[n-2])
			}
			if w.skip(100 * time.Minute); n%5 == 4 {
				w.start()
			}
		}
		w.channel(alerts, "Job shop/ci0: failed", "^Digest: daily")

		w.skip(2 * time.Hour)
		w.runJob("tomorrow", batchv1.JobFailed)
		w.expect("the alerts", w.slack.Alerts(`^\[.*: failed`), []string{"shop/ci0", "shop/tomorrow"})
	})
}

func TestANodeThatWasExpectedToGoIsStillHeard(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		goes     func(*world)
		quietFor time.Duration
	}{
		"it lingers":           {"", func(w *world) { w.drainAndSwitchOff("n1", "web", "n2") }, 9*time.Minute + 30*time.Second},
		"its workload is down": {"", func(w *world) { w.reclaim("n1") }, 30 * time.Second},
		"the rule is off":      {"rules: [{id: node-announced, disabled: true}]", func(w *world) { w.drainAndSwitchOff("n1", "web", "n2") }, 0},
		"it was only cordoned": {"", func(w *world) {
			w.node("n1").Spec.Unschedulable = true
			w.setReady("n1", corev1.ConditionUnknown)
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, c.settings, func(w *world) {
				w.serve("shop", "web", "web", 2, "n1")
				c.goes(w)
				w.pass(c.quietFor)
				w.channel(alerts)
				w.pass(50 * time.Second)
				w.only(`^\[critical.*Node n1: not ready.*rule node-not-ready`)
			})
		})
	}
}

func TestJobsThatNeedAPersonAreHeard(t *testing.T) {
	inWorld(t, `rules: [{id: ci, signal: workload, when: name == "ci", verdict: digest}]`, func(w *world) {
		w.runJob("ci", batchv1.JobFailed)
		w.runJob("migrate", batchv1.JobFailed)
		w.startJob("train")
		w.lack("train", "CreateContainerConfigError", `secret "key" not found`)
		w.pass(4 * time.Minute)
		w.channel(alerts, "shop/migrate: failed", `^\[warning.*shop/train: 1 pod Pending\n`)
	})
}
