// Package quota says whom a ResourceQuota holds back. One that is full and hurts nobody is healthy.
package quota

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/checks/workload"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// mostCauses is how many of a quota's refusals one answer explains.
const mostCauses = 4

// Quota says what a ResourceQuota refuses, and shows its use against its limits.
func Quota(ctx context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	if !o.Sees(ref.Namespace) {
		return report.Hidden(s, ref.Kind, "quota")
	}
	q := s.Quota(ref.Namespace, ref.Name)
	causes := slices.Concat(explainServices(s, ref, RefusedServices(s, ref), o), refusedWorkloads(ctx, s, ref, o), refusedClaims(s, ref, o))
	var lines, full []string
	for _, use := range inspect.QuotaUses(q) {
		if lines = append(lines, use.String()); use.Full() && !use.Hard.IsZero() {
			full = append(full, string(use.Resource))
		}
	}
	e, state := report.Explain(report.CodeHealthy, report.Confirmed, "it holds nothing back", "Nothing is known to wait for room in the quota."), "has room"
	if len(full) > 0 {
		state = "has no " + words.List(full, 3) + " left"
	}
	switch {
	case len(causes) > 0:
		e = causes[0]
		for _, other := range causes[1:min(len(causes), mostCauses)] {
			e.Also = append(e.Also, other.Finding)
		}
		if len(full) == 0 {
			state = "has too little room"
		}
	case q == nil:
		e, state = report.Explain(report.CodeUnknown, report.Unknown, "nothing is known of it", "The quota is not among those that were read."), "was not found"
	case len(full) > 0:
		e.Confidence, e.Brief = report.Inferred, "nothing is known to need more"
		e.Say("A request for more %s would be refused, and leaves no record if a person or a deployer makes it.", words.List(full, 3))
	}
	r := e.Report(s, ref, ref.String()+" "+state)
	report.AddLines(&r, "Used of hard", report.FirstLines(lines, 12, "resource"))
	report.AdmitGaps(&r, s, kube.KindQuota, kube.KindPod, kube.KindReplicaSet, kube.KindEvent)
	if _, full := servicesUse(q); full {
		report.AdmitGaps(&r, s, kube.KindService)
	}
	return r
}

// Unreachable says whether a quota keeps out the Service through which a workload is called.
func Unreachable(_ context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	if use, full := inspect.FullQuota(s, ref.Namespace, corev1.ResourceServices); full && o.Sees(ref.Namespace) {
		own := slices.DeleteFunc(RefusedServices(s, use.Quota), func(missing MissingService) bool { return missing.Serves != ref })
		if len(own) > 0 {
			e := explainServices(s, use.Quota, own, o)[0]
			e.Brief, e.Culprit = fmt.Sprintf("ResourceQuota %s leaves no room for its Service %s", use.Quota.Name, own[0].Name), o.Blame(use.Quota)
			return e.Report(s, ref, ref.String()+" cannot be reached")
		}
	}
	e := report.Explain(report.CodeHealthy, report.Confirmed, "no quota keeps out its Service", "No quota is known to keep out its Service.")
	return e.Report(s, ref, ref.String())
}

// explainServices gives one cause for all the Services, or none if there are none.
func explainServices(s *kube.Snapshot, ref kube.Ref, missing []MissingService, o report.Options) []report.Explanation {
	if len(missing) == 0 {
		return nil
	}
	use, _ := servicesUse(s.Quota(ref.Namespace, ref.Name))
	first := missing[0]
	e := report.Explain(report.CodeQuota, report.Inferred, fmt.Sprintf("Service %s, which %s %s needs, cannot be created", first.Name, first.NeededBy.Kind, first.NeededBy.Name),
		"Service %s does not exist, although %s %s names it. ResourceQuota %s leaves no room for it (%s), so it was probably refused.", first.Name, first.NeededBy.Kind, first.NeededBy.Name, ref.Name, use)
	var names []string
	for _, service := range missing {
		names = append(names, service.Name)
	}
	if len(names) > 1 {
		e.Say("The same goes for %s.", words.List(names[1:], 5))
	}
	e.Offer(patch.RaiseQuota(s, use, *resource.NewQuantity(int64(len(names)), resource.DecimalSI),
		fmt.Sprintf("Raise the quota by %s, or delete Services that are no longer needed. Then create %s, or deploy again: nothing retries by itself.", words.Count(len(names), "Service"), words.List(names, 5)), o))
	return []report.Explanation{e}
}

func refusedWorkloads(ctx context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) (causes []report.Explanation) {
	for w := range s.CurrentWorkloads() {
		if w.Namespace != ref.Namespace || len(causes) == mostCauses || !workload.RefusedBy(s, w, ref.Name) {
			continue
		}
		r := workload.Workload(ctx, s, w.Ref(), o)
		if r.Facts.Culprit == report.Culprit(ref) {
			e := report.Explain(report.CodeQuota, r.Cause().Confidence, "it holds back "+w.Ref().String(), "%s: %s", w.Ref(), r.Cause().Message)
			e.Fixes = r.Fixes
			causes = append(causes, e)
		}
	}
	return causes
}

func refusedClaims(s *kube.Snapshot, ref kube.Ref, o report.Options) (causes []report.Explanation) {
	seen := map[string]bool{}
	for _, p := range s.PendingPods() {
		if p.Namespace != ref.Namespace || p.NodeName != "" || inspect.Leaving(p) {
			continue
		}
		for _, claim := range scheduling.RefusedClaims(s, p) {
			if claim.Limit.Quota != ref || seen[claim.Name] {
				continue
			}
			seen[claim.Name] = true
			e := report.Explain(report.CodeQuota, report.Inferred, fmt.Sprintf("claim %s, which pod %s needs, cannot be created", claim.Name, p.Name),
				"PersistentVolumeClaim %s does not exist, and pod %s waits for it. ResourceQuota %s leaves no room for it (%s), so it was probably refused.", claim.Name, p.Name, ref.Name, claim.Limit)
			e.Fixes = []report.Fix{claim.Fix(s, o)}
			causes = append(causes, e)
		}
	}
	return causes
}
