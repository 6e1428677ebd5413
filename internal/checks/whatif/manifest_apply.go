package whatif

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/admission"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/kube"
)

// stage is when Helm creates an object that `helm template` prints.
type stage int

const (
	withTheRest stage = iota
	beforeTheRest
	afterTheRest
	never
)

const helmHook = "helm.sh/hook"

func stageOf(annotations map[string]string) stage {
	switch hooks := annotations[helmHook]; {
	case hooks == "":
		return withTheRest
	case inspect.MentionsAny(hooks, "post-install", "post-upgrade"):
		return afterTheRest
	case inspect.MentionsAny(hooks, "pre-install", "pre-upgrade"):
		return beforeTheRest
	}
	return never
}

// apply puts all but the pods into the draft, and names the workloads. Claims come last, as they depend on classes and volumes.
func (f *forecast) apply(objects []model.APIObject) (owners []kube.Ref) {
	var claims []*corev1.PersistentVolumeClaim
	for _, obj := range objects {
		kind, _ := model.Typed(obj)
		ref, template := kube.Ref{Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}, templateOf(obj)
		switch obj := obj.(type) {
		case *corev1.Pod, *corev1.Node, *corev1.Event:
			continue
		case *corev1.PersistentVolumeClaim:
			claims = append(claims, obj)
			continue
		case *corev1.PersistentVolume:
			if obj.Status.Phase = corev1.VolumeAvailable; f.s.Has(ref) {
				continue
			}
		}
		if stageOf(obj.GetAnnotations()) == never {
			continue
		}
		if kind.Namespaced && !f.draft.Has(ref) && f.s.Listed(ref.Kind) {
			f.objects = append(f.objects, newObject{ref, admission.ObjectUsage(kind.Resource, kind.Group)})
		}
		if template != nil {
			if admission.SetDefaults(&template.Spec); !slices.Contains(owners, ref) {
				owners = append(owners, ref)
			}
		}
		f.draft.Add(obj)
	}
	for _, claim := range claims {
		f.createClaim(claim)
	}
	return owners
}

func templateOf(obj model.APIObject) *corev1.PodTemplateSpec {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		if strategy := &obj.Spec.Strategy; strategy.Type != appsv1.RecreateDeploymentStrategyType && strategy.RollingUpdate == nil {
			strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{}
		}
		return &obj.Spec.Template
	case *appsv1.ReplicaSet:
		return &obj.Spec.Template
	case *appsv1.StatefulSet:
		return &obj.Spec.Template
	case *appsv1.DaemonSet:
		return &obj.Spec.Template
	case *batchv1.Job:
		return &obj.Spec.Template
	case *batchv1.CronJob:
		return &obj.Spec.JobTemplate.Spec.Template
	}
	return nil
}
