//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

func TestFromAClusterToASlackThreadAndBack(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		c := lab.StartCluster(t, lab.ClusterOptions{Version: version})
		addGPUNode(c.StartKubelet("n1", "n2"))
		c.Apply(deployment("healthy", 3, ""))
		awaitRunning(t, c, "healthy", 3)
		redis, slack := lab.StartRedis(t, lab.RedisOptions{}), lab.StartSlack(t, slackstandin.Options{})
		options := lab.BotOptions{Kubeconfig: c.Kubeconfig, Config: slack.Config() + impatient, Listen: lab.FreeAddr(t), Env: lab.SocketEnv}
		if version == lab.Oldest {
			options.Env = lab.HTTPEnv
			slack.SetRequestURLs("http://" + options.Listen + "/slack")
		}
		options.Env = append(slices.Clone(options.Env), "REDIS_URL="+redis.URL)
		bot := lab.StartBot(t, options)
		printing := lab.StartBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Config: impatient})
		connected := func() bool { return version == lab.Oldest || slack.Connections() > 0 }

		lab.Consistently(t, 15*time.Second, "an idle cluster posts nothing", func() error {
			if len(slack.AllMessages()) > 0 || strings.Contains(printing.Logs(), "incident") {
				return fmt.Errorf("%s%s", slack.Transcript(), printing.Logs())
			}
			return nil
		})

		c.Apply(deployment("trainer", 50, onGPU))
		alert := slack.AwaitAlert("default/trainer: 50 pods Pending")
		slack.AwaitReply(alert, "kubectl -n default patch deployment trainer")
		lab.Eventually(t, "the alert on the terminal", func() error { return lacks(printing.Logs(), "[WARNING, lab] Deployment default/trainer") })
		slack.Await("a connection", connected)
		says(t, slack.Ask("pending deploy/trainer"), "nvidia.com/gpu=true:NoSchedule")
		says(t, slack.Click(ann, alert, "silence_1h"), "Silenced")
		slack.AwaitAlert("Silenced by")

		bot.Kill()
		slack.Await("the socket to close", func() bool { return slack.Connections() == 0 })
		bot.Start()
		bot.WaitReady()
		slack.Await("a connection", connected)
		says(t, slack.Ask("silences"), "1 silence in force", "workload=trainer")

		runFix(t, c, awaitFinding(t, c, "pending deploy/trainer", diagnose.CodeTaint).Fixes[0])
		if resolved := slack.AwaitAlert("Resolved"); resolved.TS != alert.TS {
			t.Error("the restart began a new thread")
		}
		wantAlerts(t, slack, ".", 1)

		second := lab.NewBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Config: fmt.Sprintf("store: {path: %s/k8sdiag.db}", printing.Dir)})
		if second.Start(); second.Wait() == 0 || !strings.Contains(second.Logs(), "several replicas need Redis") {
			t.Errorf("a second process on the embedded store:\n%s", second.Logs())
		}
		if bot.Terminate() != 0 || printing.Terminate() != 0 || strings.Contains(bot.Logs(), "stand-in") {
			t.Errorf("want a clean end, and no token in the log:\n%s", bot.Logs())
		}
	})
}
