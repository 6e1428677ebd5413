package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/kube"
)

// volumeInUse is a volume that only one pod may use, and another does.
type volumeInUse struct {
	why    reason
	what   string
	holder *kube.Pod
}

func (f volumeInUse) reason() reason { return f.why }

func (f volumeInUse) alike() string { return f.what }

func (volumeInUse) distance() int { return distanceCrowded }

func (volumeInUse) remedies(*trial, *kube.Node) []patch.Edit { return nil }

func (f volumeInUse) describe(t *trial, _ *kube.Node) string {
	return f.what + " is in use by " + t.podName(f.holder) + " on " + nodeOf(f.holder)
}

func (t *trial) exclusiveVolumeFilter(claims []podClaim) filter {
	var held []volumeInUse
	var exclusive []string
	what := func(claim string) string { return "claim " + claim + ", which is ReadWriteOncePod," }
	for _, c := range claims {
		if !slices.Contains(c.Spec.AccessModes, corev1.ReadWriteOncePod) {
			continue
		}
		exclusive = append(exclusive, c.Name)
		for p := range t.s.PodsIn(t.pod.Namespace) {
			if t.holdsPlace(p) && usesClaim(p, c.Name) && t.s.Node(p.NodeName) != nil {
				held = append(held, volumeInUse{reasonOncePod, what(c.Name), p})
			}
		}
	}
	disks := slices.DeleteFunc(slices.Clone(t.pod.Spec.Volumes), func(v corev1.Volume) bool {
		return v.GCEPersistentDisk == nil && v.AWSElasticBlockStore == nil && v.ISCSI == nil && v.RBD == nil
	})
	if len(exclusive)+len(disks) == 0 {
		return nil
	}
	return func(n *kube.Node, d podDelta, out []failure) []failure {
		for _, disk := range disks {
			for _, p := range slices.AppendSeq(slices.Clone(d.added), t.podsOn(n.Name)) {
				if !slices.Contains(d.removed, p) && slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return sameDisk(&disk, &v) }) {
					out = append(out, volumeInUse{reasonDisk, "the disk of volume " + disk.Name, p})
					break
				}
			}
		}
		for _, f := range held {
			if !slices.Contains(d.removed, f.holder) {
				out = append(out, f)
			}
		}
		for _, p := range d.added {
			for _, claim := range exclusive {
				if p.Namespace == t.pod.Namespace && usesClaim(p, claim) {
					out = append(out, volumeInUse{reasonOncePod, what(claim), p})
				}
			}
		}
		return out
	}
}

func usesClaim(p *kube.Pod, claim string) bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}

// sameDisk reports whether two inline volumes are one disk that a node cannot mount for both.
func sameDisk(a, b *corev1.Volume) bool {
	switch {
	case a.GCEPersistentDisk != nil && b.GCEPersistentDisk != nil:
		return a.GCEPersistentDisk.PDName == b.GCEPersistentDisk.PDName && (!a.GCEPersistentDisk.ReadOnly || !b.GCEPersistentDisk.ReadOnly)
	case a.AWSElasticBlockStore != nil && b.AWSElasticBlockStore != nil:
		return a.AWSElasticBlockStore.VolumeID == b.AWSElasticBlockStore.VolumeID
	case a.ISCSI != nil && b.ISCSI != nil:
		return a.ISCSI.IQN == b.ISCSI.IQN && (!a.ISCSI.ReadOnly || !b.ISCSI.ReadOnly)
	case a.RBD != nil && b.RBD != nil:
		shared := slices.ContainsFunc(a.RBD.CephMonitors, func(monitor string) bool { return slices.Contains(b.RBD.CephMonitors, monitor) })
		return shared && a.RBD.RBDPool == b.RBD.RBDPool && a.RBD.RBDImage == b.RBD.RBDImage && (!a.RBD.ReadOnly || !b.RBD.ReadOnly)
	}
	return false
}
