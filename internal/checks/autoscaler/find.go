package autoscaler

import (
	"context"
	"slices"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// known lists the autoscalers or, if those were not read, the ones that events tell of.
func known(s *kube.Snapshot) []kube.Ref {
	refs := slices.Collect(s.Refs(kube.KindAutoscaler))
	if s.Listed(kube.KindAutoscaler) {
		return refs
	}
	seen := map[kube.Ref]bool{}
	for _, ref := range refs {
		seen[ref] = true
	}
	for _, reason := range slices.Concat([]string{rescaled, noScale, ambiguous}, metricFailures) {
		for _, e := range s.EventsByReason(reason) {
			if e.About.Kind == kube.KindAutoscaler && !seen[e.About] {
				seen[e.About], refs = true, append(refs, e.About)
			}
		}
	}
	return refs
}

// Of lists the autoscalers of a workload.
func Of(s *kube.Snapshot, workload kube.Ref) (refs []kube.Ref) {
	if !s.Listed(kube.KindAutoscaler) {
		return slices.DeleteFunc(known(s), func(ref kube.Ref) bool {
			return ref.Namespace != workload.Namespace || scalerOf(s, ref, report.Options{}).target != workload
		})
	}
	for _, hpa := range s.Autoscalers(workload.Namespace) {
		if inspect.ScaleTarget(hpa) == workload {
			refs = append(refs, kube.Ref{Kind: kube.KindAutoscaler, Namespace: hpa.Namespace, Name: hpa.Name})
		}
	}
	return refs
}

// inferTarget picks the workload of the same name or, failing that, the only one that was scaled when the autoscaler last acted.
func (a scaler) inferTarget() kube.Ref {
	for _, kind := range []kube.Kind{kube.KindDeployment, kube.KindStatefulSet} {
		if namesake := (kube.Ref{Kind: kind, Namespace: a.ref.Namespace, Name: a.ref.Name}); a.s.Workload(namesake) != nil {
			return namesake
		}
	}
	var scaled []kube.Ref
	if rescale := inspect.NewestEvent(a.events, inspect.ReasonIs(rescaled)); rescale != nil {
		for _, e := range a.s.EventsByReason("ScalingReplicaSet") {
			if e.About.Namespace == a.ref.Namespace && e.Last.Sub(rescale.Last).Abs() <= inspect.ClockSkew && !slices.Contains(scaled, e.About) {
				scaled = append(scaled, e.About)
			}
		}
	}
	if len(scaled) != 1 {
		return kube.Ref{}
	}
	return scaled[0]
}

// Troubled is an autoscaler for which Autoscaler has a finding.
type Troubled struct {
	Ref, Target kube.Ref
	Since       time.Time
}

// AllTroubled lists them, and only one of several that have the same target.
func AllTroubled(ctx context.Context, s *kube.Snapshot) (found []Troubled) {
	seen := map[kube.Ref]bool{}
	for _, ref := range known(s) {
		if ctx.Err() != nil {
			break
		}
		a := scalerOf(s, ref, report.Options{})
		if f := a.fault(); f != nil && !seen[a.target] {
			seen[a.target], found = a.target.Name != "", append(found, Troubled{ref, a.target, f.since})
		}
	}
	return found
}
