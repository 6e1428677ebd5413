package kube_test

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/kube"
)

func TestAlterationsAreBoundedByTypeAndGoWithTheirObject(t *testing.T) {
	cache := kube.NewReplayCache("", time.Now)
	ref := kube.Ref{Kind: kube.KindDeployment, Namespace: "shop", Name: "web"}
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(1))}}
	d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "web:1"}}
	cache.Seed(d.DeepCopy())
	d.Status.ReadyReplicas = 1
	cache.Apply(watch.Modified, d.DeepCopy())
	before := cache.Snapshot()

	d.Spec.Template.Spec.Containers[0].Image = "web:2"
	for n := range int32(20) {
		d.Spec.Replicas = new(n + 2)
		cache.Apply(watch.Modified, d.DeepCopy())
	}
	got := cache.Snapshot().Alterations(ref)
	if len(got) != 5 || got[0].Release.Template.Spec.Containers[0].Image != "web:1" || *got[4].Scale != (kube.ScaleAlteration{From: 20, To: 21}) {
		t.Errorf("want the release and the last four scales, got %+v", got)
	}
	if got := before.Alterations(ref); len(got) != 0 {
		t.Errorf("a status write, or a write after the snapshot, left %+v", got)
	}
	cache.Apply(watch.Deleted, d)
	if got := cache.Snapshot().Alterations(ref); len(got) != 0 {
		t.Errorf("the deleted Deployment left %+v", got)
	}
}

func TestANodesOwnTroubleAndAChattyLabelLeaveItsUpgradeAlone(t *testing.T) {
	cache := kube.NewReplayCache("", time.Now)
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}
	ref := kube.Ref{Kind: kube.KindNode, Name: "n1"}
	n.Status.NodeInfo.KubeletVersion = "v1.33.0"
	cache.Seed(n.DeepCopy())
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: "Unknown", LastHeartbeatTime: metav1.Now()}}
	n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}}
	cache.Apply(watch.Modified, n.DeepCopy())
	if got := cache.Snapshot().Alterations(ref); len(got) != 0 {
		t.Errorf("a heartbeat and a condition's taint left %+v", got)
	}
	n.Status.NodeInfo.KubeletVersion = "v1.34.0"
	for i := range 20 {
		cache.Apply(watch.Modified, n.DeepCopy())
		n.Labels = map[string]string{"synced": fmt.Sprint(i)}
	}
	if got := cache.Snapshot().Alterations(ref); len(got) != 5 || got[0].Node.KubeletWas != "v1.33.0" {
		t.Errorf("want the upgrade and the last four labels, got %+v", got)
	}
}
