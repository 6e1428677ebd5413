// Package refload generates the workload on which speed is measured: a large,
// healthy cluster of two-container pods in sets of 20, and one pod that is pending.
// Every tenth node has GPUs, a taint and the label pool=gpu; the pending pod lacks
// the toleration and asks for pool=gpus.
package refload

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/kube"
)

// Namespaces is how many namespaces the healthy pods are spread over.
const Namespaces = 50

// Replicas is how many pods make a set.
const Replicas = 20

const gpu, hash = "nvidia.com/gpu", "7d9f4b5c6"

var then = metav1.NewTime(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))

// Size is the size and the shape of a cluster.
type Size struct {
	Nodes, Pods int
	// History, if set, gives each set of pods its own settings, a Service, a Deployment, its ReplicaSet, and so many older ones.
	History int
	// OwnSpecs gives each pod an image and a setting that no other has.
	OwnSpecs bool
}

func (s Size) String() string { return fmt.Sprintf("%d nodes, %d pods", s.Nodes, s.Pods) }

func meta(namespace, name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID("uid-" + name), CreationTimestamp: then, Labels: labels}
}

// Node returns the i-th node.
func Node(i int) *corev1.Node {
	name := fmt.Sprint("node-", i)
	n := &corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: meta("", name, map[string]string{
		corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", corev1.LabelTopologyZone: fmt.Sprint("zone-", i%3), "pool": "general",
	})}
	room := corev1.ResourceList{"cpu": resource.MustParse("32"), "memory": resource.MustParse("128Gi"), "pods": resource.MustParse("110"), "ephemeral-storage": resource.MustParse("200Gi")}
	if i%10 == 0 {
		n.Labels["pool"], room[gpu] = "gpu", resource.MustParse("4")
		n.Spec.Taints = []corev1.Taint{{Key: gpu, Value: "true", Effect: corev1.TaintEffectNoSchedule}}
	}
	n.Status.Capacity, n.Status.Allocatable = room, room
	for _, c := range [][3]string{
		{"MemoryPressure", "False", "KubeletHasSufficientMemory"}, {"DiskPressure", "False", "KubeletHasNoDiskPressure"},
		{"PIDPressure", "False", "KubeletHasSufficientPID"}, {"Ready", "True", "KubeletReady"},
	} {
		n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
			Type: corev1.NodeConditionType(c[0]), Status: corev1.ConditionStatus(c[1]), Reason: c[2], LastHeartbeatTime: then, LastTransitionTime: then,
		})
	}
	for k := range 30 {
		image := fmt.Sprint("registry.example.com/team/app-", k)
		n.Status.Images = append(n.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("%s@sha256:%064x", image, k), image + ":1.0"}, SizeBytes: int64(1e8 + k)})
	}
	return n
}

func container(name string) corev1.Container {
	probe := &corev1.Probe{PeriodSeconds: 10, FailureThreshold: 3, TimeoutSeconds: 2}
	probe.HTTPGet = &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(8080)}
	c := corev1.Container{
		Name: name, Image: "registry.example.com/team/" + name + ":1.0", Args: []string{"--listen=:8080", "--log-format=json"},
		Ports: []corev1.ContainerPort{{ContainerPort: 8080}}, LivenessProbe: probe, ReadinessProbe: probe,
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("256Mi")},
			Limits:   corev1.ResourceList{"memory": resource.MustParse("512Mi")},
		},
	}
	for k := range 12 {
		c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_NUMBER_", k), Value: fmt.Sprintf("https://service-%d.internal.example.com", k)})
	}
	return c
}

// Pod returns the i-th healthy pod.
func (s Size) Pod(i int) *corev1.Pod {
	app, node := fmt.Sprint("app-", i/Replicas), i%s.Nodes
	if node%10 == 0 {
		node = (i + 1) % s.Nodes
	}
	p := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: meta(fmt.Sprint("team-", i/Replicas%Namespaces), fmt.Sprint(app, "-", hash, "-", i), map[string]string{"app": app, "pod-template-hash": hash}),
		Spec:       corev1.PodSpec{NodeName: fmt.Sprint("node-", node), Containers: s.containers(i/Replicas, 0)},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &then},
	}
	if first := &p.Spec.Containers[0]; s.OwnSpecs {
		first.Image, first.Env = fmt.Sprint(first.Image, "-", i), append(first.Env, corev1.EnvVar{Name: "TASK", Value: fmt.Sprint(i)})
	}
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-" + hash, UID: types.UID("uid-" + app + "-" + hash), Controller: new(true)}}
	for _, c := range p.Spec.Containers {
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Ready: true, Started: new(true), Image: c.Image, ContainerID: fmt.Sprintf("containerd://%064x", i),
			ImageID: fmt.Sprintf("registry.example.com/team/%s@sha256:%064x", c.Name, i/Replicas),
			State:   corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: then}},
		})
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: then})
	}
	return p
}

// Pending returns the pod bench/gpu-app.
func (s Size) Pending() *corev1.Pod {
	app, gpus := container("app"), (s.Nodes+9)/10
	app.Resources.Requests[gpu], app.Resources.Limits[gpu] = resource.MustParse("1"), resource.MustParse("1")
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: meta("bench", "gpu-app", nil),
		Spec: corev1.PodSpec{NodeSelector: map[string]string{"pool": "gpus"}, Containers: []corev1.Container{app}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: then,
			Message: fmt.Sprintf("0/%d nodes are available: %d node(s) had untolerated taint(s), %d node(s) didn't match Pod's node affinity/selector.", s.Nodes, gpus, s.Nodes-gpus),
		}}},
	}
}

// Objects yields the nodes, the controllers, the healthy pods and the pending one.
func (s Size) Objects() iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		for i := range s.Nodes {
			if !yield(Node(i)) {
				return
			}
		}
		for i := range s.Sets() {
			for _, object := range s.Controllers(i) {
				if !yield(object) {
					return
				}
			}
		}
		for i := range s.Pods {
			if !yield(s.Pod(i)) {
				return
			}
		}
		yield(s.Pending())
	}
}

// Snapshot returns the cluster in memory.
func (s Size) Snapshot() *kube.Snapshot {
	snapshot := kube.NewSnapshot("", then.Add(5*time.Minute))
	for object := range s.Objects() {
		snapshot.Put(object)
	}
	return snapshot
}

// WriteDump writes the cluster as one JSON list.
func (s Size) WriteDump(w io.Writer) error {
	out := bufio.NewWriter(w)
	separator, items := `{"apiVersion":"v1","kind":"List","items":[`, json.NewEncoder(out)
	for object := range s.Objects() {
		fmt.Fprint(out, separator)
		if err := items.Encode(object); err != nil {
			return err
		}
		separator = ","
	}
	fmt.Fprintln(out, "]}")
	return out.Flush()
}
