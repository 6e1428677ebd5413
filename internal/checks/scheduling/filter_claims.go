package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// podClaim is a claim of the pod that is bound, or waits for the pod's node to be chosen.
type podClaim struct {
	*corev1.PersistentVolumeClaim
	// volume is nil if the claim is not bound, or its volume is not in the snapshot.
	volume *corev1.PersistentVolume
	// delayed is the class of a claim that waits for its first consumer.
	delayed *storagev1.StorageClass
}

// checkClaims notes the claims that rule out every node, and returns the others.
func (t *trial) checkClaims() []podClaim {
	var claims []podClaim
	seen := map[string]bool{"": true}
	for i := range t.pod.Spec.Volumes {
		v := &t.pod.Spec.Volumes[i]
		name := inspect.ClaimName(t.pod, v)
		if seen[name] {
			continue
		}
		seen[name] = true
		claim := t.whatIf.claims[name]
		if claim == nil {
			claim = t.s.Claim(t.pod.Namespace, name)
		}
		if claim == nil {
			t.missingClaim(name, v)
		} else if usable, ok := t.checkClaim(claim); ok {
			claims = append(claims, usable)
		}
	}
	// The scheduler reports an unusable claim before an unbound one.
	slices.SortStableFunc(t.podWide, func(a, b failure) int {
		return inspect.OneIf(a.reason() == reasonUnbound) - inspect.OneIf(b.reason() == reasonUnbound)
	})
	return claims
}

func (t *trial) missingClaim(name string, v *corev1.Volume) {
	f := unusableClaim{why: reasonClaim, name: name}
	switch {
	case !t.s.Listed(kube.KindClaim) && !t.schedulerSays(`persistentvolumeclaim "`+name+`" not found`):
		t.notChecked("PersistentVolumeClaim "+name, kube.KindClaim)
		return
	case v.Ephemeral != nil:
		f.problem, f.ephemeral = "has not been created yet for the ephemeral volume "+v.Name, true
	default:
		f.problem = "does not exist in namespace " + t.pod.Namespace + " (volume " + v.Name + " names it as claimName)"
		var names []string
		for _, other := range t.s.Claims(t.pod.Namespace) {
			names = append(names, other.Name)
		}
		namespaces := slices.Clip(t.s.PodNamespaces())
		for _, namespace := range t.s.Namespaces() {
			namespaces = append(namespaces, namespace.Name)
		}
		for _, other := range append(namespaces, corev1.NamespaceDefault) {
			if t.s.Claim(other, name) != nil && t.o.Sees(other) {
				f.evidence = []string{"Namespace " + other + " has a claim of that name, but a pod can use only those of its own namespace."}
			}
		}
		if f.meant, _ = typo.Among(name, names, typo.Of); f.meant != "" {
			f.problem += "; probably " + f.meant + " was meant"
		} else if slices.Sort(names); len(names) > 0 {
			f.evidence = append(f.evidence, "Claims in the namespace: "+words.List(names, 5)+".")
		}
	}
	if f.meant == "" {
		t.blameQuota(&f, v)
	}
	t.podWide = append(t.podWide, f)
}

