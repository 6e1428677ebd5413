//go:build nodes

package nodes

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

// Each wait is shorter than the default. The rollout's progress deadline stays at ten minutes.
const explainConfig = `
groupWait: 2s
rules: [{id: service-broken, for: 20s}, {id: deletion-stuck, for: 0s}]
`

const stoppedOperator = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: acme-operator, namespace: NAMESPACE},
spec: {replicas: 0, selector: {matchLabels: {app: acme}}, template: {metadata: {labels: {app: acme}}, spec: {containers: [{name: app, image: acme}]}}}}`

func service(selector, targetPort string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: web, namespace: NAMESPACE}, spec: {selector: {app: %s}, ports: [{port: 80, targetPort: %s}]}}", selector, targetPort)
}

func TestExplainFindsTheLayerAndTheChange(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		w := &ward{Cluster: lab.StartCluster(t, lab.ClusterOptions{Version: version, Machines: []lab.MachineOptions{{Name: "main"}}}), t: t, reports: map[string]diagnose.Report{}}
		slack := lab.StartSlack(t, slackstandin.Options{})
		lab.StartBot(t, lab.BotOptions{Kubeconfig: w.Kubeconfig, Config: slack.Config() + explainConfig, Env: lab.SocketEnv})

		const works = `[ "$MODE" != broken ] || { echo 'panic: unknown mode' >&2; exit 2; }; ` + serve
		ready := port8080 + probe("readiness", get("/healthz", 8080))
		well := fault{name: "well", container: ready, beside: service("web", "8080"), want: cause{"healthy", "", "nothing is wrong"}}
		w.faults = []fault{
			{name: "svc-selector", container: ready, beside: service("webb", "8080"), want: cause{"service-selector", "mistyped-label", "app=webb"}, mends: true},
			{name: "svc-port", container: ready, beside: service("web", "web"), want: cause{"service-port", "port-name", "targetPort"}, mends: true},
			{name: "release", script: works, container: ready, beside: service("web", "8080"), want: cause{"rollout-stuck|crash", ".*", "follows a release.*MODE"}, mends: true},
			{name: "finalizer", kind: "Pod", beside: stoppedOperator, want: cause{"deletion-stuck", "finalizer-owner-down", "backup.acme.io/snapshot.*acme-operator"}},
		}
		w.apply(append(w.faults, well)...)
		for _, namespace := range []string{"well", "svc-selector", "svc-port", "release"} {
			w.Kubectl("-n", namespace, "rollout", "status", "deploy/web")
		}
		w.Kubectl("-n", "finalizer", "patch", "pod", "web", "-p", `{"metadata":{"finalizers":["backup.acme.io/snapshot"]}}`)
		w.Kubectl("-n", "finalizer", "delete", "pod", "web", "--wait=false")
		w.await("before the release", time.Minute, []fault{w.faults[2]}, w.staysReady())
		w.Kubectl("-n", "release", "set", "env", "deploy/web", "MODE=broken")

		// Ordinary life, beside the faults.
		for _, step := range []string{"scale deploy/web --replicas=2", "set env deploy/web MODE=fast", "rollout restart deploy/web", "scale deploy/web --replicas=1"} {
			w.Kubectl(strings.Fields("-n well " + step)...)
			w.Kubectl("-n", "well", "rollout", "status", "deploy/web")
		}

		w.await("in explain", 4*time.Minute, append(w.faults, well), w.explain)
		w.await("in Slack", 4*time.Minute, w.faults, postedTo(slack))
		if answer := slack.Ask("为什么 svc-selector 的 web 挂了"); !strings.Contains(answer, w.faults[0].want.says) {
			t.Errorf("a question in Chinese got: %s", answer)
		}

		w.runFixes()
		mended := w.faults[:3]
		for i := range mended {
			mended[i].want = well.want
		}
		w.await("after its fix", 2*time.Minute, mended, w.explain)
		slack.AwaitAlert("Resolved.*svc-selector/web")
		if got := slack.Alerts("."); len(got) != len(w.faults) || len(lab.Matching(slack.AllMessages(), " well/")) > 0 {
			t.Errorf("want one thread for each fault, and none for the healthy app:\n%s", slack.Transcript())
		}
	})
}

func (w *ward) explain(faults []fault) map[string]error {
	amiss := map[string]error{}
	for _, f := range faults {
		var report diagnose.Report
		err := w.ask(&report, "explain", f.name+"/web")
		if amiss[f.name] = errors.Join(err, f.want.leads(report)); amiss[f.name] == nil {
			w.reports[f.name] = report
			w.t.Logf("%s: %s", f.name, report.Summary)
		}
	}
	return amiss
}
