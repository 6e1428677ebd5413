package impact_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"k8sdiag/internal/checks/impact"
	"k8sdiag/kube"
)

var now = time.Date(2030, time.May, 1, 12, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

func meta(age time.Duration) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: "web", CreationTimestamp: ago(age)}
}

func pending(owner kube.Kind, age time.Duration) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: meta(age)}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: string(owner), Name: "web", Controller: new(true)}}
	return pod
}

// looping is up between two crashes, and called ready.
func looping(owner kube.Kind, age time.Duration, restarts int32) *corev1.Pod {
	pod := pending(owner, age)
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True", LastTransitionTime: ago(time.Second)}},
		ContainerStatuses: []corev1.ContainerStatus{{
			Name: "main", Ready: true, RestartCount: restarts, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: ago(time.Second)}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, StartedAt: ago(42 * time.Second), FinishedAt: ago(40 * time.Second)}},
		}},
	}
	return pod
}

func deployment(age time.Duration, replicas int32, conditions ...appsv1.DeploymentCondition) runtime.Object {
	return &appsv1.Deployment{ObjectMeta: meta(age), Spec: appsv1.DeploymentSpec{Replicas: &replicas}, Status: appsv1.DeploymentStatus{Conditions: conditions}}
}

func unavailableFor(d time.Duration) appsv1.DeploymentCondition {
	return appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: "False", LastTransitionTime: ago(d)}
}

func TestObjectsAloneShowWhetherAWorkloadWasServing(t *testing.T) {
	rolledOut := appsv1.DeploymentCondition{Type: appsv1.DeploymentProgressing, Status: "True", Reason: "NewReplicaSetAvailable"}
	plugin := pending(kube.KindDaemonSet, time.Hour)
	plugin.Spec.Volumes = []corev1.Volume{{Name: "conf", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/etc/cni/net.d"}}}}
	for name, c := range map[string]struct {
		workload runtime.Object
		pod      *corev1.Pod
		down     bool
	}{
		"new, and Pending":              {deployment(time.Hour, 1, unavailableFor(time.Hour)), pending(kube.KindDeployment, time.Minute), false},
		"recreated, and Pending":        {deployment(day, 1, unavailableFor(time.Minute)), pending(kube.KindDeployment, time.Minute), true},
		"rolled out, and replaced":      {deployment(day, 1, rolledOut), pending(kube.KindDeployment, time.Minute), true},
		"scaled to zero":                {deployment(day, 0, rolledOut), pending(kube.KindDeployment, time.Minute), false},
		"crashing since its first run":  {deployment(time.Hour, 1, rolledOut), looping(kube.KindDeployment, time.Hour, 16), false},
		"crashing after a day":          {&appsv1.StatefulSet{ObjectMeta: meta(day)}, looping(kube.KindStatefulSet, day, 16), true},
		"a new StatefulSet":             {&appsv1.StatefulSet{ObjectMeta: meta(time.Hour)}, pending(kube.KindStatefulSet, time.Hour), false},
		"a StatefulSet's later pod":     {&appsv1.StatefulSet{ObjectMeta: meta(day)}, pending(kube.KindStatefulSet, time.Hour), true},
		"a new DaemonSet":               {&appsv1.DaemonSet{ObjectMeta: meta(time.Hour)}, pending(kube.KindDaemonSet, time.Hour), false},
		"a new network plugin":          {&appsv1.DaemonSet{ObjectMeta: meta(time.Hour)}, plugin, true},
		"the pod of a Job, after a day": {&corev1.Namespace{}, looping(kube.KindJob, day, 3), false},
	} {
		s := kube.NewSnapshot("", now)
		s.Put(c.workload)
		s.Put(c.pod)
		if got := new(impact.Census).Of(s, s.TopOwner(s.Pod("shop", "web"))); got.Down != c.down || got.Ready != 0 {
			t.Errorf("%s: got %+v, want none ready and down %t", name, got, c.down)
		}
	}
}
