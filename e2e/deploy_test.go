//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

const deployAuditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: Metadata
    userGroups: ["system:serviceaccounts:k8sdiag", "system:serviceaccounts:by-helm", "system:serviceaccounts:narrow"]
`

// Every optional part that a bare API server can take.
const deployFullValues = `
replicas: 2
store: {bundled: {passwordSecret: redis}}
audit: {enabled: true, tlsSecret: tls, clientCASecret: ca}
config: {crashLogLines: 5}
`

const deployNarrowValues = `
store: {type: embedded}
config: {namespaces: [ml]}
`

const deployUnschedulable = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: trainer, namespace: ml}
spec:
  selector: {matchLabels: {app: trainer}}
  template:
    metadata: {labels: {app: trainer}}
    spec:
      nodeSelector: {pool: gpu}
      containers: [{name: main, image: trainer, resources: {requests: {cpu: "1"}}}]
`

func TestInstallationsWorkWithTheirOwnRights(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		c := lab.StartCluster(t, lab.ClusterOptions{Version: version, AuditPolicy: deployAuditPolicy, Grace: 20 * time.Second})
		kubelet := c.StartKubelet("n1", "n2", "n3")
		gpu := lab.Node("gpu-1")
		gpu.Labels["pool"] = "gpu"
		gpu.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Value: "true", Effect: corev1.TaintEffectNoSchedule}}
		kubelet.AddNodes(gpu)
		c.Namespace("ml")

		c.Kubectl("apply", "-k", "../deploy", fmt.Sprintf("--validate=%t", version == lab.Newest))
		deployChart(t, c, "by-helm", deployFullValues+fmt.Sprintf("ingress: {enabled: %t, host: bot.example}", version == lab.Newest))
		deployChart(t, c, "narrow", deployNarrowValues)
		for namespace, want := range map[string]int{"k8sdiag": 2, "by-helm": 3, "narrow": 1} {
			lab.Eventually(t, "pods are admitted in "+namespace, func() error {
				if pods := strings.Fields(c.Kubectl("-n", namespace, "get", "pods", "-o", "name")); len(pods) != want {
					return fmt.Errorf("%q; %s", pods, c.Kubectl("-n", namespace, "get", "events"))
				}
				return nil
			})
			if version == lab.Newest && !strings.Contains(c.Shell("kubectl run loose --image=x -n "+namespace).Stderr, "violates PodSecurity") {
				t.Errorf("%s does not enforce the restricted level", namespace)
			}
		}

		bots := map[string]*lab.Slack{
			"k8sdiag": deployBot(t, c, "k8sdiag", ""),
			"by-helm": deployBot(t, c, "by-helm", "crashLogLines: 5"),
			"narrow":  deployBot(t, c, "narrow", "namespaces: [ml]"),
		}
		c.Apply(deployUnschedulable)
		for namespace, slack := range bots {
			slack.AwaitAlert(`ml/trainer`)
			answer := slack.Ask("pending ml/trainer")
			admits := strings.Contains(strings.ToLower(answer), "other namespaces")
			if !strings.Contains(answer, "nvidia.com/gpu") || admits != (namespace == "narrow") {
				t.Errorf("%s answers:\n%s", namespace, answer)
			}
			for _, question := range []string{"scan", "node gpu-1", "can-drain gpu-1", "workload ml/deployment/trainer", "placement ml/trainer", "probes ml/trainer"} {
				says(t, slack.Ask(question), "[Share]") // which no error has
			}
		}

		dead := c.Kubectl("-n", "k8sdiag", "get", "pods", "-l", "app.kubernetes.io/component=bot", "-o", "jsonpath={.items[0].spec.nodeName}")
		kubelet.Silence(dead)
		c.Kubectl("taint", "node", "gpu-1", "nvidia.com/gpu-")
		for _, slack := range bots {
			slack.AwaitAlert(`Resolved.*ml/trainer`)
			slack.AwaitAlert(`critical.*\b` + dead + `\b`)
		}
		// Patience is shorter than the five minutes that Kubernetes would wait by itself.
		lab.Eventually(t, "the bot leaves its dead node", func() error {
			nodes := c.Kubectl("-n", "k8sdiag", "get", "pods", "-l", "app.kubernetes.io/component=bot", "-o", "jsonpath={.items[*].spec.nodeName}")
			if !slices.ContainsFunc(strings.Fields(nodes), func(node string) bool { return node != dead }) {
				return fmt.Errorf("it is on %s", nodes)
			}
			return nil
		})
		deployCheckAudit(t, c.AuditLog, len(bots))
	})
}

func deployChart(t *testing.T, c *lab.Cluster, namespace, values string) {
	t.Helper()
	c.Namespace(namespace)
	c.Kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	install := c.Command(lab.Tool(t, "helm"), "install", "k8sdiag", "../deploy/helm/k8sdiag", "-n", namespace, "-f", "-")
	install.Stdin = values
	install.Output(t)
}

// deployBot runs the bot outside the cluster, with the token that its pod would have.
func deployBot(t *testing.T, c *lab.Cluster, namespace, settings string) *lab.Slack {
	t.Helper()
	slack := lab.StartSlack(t, slackstandin.Options{NoRateLimits: true})
	kubeconfig := c.ServiceAccountKubeconfig(namespace, "k8sdiag")
	bot := lab.StartBot(t, lab.BotOptions{Kubeconfig: kubeconfig, Env: lab.SocketEnv, Config: fmt.Sprintf(`
slack: {apiURL: %q}
groupWait: 0s
storm: {threads: 50}
rules: [{id: pod-pending, for: 1s}, {id: node-not-ready, for: 0s}]
%s`, slack.APIURL(), settings)})

	doctor := lab.Command{Program: lab.Binary(t), Env: lab.SocketEnv, Args: []string{"doctor", "--config", bot.ConfigFile, "--kubeconfig", kubeconfig}}
	if got := doctor.Run(t); got.ExitCode != 0 || strings.Contains(got.Stdout, "forbidden") {
		t.Errorf("doctor in %s:\n%s%s", namespace, got.Stdout, got.Stderr)
	}
	slack.Await("a connection", func() bool { return slack.Connections() > 0 })
	return slack
}

func deployCheckAudit(t *testing.T, path string, accounts int) {
	t.Helper()
	log, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for line := range strings.Lines(string(log)) {
		var event struct {
			Verb, RequestURI string
			User             struct{ Username string }
			ResponseStatus   struct{ Code int }
		}
		if json.Unmarshal([]byte(line), &event) != nil {
			continue // the line being written
		}
		seen[event.User.Username] = true
		reads := slices.Contains([]string{"get", "list", "watch"}, event.Verb) || strings.Contains(event.RequestURI, "/selfsubject")
		if event.ResponseStatus.Code == 403 || !reads {
			t.Errorf("%s: %s %s: %d", event.User.Username, event.Verb, event.RequestURI, event.ResponseStatus.Code)
		}
	}
	if len(seen) != accounts {
		t.Errorf("the audit log has requests of %v", seen)
	}
}
