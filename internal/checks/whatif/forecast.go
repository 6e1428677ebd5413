// Package whatif answers before a change is made: whether nodes can be drained, and whether the pods of a manifest would run.
// It turns the change into rollouts on a draft of the cluster, which package scheduling works out.
package whatif

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Limits that keep an answer on about one screen.
const maxObstacles, maxFixes, maxNames = 6, 5, 8

// forecast gathers what a change would do.
type forecast struct {
	ctx context.Context
	o   report.Options
	// s is the cluster as it is, and draft the same with all of the change but its pods.
	s     *kube.Snapshot
	draft kube.Draft
	// drained is empty for a manifest.
	drained  map[string]bool
	rollouts []*scheduling.Rollout
	// ending holds the pods that are about to free their room. It is made on first use.
	ending *scheduling.Rollout
	// objects are the new ones, other than pods, that quotas count.
	objects []newObject
	// reading is zero for a drain.
	reading
	// hooks marks the owners that are Helm hooks, and skipped names those that this reading leaves out.
	hooks   map[kube.Ref]bool
	skipped []string
	// edited names the fields, set by hand, that each workload keeps.
	edited map[kube.Ref][]string
	// outdated marks the Pending pods of StatefulSets that would keep an old template.
	outdated map[*kube.Pod]bool

	// schedulers says of each other scheduler whether it has placed a pod.
	schedulers map[string]bool

	obstacles []obstacle
	warnings  []*report.Explanation
	// orders is how many were tried, if that was not all.
	orders int
	r      report.Report
}

// obstacle is a reason why the answer is not yes.
type obstacle struct {
	*report.Explanation
	answer   report.Answer
	sections []report.Section
}

func (x obstacle) clause() string { return cmp.Or(x.Brief, x.Message) }

func newForecast(ctx context.Context, s *kube.Snapshot, about kube.Ref, o report.Options) *forecast {
	o.OmitNodes = true
	f := &forecast{
		ctx: ctx, o: o, s: s, draft: s.Draft(), r: report.New(s, about),
		schedulers: map[string]bool{}, hooks: map[kube.Ref]bool{}, edited: map[kube.Ref][]string{}, outdated: map[*kube.Pod]bool{},
	}
	report.AdmitGaps(&f.r, s, kube.KindNode, kube.KindPod, kube.KindQuota, kube.KindLimitRange)
	const others = "pods in other namespaces, which take room too: "
	if !s.AllNamespaces() {
		f.admit(kube.KindPod, others+"only some namespaces are read")
	} else if !s.Live && len(s.PodNamespaces()) == 1 {
		f.admit(kube.KindPod, others+"the dump has only one; take it with -A")
	}
	return f
}

// stuck reports a deleted pod that is not going to end by itself.
func (f *forecast) stuck(p *kube.Pod) bool {
	n := f.s.Node(p.NodeName)
	return !p.Deleting.IsZero() && (f.s.Now.Sub(p.Deleting) > 5*time.Minute || n != nil && inspect.Unreachable(n))
}

// endingPods gives a rollout to the pods that are about to free their room. Those of a StatefulSet come back.
func (f *forecast) endingPods() *scheduling.Rollout {
	r := &scheduling.Rollout{}
	for p := range f.s.Pods() {
		if !p.Deleting.IsZero() && !p.Finished() && !f.stuck(p) && !f.drained[p.NodeName] && inspect.Controller(p.Meta).Kind != kube.KindStatefulSet {
			r.Old = append(r.Old, p)
		}
	}
	return r
}

func (f *forecast) admit(kind kube.Kind, text string) {
	if !slices.Contains(f.r.NotChecked, text) {
		report.Admit(&f.r, report.KindGap(f.s, kind), text)
	}
}

func (f *forecast) object(answer report.Answer, e *report.Explanation, sections ...report.Section) {
	if !slices.ContainsFunc(f.obstacles, func(had obstacle) bool { return had.Message == e.Message }) {
		f.obstacles = append(f.obstacles, obstacle{e, answer, sections})
	}
}

// warn adds a finding about the names, if there are any. The brief ends a sentence that starts with "but".
func (f *forecast) warn(code report.Code, names []string, brief, lead string) *report.Explanation {
	e := report.Explain(code, report.Confirmed, brief, "%s: %s.", lead, words.List(report.Distinct(names), maxNames))
	if len(names) > 0 {
		f.warnings = append(f.warnings, &e)
	}
	return &e
}

func (f *forecast) answer() report.Answer {
	switch {
	case len(f.obstacles) == 0:
		return report.Yes
	case slices.ContainsFunc(f.obstacles, func(x obstacle) bool { return x.answer == report.No }):
		return report.No
	}
	return report.Depends
}

// conclude words the answer. what is the change, verb what is asked of it, and success the clause for a yes.
func (f *forecast) conclude(what, verb, success string) report.Report {
	r := &f.r
	slices.SortStableFunc(f.obstacles, func(a, b obstacle) int {
		return inspect.OneIf(b.answer == report.No) - inspect.OneIf(a.answer == report.No)
	})
	switch r.Answer = f.answer(); r.Answer {
	case report.Yes:
		f.sayYes(what+" can "+verb, success)
	case report.No:
		r.Summary = "No, " + what + " cannot " + verb + ": " + f.obstacles[0].clause() + "."
	default:
		r.Summary = "It depends whether " + what + " can " + verb + ": " + f.obstacles[0].clause() + "."
	}
	var more []string
	var first, further []report.Fix
	evident := false // only the first obstacle that has evidence shows it
	for i, x := range f.obstacles {
		if i >= maxObstacles {
			more = append(more, report.Capitalize(x.clause()))
			continue
		}
		x.InSummary = i == 0 && x.Brief == ""
		r.Findings = append(r.Findings, x.Finding)
		lead := min(len(x.Fixes), 1)
		first, further = append(first, x.Fixes[:lead]...), append(further, x.Fixes[lead:]...)
		if !evident && len(x.sections)+len(x.Evidence) > 0 {
			evident, r.Sections = true, append(x.sections, r.Sections...)
			report.AddLines(r, "Evidence", x.Evidence)
			r.Findings = append(r.Findings, x.Also...)
		}
	}
	report.AddLines(r, "Also in the way", report.FirstLines(more, maxNames, "obstacle"))
	for _, w := range f.warnings {
		r.Findings, first = append(r.Findings, w.Finding), append(first, w.Fixes...)
	}
	for _, fix := range slices.Concat(first, further) {
		if len(r.Fixes) < maxFixes && !slices.ContainsFunc(r.Fixes, func(had report.Fix) bool { return had.Description == fix.Description }) {
			r.Fixes = append(r.Fixes, fix)
		}
	}
	if f.orders > 0 {
		report.Admit(r, report.Gap{Source: report.SourceOrders, Reason: report.Partial},
			"every order in which the pods could be placed: "+words.Count(f.orders, "order")+" were tried, careful and careless ones among them")
	}
	return *r
}

func (f *forecast) sayYes(opening, success string) {
	finding := report.Finding{Code: report.CodeFits, Message: success, Confidence: report.Confirmed, InSummary: true}
	if f.orders > 0 || len(f.r.NotChecked) > 0 {
		finding.Confidence = report.Inferred
	}
	var briefs []string
	for _, w := range f.warnings {
		briefs = append(briefs, w.Brief)
	}
	if len(briefs) > 0 {
		success += ", but " + words.List(briefs, len(briefs))
	}
	f.r.Summary, f.r.Findings = "Yes, "+opening+": "+success+".", []report.Finding{finding}
}
