package app_test

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/testenv/apistandin"
	"k8sdiag/internal/testenv/lab"
	"k8sdiag/kube"
)

// unschedulable as a node's name asks for pods that only the tainted node gpu-1 would suit.
const unschedulable = ""

type object interface {
	metav1.Object
	runtime.Object
}

// cluster writes objects as the control plane does in e2e/, so that hours of them take no time.
type cluster struct {
	name string
	at   func() time.Time
	// caches has one cache for each process that was started.
	caches  []*kube.Cache
	objects map[string]object
	version int
	// server, if set, stands between the objects and the caches, which then are live ones.
	server   *apistandin.Server
	watchLog *slog.Logger
}

func newCluster(name string, now func() time.Time) *cluster {
	c := &cluster{name: name, at: now, objects: map[string]object{}}
	for _, namespace := range []string{"shop", "bank"} {
		c.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	}
	c.addNodes("n1", "n2", "n3", "gpu-1")
	return c
}

func (c *cluster) addNodes(names ...string) {
	for _, name := range names {
		node := lab.Node(name)
		node.CreationTimestamp = metav1.NewTime(c.at().Add(-24 * time.Hour))
		node.Labels[corev1.LabelTopologyZone] = "zone-a"
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: node.CreationTimestamp}}
		if name == "gpu-1" {
			node.Labels["pool"] = "gpu"
			node.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Value: "true", Effect: corev1.TaintEffectNoSchedule}}
		}
		c.put(node)
	}
}

// list returns a new cache that holds the cluster as it is, and gets all later changes.
func (c *cluster) list() *kube.Cache {
	if c.server != nil {
		cache, _ := kube.NewCache(c.server.Config, kube.CacheOptions{Cluster: c.name, Log: c.watchLog}) // the config is sound
		return cache
	}
	cache := kube.NewReplayCache(c.name, c.at)
	cache.SetVersion("v1.34.3")
	for _, key := range slices.Sorted(maps.Keys(c.objects)) {
		cache.Seed(c.objects[key].DeepCopyObject())
	}
	c.caches = append(c.caches, cache)
	return cache
}

// send delivers a watch event. All that a test changes between two calls of pass reaches the engine
// at once: an idle engine would start on the first change, so it gets one that means nothing, after
// which it rests until the bubble's clock moves.
func (c *cluster) send(event watch.EventType, o object) {
	if c.server != nil && event == watch.Deleted {
		c.server.Delete(o)
	} else if c.server != nil {
		c.server.Put(o)
	}
	for _, cache := range c.caches {
		for _, event := range []watch.EventType{watch.Added, watch.Deleted} {
			cache.Apply(event, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "scratch"}})
		}
		synctest.Wait()
		cache.Apply(event, o.DeepCopyObject())
	}
}

func keyOf(o object) string { return fmt.Sprintf("%T %s/%s", o, o.GetNamespace(), o.GetName()) }

func (c *cluster) put(o object) {
	c.version++
	o.SetResourceVersion(strconv.Itoa(c.version))
	event := watch.Modified
	if c.objects[keyOf(o)] == nil {
		event = watch.Added
		o.SetUID(types.UID("uid-" + o.GetResourceVersion()))
		if created := o.GetCreationTimestamp(); created.IsZero() {
			o.SetCreationTimestamp(metav1.NewTime(c.at()))
		}
	}
	c.objects[keyOf(o)] = o
	c.send(event, o)
}

func (c *cluster) remove(o object) {
	delete(c.objects, keyOf(o))
	c.send(watch.Deleted, o)
}

func (c *cluster) node(name string) *corev1.Node {
	return c.objects["*v1.Node /"+name].(*corev1.Node)
}

