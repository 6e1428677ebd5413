//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

// auditWebhook returns the flags and the settings that connect an API server to a bot, as deploy/audit/ does.
func auditWebhook(t *testing.T) (apiServerFlags []string, settings string) {
	t.Helper()
	cert, key, ca := lab.ServingCertificate(t)
	addr, dir := lab.FreeAddr(t), t.TempDir()
	shipped, err := os.ReadFile("../deploy/audit/webhook.yaml")
	if err != nil {
		t.Fatal(err)
	}
	local := strings.NewReplacer("10.96.0.200", addr, "/etc/kubernetes/k8sdiag/ca.crt", ca, "/etc/kubernetes/k8sdiag", dir).Replace(string(shipped))
	for name, content := range map[string]string{"webhook.yaml": local, "token": "audit-token"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return []string{"--audit-webhook-config-file=" + dir + "/webhook.yaml", "--audit-webhook-batch-max-wait=1s", "--audit-webhook-initial-backoff=1s"},
		fmt.Sprintf("audit: {listen: %q, certFile: %q, keyFile: %q}\n", addr, cert, key)
}

func on(node string) string { return "nodeSelector: {kubernetes.io/hostname: " + node + "}," }

func TestRealEvictionsAreToldApart(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		flags, audit := auditWebhook(t)
		c := lab.StartCluster(t, lab.ClusterOptions{Version: version, AuditPolicy: shippedAuditPolicy(t), APIServerFlags: flags})
		kubelet := c.StartKubelet("tainted", "drained", "full", "deleted", "rolled", "guarded")
		const quiet = "groupWait: 1s\nstorm: {threads: 50}\nrules: [{id: pod-pending, for: 1h}, {id: workload-stuck, for: 1h}, {id: drain-blocked, for: 2s}]\n"
		audited, blind := lab.StartSlack(t, slackstandin.Options{NoRateLimits: true}), lab.StartSlack(t, slackstandin.Options{NoRateLimits: true})
		lab.StartBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Config: audited.Config() + quiet + audit, Env: append([]string{"AUDIT_TOKEN=audit-token"}, lab.SocketEnv...)})
		restarted := lab.StartBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Config: blind.Config() + quiet, Env: lab.SocketEnv})

		pods := map[string]string{}
		hungry := strings.NewReplacer("name: main,", "name: main, resources: {requests: {cpu: '3'}},")
		for _, name := range []string{"tainted", "drained", "full", "deleted", "rolled", "guarded"} {
			manifest := deployment(name, 1, on(name))
			if name == "full" {
				manifest = hungry.Replace(manifest)
			}
			c.Apply(manifest)
			pods[name] = awaitRunning(t, c, name, 1)[0].Name
		}
		c.Kubectl("create", "poddisruptionbudget", "keep-guarded", "--selector=app=guarded", "--min-available=1")
		c.Kubectl("create", "priorityclass", "urgent", "--value=1000")

		kubelet.Silence("deleted")
		c.Kubectl("delete", "node", "deleted")
		c.Kubectl("taint", "node", "tainted", "maintenance=now:NoExecute")
		c.Kubectl("drain", "drained")
		c.Apply(hungry.Replace(deployment("vip", 1, on("full")+"priorityClassName: urgent,")))
		c.Kubectl("set", "image", "deployment/rolled", "main=rolled:2")
		c.Shell("kubectl drain guarded --timeout=3s")

		audited.AwaitAlert("Node guarded: drain blocked.*keep-guarded")
		for _, slack := range []*lab.Slack{audited, blind} {
			slack.AwaitAlert("default/tainted: 1 pod evicted.*maintenance")
			slack.AwaitAlert("default/full: 1 pod evicted.*reempt")
			slack.AwaitAlert("default/deleted: 1 pod evicted from deleted")
			wantAlerts(t, slack, "default/(drained|rolled)", 0)
			says(t, slack.Ask("digest"), "eviction-planned", "default/drained")
		}
		says(t, audited.Ask("evicted "+pods["drained"]), "admin")

		// A process that did not watch has only the events.
		awaitFinding(t, c, "evicted "+pods["tainted"], diagnose.CodeTaintEviction, "maintenance")
		awaitFinding(t, c, "evicted "+pods["full"], diagnose.CodePreemption, "vip")
		awaitFinding(t, c, "evicted "+pods["rolled"], diagnose.CodeOrdinaryDelete)

		restarted.Terminate()
		blind.Await("the socket to close", func() bool { return blind.Connections() == 0 })
		c.Kubectl("delete", "events", "--all")
		restarted.Start()
		restarted.WaitReady()
		blind.Await("a connection", func() bool { return blind.Connections() > 0 })
		for name, phrase := range map[string]string{
			"tainted": "the taint maintenance=now", "drained": "through the Eviction API", "full": "reempt", "deleted": "garbage collector", "rolled": "a rollout of",
		} {
			answer := blind.Ask("evicted default/" + pods[name])
			t.Logf("%s: %s", name, answer)
			says(t, answer, phrase, "As recorded")
		}
		wantAlerts(t, blind, "evicted", 3)

		for range 8 {
			mergeIntoNode(t, c.ClientAs("cmdb-sync", "sync/1"), "rolled", `{"metadata":{"labels":{"rack":"7"}}}`)
		}
		audited.AwaitAlert("Node rolled: .* writes by cmdb-sync")
	})
}

func TestOneMessageForEachCause(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterOptions{Grace: 20 * time.Second})
	kubelet := c.StartKubelet("doomed")
	const brief = "tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}],"
	for i := range 5 {
		c.Apply(deployment(fmt.Sprint("app", i), 10, brief))
	}
	for i := range 5 {
		awaitRunning(t, c, fmt.Sprint("app", i), 10)
	}
	kubelet.AddNodes(lab.Node("spare-1"), lab.Node("spare-2"), lab.Node("spare-3"), lab.Node("flapping"))
	c.Kubectl("cordon", "flapping")
	slack := lab.StartSlack(t, slackstandin.Options{})
	lab.StartBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Config: slack.Config() + "groupWait: 2s\nrules: [{id: node-not-ready, for: 10s}]", Env: lab.SocketEnv})

	agent := c.ClientAs("agent", "agent/1")
	chatter := func(times int) {
		for range times {
			for _, node := range []string{"doomed", "flapping"} {
				mergeIntoNode(t, agent, node, stampPatch(time.Now()))
			}
			time.Sleep(2 * time.Second)
		}
	}
	chatter(8)
	noise := slack.AwaitAlert("writes by agent")
	slack.OpenForm(ann, noise, "whitelist")
	says(t, slack.Submit(ann, nil), "Whitelisted")
	slack.AwaitAlert("Whitelisted by")

	kubelet.Silence("doomed")
	chatter(8)
	flapNode(t, c, kubelet, "flapping", 4)
	slack.AwaitAlert("Node flapping: flapping.*4 times")
	dead := slack.AwaitAlert("Node doomed: not ready")
	slack.AwaitReply(dead, "50 pods evicted from doomed")
	slack.AwaitReply(dead, "spare-")
	awaitReadiness(t, c, "doomed", corev1.ConditionUnknown)
	wantAlerts(t, slack, ".", 3)
	if replies := slack.Replies(noise); len(replies) != 1 {
		t.Errorf("whitelisted noise went on: %d replies", len(replies))
	}
}
