package diagnose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// schedVolumeHeld is a volume that only one pod may use, and another does.
type schedVolumeHeld struct {
	why    schedReason
	what   string
	holder *kube.Pod
}

func (f schedVolumeHeld) reason() schedReason                      { return f.why }
func (f schedVolumeHeld) alike() string                            { return f.what }
func (schedVolumeHeld) distance() int                              { return schedCrowded }
func (schedVolumeHeld) remedies(*schedTrial, *kube.Node) []fixEdit { return nil }

func (f schedVolumeHeld) describe(t *schedTrial, _ *kube.Node) string {
	return f.what + " is in use by " + t.podName(f.holder) + " on " + schedWhere(f.holder)
}

func (t *schedTrial) exclusiveVolumeFilter(claims []schedClaim) schedFilter {
	var held []schedVolumeHeld
	var exclusive []string
	what := func(claim string) string { return "claim " + claim + ", which is ReadWriteOncePod," }
	for _, c := range claims {
		if !slices.Contains(c.Spec.AccessModes, corev1.ReadWriteOncePod) {
			continue
		}
		exclusive = append(exclusive, c.Name)
		for p := range t.s.PodsIn(t.pod.Namespace) {
			if t.holdsPlace(p) && schedUsesClaim(p, c.Name) && t.s.Node(p.NodeName) != nil {
				held = append(held, schedVolumeHeld{schedReasonOncePod, what(c.Name), p})
			}
		}
	}
	disks := slices.DeleteFunc(slices.Clone(t.pod.Spec.Volumes), func(v corev1.Volume) bool {
		return v.GCEPersistentDisk == nil && v.AWSElasticBlockStore == nil && v.ISCSI == nil && v.RBD == nil
	})
	if len(exclusive)+len(disks) == 0 {
		return nil
	}
	return func(n *kube.Node, d schedDelta, out []schedFailure) []schedFailure {
		for _, disk := range disks {
			for _, p := range slices.AppendSeq(slices.Clone(d.added), t.tenants(n.Name)) {
				if !slices.Contains(d.removed, p) && slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return schedSameDisk(&disk, &v) }) {
					out = append(out, schedVolumeHeld{schedReasonDisk, "the disk of volume " + disk.Name, p})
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
				if p.Namespace == t.pod.Namespace && schedUsesClaim(p, claim) {
					out = append(out, schedVolumeHeld{schedReasonOncePod, what(claim), p})
				}
			}
		}
		return out
	}
}

func schedUsesClaim(p *kube.Pod, claim string) bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}

// schedSameDisk reports whether two inline volumes are one disk that a node cannot mount for both.
func schedSameDisk(a, b *corev1.Volume) bool {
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
