package kube_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/watch"

	"k8sdiag/internal/testenv/refload"
	"k8sdiag/kube"
)

var withHistory = refload.Size{Nodes: 2, Pods: refload.Replicas, History: 2}

func oldReplicaSet() (*appsv1.ReplicaSet, kube.Ref) {
	set := withHistory.Controllers(0)[3].(*appsv1.ReplicaSet)
	set.Spec.Template.Annotations = map[string]string{"checksum/config": "abc"}
	set.Spec.Template.Spec.InitContainers = set.Spec.Template.Spec.Containers[1:]
	return set, kube.Ref{Kind: kube.KindReplicaSet, Namespace: set.Namespace, Name: set.Name}
}

func TestAnOldReplicaSetReadsAsOneInUseDoes(t *testing.T) {
	set, ref := oldReplicaSet()
	packed, whole := withHistory.Snapshot(), withHistory.Snapshot()
	packed.Put(set)
	set.Status.Replicas = 1
	whole.Put(set)
	if diff := cmp.Diff(whole.Workload(ref), packed.Workload(ref), cmpopts.IgnoreFields(appsv1.ReplicaSetStatus{}, "Replicas")); diff != "" {
		t.Error(diff)
	}
	owner := kube.Ref{Kind: kube.KindDeployment, Namespace: ref.Namespace, Name: "app-0"}
	if w := packed.Workload(ref); !slices.Contains(packed.Children(owner), w) || !slices.Contains(slices.Collect(packed.Workloads()), w) || !slices.Contains(packed.ChildRefs(owner), ref) {
		t.Error("it is not listed, or is not the same one each time")
	}
	if in, all := len(slices.Collect(packed.CurrentWorkloads())), len(slices.Collect(whole.CurrentWorkloads())); in != 2 || all != 3 || len(packed.CurrentChildren(owner)) != 1 {
		t.Errorf("%d workloads are current, and %d while it has a pod", in, all)
	}
	packed.Delete(set)
	if packed.Workload(ref) != nil || len(packed.Children(owner)) != withHistory.History {
		t.Error("it outlasts its deletion")
	}
}

func TestOnlyAChangeOfAnOldReplicaSetIsNews(t *testing.T) {
	set, _ := oldReplicaSet()
	c := kube.NewReplayCache("", time.Now)
	for _, step := range []struct {
		edit func()
		news bool
	}{
		{func() {}, true},
		{func() { set.ResourceVersion = "2" }, false},
		{func() { set.Spec.Template.Spec.Containers[0].Image = "other:1" }, true},
		{func() { set.Spec.Template.Spec.Containers[0].Env[0].Value = "other" }, true},
		{func() { set.Spec.Replicas = new(int32(1)) }, true},
	} {
		step.edit()
		c.Apply(watch.Modified, set)
		if got := len(c.Changed()) > 0; got != step.news {
			t.Fatalf("news is %t for %+v", got, set)
		} else if got {
			<-c.Changed()
		}
	}
}
