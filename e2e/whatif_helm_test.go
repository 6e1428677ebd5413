//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/diagnose"
	"k8sdiag/internal/testenv/lab"
)

// The chart is that of `helm create`, on one node with 4 CPUs. It is deployed by Helm, and by kubectl from what Helm renders.
func TestCanRunKnowsWhatAnUpgradeKeeps(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"helm", "kubectl"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			c := lab.StartCluster(t, lab.ClusterOptions{QuickScheduler: true})
			c.StartKubelet("n1")
			r := helmRelease{c, t, filepath.Join(t.TempDir(), "web"), tool}
			r.helm("create", r.chart)
			r.change("replicaCount=2", foretold{diagnose.Yes, "2 new pods"}, rolledOut(2))

			for _, edit := range []string{"set resources deploy/web --requests=cpu=1200m", "set env deploy/web MODE=fast", "rollout restart deploy/web"} {
				c.Kubectl(strings.Fields(edit)...)
				c.Kubectl("rollout", "status", "deploy/web")
			}
			// Only a server-side apply, which is Helm's, is sure to keep an edit.
			certain := func(answer diagnose.Answer, phrase string) foretold {
				if tool == "kubectl" {
					return foretold{diagnose.Depends, "made by hand"}
				}
				return foretold{answer, phrase}
			}
			before := r.deployment().Generation
			r.change("replicaCount=2", foretold{diagnose.Yes, "need no new pod"}, func(d *appsv1.Deployment) bool { return d.Generation == before })
			r.change("replicaCount=4", certain(diagnose.No, "requests cpu 1200m"), func(d *appsv1.Deployment) bool { return d.Status.ReadyReplicas == 3 && d.Status.Replicas == 4 })
			r.change("replicaCount=3", foretold{diagnose.Yes, "can run"}, rolledOut(3))

			// With no room for a surge, only the patched strategy lets the image change.
			c.Kubectl("patch", "deploy/web", "-p", `{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}`)
			r.change("replicaCount=3,image.tag=2", foretold{diagnose.Yes, "3 new pods"}, rolledOut(3))
			r.change("autoscaling.enabled=true,image.tag=2", foretold{diagnose.Yes, "fall to one replica"}, rolledOut(1))

			if tool == "helm" {
				r.change("fullnameOverride=shop,resources.requests.cpu=3500m", foretold{diagnose.Depends, "without Deployment default/web"}, nil)
				c.Kubectl("rollout", "status", "deploy/shop")
			}
		})
	}
}

type foretold struct {
	answer diagnose.Answer
	phrase string
}

type helmRelease struct {
	*lab.Cluster
	t           *testing.T
	chart, tool string
}

func (r helmRelease) helm(args ...string) string {
	return r.Command(lab.Tool(r.t, "helm"), args...).Output(r.t)
}

func (r helmRelease) deployment() *appsv1.Deployment {
	d, err := r.Client.AppsV1().Deployments("default").Get(r.t.Context(), "web", metav1.GetOptions{})
	if err != nil {
		r.t.Fatal(err)
	}
	return d
}

func rolledOut(replicas int32) func(*appsv1.Deployment) bool {
	return func(d *appsv1.Deployment) bool {
		return d.Status.Replicas == replicas && d.Status.UpdatedReplicas == replicas && d.Status.ReadyReplicas == replicas
	}
}

// change asks about the chart with those values, deploys it, and waits until the Deployment has come to the end that was foretold.
func (r helmRelease) change(values string, want foretold, end func(*appsv1.Deployment) bool) {
	r.t.Helper()
	manifest := r.helm("template", "web", r.chart, "--skip-tests", "--set", values)
	ask := r.Command(lab.Binary(r.t), "can-run", "-", "-o", "json")
	ask.Stdin = manifest
	var answer diagnose.Report
	if err := json.Unmarshal([]byte(ask.Output(r.t)), &answer); err != nil || answer.Answer != want.answer || !strings.Contains(answer.Summary, want.phrase) {
		r.t.Fatalf("%s: want %v, got %q (%v)", values, want, answer.Summary, err)
	}
	if r.tool == "helm" {
		r.helm("upgrade", "--install", "web", r.chart, "--set", values)
	} else {
		r.Apply(manifest)
	}
	if end != nil {
		lab.Eventually(r.t, "the end of "+values, func() error {
			if d := r.deployment(); d.Status.ObservedGeneration < d.Generation || !end(d) {
				return fmt.Errorf("generation %d has the status %+v", d.Generation, d.Status)
			}
			return nil
		})
	}
}
