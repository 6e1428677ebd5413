package patch

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// DeploymentHash is the label by which a Deployment's revisions differ.
const DeploymentHash = appsv1.DefaultDeploymentUniqueLabelKey

// Unmade is the UID of a pod that is only thought of, and so needs no deleting.
const Unmade = "(unmade)"

// Target is the object in which a pod's spec is changed.
type Target struct {
	Pod *kube.Pod
	// Ref is the highest owner that holds the pod's template, or the pod. top may be an operator's resource above it.
	Ref, Top kube.Ref
	// Workload is nil for a bare pod, and for an owner that was not read.
	Workload *kube.Workload
	// job is the pod's own Job, which a change of its CronJob does not reach.
	job      *kube.Workload
	Template *corev1.PodSpec
	// Stale is set if the pod is from an older template than the target's.
	Stale  bool
	server kube.Version
}

// TargetOf finds where to change a pod.
func TargetOf(s *kube.Snapshot, p *kube.Pod) Target {
	top := s.TopOwner(p)
	t := Target{Pod: p, Ref: top, Top: authored(top, p.Labels), Template: &p.Spec.PodSpec, server: s.Version}
	chain := inspect.Owners(s, p)
	if len(chain) > 0 && chain[0].Kind == kube.KindJob {
		t.job = chain[0]
	}
	switch {
	case top.Kind == kube.KindPod:
	case len(chain) == 0:
		t.Template = p.Spec.DeepCopy()
		t.Template.Tolerations = inspect.OwnTolerations(p)
	default:
		last := chain[len(chain)-1]
		t.Template = &last.Template.Spec.PodSpec
		// Whatever owns a ReplicaSet replaces it rather than editing it.
		if last.Kind != kube.KindReplicaSet || last.Owner == nil {
			t.Ref, t.Workload = last.Ref(), last
		}
		if t.job != nil {
			t.Template = &t.job.Template.Spec.PodSpec
		} else {
			t.Stale = t.Workload != nil && inspect.Outdated(s, p, chain[0])
		}
	}
	return t
}

// Replaces reports whether a change of the target's template leads to a new pod.
func (t Target) Replaces() bool {
	return slices.Contains([]kube.Kind{kube.KindDeployment, kube.KindReplicaSet, kube.KindStatefulSet, kube.KindDaemonSet}, t.Ref.Kind)
}

// NextLabels returns the labels of a pod of the next revision, which matchLabelKeys may read.
func (t Target) NextLabels(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	for _, key := range []string{DeploymentHash, appsv1.ControllerRevisionHashLabelKey} {
		if _, ok := labels[key]; ok && t.Ref.Kind != kube.KindReplicaSet {
			labels[key] = "(next revision)"
		}
	}
	return labels
}

// Successor returns the pod that the current template would give, with what admission and the controller add to p.
func (t Target) Successor(p *kube.Pod, old *corev1.PodSpec) *kube.Pod {
	spec := t.Template.DeepCopy()
	spec.Priority, spec.Overhead = old.Priority, old.Overhead
	for _, toleration := range old.Tolerations {
		if inspect.InjectedToleration(p, toleration) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	for _, c := range old.Containers {
		if _, declared := inspect.ContainerAt(spec, c.Name); declared == nil {
			spec.Containers = append(spec.Containers, c)
		}
	}
	if set := t.Workload.StatefulSet; set != nil {
		for _, v := range old.Volumes {
			if slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(c corev1.PersistentVolumeClaim) bool { return c.Name == v.Name }) {
				spec.Volumes = append(spec.Volumes, v)
			}
		}
	}
	if t.Ref.Kind == kube.KindDaemonSet && old.Affinity != nil {
		if spec.Affinity == nil {
			spec.Affinity = &corev1.Affinity{}
		}
		spec.Affinity.NodeAffinity = old.Affinity.NodeAffinity
	}
	next := *p
	next.Spec, next.Labels = kube.NewPodSpec(spec), t.NextLabels(p.Labels)
	if next.Labels != nil {
		maps.Copy(next.Labels, t.Workload.Template.Labels)
	}
	return &next
}

// object is the target as something to change.
func (t Target) object(o report.Options) Object {
	if t.Workload != nil {
		return onWorkload(t.Workload, o)
	}
	return Object{Ref: t.Ref, meta: t.Pod.Meta, o: o}
}

// operated reports whether an operator would undo a change of the target.
func (t Target) operated() bool { return t.object(report.Options{}).Operator() != "" }