func (c *cluster) pods(wanted func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	for _, key := range slices.Sorted(maps.Keys(c.objects)) {
		if pod, ok := c.objects[key].(*corev1.Pod); ok && wanted(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (c *cluster) podsOf(app string) []*corev1.Pod {
	return c.pods(func(p *corev1.Pod) bool { return p.Labels["app"] == app })
}

// deploy makes a Deployment, or scales it up, with its new pods on a node.
func (c *cluster) deploy(namespace, name string, replicas int32, node string) {
	meta := func(name, ownerKind string, owner object) metav1.ObjectMeta {
		m := metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": strings.Split(name, "-rs")[0]}}
		if owner != nil {
			m.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
		}
		return m
	}
	template := corev1.PodTemplateSpec{ObjectMeta: meta(name, "", nil), Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "main", Image: name}},
		Tolerations: []corev1.Toleration{{Key: corev1.TaintNodeUnreachable, Operator: "Exists", Effect: "NoExecute", TolerationSeconds: new(int64(300))}},
	}}
	if node == unschedulable {
		template.Spec.NodeSelector = map[string]string{"pool": "gpu"}
	}
	selector := &metav1.LabelSelector{MatchLabels: template.Labels}
	deployment := &appsv1.Deployment{ObjectMeta: meta(name, "", nil), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: selector, Template: template}}
	if known := c.objects[keyOf(deployment)]; known == nil {
		c.put(deployment)
		c.put(&appsv1.ReplicaSet{ObjectMeta: meta(name+"-rs", "Deployment", deployment), Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: selector, Template: template}})
	}
	set := c.objects["*v1.ReplicaSet "+namespace+"/"+name+"-rs"]
	for range int(replicas) - len(c.pods(func(p *corev1.Pod) bool { return p.Namespace == namespace && p.Labels["app"] == name })) {
		pod := &corev1.Pod{ObjectMeta: meta(fmt.Sprintf("%s-rs-%04d", name, c.version), "ReplicaSet", set), Spec: *template.Spec.DeepCopy()}
		pod.Status.Phase = corev1.PodPending
		c.setCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: "False", Reason: corev1.PodReasonUnschedulable})
		if node != unschedulable {
			c.run(pod, node)
		}
		c.put(pod)
	}
}

func (c *cluster) setCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.NewTime(c.at())
	pod.Status.Conditions = append(slices.DeleteFunc(pod.Status.Conditions, func(old corev1.PodCondition) bool { return old.Type == condition.Type }), condition)
}

func (c *cluster) run(pod *corev1.Pod, node string) {
	pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodRunning
	c.setCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: "True"})
	c.setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: "True"})
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(c.at())}}}}
}

// fix lets a Deployment's pods run.
func (c *cluster) fix(app string) {
	for _, pod := range c.podsOf(app) {
		c.run(pod, "n3")
		c.put(pod)
	}
}

func (c *cluster) scaleToZero(app string) {
	for _, pod := range c.podsOf(app) {
		c.remove(pod)
	}
}

// crash ends the containers of a Deployment's pods, and leaves them waiting or running again.
func (c *cluster) crash(app string, waiting bool) {
	now := metav1.NewTime(c.at())
	for _, pod := range c.podsOf(app) {
		status := &pod.Status.ContainerStatuses[0]
		status.Ready, status.State = false, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
		if waiting {
			status.RestartCount++
			status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
			status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, StartedAt: metav1.NewTime(now.Add(-5 * time.Second)), FinishedAt: now}
		}
		c.setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: "False"})
		c.put(pod)
	}
}

func (c *cluster) setReady(name string, status corev1.ConditionStatus) {
	node, now := c.node(name), metav1.NewTime(c.at())
	node.Status.Conditions[0] = corev1.NodeCondition{Type: corev1.NodeReady, Status: status, LastTransitionTime: now}
	node.Spec.Taints = nil
	if status == corev1.ConditionUnknown {
		node.Status.Conditions[0].Reason = "NodeStatusUnknown"
		node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: &now}}
	}
	c.put(node)
}

// evict starts the deletion of the pods on a node, for one of DisruptionTarget's reasons.
func (c *cluster) evict(node, reason string) {
	for _, pod := range c.pods(func(p *corev1.Pod) bool { return p.Spec.NodeName == node && p.DeletionTimestamp == nil }) {
		c.setCondition(pod, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: "True", Reason: reason})
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(c.at().Add(30*time.Second))), new(int64(30))
		c.put(pod)
	}
}

// stamp writes the time into an annotation.
func (c *cluster) stamp(name, manager string) {
	node := c.node(name)
	node.Annotations = map[string]string{"example.com/sync": c.at().Format(time.RFC3339)}
	node.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, Time: new(metav1.NewTime(c.at())), FieldsType: "FieldsV1",
		FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:example.com/sync":{}}}}`),
	}}
	c.put(node)
}
