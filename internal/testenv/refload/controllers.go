package refload

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Sets is how many sets of pods have controllers.
func (s Size) Sets() int {
	if s.History == 0 {
		return 0
	}
	return s.Pods / Replicas
}

// containers are those of a set, so many releases ago.
func (s Size) containers(set, age int) []corev1.Container {
	app := container("app")
	if s.History > 0 {
		app.Image = fmt.Sprintf("registry.example.com/team/app-%d:1.%d", set, s.History-age)
		app.Env = append(app.Env, corev1.EnvVar{Name: "SERVICE_NAME", Value: fmt.Sprint("app-", set)})
	}
	return []corev1.Container{app, container("proxy")}
}

// Controllers returns a set's Service, its Deployment, and its ReplicaSets from the present one back.
func (s Size) Controllers(set int) []runtime.Object {
	app, namespace := fmt.Sprint("app-", set), fmt.Sprint("team-", set%Namespaces)
	labels := map[string]string{"app": app}
	template := func(labels map[string]string, age int) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: s.containers(set, age)}}
	}
	revision := func(age int) map[string]string {
		return map[string]string{"deployment.kubernetes.io/revision": fmt.Sprint(s.History + 1 - age)}
	}
	deployment := &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: meta(namespace, app, nil),
		Spec:   appsv1.DeploymentSpec{Replicas: new(int32(Replicas)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template(labels, 0)},
		Status: appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: Replicas, ReadyReplicas: Replicas, AvailableReplicas: Replicas, UpdatedReplicas: Replicas},
	}
	deployment.Annotations = revision(0)
	objects := []runtime.Object{&corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: meta(namespace, app, nil),
		Spec: corev1.ServiceSpec{Selector: labels, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}}},
	}, deployment}
	for age := range s.History + 1 {
		own, replicas := fmt.Sprint("5c8b7d9f", age), int32(0)
		if age == 0 {
			own, replicas = hash, Replicas
		}
		labels := map[string]string{"app": app, "pod-template-hash": own}
		replicaSet := &appsv1.ReplicaSet{
			TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"}, ObjectMeta: meta(namespace, app+"-"+own, labels),
			Spec:   appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template(labels, age)},
			Status: appsv1.ReplicaSetStatus{Replicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas},
		}
		replicaSet.Annotations = revision(age)
		replicaSet.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: app, UID: deployment.UID, Controller: new(true)}}
		objects = append(objects, replicaSet)
	}
	return objects
}