func (t *trial) checkClaim(claim *corev1.PersistentVolumeClaim) (podClaim, bool) {
	fail := func(why reason, problem string) (podClaim, bool) {
		t.podWide = append(t.podWide, unusableClaim{why: why, name: claim.Name, problem: problem})
		return podClaim{}, false
	}
	className := volumehelpers.GetPersistentVolumeClaimClass(claim)
	class := t.s.StorageClass(className)
	switch volume := claim.Spec.VolumeName; {
	case claim.Status.Phase == corev1.ClaimLost:
		return fail(reasonClaim, "is Lost: its PersistentVolume "+volume+" no longer exists")
	case claim.DeletionTimestamp != nil:
		return fail(reasonClaim, "is being deleted (Terminating), so no new pod may use it")
	case volume != "" && (claim.Status.Phase == corev1.ClaimBound || claim.Annotations[volumehelpers.AnnBindCompleted] != ""):
		bound := podClaim{PersistentVolumeClaim: claim, volume: t.s.Volume(volume)}
		if bound.volume == nil && t.s.Listed(kube.KindVolume) {
			return fail(reasonVolumeGone, "is bound to PersistentVolume "+volume+", which does not exist")
		} else if bound.volume == nil {
			t.notChecked("Where PersistentVolume "+volume+" can be used", kube.KindVolume)
		}
		return bound, true
	case volume == "" && inspect.WaitsForConsumer(class):
		return podClaim{PersistentVolumeClaim: claim, delayed: class}, true
	case t.whatIf.claims[claim.Name] != nil:
		// A claim that a fix has made is taken to be provisioned; that fix says so.
		return podClaim{}, false
	case volume == "" && className != "" && class == nil && !t.s.Listed(kube.KindStorageClass) && !t.schedulerSays("unbound immediate"):
		t.notChecked("Whether claim "+claim.Name+" waits for its first consumer", kube.KindStorageClass)
		return podClaim{}, false
	}
	t.podWide = append(t.podWide, t.unboundClaim(claim, className, class))
	return podClaim{}, false
}

// awaitedClaim returns a claim of the pod that is being provisioned for the node already chosen, or nil.
func (t *trial) awaitedClaim() *corev1.PersistentVolumeClaim {
	for i := range t.pod.Spec.Volumes {
		claim := t.s.Claim(t.pod.Namespace, inspect.ClaimName(t.pod, &t.pod.Spec.Volumes[i]))
		if claim != nil && claim.Spec.VolumeName == "" && claim.Annotations[volumehelpers.AnnSelectedNode] != "" {
			return claim
		}
	}
	return nil
}

func provisions(class *storagev1.StorageClass) bool {
	return class.Provisioner != "" && class.Provisioner != volumehelpers.NotSupportedProvisioner
}

// unusableClaim is a claim that keeps the pod off every node.
type unusableClaim struct {
	why  reason
	name string
	// problem follows the claim's name. For an unbound claim it is a clause of its own.
	problem  string
	evidence []string
	// meant is an existing claim that a missing one is a typo of.
	meant string
	// claim is set if it is unbound, and classless if that is for want of a class.
	claim     *corev1.PersistentVolumeClaim
	classless bool
	// faultyClass names a StorageClass that does not exist, or whose provisioner has made nothing.
	faultyClass string
	// binding is set if the claim is new, and nothing speaks against its getting a volume.
	binding bool
	// ephemeral is set if the claim is missing, and a controller should make it for the pod.
	ephemeral bool
	// driver is set if no node has the CSI driver of its class.
	driver *report.Explanation
	// quota is set if the claim is missing, and that has no room for it.
	quota *inspect.ClaimLimit
	// fix is the next step, where the cause suggests one.
	fix report.Fix
}

func (f unusableClaim) reason() reason { return f.why }

func (f unusableClaim) alike() string { return "claim " + f.name }

func (unusableClaim) distance() int { return 0 }

func (f unusableClaim) details(*trial, *kube.Node) []string { return f.evidence }

func (f unusableClaim) describe(*trial, *kube.Node) string {
	if f.why == reasonUnbound {
		return "PersistentVolumeClaim " + f.name + " is not bound: " + f.problem
	}
	return "PersistentVolumeClaim " + f.name + " " + f.problem
}

// brief is the cause where the claim has just been named.
func (f unusableClaim) brief() string {
	if f.why == reasonUnbound {
		return f.problem
	}
	return "it " + f.problem
}

// refine adds to the claim's finding what its reason does not say.
func (f unusableClaim) refine(finding *report.Finding) {
	if f.driver != nil {
		finding.Detail, finding.Confidence = f.driver.Detail, f.driver.Confidence
	}
	if f.quota != nil {
		finding.Code, finding.Confidence = report.CodeQuota, report.Inferred
	} else if f.binding {
		finding.Detail = DetailBinding
	}
}
