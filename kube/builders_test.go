package kube_test

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"k8sdiag/kube"
)

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// replay is a cache whose clock the test moves.
type replay struct {
	*kube.Cache
	now time.Time
}

func newReplay() *replay {
	r := &replay{now: start}
	r.Cache = kube.NewReplayCache("test", func() time.Time { return r.now })
	return r
}

func meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}
}

func ownedBy(m metav1.ObjectMeta, kind, name string) metav1.ObjectMeta {
	m.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
	return m
}

func runningPod(namespace, name, node string) *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), "example.com/gpu": resource.MustParse("1")}
	return &corev1.Pod{
		ObjectMeta: meta(namespace, name),
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: requests}}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

func terminating(p *corev1.Pod, since time.Time) *corev1.Pod {
	p = p.DeepCopy()
	p.DeletionTimestamp, p.DeletionGracePeriodSeconds = &metav1.Time{Time: since.Add(30 * time.Second)}, new(int64(30))
	return p
}

func node(name string, ready corev1.ConditionStatus) *corev1.Node {
	return &corev1.Node{ObjectMeta: meta("", name), Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}}}
}

func tainted(n *corev1.Node) *corev1.Node {
	n.Spec.Taints = []corev1.Taint{{Key: "maintenance", Effect: corev1.TaintEffectNoExecute}}
	return n
}

func replicaSet(name, deployment string) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{ObjectMeta: ownedBy(meta("shop", name), "Deployment", deployment)}
}

func podEvent(name, pod, reason string, at time.Time) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: meta("shop", name), InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "shop", Name: pod},
		Reason: reason, LastTimestamp: metav1.NewTime(at),
	}
}

func podRef(name string) kube.Ref { return kube.Ref{Kind: kube.KindPod, Namespace: "shop", Name: name} }

func names[T interface{ GetName() string }](objects []T) (found []string) {
	for _, obj := range objects {
		found = append(found, obj.GetName())
	}
	return found
}

func custom(kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"namespace": "shop", "name": "web"}}}
}
