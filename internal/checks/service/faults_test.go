package service

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/kube"
)

// crowded has 1,500 apps of 20 pods in one namespace. Each calls the next and an optional part, and one Service in 100 is mistyped.
func crowded() *kube.Snapshot {
	const apps, replicas = 1500, 20
	s := kube.NewSnapshot("", time.Now())
	s.Live = true
	s.SetCovered(kube.KindPod, kube.KindService, kube.KindStatefulSet)
	for i := range apps {
		meta := metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("store", i), Labels: map[string]string{"app": fmt.Sprint("store", i), "team": "a"}}
		template := corev1.PodTemplateSpec{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Ports: []corev1.ContainerPort{{ContainerPort: 80}},
			Env: []corev1.EnvVar{{Name: "NEXT_ADDR", Value: fmt.Sprintf("store%d:80", (i+1)%apps)}, {Name: "TRACING_ADDR", Value: "collector:4317"}},
		}}}}
		selector := meta.Labels
		if i%100 == 0 {
			selector = map[string]string{"app": fmt.Sprint("stoer", i)}
		}
		s.Put(&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: selector, Ports: []corev1.ServicePort{{Port: 80}}}})
		s.Put(&appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: meta.Labels}, Template: template}})
		for n := range replicas {
			pod := &corev1.Pod{ObjectMeta: meta, Spec: template.Spec, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}}}}
			pod.Name, pod.OwnerReferences = fmt.Sprint(meta.Name, "-", n), []metav1.OwnerReference{{Kind: "StatefulSet", Name: meta.Name, Controller: new(true)}}
			s.Put(pod)
		}
	}
	return s
}

func BenchmarkFaults(b *testing.B) {
	s := crowded()
	for b.Loop() {
		if faults := Faults(b.Context(), s); len(faults) != 15 {
			b.Fatalf("%d faults, want the 15 selectors", len(faults))
		}
	}
}

func BenchmarkIndex(b *testing.B) {
	s := crowded()
	for b.Loop() {
		index := NewIndex(s)
		for w := range s.Workloads() {
			if services := index.Of(w.Ref()); len(services) != 1 {
				b.Fatalf("%s has the Services %v, want its own", w.Name, services)
			}
		}
	}
}
