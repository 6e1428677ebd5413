package main

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/testenv/lab"
	"k8sdiag/internal/testenv/refload"
)

// live is a control plane with the reference workload, and no controller that would change it.
type live struct {
	*run
	*lab.Cluster
	slack *lab.Slack
	ctx   context.Context
	// owners holds the UID of each set's present ReplicaSet.
	owners []types.UID
}

var byKubelet = metav1.PatchOptions{FieldManager: "kubelet"}

func newLive(r *run, size refload.Size) live {
	options := lab.ClusterOptions{NoScheduler: true, NoControllers: true}
	l := live{r, lab.StartCluster(r, options), lab.StartSlack(r, slackstandin.Options{}), context.Background(), make([]types.UID, size.Sets())}
	for i := range refload.Namespaces {
		l.Namespace(fmt.Sprint("team-", i))
	}
	l.Namespace("bench")
	l.create(size.Pending())
	return l
}

func (l live) each(n int, do func(int)) { workqueue.ParallelizeUntil(l.ctx, 8, n, do) }

// grow adds what one size has more than another.
func (l live) grow(from, to refload.Size) {
	l.each(to.Nodes-from.Nodes, func(i int) {
		node := refload.Node(from.Nodes + i)
		_, err := l.Client.CoreV1().Nodes().Create(l.ctx, node, metav1.CreateOptions{})
		l.must(err)
		l.setTaints(node) // admission has added not-ready
	})
	l.each(to.Sets()-from.Sets(), func(i int) { l.createControllers(to, from.Sets()+i) })
	l.each(to.Pods-from.Pods, func(i int) { l.create(l.owned(to.Pod(from.Pods+i), from.Pods+i)) })
}

func (l live) setTaints(node *corev1.Node) {
	taints, _ := json.Marshal(node.Spec.Taints)
	_, err := l.Client.CoreV1().Nodes().Patch(l.ctx, node.Name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"taints":%s}}`, taints), metav1.PatchOptions{})
	l.must(err)
}

// owned gives a replica of the i-th pod the UID that the API server chose for its owner.
func (l live) owned(pod *corev1.Pod, i int) *corev1.Pod {
	if len(l.owners) > 0 {
		pod.OwnerReferences[0].UID = l.owners[i/refload.Replicas]
	}
	return pod
}

func statusPatch[T any](status T) []byte {
	encoded, _ := json.Marshal(status)
	return fmt.Appendf(nil, `{"status":%s}`, encoded)
}

func (l live) createControllers(size refload.Size, set int) {
	var deployment types.UID
	for _, object := range size.Controllers(set) {
		switch o := object.(type) {
		case *corev1.Service:
			_, err := l.Client.CoreV1().Services(o.Namespace).Create(l.ctx, o, metav1.CreateOptions{})
			l.must(err)
		case *appsv1.Deployment:
			made, err := l.Client.AppsV1().Deployments(o.Namespace).Create(l.ctx, o, metav1.CreateOptions{})
			l.must(err)
			_, err = l.Client.AppsV1().Deployments(o.Namespace).Patch(l.ctx, o.Name, types.MergePatchType, statusPatch(o.Status), metav1.PatchOptions{}, "status")
			l.must(err)
			deployment = made.UID
		case *appsv1.ReplicaSet:
			o.OwnerReferences[0].UID = deployment
			made, err := l.Client.AppsV1().ReplicaSets(o.Namespace).Create(l.ctx, o, metav1.CreateOptions{})
			if l.must(err); o.Status.Replicas > 0 {
				_, err = l.Client.AppsV1().ReplicaSets(o.Namespace).Patch(l.ctx, o.Name, types.MergePatchType, statusPatch(o.Status), metav1.PatchOptions{}, "status")
				l.must(err)
				l.owners[set] = made.UID
			}
		}
	}
}

func (l live) create(pod *corev1.Pod) *corev1.Pod {
	made, err := l.Client.CoreV1().Pods(pod.Namespace).Create(l.ctx, pod, metav1.CreateOptions{})
	l.must(err)
	l.setStatus(pod)
	return made
}

func (l live) setStatus(pod *corev1.Pod) {
	_, err := l.Client.CoreV1().Pods(pod.Namespace).Patch(l.ctx, pod.Name, types.MergePatchType, statusPatch(pod.Status), byKubelet, "status")
	l.must(err)
}
