package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"k8sdiag/kube"
)

// Controller returns an object's direct owner, or the zero reference.
func Controller(m kube.Meta) kube.Ref {
	if m.Owner == nil {
		return kube.Ref{}
	}
	return kube.Ref{Kind: m.Owner.Kind, Namespace: m.Namespace, Name: m.Owner.Name}
}

// ScaleTarget names what a HorizontalPodAutoscaler scales.
func ScaleTarget(hpa *autoscalingv2.HorizontalPodAutoscaler) kube.Ref {
	return kube.Ref{Kind: kube.Kind(hpa.Spec.ScaleTargetRef.Kind), Namespace: hpa.Namespace, Name: hpa.Spec.ScaleTargetRef.Name}
}

// Owners returns those of a pod's controllers that were read, the nearest first.
func Owners(s *kube.Snapshot, p *kube.Pod) (chain []*kube.Workload) {
	for owner := p.Owner; owner != nil && len(chain) < 3; {
		w := s.Workload(kube.Ref{Kind: owner.Kind, Namespace: p.Namespace, Name: owner.Name})
		if w == nil && len(chain) == 0 {
			w = s.Workload(s.TopOwner(p))
		}
		if w == nil || w.Template.Spec == nil {
			break
		}
		chain, owner = append(chain, w), w.Owner
	}
	return chain
}

// InjectedToleration reports whether admission or the DaemonSet controller adds the toleration.
func InjectedToleration(p *kube.Pod, t corev1.Toleration) bool {
	if p.Owner != nil && p.Owner.Kind == kube.KindDaemonSet {
		return strings.HasPrefix(t.Key, "node.kubernetes.io/")
	}
	return (t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable) && t.TolerationSeconds != nil && *t.TolerationSeconds == 300
}

// OwnTolerations returns those that the pod's author wrote.
func OwnTolerations(p *kube.Pod) []corev1.Toleration {
	return slices.DeleteFunc(slices.Clone(p.Spec.Tolerations), func(t corev1.Toleration) bool { return InjectedToleration(p, t) })
}

// Outdated reports whether the template has changed since the pod was made; owner is its nearest controller.
func Outdated(s *kube.Snapshot, p *kube.Pod, owner *kube.Workload) bool {
	if chain := Owners(s, p); len(chain) > 1 {
		own, top := chain[0].Template, chain[1].Template
		return !equality.Semantic.DeepEqual(own.Spec.PodSpec, top.Spec.PodSpec) || !maps.Equal(own.Spec.Dropped, top.Spec.Dropped) ||
			chain[1].Kind == kube.KindDeployment && !maps.Equal(own.Annotations, top.Annotations)
	}
	var has, wants string
	switch {
	case owner.StatefulSet != nil && owner.StatefulSet.Status.ObservedGeneration >= owner.Generation:
		has, wants = p.Labels[appsv1.ControllerRevisionHashLabelKey], owner.StatefulSet.Status.UpdateRevision
	case owner.DaemonSet != nil:
		has, wants = p.Labels["pod-template-generation"], owner.Annotations[appsv1.DeprecatedTemplateGeneration]
	}
	if has != "" && wants != "" {
		return has != wants
	}
	// Admission adds to a pod, so only what the pod lacks shows a change.
	template := owner.Template.Spec
	for key, value := range template.NodeSelector {
		if p.Spec.NodeSelector[key] != value {
			return true
		}
	}
	return len(MissingTolerations(template.Tolerations, p.Spec.Tolerations)) > 0
}

// MissingTolerations returns the tolerations of from that are not in list.
func MissingTolerations(from, list []corev1.Toleration) []corev1.Toleration {
	return slices.DeleteFunc(slices.Clone(from), func(a corev1.Toleration) bool {
		return slices.ContainsFunc(list, func(b corev1.Toleration) bool { return equality.Semantic.DeepEqual(a, b) })
	})
}

// BelowPartition reports whether a StatefulSet's partition keeps the pod on its old revision.
func BelowPartition(w *kube.Workload, p *kube.Pod) bool {
	if w.StatefulSet == nil {
		return false
	}
	rolling := w.StatefulSet.Spec.UpdateStrategy.RollingUpdate
	ordinal, err := strconv.Atoi(strings.TrimPrefix(p.Name, w.Name+"-"))
	if start := w.StatefulSet.Spec.Ordinals; start != nil {
		ordinal -= int(start.Start)
	}
	return err == nil && rolling != nil && rolling.Partition != nil && ordinal < int(*rolling.Partition)
}

// PodsUnder lists the pods of a controller and of the controllers that it owns.
func PodsUnder(s *kube.Snapshot, ref kube.Ref) []*kube.Pod {
	pods := slices.Clone(s.PodsOf(ref))
	children := s.ChildRefs(ref)
	for _, child := range children {
		pods = append(pods, s.PodsOf(child)...)
	}
	if len(children) == 0 && ref.Kind == kube.KindDeployment {
		// A dump may lack the ReplicaSets in between. A generated name keeps this much of its owner's.
		const kept = 58
		for p := range s.PodsNamed(ref.Namespace, ref.Name[:min(len(ref.Name), kept)]) {
			if s.TopOwner(p) == ref {
				pods = append(pods, p)
			}
		}
	}
	return pods
}

// Replicas is how many pods a Deployment, ReplicaSet or StatefulSet wants.
func Replicas(w *kube.Workload) int {
	n, _ := DeclaredReplicas(w)
	return n
}

// DeclaredReplicas is Replicas for any workload or nil, with whether its spec gives the number.
func DeclaredReplicas(w *kube.Workload) (int, bool) {
	var replicas *int32
	switch {
	case w == nil:
	case w.Deployment != nil:
		replicas = w.Deployment.Spec.Replicas
	case w.ReplicaSet != nil:
		replicas = w.ReplicaSet.Spec.Replicas
	case w.StatefulSet != nil:
		replicas = w.StatefulSet.Spec.Replicas
	}
	return int(*cmp.Or(replicas, new(int32(1)))), replicas != nil
}

// FirstOrdinal is that of a StatefulSet's first pod.
func FirstOrdinal(w *kube.Workload) int {
	return int(cmp.Or(w.StatefulSet.Spec.Ordinals, &appsv1.StatefulSetOrdinals{}).Start)
}

// JobFailure returns the condition that says that a Job has failed, or the zero one.
func JobFailure(w *kube.Workload) batchv1.JobCondition {
	return JobCondition(w, batchv1.JobFailed, batchv1.JobFailureTarget)
}

// JobCondition returns the first true condition of one of the types, or the zero one.
func JobCondition(w *kube.Workload, types ...batchv1.JobConditionType) batchv1.JobCondition {
	for _, c := range w.Job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(types, c.Type) {
			return c
		}
	}
	return batchv1.JobCondition{}
}

// CompareRefs orders objects as their names are printed.
func CompareRefs(a, b kube.Ref) int { return cmp.Compare(a.String(), b.String()) }
