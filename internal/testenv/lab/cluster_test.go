//go:build e2e

package lab_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/testenv/lab"
)

const workloads = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {kubernetes.io/hostname: a}
      tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}]
      containers: [{name: web, image: web}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: once, image: once}]
`

// The real controllers judge whether the stand-in kubelet plays its part.
func TestControllersBelieveTheKubelet(t *testing.T) {
	for _, version := range []string{lab.Newest, lab.Oldest} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			began := time.Now()
			c := lab.StartCluster(t, lab.ClusterOptions{Version: version, Grace: 10 * time.Second})
			kubelet := c.StartKubelet("a", "b", "c")
			t.Logf("started in %s", time.Since(began))
			c.Apply(workloads)
			wantWeb := func(ready int32, pods int) {
				t.Helper()
				lab.Eventually(t, fmt.Sprintf("%d ready of %d pods", ready, pods), func() error {
					web, err := c.Client.AppsV1().Deployments("default").Get(t.Context(), "web", metav1.GetOptions{})
					if err != nil {
						return err
					}
					list, err := c.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=web"})
					if err == nil && (web.Status.ReadyReplicas != ready || len(list.Items) != pods) {
						err = fmt.Errorf("%d of %d", web.Status.ReadyReplicas, len(list.Items))
					}
					return err
				})
			}
			wantWeb(1, 1)
			c.Kubectl("wait", "--for=condition=complete", "--timeout=90s", "job/once")

			kubelet.OnPod(func(pod *corev1.Pod) bool {
				lab.FailReadiness(pod)
				return true
			})
			wantWeb(0, 1)
			kubelet.OnPod(nil)
			wantWeb(1, 1)

			kubelet.Silence("a")
			wantWeb(0, 2) // the evicted pod stays, as nobody finishes its deletion
			kubelet.Recover("a")
			wantWeb(1, 1)

			c.RestartAPIServer()
			denied := c.Shell("kubectl --kubeconfig " + c.ServiceAccountKubeconfig("default", "default") + " get nodes")
			if denied.ExitCode == 0 || !strings.Contains(denied.Stderr, "system:serviceaccount:default:default") {
				t.Errorf("a ServiceAccount without rights got %+v", denied)
			}
		})
	}
}
