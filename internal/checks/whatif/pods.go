package whatif

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/admission"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// newPod makes up a pod as it would be admitted, with the claims of its ephemeral volumes. If it would be refused, that is noted and it is nil.
func (f *forecast) newPod(meta kube.Meta, template *corev1.PodSpec) *kube.Pod {
	meta.UID = patch.Unmade
	p := &kube.Pod{Meta: meta, Phase: corev1.PodPending}
	spec, refusal, unread := admission.Pod(f.draft.Snapshot, meta.Namespace, template, f.o)
	report.AdmitGaps(&f.r, f.s, unread...)
	if refusal != nil {
		if !f.o.Sees(meta.Namespace) {
			refusal = report.Because(refusal.Code, "its namespace's rules do not allow it")
		}
		refusal.Message = "no pod of " + f.o.Name(f.draft.TopOwner(p)) + " would be created, as " + refusal.Message
		f.object(report.No, refusal)
		return nil
	}
	if len(spec.ResourceClaims) > 0 {
		spec.ResourceClaims = nil
		f.admit(kube.KindResourceClaim, "whether devices are free for the pods' ResourceClaims, which only the scheduler knows")
	}
	if spec.NodeName != "" {
		// No scheduler is asked, and a kubelet heeds only NoExecute.
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	p.Spec = kube.NewPodSpec(spec)
	for _, v := range spec.Volumes {
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			f.newClaim(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: inspect.ClaimName(p, &v)}, Spec: v.Ephemeral.VolumeClaimTemplate.Spec})
		}
	}
	return p
}

// createClaim is newClaim for one that quotas have yet to count. A claim that exists stays as it is.
func (f *forecast) createClaim(claim *corev1.PersistentVolumeClaim) {
	if f.draft.Claim(claim.Namespace, claim.Name) == nil {
		ref := kube.Ref{Kind: kube.KindClaim, Namespace: claim.Namespace, Name: claim.Name}
		f.objects = append(f.objects, newObject{ref, admission.ClaimUsage(f.newClaim(claim))})
	}
}

// newClaim adds a claim to the draft, bound if that would happen without a pod.
func (f *forecast) newClaim(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	claim = claim.DeepCopy()
	claim.CreationTimestamp, claim.Status = metav1.NewTime(f.s.Now), corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending}
	if class := inspect.DefaultClass(f.draft.Snapshot); claim.Spec.StorageClassName == nil && class != nil {
		claim.Spec.StorageClassName = &class.Name
	}
	if volume := f.volumeFor(claim); volume != nil {
		f.draft.Bind(claim, volume)
	} else {
		f.draft.Add(claim)
	}
	return claim
}

// volumeFor returns the volume that a new claim gets at once, or nil. One that is provisioned, or that may be missing from a dump, is made up.
func (f *forecast) volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	class := f.draft.StorageClass(volumehelpers.GetPersistentVolumeClaimClass(claim))
	provisions := class != nil && class.Provisioner != volumehelpers.NotSupportedProvisioner && claim.Spec.VolumeName == ""
	if provisions {
		f.admit(kube.KindStorageClass, "whether "+class.Provisioner+" provisions the volumes of new claims, and where")
	}
	if named := f.draft.Volume(claim.Spec.VolumeName); named != nil {
		if holder := named.Spec.ClaimRef; holder != nil && (holder.Namespace != claim.Namespace || holder.Name != claim.Name || holder.UID != "") {
			return nil
		}
		return named
	}
	if class != nil && claim.Spec.VolumeName == "" && *cmp.Or(class.VolumeBindingMode, new(storagev1.VolumeBindingImmediate)) == storagev1.VolumeBindingWaitForFirstConsumer {
		return nil
	}
	usable := slices.DeleteFunc(f.draft.Volumes(), func(v *corev1.PersistentVolume) bool { return !volumehelpers.CheckAccessModes(claim, v) })
	if match, _ := volumehelpers.FindMatchingVolume(claim, usable, nil, nil, false, true); match != nil && claim.Spec.VolumeName == "" {
		return match
	}
	made := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "new-" + claim.Namespace + "-" + claim.Name}}
	switch {
	case provisions:
		made.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: made.Name}
	case class == nil && !f.s.Listed(kube.KindStorageClass), !f.s.Listed(kube.KindVolume):
		report.AdmitGaps(&f.r, f.s, kube.KindStorageClass, kube.KindVolume)
	default:
		return nil
	}
	return made
}
