package app

import (
	"fmt"
	"slices"
	"strings"

	"k8sdiag/internal/checks/deletion"
	"k8sdiag/internal/checks/service"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// othersShown is how many further faults fit one screen.
const othersShown = 4

func (v *survey) report() report.Report {
	r := v.rootCause()
	r.Subject = report.New(v.s, v.asked).Subject
	if checked := v.inventory(); checked != "" {
		report.AddLines(&r, "Checked", []string{checked})
	}
	v.admitGaps(&r)
	return r
}

func (v *survey) rootCause() report.Report {
	if len(v.faults) > 0 {
		first := v.awaited(v.faults[0])
		return v.faulty(first, v.follow(trail{root: first}, blamedService(first.Report)))
	}
	for _, caller := range v.sound {
		if !caller.counted() {
			continue
		}
		if t, found := v.brokenCall(caller); found {
			r := v.faulty(caller, t)
			report.AddLines(&r, "Why it matters here", []string{"the env of " + caller.ref.String() + " names " + t.via[0].String() + "; whether it can do without is not known"})
			return r
		}
	}
	return v.allWell()
}

// awaited rewords a Service that only waits for the first pod of a workload with no fault. There is nothing to mend.
func (v *survey) awaited(f verdict) verdict {
	i := slices.IndexFunc(v.sound, func(w verdict) bool { return w.ref == f.Facts.Behind && w.counted() && w.Facts.Impact.Ready == 0 })
	if i < 0 || f.Cause().Code != service.CodeNoEndpoints {
		return f
	}
	w := v.sound[i]
	e := report.Explain(service.CodeNoEndpoints, report.Confirmed, "the pods of "+w.ref.String()+" are starting, and show no fault so far",
		"%s, so the Service takes no traffic until one is.", w.standing())
	e.Advise("Wait, and ask again in a minute.")
	f.Report, f.waits = e.Report(v.s, f.ref, f.ref.String()+" has no endpoints yet"), true
	return f
}

// unsettled finds a part that has no fault, and yet is being deleted or lacks ready pods. What was asked about comes first.
func (v *survey) unsettled() (verdict, bool) {
	for _, matters := range []func(verdict) bool{
		func(f verdict) bool { return f.ref == v.asked && deletion.Begun(v.s, f.ref) },
		func(f verdict) bool { return f.ref.Kind != kube.KindPod && deletion.Begun(v.s, f.ref) },
		func(f verdict) bool {
			return f.counted() && f.Facts.Impact.Ready < f.Facts.Impact.Desired && v.asked.Kind != kube.KindPod
		},
	} {
		if i := slices.IndexFunc(v.sound, matters); i >= 0 {
			return v.sound[i], true
		}
	}
	return verdict{}, false
}

func (v *survey) allWell() report.Report {
	if f, found := v.unsettled(); found {
		f.Summary = v.lead(f.ref) + f.Summary
		return f.Report
	}
	e := report.Explain(report.CodeHealthy, report.Confirmed, "nothing is wrong", "No part of the app shows a fault.")
	if v.own != nil && Well(v.own.Report) && v.asked.Kind != kube.KindNamespace {
		return v.own.Report
	}
	if ownsPods(v.asked.Kind) {
		e.Confidence, e.Brief = report.Inferred, "none shows a fault"
		r := e.Report(v.s, v.asked, v.asked.String()+" has "+words.Count(v.pods, "pod"))
		report.Admit(&r, report.Gap{Source: report.SourceObjects, Kind: v.asked.Kind, Reason: report.Unread}, "the "+string(v.asked.Kind)+" itself, and so whether it has all the pods that it wants")
		return r
	}
	return e.Report(v.s, v.asked, v.asked.String())
}

func (v *survey) faulty(first verdict, t trail) report.Report {
	root, r := t.root, t.root.Report
	if len(t.via) > 0 {
		caller := first.ref.String()
		if first.counted() {
			caller = first.standing() + ". It"
		}
		var needs []string
		for _, via := range t.via {
			needs = append(needs, via.String())
		}
		r.Summary = fmt.Sprintf("%s needs %s, and %s", caller, strings.Join(needs, ", which needs "), r.Summary)
	}
	if t.circle {
		r.Summary += " So they wait for each other."
		r.Fixes = []report.Fix{report.Advice("Let one of them start, and become ready, without the other.")}
	}
	if !first.waits {
		r.Summary = v.lead(first.ref) + r.Summary
	}
	if root.ref != v.asked && r.Facts.Culprit == (report.Culprit{}) {
		r.Facts.Culprit = v.o.Blame(root.ref)
	}
	var lines []string
	for _, f := range v.faults {
		if !v.repeats(f, root) {
			lines = append(lines, f.Summary)
		}
	}
	report.AddLines(&r, "Also wrong", report.FirstLines(lines, othersShown, "fault"))
	return r
}

// repeats reports a fault that says nothing beyond the root cause, or beyond another fault.
func (v *survey) repeats(f, root verdict) bool {
	switch {
	case f.ref == root.ref && f.Cause() == root.Cause():
		return true
	case f.Cause().Code == service.CodeNoEndpoints:
		return slices.ContainsFunc(v.faults, func(other verdict) bool { return other.ref == f.Facts.Behind })
	case root.ref.Kind == kube.KindPod && f.ref == v.workloadOf(root.ref) && strings.HasSuffix(f.Facts.Brief, root.Facts.Brief):
		return true
	case f.ref.Kind == kube.KindClaim:
		return strings.Contains(root.Facts.Brief, f.ref.Name) && strings.HasSuffix(root.Facts.Brief, f.Facts.Brief)
	}
	return f.Facts.Culprit != report.Culprit{} && f.Facts.Culprit == root.Facts.Culprit && v.workloadOf(f.ref) == v.workloadOf(root.ref)
}

func (v *survey) workloadOf(ref kube.Ref) kube.Ref {
	if pod := v.s.Pod(ref.Namespace, ref.Name); pod != nil && ref.Kind == kube.KindPod {
		return v.s.TopOwner(pod)
	}
	return ref
}

// lead starts the summary with how the faulty part relates to what was asked about.
func (v *survey) lead(faulty kube.Ref) string {
	asked := v.asked
	switch {
	case faulty == asked, faulty.Name == asked.Name && faulty.Kind == kube.KindService && v.own != nil && !v.own.counted() && ownsPods(asked.Kind):
		return ""
	case asked.Kind == kube.KindNamespace:
		return "In namespace " + asked.Name + ", "
	case v.own != nil && v.own.counted() && Well(v.own.Report):
		return v.own.standing() + ", but "
	case asked.Kind == kube.KindIngress, asked.Kind == kube.KindService && ownsPods(faulty.Kind):
		return "Behind " + asked.String() + ", "
	}
	return "In the app of " + asked.String() + ", "
}

// counted reports a workload whose ready pods were counted.
func (v verdict) counted() bool { return ownsPods(v.ref.Kind) && v.Facts.Impact.Desired > 0 }

func (v verdict) standing() string { return v.ref.String() + " has " + v.Facts.Impact.Readiness() }

// inventory names what was looked at, from the outside in.
func (v *survey) inventory() string {
	kinds := []kube.Kind{kube.KindIngress, kube.KindService}
	for _, ref := range v.all {
		if ownsPods(ref.Kind) && !slices.Contains(kinds, ref.Kind) {
			kinds = append(kinds, ref.Kind)
		}
	}
	kinds = append(kinds, kube.KindPod, kube.KindAutoscaler, kube.KindClaim, kube.KindVolume, kube.KindQuota, kube.KindValidatingWebhooks, kube.KindMutatingWebhooks, kube.KindNode)
	var items []string
	for _, kind := range kinds {
		switch names := v.named(kind); {
		case kind == kube.KindPod && (len(names) > 0 || slices.ContainsFunc(v.all, func(ref kube.Ref) bool { return ownsPods(ref.Kind) })):
			items = append(items, words.Count(max(v.pods, len(names)), "pod"))
		case len(names) == 1:
			items = append(items, string(kind)+" "+names[0])
		case len(names) > 1:
			items = append(items, kind.Plural()+" "+words.List(slices.Sorted(slices.Values(names)), 3))
		}
	}
	return strings.Join(items, "; ")
}

func (v *survey) admitGaps(r *report.Report) {
	for _, found := range v.sound {
		for i, gap := range found.Facts.Gaps {
			if Well(*r) && !slices.Contains(r.NotChecked, found.NotChecked[i]) {
				report.Admit(r, gap, found.NotChecked[i])
			}
		}
	}
	kinds := []kube.Kind{kube.KindPod, kube.KindNode, kube.KindService, kube.KindIngress, kube.KindAutoscaler}
	report.AdmitGaps(r, v.s, kinds...)
	if Well(*r) && len(v.named(kube.KindService)) > 0 {
		report.Admit(r, report.Gap{Source: report.SourceTraffic, Reason: report.Unread},
			"what the app answers, since no request is sent; NetworkPolicies, Gateway routes and a mesh's settings")
	}
}
