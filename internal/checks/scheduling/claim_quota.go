package scheduling

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// RefusedClaim is a pod's missing claim that a quota has no room for.
type RefusedClaim struct {
	Name  string
	Limit inspect.ClaimLimit
}

// RefusedClaims lists the claims for which a pod waits because of a quota. Whoever was refused left no event, so this is inferred.
func RefusedClaims(s *kube.Snapshot, p *kube.Pod) (refused []RefusedClaim) {
	t := &trial{cluster: &cluster{s: s, subject: p}, pod: p}
	t.checkClaims()
	for _, f := range t.podWide {
		if missing, ok := f.(unusableClaim); ok && missing.quota != nil {
			refused = append(refused, RefusedClaim{missing.name, *missing.quota})
		}
	}
	return refused
}

// blameQuota adds what the namespace's quotas mean for a missing claim.
func (t *trial) blameQuota(f *unusableClaim, v *corev1.Volume) {
	var spec *corev1.PersistentVolumeClaimSpec
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		spec = &v.Ephemeral.VolumeClaimTemplate.Spec
	}
	switch limit, limited := inspect.ClaimLimitOf(t.s, t.pod.Namespace, spec); {
	case !limited:
	case limit.Refuses():
		f.problem = fmt.Sprintf("does not exist, and ResourceQuota %s leaves no room for it (%s), so it was probably refused", limit.Quota.Name, limit)
		f.quota, f.fix = &limit, RefusedClaim{f.name, limit}.Fix(t.s, t.o)
		if f.ephemeral {
			f.fix.Description = RefusedClaim{f.name, limit}.raise() + " The controller manager then makes the claim."
		}
	case spec == nil:
		f.problem += fmt.Sprintf("; ResourceQuota %s refuses it if it asks for more than %s (%s)", limit.Quota.Name, limit.Left(), limit.QuotaUse)
		f.fix = report.Advice(fmt.Sprintf("Create claim %s, or name an existing one. If it needs more than %s, raise %s in ResourceQuota %s first.", f.name, limit.Left(), limit.Resource, limit.Quota.Name))
	}
}

// Fix makes room for the claim. It has a command only if the claim's size is known or does not matter.
func (c RefusedClaim) Fix(s *kube.Snapshot, o report.Options) report.Fix {
	text := c.raise() + " Then create the claim, or deploy again."
	if c.Limit.Needs.IsZero() {
		return report.Advice(text).As(report.FixRestore)
	}
	return patch.RaiseQuota(s, c.Limit.QuotaUse, c.Limit.Needs, text, o)
}

func (c RefusedClaim) raise() string {
	return fmt.Sprintf("Raise %s in ResourceQuota %s by enough for claim %s, or delete claims that are no longer needed.", c.Limit.Resource, c.Limit.Quota.Name, c.Name)
}
