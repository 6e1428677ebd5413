//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

const (
	ann    = "UANN"
	alerts = slackstandin.AlertsChannel
	// impatient shortens the default rules' waits to what a test can sit through.
	impatient = "groupWait: 2s\nrules: [{id: pod-pending, for: 3s}, {id: node-not-ready, for: 0s}, {id: drain-blocked, for: 2s}, {id: cluster-unreachable, for: 5s}]\n"
	// onGPU is the part of a pod's spec that asks for gpu-1 without tolerating its taint.
	onGPU = "nodeSelector: {pool: gpu},"
)

// addGPUNode adds the tainted node gpu-1.
func addGPUNode(kubelet *lab.Kubelet) {
	gpu := lab.Node("gpu-1")
	gpu.Labels["pool"] = "gpu"
	gpu.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Value: "true", Effect: corev1.TaintEffectNoSchedule}}
	kubelet.AddNodes(gpu)
}

// template is a pod template in flow style. Its spec starts with the given fields, each followed by a comma.
func template(app, spec string) string {
	return fmt.Sprintf("{metadata: {labels: {app: %[1]s}}, spec: {%s containers: [{name: main, image: %[1]s}]}}", app, spec)
}

// appsObject is a Deployment, ReplicaSet, StatefulSet or DaemonSet in the namespace default.
func appsObject(kind, name, spec, podSpec string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: {matchLabels: {app: %[2]s}}, template: %[4]s}}\n",
		kind, name, spec, template(name, podSpec))
}

func deployment(name string, replicas int, podSpec string) string {
	return appsObject("Deployment", name, fmt.Sprintf("replicas: %d,", replicas), podSpec)
}

// awaitRunning waits until exactly n pods of an app are there and run, and returns them.
func awaitRunning(t *testing.T, c *lab.Cluster, app string, n int) (pods []corev1.Pod) {
	t.Helper()
	lab.Eventually(t, fmt.Sprint(n, " running pods of ", app), func() error {
		list, err := c.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
		if err != nil {
			return err
		}
		for _, pod := range list.Items {
			if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
				return fmt.Errorf("%s is %s", pod.Name, pod.Status.Phase)
			}
		}
		if pods = list.Items; len(pods) != n {
			return fmt.Errorf("there are %d", len(pods))
		}
		return nil
	})
	return pods
}

// awaitFinding asks the CLI until the first finding has the code and the answer has each phrase.
func awaitFinding(t *testing.T, c *lab.Cluster, question string, want diagnose.Code, phrases ...string) (r diagnose.Report) {
	t.Helper()
	lab.Eventually(t, question, func() error {
		got := c.Diag(strings.Fields(question + " -o json")...)
		r = diagnose.Report{}
		if json.Unmarshal([]byte(got.Stdout), &r) != nil || r.Cause().Code != want {
			return fmt.Errorf("want %s, got %s%s", want, got.Stdout, got.Stderr)
		}
		return lacks(got.Stdout, phrases...)
	})
	t.Logf("%s: %s, %s: %s", question, r.Cause().Code, r.Cause().Confidence, r.Summary)
	return r
}

func lacks(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return fmt.Errorf("want %q in:\n%s", phrase, text)
		}
	}
	return nil
}

func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	if err := lacks(text, phrases...); err != nil {
		t.Error(err)
	}
}

func wantAlerts(t *testing.T, slack *lab.Slack, pattern string, n int) {
	t.Helper()
	if got := len(slack.Alerts(pattern)); got != n {
		t.Fatalf("%d channel messages match %q, want %d", got, pattern, n)
	}
}

func awaitMetric(t *testing.T, bot *lab.Bot, least float64, name string, labels ...string) {
	t.Helper()
	lab.Eventually(t, fmt.Sprint(name, labels), func() error {
		value, err := bot.Metric(name, labels...)
		if err == nil && value < least {
			err = fmt.Errorf("it is %v, want at least %v", value, least)
		}
		return err
	})
}

func runFix(t *testing.T, c *lab.Cluster, fix diagnose.Fix) {
	t.Helper()
	for _, command := range fix.Commands {
		if result := c.Shell(command); result.ExitCode != 0 {
			t.Fatalf("%s: %s", command, result.Stderr)
		}
	}
}
