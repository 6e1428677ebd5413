//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

func job(name, spec, restart string) string {
	return fmt.Sprintf("---\n{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {%s template: %s}}\n", name, spec, template(name, "restartPolicy: "+restart+","))
}

func cronJob(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: batch/v1, kind: CronJob, metadata: {name: %s}, spec: {%s jobTemplate: {spec: {template: %s}}}}\n", name, spec, template(name, "restartPolicy: Never,"))
}

// behaveAsNamed makes a pod do what the name of its image says.
func behaveAsNamed(pod *corev1.Pod) bool {
	switch image := pod.Spec.Containers[0].Image; {
	case strings.HasPrefix(image, "failing"):
		lab.Fail(pod, 1)
	case strings.HasPrefix(image, "crashing"):
		lab.CrashLoop(pod, 1, 3)
	case strings.HasPrefix(image, "unready"):
		lab.FailReadiness(pod)
	default:
		lab.KeepRunning(pod)
	}
	return true
}

func TestControllersAreExplained(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterOptions{})
	kubelet := c.StartKubelet("n1", "n2")
	addGPUNode(kubelet)
	kubelet.OnPod(behaveAsNamed)
	slack := lab.StartSlack(t, slackstandin.Options{NoRateLimits: true})
	lab.StartBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Env: lab.SocketEnv, Config: slack.Config() +
		"groupWait: 1s\nstorm: {threads: 50}\nrules: [{id: pod-pending, for: 15s}, {id: workload-stuck, for: 0s}, {id: job-failed-again, disabled: true}, {id: job-retrying, disabled: true}]"})
	for _, namespace := range []string{"tight", "strict"} {
		c.Namespace(namespace)
	}
	c.Kubectl("-n", "tight", "create", "quota", "few-pods", "--hard=pods=1")
	c.Kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")
	in := func(namespace, manifest string) string {
		return strings.Replace(manifest, "metadata: {", "metadata: {namespace: "+namespace+", ", 1)
	}
	c.Apply(cronJob("endless", `schedule: "* * * * *", concurrencyPolicy: Forbid,`) +
		cronJob("asleep", `schedule: "0 3 * * *", timeZone: Asia/Shanghai, suspend: true,`) +
		cronJob("late", `schedule: "* * * * *", startingDeadlineSeconds: 0,`) +
		appsObject("Deployment", "stuck", "replicas: 2, progressDeadlineSeconds: 5,", "") +
		appsObject("Deployment", "wary", "replicas: 2, minReadySeconds: 500,", "") +
		deployment("paused", 1, "") + deployment("fine", 2, "") + deployment("crashing", 2, "") +
		in("tight", deployment("many", 3, "")) + in("strict", deployment("loose", 1, "")) +
		appsObject("ReplicaSet", "parent", "replicas: 1,", "") + appsObject("ReplicaSet", "greedy", "replicas: 1,", "") +
		strings.Replace(appsObject("ReplicaSet", "greedy", "replicas: 1,", ""), "{name: greedy}", "{name: rival}", 1) +
		strings.Replace(appsObject("StatefulSet", "unready", "replicas: 3, serviceName: unready,", ""), "name: main,", "name: main, readinessProbe: {tcpSocket: {port: 80}},", 1) +
		appsObject("DaemonSet", "agent", "", "") +
		job("failing", "backoffLimit: 0,", "Never") + job("crashing-job", "backoffLimit: 1,", "OnFailure") +
		job("slow", "activeDeadlineSeconds: 3, completions: 4, parallelism: 2,", "Never"))
	c.Kubectl("run", "bare", "--image=bare")

	awaitRunning(t, c, "stuck", 2)
	c.Kubectl("patch", "deployment", "stuck", "-p", `{"spec":{"template":{"spec":{"nodeSelector":{"pool":"gpu"},"containers":[{"name":"main","image":"stuck:2"}]}}}}`)
	awaitRunning(t, c, "paused", 1)
	c.Kubectl("rollout", "pause", "deployment/paused")
	c.Kubectl("set", "image", "deployment/paused", "main=paused:2")
	awaitRunning(t, c, "wary", 2)
	c.Kubectl("set", "image", "deployment/wary", "main=wary:2")
	orphan := awaitRunning(t, c, "parent", 1)[0].Name
	c.Kubectl("label", "pod", orphan, "app=debug", "--overwrite")

	for _, tc := range []struct {
		question string
		want     diagnose.Code
		phrases  []string
	}{
		{"workload deploy/fine", diagnose.CodeHealthy, nil},
		{"workload deploy/stuck", diagnose.CodeRolloutStuck, []string{"nvidia.com/gpu", "stuck:2", "rollout undo"}},
		{"workload deploy/paused", diagnose.CodeRolloutPaused, []string{"paused:2", "rollout resume"}},
		{"placement deploy/paused", diagnose.CodeStaleTemplate, []string{"the rollout is paused"}},
		{"workload deploy/wary", diagnose.CodeRolloutStuck, []string{"minReadySeconds"}},
		{"workload -n tight deploy/many", diagnose.CodeQuota, []string{"few-pods"}},
		{"workload -n strict deploy/loose", diagnose.CodeRolloutStuck, []string{"PodSecurity"}},
		{"workload deploy/crashing", diagnose.CodeRolloutStuck, []string{`"crash"`, "logs"}},
		{"workload pod/" + orphan, diagnose.CodeOrphanedPod, []string{"no longer matches the selector of ReplicaSet"}},
		{"workload rs/greedy", diagnose.CodeSelectorOverlap, []string{"rival"}},
		{"workload pod/bare", diagnose.CodeUnmanagedPod, nil},
		{"workload sts/unready", diagnose.CodeRolloutStuck, []string{"unready-0"}},
		{"workload ds/agent", diagnose.CodeDaemonSetGap, []string{"gpu-1", "nvidia.com/gpu"}},
		{"workload job/failing", diagnose.CodeJobFailed, []string{"backoffLimit", "Never"}},
		{"workload job/crashing-job", diagnose.CodeJobFailed, []string{"backoffLimit", "OnFailure"}},
		{"workload job/slow", diagnose.CodeJobFailed, []string{"activeDeadlineSeconds"}},
		{"workload cj/asleep", diagnose.CodeCronJobSuspended, []string{"Asia/Shanghai"}},
		{"workload cj/late", diagnose.CodeCronJobMissed, []string{"startingDeadlineSeconds"}},
		{"workload cj/endless", diagnose.CodeCronJobBlocked, []string{"Forbid"}},
	} {
		t.Run(tc.question, func(t *testing.T) { awaitFinding(t, c.For(t), tc.question, tc.want, tc.phrases...) })
	}
	for _, subject := range []string{"default/stuck", "tight/many", "strict/loose", "default/crashing:", "default/failing"} {
		slack.AwaitAlert(`^\[[^\]]*\] \w+ ` + subject)
		wantAlerts(t, slack, `^\[[^\]]*\] \w+ `+subject, 1)
	}
	wantAlerts(t, slack, "default/(fine|paused|asleep|bare)", 0)
	scan := c.Diag("scan", "--fail")
	t.Logf("%s\n%s", slack.Transcript(), scan.Stdout)
	if says(t, scan.Stdout, "job-failed (3 problems)", "default/stuck"); scan.ExitCode != 2 {
		t.Errorf("scan --fail exits with %d", scan.ExitCode)
	}
}

