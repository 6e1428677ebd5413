package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
)

// Kubelet stands in for the kubelets of all its nodes. It writes what they would write, as the user
// system:node:NAME, and runs nothing. Of their events it writes only the warnings.
// It leaves nodes that it did not add, and their pods, alone.
type Kubelet struct {
	cluster *Cluster
	ctx     context.Context
	workers sync.WaitGroup
	wake    chan struct{}

	// These two belong to the goroutine that runs pods.
	addresses uint16
	warned    map[types.UID]time.Time

	mu    sync.Mutex
	nodes map[string]*standInNode
	hook  PodHook
}

type standInNode struct {
	name   string
	client *kubernetes.Clientset
	events record.EventRecorder

	// mu is held through a heartbeat, so that none lands after Silence has returned.
	mu         sync.Mutex
	silent     bool
	conditions map[corev1.NodeConditionType]corev1.NodeCondition
}

var healthyConditions = map[corev1.NodeConditionType]corev1.NodeCondition{
	corev1.NodeReady:          {Type: corev1.NodeReady, Status: "True", Reason: "KubeletReady", Message: "kubelet is posting ready status"},
	corev1.NodeMemoryPressure: {Type: corev1.NodeMemoryPressure, Status: "False", Reason: "KubeletHasSufficientMemory", Message: "kubelet has sufficient memory available"},
	corev1.NodeDiskPressure:   {Type: corev1.NodeDiskPressure, Status: "False", Reason: "KubeletHasNoDiskPressure", Message: "kubelet has no disk pressure"},
	corev1.NodePIDPressure:    {Type: corev1.NodePIDPressure, Status: "False", Reason: "KubeletHasSufficientPID", Message: "kubelet has sufficient PID available"},
}

// StartKubelet starts the stand-in, with one default node for each name.
func (c *Cluster) StartKubelet(names ...string) *Kubelet {
	c.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	k := &Kubelet{cluster: c, ctx: ctx, wake: make(chan struct{}, 1), nodes: map[string]*standInNode{}, warned: map[types.UID]time.Time{}}
	c.t.Cleanup(func() {
		cancel()
		k.workers.Wait()
	})
	k.workers.Go(k.runPods)
	var nodes []*corev1.Node
	for _, name := range names {
		nodes = append(nodes, Node(name))
	}
	k.AddNodes(nodes...)
	return k
}

// Node returns a node of 4 CPUs, 16 GiB and 110 pods, to be edited and given to AddNodes.
func Node(name string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			corev1.ResourceCPU:              resource.MustParse("4"),
			corev1.ResourceMemory:           resource.MustParse("16Gi"),
			corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
			corev1.ResourcePods:             resource.MustParse("110"),
		}},
	}
}

// AddNodes registers nodes, keeps them alive, and waits until they are ready for pods.
// Capacity defaults to what is allocatable.
func (k *Kubelet) AddNodes(nodes ...*corev1.Node) {
	c := k.cluster
	c.t.Helper()
	for _, node := range nodes {
		k.register(node.DeepCopy())
	}
	for _, node := range nodes {
		Eventually(c.t, "node "+node.Name+" to lose its not-ready taint", func() error {
			stored, err := c.Client.CoreV1().Nodes().Get(k.ctx, node.Name, metav1.GetOptions{})
			if err == nil && slices.ContainsFunc(stored.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }) {
				err = fmt.Errorf("it has the taints %v", stored.Spec.Taints)
			}
			return err
		})
	}
}

func (k *Kubelet) register(node *corev1.Node) {
	c := k.cluster
	c.t.Helper()
	n := &standInNode{name: node.Name, client: c.ClientAs("system:node:"+node.Name, "kubelet/v"+c.Version), conditions: maps.Clone(healthyConditions)}
	events := record.NewBroadcaster(record.WithContext(k.ctx))
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: n.client.CoreV1().Events("")})
	n.events = events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubelet", Host: n.name})
	if node.Status.Capacity == nil {
		node.Status.Capacity = node.Status.Allocatable
	}
	node.Status.NodeInfo.KubeletVersion = "v" + c.Version
	node.Status.Conditions, _ = n.wantedConditions(nil)
	_, err := n.client.CoreV1().Nodes().Create(k.ctx, node, metav1.CreateOptions{})
	must(c.t, "registering node "+node.Name, err)

	k.mu.Lock()
	defer k.mu.Unlock()
	k.nodes[n.name] = n
	k.workers.Go(func() {
		for {
			// A failed heartbeat is tried again, as the API server may be down on purpose.
			_ = n.heartbeat(k.ctx)
			select {
			case <-k.ctx.Done():
				return
			case <-time.After(min(c.options.Grace/8, 3*time.Second)):
			}
		}
	})
}

