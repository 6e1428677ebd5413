package deletion

import (
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// claimInUse finds the pods that a claim's protection waits for: those with a node, even if they have finished.
func (d deletion) claimInUse() (hold, bool) {
	if d.ref.Kind != kube.KindClaim || !d.has(claimProtection) {
		return hold{}, false
	}
	var leaving []kube.Ref
	for p := range d.s.PodsIn(d.ref.Namespace) {
		switch {
		case p.NodeName == "" || !inspect.NeedsClaim(p, d.ref.Name):
		case p.Deleting.IsZero():
			return d.usedBy(p), true
		default:
			leaving = append(leaving, p.Ref())
		}
	}
	if len(leaving) == 0 && !d.s.Listed(kube.KindPod) {
		h := d.held(patience, DetailInUse, report.Inferred, "finalizer "+claimProtection+" holds it while a pod uses it")
		h.Say("Finalizer %s holds it for as long as a pod uses it.", claimProtection)
		h.Advise("See which pods do, under Used By.", d.o.Kubectl(d.ref.Namespace, "describe", report.KubectlTarget(d.ref)))
		d.admit(&h, kube.KindPod)
		return h, true
	}
	return d.behindAny(DetailInUse, leaving, "Finalizer "+claimProtection+" holds it while a pod uses it.")
}

func (d deletion) usedBy(p *kube.Pod) hold {
	h := d.held(slack, DetailInUse, report.Confirmed, "pod "+p.Name+" still uses it")
	h.Say("Finalizer %s holds it while pod %s uses it. The deletion cannot be taken back, and no new pod can start with this claim.", claimProtection, report.PodAndOwner(p.Ref(), d.s.TopOwner(p)))
	claim := d.s.Claim(d.ref.Namespace, d.ref.Name)
	if volume := d.s.Volume(claim.Spec.VolumeName); claim.Spec.VolumeName != "" && (volume == nil || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain) {
		d.retain(&h, claim.Spec.VolumeName)
	}
	h.Offer(patch.Replace("If the claim is to go, delete the pod, and take the claim out of whatever makes that pod.", p, d.o).GivingUp("The claim, which goes once the pod has."))
	return h
}

func (d deletion) retain(h *hold, volume string) {
	h.Offer(patch.On(d.s, kube.Ref{Kind: kube.KindVolume, Name: volume}, d.o).Merge(
		"If the data matters, first keep volume "+volume+": with the reclaim policy Delete it is erased when the claim goes.", `{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`))
}

func (d deletion) volumeInUse() (hold, bool) {
	if d.ref.Kind != kube.KindVolume {
		return hold{}, false
	}
	volume := d.s.Volume(d.ref.Name)
	if volume.Status.Phase != corev1.VolumeBound || volume.Spec.ClaimRef == nil {
		return hold{}, false
	}
	claim := kube.Ref{Kind: kube.KindClaim, Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name}
	how := "Finalizer " + volumeProtection + " holds it while it is bound to " + d.o.Name(claim) + "."
	if d.o.Sees(claim.Namespace) {
		if h, waits := d.behindAny(DetailInUse, []kube.Ref{claim}, how); waits {
			return h, true
		}
	}
	h := d.held(slack, DetailInUse, report.Confirmed, "it is still bound to "+d.o.Name(claim))
	h.Say("%s It works as before, and goes when that claim does.", how)
	if volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		d.retain(&h, volume.Name)
	}
	h.Advise("If the volume is to go, delete its claim.")
	return h, true
}
