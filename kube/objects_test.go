package kube_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"k8sdiag/kube"
)

func snapshotOf(objects ...runtime.Object) *kube.Snapshot {
	s := kube.NewSnapshot("test", start)
	for _, obj := range objects {
		s.Put(obj)
	}
	return s
}

func TestEachKindIsFoundListedAndDeleted(t *testing.T) {
	for kind, c := range map[kube.Kind]struct {
		object runtime.Object
		found  func(*kube.Snapshot) bool
	}{
		kube.KindPod: {runningPod("shop", "x", ""), func(s *kube.Snapshot) bool {
			return s.Pod("shop", "x") != nil && len(slices.Collect(s.PodsIn("shop"))) == 1
		}},
		kube.KindNamespace: {&corev1.Namespace{ObjectMeta: meta("", "x")}, func(s *kube.Snapshot) bool {
			return s.Namespace("x") != nil && len(s.Namespaces()) == 1
		}},
		kube.KindClaim: {&corev1.PersistentVolumeClaim{ObjectMeta: meta("shop", "x")}, func(s *kube.Snapshot) bool {
			return s.Claim("shop", "x") != nil && len(s.Claims("shop")) == 1
		}},
		kube.KindVolume: {&corev1.PersistentVolume{ObjectMeta: meta("", "x")}, func(s *kube.Snapshot) bool {
			return s.Volume("x") != nil && len(s.Volumes()) == 1
		}},
		kube.KindStorageClass: {&storagev1.StorageClass{ObjectMeta: meta("", "x")}, func(s *kube.Snapshot) bool {
			return s.StorageClass("x") != nil && len(s.StorageClasses()) == 1
		}},
		kube.KindCSINode:             {&storagev1.CSINode{ObjectMeta: meta("", "x")}, func(s *kube.Snapshot) bool { return s.CSINode("x") != nil }},
		kube.KindResourceClaim:       {&resourcev1.ResourceClaim{ObjectMeta: meta("shop", "x")}, func(s *kube.Snapshot) bool { return s.ResourceClaim("shop", "x") != nil }},
		kube.KindPodDisruptionBudget: {&policyv1.PodDisruptionBudget{ObjectMeta: meta("shop", "x")}, func(s *kube.Snapshot) bool { return len(s.Budgets("shop")) == 1 }},
	} {
		s := snapshotOf(c.object)
		if !c.found(s) || !s.Listed(kind) || s.Workload(kube.Ref{Kind: kind, Namespace: "shop", Name: "x"}) != nil {
			t.Errorf("%s: found %v, listed %v", kind, c.found(s), s.Listed(kind))
		}
		if s.Delete(c.object); c.found(s) {
			t.Errorf("%s: found after its deletion", kind)
		}
	}
}

func TestANamespacesListHoldsItsOwnByName(t *testing.T) {
	s := snapshotOf()
	for _, key := range [][2]string{{"shop", "b"}, {"shop-2", "c"}, {"sho", "d"}, {"shop", "a"}} {
		s.Put(&corev1.Service{ObjectMeta: meta(key[0], key[1])})
	}
	if diff := cmp.Diff([]string{"a", "b"}, names(s.Services("shop"))); diff != "" {
		t.Error(diff)
	}
}

func TestChildrenFollowTheirOwner(t *testing.T) {
	job := &batchv1.Job{ObjectMeta: ownedBy(meta("shop", "a-job"), "Deployment", "web")}
	s := snapshotOf(job, replicaSet("c", "web"), replicaSet("b", "web"), replicaSet("adopted", "web"), replicaSet("gone", "web"))
	s.Put(replicaSet("adopted", "api"))
	s.Delete(replicaSet("gone", "web"))
	for owner, want := range map[string][]string{"web": {"b", "c", "a-job"}, "api": {"adopted"}} {
		if diff := cmp.Diff(want, names(s.Children(kube.Ref{Kind: kube.KindDeployment, Namespace: "shop", Name: owner}))); diff != "" {
			t.Errorf("%s: %s", owner, diff)
		}
	}
}

func TestTopOwner(t *testing.T) {
	s := snapshotOf(
		replicaSet("web-abc", "web"),
		&appsv1.Deployment{ObjectMeta: ownedBy(meta("shop", "web"), "Shop", "main")},
		&batchv1.Job{ObjectMeta: ownedBy(meta("shop", "loop"), "Job", "loop")},
	)
	for _, c := range []struct{ kind, owner, hashLabel, want string }{
		{"ReplicaSet", "web-abc", "", "Shop shop/main"},
		{"ReplicaSet", "api-abc", "pod-template-hash", "Deployment shop/api"},
		{"ReplicaSet", "api-abc", "rollouts-pod-template-hash", "Rollout shop/api"},
		{"ReplicaSet", "bare", "pod-template-hash", "ReplicaSet shop/bare"},
		{"Node", "n1", "", "Pod shop/p"},
		{"Job", "loop", "", "Job shop/loop"},
	} {
		pod := &kube.Pod{Meta: kube.Meta{Namespace: "shop", Name: "p", Owner: &kube.Owner{Kind: kube.Kind(c.kind), Name: c.owner}, Labels: map[string]string{c.hashLabel: "abc"}}}
		if got := s.TopOwner(pod).String(); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.kind, c.owner, got, c.want)
		}
	}
}

func TestADumpCoversWhatItShows(t *testing.T) {
	const text = `{"kind":"List","items":[
		{"kind":"Node","metadata":{"name":"a"},"status":{"nodeInfo":{"kubeletVersion":"v1.30.9"}}},
		{"kind":"Node","metadata":{"name":"b"},"status":{"nodeInfo":{"kubeletVersion":"v1.31.2"}}},
		{"kind":"Node","metadata":{"name":"c"},"status":{"nodeInfo":{"kubeletVersion":"v1.31.1"}}}]}
		{"kind":"Node","metadata":{"name":"d"}}
		{"kind":"PersistentVolumeClaim","metadata":{"name":"data"}}
		{"kind":"ServiceList","items":[]}`
	s := kube.NewSnapshot("", time.Time{})
	if err := kube.ReadDump(s, "dump", strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	type coverage struct {
		Covers, Listed bool
		Gap            string
	}
	for kind, want := range map[kube.Kind]coverage{
		kube.KindNode: {true, true, ""}, kube.KindService: {true, true, ""}, kube.KindClaim: {true, false, ""},
		kube.KindPod: {Gap: "the dump has no Pods"}, kube.KindStorageClass: {Gap: "the dump has no StorageClasses"},
	} {
		if got := (coverage{s.Covers(kind), s.Listed(kind), s.Gap(kind)}); got != want {
			t.Errorf("%s: got %+v, want %+v", kind, got, want)
		}
	}
	if s.Version.Raw != "v1.31.2" || !s.VersionInferred || !s.ReadsNamespace("any") {
		t.Errorf("the version is %+v, inferred: %v", s.Version, s.VersionInferred)
	}
}
