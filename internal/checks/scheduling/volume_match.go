package scheduling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// mismatch is one reason why a claim cannot be bound to a volume. The order is that in which answers give them.
type mismatch int

const (
	volumeReleased mismatch = iota
	volumeTaken
	otherClass
	tooSmall
	otherAccess
	otherMode
	notSelected
	volumeLeaving
	volumeFailed
)

// distance says how unlikely the mismatch makes it that the volume was meant for the claim.
func (m mismatch) distance() int {
	switch m {
	case otherClass:
		return 4
	case volumeReleased, volumeTaken, volumeLeaving, volumeFailed:
		return 3
	default:
		return 2
	}
}

// candidate is a volume held against a claim.
type candidate struct {
	claim      *corev1.PersistentVolumeClaim
	volume     *corev1.PersistentVolume
	mismatches []mismatch
	distance   int
}

func newCandidate(claim *corev1.PersistentVolumeClaim, v *corev1.PersistentVolume) candidate {
	c, released := candidate{claim: claim, volume: v}, v.Status.Phase == corev1.VolumeReleased
	for m, holds := range [...]bool{
		volumeReleased: released,
		volumeTaken:    !released && v.Spec.ClaimRef != nil && !volumehelpers.IsVolumeBoundToClaim(v, claim),
		otherClass:     volumehelpers.GetPersistentVolumeClass(v) != volumehelpers.GetPersistentVolumeClaimClass(claim),
		tooSmall:       v.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0,
		otherAccess:    !volumehelpers.CheckAccessModes(claim, v),
		otherMode:      volumehelpers.CheckVolumeModeMismatches(&claim.Spec, &v.Spec),
		notSelected:    claim.Spec.VolumeName == "" && claim.Spec.Selector != nil && !selects(claim.Spec.Selector, v.Labels),
		volumeLeaving:  v.DeletionTimestamp != nil,
		volumeFailed:   v.Status.Phase == corev1.VolumeFailed,
	} {
		if holds {
			c.mismatches, c.distance = append(c.mismatches, mismatch(m)), c.distance+mismatch(m).distance()
		}
	}
	return c
}

func (c candidate) has(m mismatch) bool { return slices.Contains(c.mismatches, m) }

// candidates returns the few volumes that come nearest to a claim. One of another class counts only if nothing else is wrong with it.
func (c *cluster) candidates(claim *corev1.PersistentVolumeClaim) (nearest []candidate) {
	for _, v := range c.s.Volumes() {
		if held := newCandidate(claim, v); !held.has(otherClass) || len(held.mismatches) == 1 {
			nearest = append(nearest, held)
		}
	}
	slices.SortFunc(nearest, func(a, b candidate) int {
		return cmp.Or(a.distance-b.distance, b.volume.CreationTimestamp.Compare(a.volume.CreationTimestamp.Time), cmp.Compare(a.volume.Name, b.volume.Name))
	})
	return nearest[:min(len(nearest), 3)]
}

// describe follows the volume's name. n is the node from which it must be reached, or nil.
func (c candidate) describe(t *trial, n *kube.Node) string {
	var clauses []string
	for _, m := range c.mismatches {
		clauses = append(clauses, c.clause(t, m))
	}
	switch {
	case len(clauses) > 0:
		return strings.Join(clauses, ", and ")
	case n != nil && !volumeReach(c.volume)(n):
		return "matches, but its node affinity requires " + t.nodeSelectorText(c.volume.Spec.NodeAffinity.Required)
	}
	return "seems to match, and may be bound any moment"
}

func (c candidate) clause(t *trial, m mismatch) string {
	v, wants := c.volume, &c.claim.Spec
	switch m {
	case volumeReleased:
		return "is Released, and still reserved for a claim that was deleted"
	case volumeTaken:
		return "is already bound to " + t.o.Name(kube.Ref{Kind: kube.KindClaim, Namespace: v.Spec.ClaimRef.Namespace, Name: v.Spec.ClaimRef.Name})
	case otherClass:
		return fmt.Sprintf("has %s where the claim has %s", classText(volumehelpers.GetPersistentVolumeClass(v)), classText(volumehelpers.GetPersistentVolumeClaimClass(c.claim)))
	case tooSmall:
		return fmt.Sprintf("is too small (it holds %s, and the claim requests %s)", v.Spec.Capacity.Storage(), wants.Resources.Requests.Storage())
	case otherAccess:
		return fmt.Sprintf("has the wrong access mode (it offers %s, and the claim wants %s)", accessText(v.Spec.AccessModes), accessText(wants.AccessModes))
	case otherMode:
		return fmt.Sprintf("has volumeMode %s where the claim has %s", volumeMode(v.Spec.VolumeMode), volumeMode(wants.VolumeMode))
	case notSelected:
		return "does not match the claim's selector " + t.selectorText(wants.Selector) + c.selectedLabels(t.o)
	case volumeLeaving:
		return "is being deleted"
	default:
		return "is Failed"
	}
}

