package diagnose

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/kube"
)

func (f schedBadClaim) remedies(t *schedTrial, _ *kube.Node) []fixEdit {
	switch {
	case f.meant != "":
		return []fixEdit{{what: "correct claimName " + f.name + " to " + f.meant, cost: fixCostSlip, spec: func(spec *corev1.PodSpec) (ops []fixOp) {
			for i, v := range spec.Volumes {
				if source := v.PersistentVolumeClaim; source != nil && source.ClaimName == f.name {
					source.ClaimName = f.meant
					ops = append(ops, fixAdd(fmt.Sprintf("/volumes/%d/persistentVolumeClaim/claimName", i), f.meant)...)
				}
			}
			return ops
		}}}
	case f.classless:
		if class, cost := t.classFor(f.claim); class != nil {
			return []fixEdit{t.reclass(f.claim, class, cost)}
		}
	}
	return nil
}

// classFor picks the class that a claim without a usable one probably wants.
func (t *schedTrial) classFor(claim *corev1.PersistentVolumeClaim) (_ *storagev1.StorageClass, cost int) {
	classes := t.s.StorageClasses()
	for _, class := range classes {
		if schedTypo(volumehelpers.GetPersistentVolumeClaimClass(claim), class.Name) {
			return class, fixCostSlip
		}
	}
	// An empty name asks for a volume made by hand, and the old annotation outranks the field.
	if name := claim.Spec.StorageClassName; name != nil && *name == "" || claim.Annotations[corev1.BetaStorageClassAnnotation] != "" {
		return nil, 0
	}
	if len(classes) == 1 {
		return classes[0], fixCostModest
	}
	return t.defaultClass(), fixCostModest
}

func (t *schedTrial) reclass(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, cost int) fixEdit {
	ref := kube.Ref{Kind: kube.KindClaim, Namespace: claim.Namespace, Name: claim.Name}
	edit := fixEdit{
		what:     "create claim " + claim.Name + " again with StorageClass " + class.Name,
		caution:  "A claim's class cannot be edited; this one was never bound, so it holds no data.",
		cost:     cost,
		claim:    claim.DeepCopy(),
		commands: []string{recreateCommand(t.o, ref, fixAdd("/spec/storageClassName", class.Name))},
	}
	edit.claim.Spec.StorageClassName = &class.Name
	if !schedDelays(class) {
		edit.assumes = "It then depends on that class supplying a volume."
	}
	return edit
}
