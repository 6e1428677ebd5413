package scheduling

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/kube"
)

func (f unusableClaim) remedies(t *trial, _ *kube.Node) []patch.Edit {
	switch {
	case f.meant != "":
		return []patch.Edit{{Verb: "correct", What: "claimName " + f.name + " to " + f.meant, Cost: patch.CostTypo, Spec: func(spec *corev1.PodSpec) (ops []patch.Op) {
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
	return t.defaultClass(), patch.CostModest
}

func (t *trial) reclass(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, cost int) patch.Edit {
	ref := kube.Ref{Kind: kube.KindClaim, Namespace: claim.Namespace, Name: claim.Name}
	edit := patch.Edit{
		Verb: "create", What: "claim " + claim.Name + " again with StorageClass " + class.Name,
		Caution:  "A claim's class cannot be edited; this one was never bound, so it holds no data.",
		Cost:     cost,
		Claim:    claim.DeepCopy(),
		Commands: []string{patch.Recreate(t.o, ref, patch.Add("/spec/storageClassName", class.Name))},
	}
	edit.Claim.Spec.StorageClassName = &class.Name
	if !waitsForConsumer(class) {
		edit.Assumes = "It then depends on that class supplying a volume."
	}
	return edit
}

// volumeCandidates says what is wrong with the volumes that come closest to a claim.
func (t *trial) volumeCandidates(claim *corev1.PersistentVolumeClaim, n *kube.Node) []string {
	class := volumehelpers.GetPersistentVolumeClaimClass(claim)
	rank := func(v *corev1.PersistentVolume) int {
		return inspect.OneIf(volumehelpers.GetPersistentVolumeClass(v) != class) + 2*inspect.OneIf(v.Status.Phase == corev1.VolumeBound)
	}
	volumes := slices.DeleteFunc(slices.Clone(t.s.Volumes()), func(v *corev1.PersistentVolume) bool { return rank(v) == 3 })
	slices.SortFunc(volumes, func(a, b *corev1.PersistentVolume) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name))
	})
	var lines []string
	for _, v := range volumes[:min(3, len(volumes))] {
		mismatch := t.volumeMismatch(claim, v)
		if mismatch == volumeMatches && n != nil && !volumeReach(v)(n) {
			mismatch = "matches, but only on nodes with " + t.nodeSelectorText(v.Spec.NodeAffinity.Required)
		}
		lines = append(lines, "PersistentVolume "+v.Name+" "+mismatch+".")
	}
	return lines
}

const volumeMatches = "seems to match, and may be bound any moment"

// volumeMismatch says why a claim cannot be bound to a volume.
func (t *trial) volumeMismatch(claim *corev1.PersistentVolumeClaim, v *corev1.PersistentVolume) string {
	class, wantedClass := volumehelpers.GetPersistentVolumeClass(v), volumehelpers.GetPersistentVolumeClaimClass(claim)
	size, wantedSize := v.Spec.Capacity.Storage(), claim.Spec.Resources.Requests.Storage()
	switch holder := v.Spec.ClaimRef; {
	case v.Status.Phase == corev1.VolumeReleased:
		return "is Released: its claimRef still names a deleted claim, and it binds again only once that is cleared"
	case holder != nil && !volumehelpers.IsVolumeBoundToClaim(v, claim):
		return "is taken by " + t.o.Name(kube.Ref{Kind: kube.KindClaim, Namespace: holder.Namespace, Name: holder.Name})
	case class != wantedClass:
		return fmt.Sprintf("has storageClassName %q, and the claim %q", class, wantedClass)
	case size.Cmp(*wantedSize) < 0:
		return fmt.Sprintf("holds %s, and the claim requests %s", size, wantedSize)
	case !volumehelpers.CheckAccessModes(claim, v):
		return fmt.Sprintf("has accessModes %v, and the claim wants %v", v.Spec.AccessModes, claim.Spec.AccessModes)
	case volumehelpers.CheckVolumeModeMismatches(&claim.Spec, &v.Spec):
		return "has another volumeMode than the claim"
	case claim.Spec.Selector != nil && !selects(claim.Spec.Selector, v.Labels):
		return "lacks the labels that the claim selects, " + t.selectorText(claim.Spec.Selector)
	case v.DeletionTimestamp != nil:
		return "is being deleted"
	case v.Status.Phase == corev1.VolumeFailed:
		return "is Failed"
	}
	return volumeMatches
}
