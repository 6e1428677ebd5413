//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"k8sdiag/diagnose"
	"k8sdiag/internal/testenv/lab"
)

// writtenNodes are the nodes that playNodeWrites puts through something, and the verdict on each.
var writtenNodes = map[string]diagnose.Code{
	"healthy": diagnose.CodeSteady, "dry-run": diagnose.CodeSteady, "labelled": diagnose.CodeSteady,
	"silent-once": diagnose.CodeOutage, "not-ready": diagnose.CodeOutage, "flapping": diagnose.CodeFlapping,
	"pressed": diagnose.CodePressure, "cordoned": diagnose.CodeCordoned, "contested": diagnose.CodeWriterFight,
	"noop-update": diagnose.CodeNoOpWrites, "noop-patch": diagnose.CodeNoOpWrites, "stamped": diagnose.CodeTimestampChurn,
	"counted": diagnose.CodeFrequentWrites,
}

func shippedAuditPolicy(t *testing.T) string {
	t.Helper()
	policy, err := os.ReadFile("../deploy/audit/policy.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(policy)
}

func mergeIntoNode(t *testing.T, client *kubernetes.Clientset, node, patch string, dryRun ...string) {
	t.Helper()
	if _, err := client.CoreV1().Nodes().Patch(t.Context(), node, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun}); err != nil {
		t.Fatal(err)
	}
}

func stampPatch(at time.Time) string {
	return fmt.Sprintf(`{"metadata":{"annotations":{"example.com/last-sync":%q}}}`, at.UTC().Format(time.RFC3339))
}

// awaitReadiness waits until the node has that status, and the node controller has tainted it to match.
func awaitReadiness(t *testing.T, c *lab.Cluster, name string, status corev1.ConditionStatus) {
	t.Helper()
	lab.Eventually(t, name+" to be Ready="+string(status), func() error {
		n, err := c.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		has := slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady && c.Status == status })
		tainted := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key != corev1.TaintNodeUnschedulable })
		if !has || tainted == (status == corev1.ConditionTrue) {
			return fmt.Errorf("conditions %v, taints %v", n.Status.Conditions, n.Spec.Taints)
		}
		return nil
	})
}

func flapNode(t *testing.T, c *lab.Cluster, kubelet *lab.Kubelet, name string, times int) {
	t.Helper()
	for range times {
		kubelet.NotReady(name)
		awaitReadiness(t, c, name, corev1.ConditionFalse)
		kubelet.Recover(name)
		awaitReadiness(t, c, name, corev1.ConditionTrue)
	}
}

func playNodeWrites(t *testing.T, c *lab.Cluster, kubelet *lab.Kubelet) {
	t.Helper()
	kubelet.Silence("silent-once")
	kubelet.NotReady("not-ready")
	kubelet.SetCondition("pressed", corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue, Reason: "KubeletHasDiskPressure"})
	c.Kubectl("cordon", "cordoned")
	c.Kubectl("label", "node", "labelled", "team=ml")
	agent, rival := c.ClientAs("agent", "agent/1"), c.ClientAs("rival", "rival/1")
	for i := range 8 {
		mergeIntoNode(t, agent, "stamped", stampPatch(time.Now().Add(time.Duration(i)*time.Second)))
		mergeIntoNode(t, agent, "dry-run", stampPatch(time.Now().Add(time.Duration(i)*time.Second)), metav1.DryRunAll)
		mergeIntoNode(t, agent, "counted", fmt.Sprintf(`{"metadata":{"annotations":{"example.com/runs":"%d"}}}`, i))
		mergeIntoNode(t, agent, "noop-patch", `{"metadata":{"labels":{"team":"ml"}}}`)
		mergeIntoNode(t, agent, "contested", `{"metadata":{"labels":{"tier":"gold"}}}`)
		mergeIntoNode(t, rival, "contested", `{"metadata":{"labels":{"tier":"silver"}}}`)
		lab.Eventually(t, "an update that changes nothing", func() error {
			n, err := agent.CoreV1().Nodes().Get(t.Context(), "noop-update", metav1.GetOptions{})
			if err == nil {
				_, err = agent.CoreV1().Nodes().Update(t.Context(), n, metav1.UpdateOptions{})
			}
			return err
		})
	}
	flapNode(t, c, kubelet, "flapping", 3)
	awaitReadiness(t, c, "silent-once", corev1.ConditionUnknown)
	kubelet.Recover("silent-once")
	awaitReadiness(t, c, "silent-once", corev1.ConditionTrue)
}

func TestAuditOfRealNodeWrites(t *testing.T) {
	onBothVersions(t, func(t *testing.T, version string) {
		c := lab.StartCluster(t, lab.ClusterOptions{Version: version, NoScheduler: true, Grace: 20 * time.Second, AuditPolicy: shippedAuditPolicy(t)})
		kubelet := c.StartKubelet(slices.Sorted(maps.Keys(writtenNodes))...)
		playNodeWrites(t, c, kubelet)

		var reports []diagnose.Report
		result := c.Diag("audit", c.AuditLog, "-o", "json")
		if err := json.Unmarshal([]byte(result.Stdout), &reports); err != nil || len(reports) != len(writtenNodes) {
			t.Fatalf("want a report for each node, got %d (%v): %s", len(reports), err, result.Stderr)
		}
		for _, r := range reports {
			if want := writtenNodes[r.Subject.Name]; r.Cause().Code != want {
				t.Errorf("want %s, got %s: %s", want, r.Cause().Code, r.Summary)
			}
		}
	})
}
