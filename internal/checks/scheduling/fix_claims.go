package scheduling

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

func (f unusableClaim) remedies(t *trial, _ *kube.Node) []patch.Edit {
	switch {
	case f.meant != "":
		return []patch.Edit{{Verb: "correct", What: "claimName " + f.name + " to " + f.meant, Kind: report.FixCorrect, Cost: patch.CostTypo, Spec: func(spec *corev1.PodSpec) (ops []patch.Op) {
			for i, v := range spec.Volumes {
				if source := v.PersistentVolumeClaim; source != nil && source.ClaimName == f.name {
					source.ClaimName = f.meant
					ops = append(ops, patch.Add(fmt.Sprintf("/volumes/%d/persistentVolumeClaim/claimName", i), f.meant)...)
				}
			}
			return ops
		}}}
	case f.classless:
		if class, cost := t.classFor(f.claim); class != nil {
			return []patch.Edit{t.reclass(f.claim, class, cost)}
		}
	}
	return nil
}

// classFor picks the class that a claim without a usable one probably wants.
func (t *trial) classFor(claim *corev1.PersistentVolumeClaim) (_ *storagev1.StorageClass, cost int) {
	classes := t.s.StorageClasses()
	for _, class := range classes {
		if typo.Of(volumehelpers.GetPersistentVolumeClaimClass(claim), class.Name) {
			return class, patch.CostTypo
		}
	}
	// An empty name asks for a volume made by hand, and the old annotation outranks the field.
	if name := claim.Spec.StorageClassName; name != nil && *name == "" || claim.Annotations[corev1.BetaStorageClassAnnotation] != "" {
		return nil, 0
	}
	if len(classes) == 1 {
		return classes[0], patch.CostModest
	}
	return inspect.DefaultClass(t.s), patch.CostModest
}

func (t *trial) reclass(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, cost int) patch.Edit {
	ref := kube.Ref{Kind: kube.KindClaim, Namespace: claim.Namespace, Name: claim.Name}
	again := patch.On(t.s, ref, t.o).Recreate("", patch.Add("/spec/storageClassName", class.Name))
	edit := patch.Edit{
		Verb: "create", What: "claim " + claim.Name + " again with StorageClass " + class.Name,
		Caution: "A claim's class cannot be edited; this one was never bound, so it holds no data.",
		Kind:    report.FixCorrect, Cost: cost,
		Claim:    claim.DeepCopy(),
		Commands: again.Commands, Disturbs: again.Disturbs, YAML: again.YAML, RevertedBy: again.RevertedBy,
	}
	if operator := patch.On(t.s, ref, t.o).Operator(); operator != "" {
		edit.Assumes = "Set the class in " + operator + ", and then delete the claim."
	}
	if asked := volumehelpers.GetPersistentVolumeClaimClass(claim); t.classWasThere(asked) {
		edit.Kind, edit.GivesUp = report.FixTradeOff, "The kind of storage that StorageClass "+asked+" stood for."
	}
	edit.Claim.Spec.StorageClassName = &class.Name
	if !inspect.WaitsForConsumer(class) && edit.Assumes == "" {
		edit.Assumes = "It then depends on that class supplying a volume."
	}
	return edit
}

// classWasThere reports whether volumes were provisioned for a StorageClass, whose name is then no slip.
func (t *trial) classWasThere(name string) bool {
	return name != "" && slices.ContainsFunc(t.s.Volumes(), func(v *corev1.PersistentVolume) bool {
		return v.Spec.StorageClassName == name && v.Annotations[volumehelpers.AnnDynamicallyProvisioned] != ""
	})
}
