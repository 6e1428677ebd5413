package whatif

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
	f.leaveToOthers(p, spec)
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

// leaveToOthers takes it that gates are lifted, and that another scheduler filters as the default one does. It notes that the answer depends on them.
func (f *forecast) leaveToOthers(p *kube.Pod, spec *corev1.PodSpec) {
	owner, name := f.o.Name(f.draft.TopOwner(p)), cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	if len(spec.SchedulingGates) > 0 {
		f.object(report.Depends, report.Because(report.CodeSchedulingGate, "the pods of %s would wait until something lifts their scheduling gate", owner))
		spec.SchedulingGates = nil
	}
	if name == corev1.DefaultSchedulerName {
		return
	}
	if _, known := f.schedulers[name]; !known {
		for other := range f.s.Pods() {
			f.schedulers[name] = f.schedulers[name] || other.Spec.SchedulerName == name && other.NodeName != ""
		}
	}
	if f.admit(kube.KindPod, "what schedulers other than the default one ask of a pod, such as a queue or a gang"); !f.schedulers[name] {
		f.object(report.Depends, report.Because(report.CodeSchedulerName, "the pods of %s need the scheduler %s, which has placed no pod so far", owner, name))
	}
}

// createClaim is newClaim for one that quotas have yet to count. A claim that exists stays as it is.
func (f *forecast) createClaim(claim *corev1.PersistentVolumeClaim) {
	if f.draft.Claim(claim.Namespace, claim.Name) != nil || !f.s.Listed(kube.KindClaim) && f.inUse(claim) {
		return
	}
	if refusal := admission.Claim(f.draft.Snapshot, claim); refusal != nil {
		f.object(report.No, refusal)
	}
	ref := kube.Ref{Kind: kube.KindClaim, Namespace: claim.Namespace, Name: claim.Name}
	f.objects = append(f.objects, newObject{ref, admission.ClaimUsage(f.newClaim(claim))})
}

// inUse reports whether a pod or a volume shows that a claim exists, though it was not read.
func (f *forecast) inUse(claim *corev1.PersistentVolumeClaim) bool {
	for p := range f.s.PodsIn(claim.Namespace) {
		if inspect.NeedsClaim(p, claim.Name) {
			return true
		}
	}
	return slices.ContainsFunc(f.s.Volumes(), func(v *corev1.PersistentVolume) bool {
		return v.Status.Phase == corev1.VolumeBound && v.Spec.ClaimRef != nil && v.Spec.ClaimRef.Namespace == claim.Namespace && v.Spec.ClaimRef.Name == claim.Name
	})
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
	if claim.Spec.VolumeName == "" && inspect.WaitsForConsumer(class) {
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
