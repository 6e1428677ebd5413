package scheduling

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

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
