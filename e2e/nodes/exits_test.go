//go:build nodes

package nodes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

// From 1.27 a kubelet gives every deleted pod a final phase, so each of these ends as Succeeded or Failed.
func TestARemovedPodIsToldFromOneThatEndedByItself(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterOptions{Machines: []lab.MachineOptions{{Name: "main"}}})
	slack := lab.StartSlack(t, slackstandin.Options{NoRateLimits: true})
	lab.StartBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Config: slack.Config(), Env: lab.SocketEnv})

	const (
		stopsCleanly = `trap "sleep 1; exit 0" TERM; while sleep 1; do :; done`
		ignoresTerm  = "exec sleep 3600"
		deleted      = "was deleted, not evicted"
		evicted      = "through the Eviction API"
	)
	pods := []struct{ name, restart, script, shows, want string }{
		{"server", "Always", stopsCleanly, "Running", deleted},
		{"task", "Never", stopsCleanly, "Running", deleted},
		{"stubborn", "Never", ignoresTerm, "Running", deleted},
		{"crashing", "Always", "exit 1", "CrashLoopBackOff", deleted},
		{"crashing-drained", "Always", "exit 1", "CrashLoopBackOff", evicted},
		{"retrying-drained", "OnFailure", "exit 1", "CrashLoopBackOff", evicted},
		{"done", "Never", "exit 0", "Completed", "completed by itself"},
		{"failed-drained", "Never", "exit 1", "Error", "failed by itself"},
	}
	for _, p := range pods {
		c.Apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {drained: '%t'}}, spec: {restartPolicy: %s, terminationGracePeriodSeconds: 4, "+
			"containers: [{name: app, image: %q, command: [sh, -c, %q]}]}}", p.name, strings.HasSuffix(p.name, "-drained"), p.restart, lab.Busybox, p.script))
	}
	for _, p := range pods {
		lab.Within(t, 3*time.Minute, p.name+" to show "+p.shows, func() error {
			if row := c.Kubectl("get", "pod", p.name); !strings.Contains(row, p.shows) {
				return fmt.Errorf("kubectl shows %s", row)
			}
			return nil
		})
	}

	c.Kubectl("delete", "pods", "-l", "drained=false")
	c.Kubectl("drain", "main", "--force")
	for _, p := range pods {
		if answer := slack.Ask("evicted default/" + p.name); !strings.Contains(answer, p.want) {
			t.Errorf("%s: want %q in:\n%s", p.name, p.want, answer)
		}
	}
}
