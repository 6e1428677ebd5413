//go:build record

package recording

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"k8sdiag/internal/testenv/lab"
)

const (
	dying    = "worker-2"
	flapping = "worker-4"
	drained  = "worker-5"
	stamped  = "worker-3"
)

// TestRecordDemo plays the story in real time, so that the default rules' waits apply unchanged.
func TestRecordDemo(t *testing.T) {
	c := lab.StartCluster(t, lab.ClusterOptions{Version: lab.Newest})
	kubelet := buildHealthyCluster(c)
	r := startRecorder(t, c)
	start := time.Now()
	at := func(second int) { time.Sleep(time.Until(start.Add(time.Duration(second) * time.Second))) }

	at(10)
	c.Kubectl("apply", "-f", "testdata/gpu-app.yaml")
	at(15)
	c.Kubectl("-n", "shop", "set", "image", "deployment/search", "search=example.com/shop/search:2.8.0")
	at(45)
	c.Kubectl("drain", drained, "--ignore-daemonsets")
	at(75)
	c.Kubectl("uncordon", drained)
	at(150)
	kubelet.Silence(dying)

	at(260)
	stamping, stopStamping := context.WithCancel(t.Context())
	defer stopStamping()
	go stamp(stamping, t, c.ClientAs("system:serviceaccount:ops:inventory-agent", "inventory-agent/1.4").CoreV1().Nodes().Patch)

	for flap := range 4 {
		at(360 + 28*flap)
		kubelet.NotReady(flapping)
		at(372 + 28*flap)
		kubelet.Recover(flapping)
	}
	// The dead node's pods tolerate it for 300 s, after 40 s of grace.
	at(520)
	stopStamping()
	r.save("demo.jsonl.gz", "v"+c.Version)
}

func buildHealthyCluster(c *lab.Cluster) *lab.Kubelet {
	var nodes []*corev1.Node
	for i, name := range []string{"worker-1", dying, stamped, flapping, drained, "gpu-1", "gpu-2"} {
		node := lab.Node(name)
		node.Labels[corev1.LabelTopologyZone] = fmt.Sprintf("zone-%c", 'a'+i%3)
		node.Labels["pool"] = "general"
		if strings.HasPrefix(name, "gpu") {
			node.Labels["pool"] = "gpu"
			node.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Value: "true", Effect: corev1.TaintEffectNoSchedule}}
			node.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("4")
		}
		nodes = append(nodes, node)
	}
	c.Namespace("shop")
	c.Namespace("ml")
	kubelet := c.StartKubelet()
	settle := func() {
		for _, workload := range []string{"deployment/web", "deployment/checkout", "statefulset/db"} {
			c.Kubectl("-n", "shop", "rollout", "status", workload)
		}
		c.Kubectl("-n", "shop", "wait", "--for=condition=Ready", "--timeout=90s", "pods", "--all")
	}
	// The node that will die comes first, and so gets a pod of every workload.
	kubelet.AddNodes(nodes[1])
	c.Kubectl("apply", "-f", "testdata/shop.yaml")
	settle()
	kubelet.AddNodes(append(nodes[:1:1], nodes[2:]...)...)
	c.Kubectl("-n", "shop", "scale", "deployment/web", "--replicas=6")
	c.Kubectl("-n", "shop", "scale", "deployment/checkout", "deployment/search", "statefulset/db", "--replicas=3")
	settle()
	return kubelet
}

type patchNode func(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (*corev1.Node, error)

func stamp(ctx context.Context, t *testing.T, patch patchNode) {
	for ; ctx.Err() == nil; time.Sleep(4 * time.Second) {
		body := fmt.Appendf(nil, `{"metadata":{"annotations":{"example.com/last-sync":%q}}}`, time.Now().UTC().Format(time.RFC3339))
		if _, err := patch(ctx, stamped, types.MergePatchType, body, metav1.PatchOptions{}); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	}
}