// Silence makes a node's kubelet write nothing more, as if the machine had died. Keep another node
// alive: when all are down, the controller evicts nothing.
func (k *Kubelet) Silence(node string) {
	k.cluster.t.Helper()
	k.change(node, func(n *standInNode) { n.silent = true })
}

// Recover makes a node speak again, and report that it is healthy in every way.
func (k *Kubelet) Recover(node string) {
	k.cluster.t.Helper()
	k.change(node, func(n *standInNode) { n.silent, n.conditions = false, maps.Clone(healthyConditions) })
}

// NotReady makes a node's kubelet report Ready=False.
func (k *Kubelet) NotReady(node string) {
	k.cluster.t.Helper()
	k.SetCondition(node, corev1.NodeCondition{Type: corev1.NodeReady, Status: "False", Reason: "KubeletNotReady", Message: "container runtime is down"})
}

// SetCondition makes a node report a condition, such as DiskPressure. The kubelet adds the times.
func (k *Kubelet) SetCondition(node string, condition corev1.NodeCondition) {
	k.cluster.t.Helper()
	k.change(node, func(n *standInNode) { n.conditions[condition.Type] = condition })
}

// change edits a node's state and reports it at once, so that quick changes all reach the API server.
func (k *Kubelet) change(name string, edit func(*standInNode)) {
	k.cluster.t.Helper()
	n := k.node(name)
	if n == nil {
		k.cluster.t.Fatalf("the stand-in kubelet has no node %q", name)
		return
	}
	n.mu.Lock()
	edit(n)
	n.mu.Unlock()
	Eventually(k.cluster.t, "the heartbeat of "+name, func() error { return n.heartbeat(k.ctx) })
}

func (k *Kubelet) node(name string) *standInNode {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.nodes[name]
}

// heartbeat renews the Lease, and posts the status only if it differs from the stored one.
func (n *standInNode) heartbeat(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.silent {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	node, err := n.client.CoreV1().Nodes().Get(ctx, n.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if err := n.renewLease(ctx); err != nil {
		return err
	}
	conditions, changed := n.wantedConditions(node.Status.Conditions)
	if !changed {
		return nil
	}
	list, err := json.Marshal(conditions)
	if err != nil {
		return err
	}
	_, err = n.client.CoreV1().Nodes().PatchStatus(ctx, n.name, fmt.Appendf(nil, `{"status":{"conditions":%s}}`, list))
	return err
}

func (n *standInNode) renewLease(ctx context.Context) error {
	leases, now := n.client.CoordinationV1().Leases(corev1.NamespaceNodeLease), metav1.NowMicro()
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, now.UTC().Format(metav1.RFC3339Micro))
	_, err := leases.Patch(ctx, n.name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		_, err = leases.Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: n.name},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &n.name, LeaseDurationSeconds: new(int32(40)), RenewTime: &now},
		}, metav1.CreateOptions{})
	}
	return err
}

func (n *standInNode) wantedConditions(stored []corev1.NodeCondition) (wanted []corev1.NodeCondition, changed bool) {
	now := metav1.Now()
	for _, kind := range slices.Sorted(maps.Keys(n.conditions)) {
		condition := n.conditions[kind]
		condition.LastHeartbeatTime, condition.LastTransitionTime = now, now
		i := slices.IndexFunc(stored, func(c corev1.NodeCondition) bool { return c.Type == kind && c.Status == condition.Status })
		if i >= 0 {
			condition.LastTransitionTime = stored[i].LastTransitionTime
		}
		changed = changed || i < 0 || stored[i].Reason != condition.Reason || stored[i].Message != condition.Message
		wanted = append(wanted, condition)
	}
	return wanted, changed
}
