//go:build nodes

package nodes

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

func TestEachCulpritIsOneThreadAndADeadNodeIsHeard(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterOptions{Machines: []lab.MachineOptions{
		{Name: "main", MemoryMiB: 2048},
		{Name: "doomed", DiskMiB: 256, KubeletConfig: "evictionHard: {nodefs.available: 110Mi}\nevictionPressureTransitionPeriod: 5s"},
	}})
	slack := lab.StartSlack(t, slackstandin.Options{})
	// The wait is longer than a busy node takes to try each pod once.
	const config = "groupWait: 2s\nrules: [{id: pod-pending, for: 150s}, {id: node-not-ready, for: 10s}]\n"
	lab.StartBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Config: slack.Config() + config, Env: lab.SocketEnv})

	c.Registry.Push("api:1", lab.Image{})
	c.Registry.Fail("api", http.StatusServiceUnavailable)
	var manifests string
	for i := range 30 {
		namespace := fmt.Sprint("team-", i%3)
		if i < 3 {
			c.Namespace(namespace)
		}
		manifests += deployment(namespace, fmt.Sprint("puller-", i), fmt.Sprintf("containers: [{name: app, image: %q}]", lab.RegistryHost+"/api:1"))
		manifests += deployment(namespace, fmt.Sprint("reader-", i), fmt.Sprintf(
			"containers: [{name: app, image: %q, volumeMounts: [{name: db, mountPath: /db}]}], volumes: [{name: db, secret: {secretName: db-credentials}}]", lab.Busybox))
	}
	c.Apply(manifests)

	doomed := c.Machine("doomed")
	doomed.Command("head -c 150000000 /dev/zero >/var/lib/ballast").Output(t)
	slack.AwaitAlert("Node doomed: under pressure")
	doomed.Command("rm /var/lib/ballast").Output(t)
	slack.AwaitAlert("Resolved.*Node doomed: under pressure")
	doomed.PowerOff()
	slack.AwaitAlert(`^\[critical.*Node doomed: not ready`)

	want := []string{"Resolved.*Node doomed: under pressure", "Node doomed: not ready", "30 workloads cannot start.*503", "30 workloads cannot start: Secret db-credentials is missing in team-0, team-1 and team-2"}
	lab.Within(t, 5*time.Minute, "one message for each cause", func() error {
		for _, pattern := range want {
			if n := len(slack.Alerts(pattern)); n != 1 {
				return fmt.Errorf("%d messages match %q", n, pattern)
			}
		}
		return nil
	})
	// That also shows that the writes of a healthy kubelet, main's, are no noise.
	if got := len(slack.Alerts(".")); got != len(want) {
		t.Errorf("the channel has %d messages, want %d", got, len(want))
	}
}

func deployment(namespace, name, pod string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s}, spec: {selector: {matchLabels: {app: %[2]s}}, "+
		"template: {metadata: {labels: {app: %[2]s}}, spec: {nodeSelector: {kubernetes.io/hostname: main}, %s}}}}\n", namespace, name, pod)
}