func TestAHealthyClusterRaisesNothing(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterOptions{})
	kubelet := c.StartKubelet("n1", "n2", "n3")
	addGPUNode(kubelet)
	slack := lab.StartSlack(t, slackstandin.Options{})
	// Waits shorter than the defaults make this harder to pass.
	lab.StartBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Env: lab.SocketEnv, Config: slack.Config() +
		"groupWait: 0s\nrules: [{id: pod-pending, for: 30s}, {id: workload-stuck, for: 30s}, {id: pod-unready, for: 30s}]"})
	c.Apply(deployment("web", 6, "") + appsObject("StatefulSet", "db", "replicas: 3, serviceName: db,", "") +
		appsObject("DaemonSet", "agent", "", "") + cronJob("report", `schedule: "* * * * *", concurrencyPolicy: Forbid,`))
	scan := func() {
		t.Helper()
		if got := c.Diag("scan", "--fail"); got.ExitCode != 0 {
			t.Fatalf("scan finds:\n%s%s", got.Stdout, got.Stderr)
		}
	}
	for round, start := 0, time.Now(); round < 2 || time.Since(start) < 70*time.Second; round++ {
		c.Apply(job(fmt.Sprint("batch", round), "completions: 3, parallelism: 2,", "Never"))
		c.Kubectl("scale", "deployment/web", fmt.Sprint("--replicas=", 3+round%2*5))
		for _, workload := range []string{"deployment/web", "statefulset/db", "daemonset/agent"} {
			c.Kubectl("set", "image", workload, fmt.Sprint("main=app:", round))
			scan()
			c.Kubectl("rollout", "status", workload)
		}
		kubelet.AddNodes(lab.Node(fmt.Sprint("new", round)))
		scan()
		time.Sleep(10 * time.Second)
	}
	if jobs, err := c.Client.BatchV1().Jobs("default").List(t.Context(), metav1.ListOptions{}); err != nil || !strings.Contains(jobs.String(), "CronJob") {
		t.Errorf("the CronJob never ran (%v)", err)
	}
	wantAlerts(t, slack, ".", 0)
}