// selectedLabels shows the volume's labels under the keys that the selector asks about.
func (c candidate) selectedLabels(o report.Options) string {
	keys := slices.Collect(maps.Keys(c.claim.Spec.Selector.MatchLabels))
	for _, r := range c.claim.Spec.Selector.MatchExpressions {
		keys = append(keys, r.Key)
	}
	var labels []string
	for _, key := range report.Distinct(keys) {
		if value, ok := c.volume.Labels[key]; ok {
			labels = append(labels, o.Pair(key, value))
		} else {
			labels = append(labels, "no label "+key)
		}
	}
	return " (it has " + words.List(labels, 3) + ")"
}

func classText(name string) string {
	if name == "" {
		return "no class"
	}
	return "class " + name
}

func accessText(modes []corev1.PersistentVolumeAccessMode) string {
	names := make([]string, len(modes))
	for i, mode := range modes {
		names[i] = string(mode)
	}
	return words.List(names, len(names))
}

func volumeMode(mode *corev1.PersistentVolumeMode) corev1.PersistentVolumeMode {
	return *cmp.Or(mode, new(corev1.PersistentVolumeFilesystem))
}

func candidateLines(t *trial, candidates []candidate, n *kube.Node) (lines []string) {
	for _, c := range candidates {
		lines = append(lines, "PersistentVolume "+c.volume.Name+" "+c.describe(t, n)+".")
	}
	return lines
}

// fix says how the claim gets this volume, or else one like it.
func (c candidate) fix(s *kube.Snapshot, o report.Options) report.Fix {
	v, claim := c.volume, kube.Ref{Kind: kube.KindClaim, Namespace: c.claim.Namespace, Name: c.claim.Name}
	another := fmt.Sprintf("Add a PersistentVolume for claim %s (%s, %s, %s)", claim.Name, c.claim.Spec.Resources.Requests.Storage(),
		accessText(c.claim.Spec.AccessModes), classText(volumehelpers.GetPersistentVolumeClaimClass(c.claim)))
	var changes []string
	var ops []patch.Op
	for _, m := range c.mismatches {
		change, edit := c.accept(m)
		switch {
		case m == volumeReleased && len(c.mismatches) == 1 && v.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete:
			return patch.On(s, kube.Ref{Kind: kube.KindVolume, Name: v.Name}, o).
				Patch("If the claim may have the data that is on "+v.Name+", clear the volume's claimRef. Otherwise add a new PersistentVolume.", patch.Remove("/spec/claimRef")).
				GivingUp("The volume's data is no longer kept from other claims: any that matches may get it.")
		case m == volumeTaken:
			return report.Advice(another + ", or have the pod use the claim that holds " + v.Name + ". A volume serves one claim only.")
		case edit == nil:
			return report.Advice(another + ".")
		}
		changes, ops = append(changes, change), append(ops, edit...)
	}
	if len(ops) == 0 {
		return report.Advice("If the claim stays unbound, read its events.", o.Kubectl(claim.Namespace, "describe", "pvc", claim.Name))
	}
	return patch.On(s, claim, o).Recreate(fmt.Sprintf("If %s is the volume that was meant and will do, create claim %s again %s. It was never bound, so it holds no data. Otherwise add a volume that matches it.",
		v.Name, claim.Name, words.List(changes, len(changes))), ops)
}

// accept is the change of the claim that takes the volume as it is. It has no steps where no such change helps.
func (c candidate) accept(m mismatch) (change string, ops []patch.Op) {
	v := c.volume
	switch class := volumehelpers.GetPersistentVolumeClass(v); {
	case m == otherClass && c.claim.Annotations[corev1.BetaStorageClassAnnotation] == "":
		return "with " + classText(class), patch.Add("/spec/storageClassName", class)
	case m == tooSmall:
		return "with a request of " + v.Spec.Capacity.Storage().String(), patch.Add("/spec/resources/requests/storage", v.Spec.Capacity.Storage())
	case m == otherAccess && !slices.Equal(v.Spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}):
		return "with access mode " + accessText(v.Spec.AccessModes), patch.Add("/spec/accessModes", v.Spec.AccessModes)
	case m == notSelected:
		return "with that volume's name in place of its selector", append(patch.Remove("/spec/selector"), patch.Add("/spec/volumeName", v.Name)...)
	}
	return "", nil
}
