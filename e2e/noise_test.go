//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
)

// repeat runs a step with the numbers from 1 up, until the test ends. A write that fails is only one write fewer.
func repeat(t *testing.T, every time.Duration, step func(i int)) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for i := 1; t.Context().Err() == nil; i++ {
			step(i)
			select {
			case <-t.Context().Done():
			case <-time.After(every):
			}
		}
	})
}

// postStatus writes what a kubelet does: the fields that changed, and a new heartbeat on each condition.
func postStatus(t *testing.T, kubelet *kubernetes.Clientset, node string, at time.Time, edit func(*corev1.NodeStatus)) {
	n, err := kubelet.CoreV1().Nodes().Get(t.Context(), node, metav1.GetOptions{})
	if err != nil {
		return
	}
	for i := range n.Status.Conditions {
		n.Status.Conditions[i].LastHeartbeatTime = metav1.NewTime(at)
	}
	edit(&n.Status)
	_, _ = kubelet.CoreV1().Nodes().UpdateStatus(t.Context(), n, metav1.UpdateOptions{})
}

func TestEachNoisyWriterIsNamedWithItsSetting(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterOptions{NoScheduler: true})
	c.Apply(widgetDefinition)
	c.Kubectl("wait", "--for=condition=Established", "crd/widgets.example.com")
	c.StartKubelet("chatty", "shuffled", "contested", "calm")
	slack := lab.StartSlack(t, slackstandin.Options{})
	lab.StartBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Config: slack.Config() + "groupWait: 2s\nwatchKinds: [widgets.example.com]\n", Env: lab.SocketEnv})

	// The clock in the heartbeats runs fast, so that the test need not sit through it.
	const tick = 500 * time.Millisecond
	start := time.Now().Add(-24 * time.Hour)
	report := func(node string, period time.Duration, edit func(i int, status *corev1.NodeStatus)) {
		kubelet := c.ClientAs("system:node:"+node, "kubelet/v"+c.Version)
		repeat(t, tick, func(i int) {
			postStatus(t, kubelet, node, start.Add(time.Duration(i)*period), func(status *corev1.NodeStatus) { edit(i, status) })
		})
	}
	report("chatty", 10*time.Second, func(int, *corev1.NodeStatus) {})
	report("calm", 5*time.Minute, func(int, *corev1.NodeStatus) {})
	report("shuffled", 10*time.Second, func(i int, status *corev1.NodeStatus) {
		status.Images = []corev1.ContainerImage{{Names: []string{"web:1"}, SizeBytes: 100}, {Names: []string{"api:1"}, SizeBytes: 100}}
		if i%2 == 0 {
			slices.Reverse(status.Images)
		}
	})
	cloud := c.ClientAs("cloud-controller-manager", "cloud-controller-manager/1")
	report("contested", 10*time.Second, func(_ int, status *corev1.NodeStatus) {
		status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.7"}}
		time.AfterFunc(tick/2, func() {
			const patch = `{"status":{"addresses":[{"type":"InternalIP","address":"192.168.0.7"}]}}`
			_, _ = cloud.CoreV1().Nodes().Patch(t.Context(), "contested", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
		})
	})
	widget := widgetIn("default")
	widgets := dynamic.NewForConfigOrDie(c.ConfigAs("operator", "operator/1")).Resource(widget.GroupVersionKind().GroupVersion().WithResource("widgets")).Namespace("default")
	if _, err := widgets.Create(t.Context(), widget, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	repeat(t, tick, func(int) {
		patch := fmt.Appendf(nil, `{"status":{"lastSync":%q}}`, time.Now().Format(time.RFC3339Nano))
		_, _ = widgets.Patch(t.Context(), "w", types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	})

	patterns := []struct {
		name, target string
		code         diagnose.Code
		says, never  string
	}{
		{"chatty", "node/chatty", diagnose.CodeFrequentWrites, "nodeStatusReportFrequency", "repeats for nothing"},
		{"shuffled", "node/shuffled", diagnose.CodeNoOpWrites, "status.images", "repeats for nothing"},
		{"contested", "node/contested", diagnose.CodeWriterFight, "--cloud-provider=external", "fight over status.conditions"},
		{"default/w", "widget/w", diagnose.CodeSelfTrigger, "status.lastSync", "made 1 write"},
	}
	for _, p := range patterns {
		alert := slack.AwaitAlert(p.name)
		reply := slack.AwaitReply(alert, p.says)
		r := awaitFinding(t, c, "reconcile --for 3s "+p.target, p.code, p.says)
		answer, _ := json.Marshal(r.Findings)
		if text := alert.PlainText() + reply.PlainText() + string(answer); strings.Contains(text, p.never) {
			t.Errorf("%q is said of %s: %s", p.never, p.name, text)
		}
	}
	wantAlerts(t, slack, ".", len(patterns))
	wantAlerts(t, slack, "calm", 0)
}

func TestAShortGracePeriodIsBlamedAndNotTheNodes(t *testing.T) {
	t.Parallel()
	c := lab.StartCluster(t, lab.ClusterOptions{NoScheduler: true, Grace: 2 * time.Second, ControllerFlags: []string{"--node-monitor-period=500ms"}})
	kubelet := c.StartKubelet("n1", "n2")
	slack := lab.StartSlack(t, slackstandin.Options{})
	lab.StartBot(t, lab.BotOptions{Kubeconfig: c.Kubeconfig, Config: slack.Config() + "groupWait: 2s\n", Env: lab.SocketEnv})

	// Each kubelet speaks once in five seconds, which is in good time for its Lease.
	for _, name := range []string{"n1", "n2"} {
		client := c.ClientAs("system:node:"+name, "kubelet/v"+c.Version)
		kubelet.Silence(name)
		repeat(t, 5*time.Second, func(int) {
			renewal := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
			_, _ = client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Patch(t.Context(), name, types.MergePatchType, renewal, metav1.PatchOptions{})
			postStatus(t, client, name, time.Now(), func(status *corev1.NodeStatus) {
				for i, condition := range status.Conditions {
					status.Conditions[i].Status, status.Conditions[i].LastTransitionTime = corev1.ConditionFalse, metav1.Now()
					if condition.Type == corev1.NodeReady {
						status.Conditions[i].Status, status.Conditions[i].Reason = corev1.ConditionTrue, "KubeletReady"
					}
				}
			})
		})
	}
	watched := awaitFinding(t, c, "reconcile --for 17s node/n1", diagnose.CodeFlapping, "node-monitor-grace-period")
	if fix := fmt.Sprint(watched.Fixes); strings.Contains(fix, "cordon") {
		t.Errorf("a healthy node is to be cordoned: %s", fix)
	}
	slack.AwaitReply(slack.AwaitAlert("2 nodes are flapping.*node-monitor-grace-period"), "(Raise|Set) node-monitor-grace-period")
	wantAlerts(t, slack, ".", 1)
}
