package whatif

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"k8sdiag/internal/checks/admission"
	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

func refOf(obj model.APIObject) kube.Ref {
	kind, _ := model.Typed(obj)
	return kube.Ref{Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// apply puts all but the pods into the draft, and names the workloads. Claims come last, as they depend on classes and volumes.
func (f *forecast) apply(objects []model.APIObject) (owners []kube.Ref, err error) {
	var claims []*corev1.PersistentVolumeClaim
	for _, obj := range objects {
		kind, _ := model.Typed(obj)
		ref := refOf(obj)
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
		if f.leavesOut(obj) {
			continue
		}
		if kind.Namespaced && !f.draft.Has(ref) && f.s.Listed(ref.Kind) {
			f.objects = append(f.objects, newObject{ref, admission.ObjectUsage(kind.Resource, kind.Group)})
		}
		if templateOf(obj) == nil {
			f.draft.Add(obj)
		} else if err := f.applyWorkload(obj); err != nil {
			return nil, fmt.Errorf("cannot merge %s with what runs: %w", ref, err)
		} else if !slices.Contains(owners, ref) {
			owners = append(owners, ref)
		}
	}
	for _, claim := range claims {
		f.createClaim(claim)
	}
	return owners, nil
}

// applyWorkload puts a workload into the draft as the API server would store it.
func (f *forecast) applyWorkload(obj model.APIObject) (err error) {
	ref := refOf(obj)
	stored, merged := f.s.Workload(ref), obj.DeepCopyObject()
	if stored != nil && stored.Edits != nil && (stored.Edits.ServerSide || !f.asWritten) {
		if f.edited[ref], err = admission.KeepEdits(stored, merged); err != nil {
			return err
		}
	}
	spec := &templateOf(merged).Spec
	admission.SetDefaults(spec)
	if dropped := admission.DropUnknown(spec, f.s.Version, stored); len(dropped) > 0 {
		f.admit(ref.Kind, fmt.Sprintf("%s, which Kubernetes 1.%d drops by default", words.List(dropped, maxNames), f.s.Version.Minor))
	}
	f.draft.Add(merged)
	w := *f.draft.Workload(ref)
	w.Template = admission.KeepHiddenEdits(stored, w.Template)
	f.draft.SetWorkload(&w)
	if stored != nil && lasting(ref.Kind) && stored.Edits == nil && !admission.SameTemplate(stored.Template, w.Template) {
		f.admit(ref.Kind, "what kubectl edit, set or patch has added to a workload, which applying keeps: it has no managedFields to tell")
	}
	return nil
}

func templateOf(obj runtime.Object) *corev1.PodTemplateSpec {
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
