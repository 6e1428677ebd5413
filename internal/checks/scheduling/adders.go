package scheduling

import (
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

const (
	// scaleUpTimeout is how long the cluster autoscaler and Karpenter give a node to register.
	scaleUpTimeout = 15 * time.Minute
	// refusalLasts is the autoscaler's longest backoff. Both repeat a refusal that still holds well within it.
	refusalLasts = 30 * time.Minute
	// maxQuote keeps a message that lists every node pool within a few lines.
	maxQuote = 360
)

// stance is where one adder of nodes stands on a pod. With neither adding nor refusal, it has only evidence.
type stance struct {
	who string
	// adding is the request for a node that is on its way.
	adding   *kube.Event
	refusal  *refusal
	evidence []string
}

// weight ranks the stances of two adders in one cluster: one that has no group for the pod leaves it to the other.
func (s stance) weight() int {
	switch {
	case s.adding != nil:
		return 4
	case s.refusal != nil:
		return 3 - inspect.OneIf(s.refusal.detail == detailNoGroup)
	}
	return min(len(s.evidence), 1)
}

// dealings are one adder's events about a pod, oldest first.
type dealings struct {
	events []*kube.Event
	// failure is the newest error of the cloud over a node that was asked for this pod, if it is recent.
	failure *kube.Event
}

func asksForNode(e *kube.Event) bool {
	return e.Reason == "TriggeredScaleUp" || e.Reason == "Nominated"
}

// newest prefers, of two events within a second, the answer to the request.
func (d dealings) newest() *kube.Event {
	last := d.events[len(d.events)-1]
	if answer := inspect.NewestEvent(d.events, func(e *kube.Event) bool { return !asksForNode(e) && e.Last.Equal(last.Last) }); answer != nil {
		return answer
	}
	return last
}

// askingSince is when the present run of requests began. Karpenter renews its request every few minutes, node or no node.
func (d dealings) askingSince() time.Time {
	since := d.newest().Last
	var setback time.Time
	if d.failure != nil {
		setback = d.failure.Last
	}
	if e := inspect.NewestEvent(d.events, func(e *kube.Event) bool { return !asksForNode(e) }); e != nil {
		setback = inspect.Later(setback, e.Last)
	}
	for _, e := range slices.Backward(d.events) {
		if !asksForNode(e) || since.Sub(e.Last) > scaleUpTimeout {
			break
		}
		if start := inspect.Later(e.First, setback); start.Before(since) && !e.First.Before(setback) {
			since = start
		}
	}
	return since
}

// awaiting is the stance of an adder whose last word is a request that has not failed.
func (t *trial) awaiting(who string, d dealings) stance {
	s, ask := stance{who: who}, d.newest()
	if since := d.askingSince(); t.s.Now.Sub(since) > scaleUpTimeout {
		s.refusal, s.evidence = t.nodeIsLate(who, since), t.cite(ask)
		return s
	}
	s.adding = ask
	if d.failure != nil {
		s.evidence = append([]string{"An earlier try failed, and so may this one."}, t.cite(d.failure)...)
	}
	return s
}

func (t *trial) recent(e *kube.Event) bool { return t.s.Now.Sub(e.Last) <= refusalLasts }

// silent is the stance of an adder whose last refusal is too old to go by.
func (t *trial) silent(who string, last *kube.Event) stance {
	line := who + " has said nothing of the pod since " + report.Instant(last.Last) + ", so its reason may no longer hold, or it has stopped."
	return stance{who: who, evidence: append([]string{line}, t.cite(last)...)}
}

// cite gives a line for each event that the reader may see. Their messages name pools, labels and taints in no fixed form.
func (c *cluster) cite(events ...*kube.Event) (lines []string) {
	for i, e := range events {
		if e != nil && !c.o.HideValues && c.o.Sees(e.About.Namespace) && !slices.Contains(events[:i], e) {
			lines = append(lines, "event "+e.Reason+": "+report.Excerpt(e.Message, maxQuote))
		}
	}
	return lines
}

// heedAdder puts first what the adder of nodes does for a pod that fits nowhere, and returns what the summary then says around the first finding.
func (t *trial) heedAdder(r *report.Report, survey *nodeSurvey, before, after string) (string, string) {
	_, pinned := pinnedNodes(&t.pod.Spec.PodSpec)
	if pinned || len(t.podWide) > 0 || r.Cause().Code == report.CodeFits {
		return before, after
	}
	s := t.autoscalerStance(survey)
	if other := t.karpenterStance(); other.weight() > s.weight() {
		s = other
	}
	switch {
	case s.adding != nil:
		r.Progress = s.who + " is adding a node"
		if !t.o.HideValues {
			r.Progress += ": " + report.Excerpt(s.adding.Message, maxQuote)
		}
		r.Progress += "."
		wait := "Wait for the node that " + s.who + " is adding. That takes a few minutes; ask again if it has not come in " + words.Duration(scaleUpTimeout) + "."
		r.Fixes, after = []report.Fix{report.Advice(wait).As(report.FixWait)}, after+"; a scale-up is under way"
	case s.refusal == nil:
	case t.refusalLeads(r, survey, s.refusal):
		t.leadWithRefusal(r, survey, s)
		return "", ""
	default:
		s.evidence = slices.Insert(s.evidence, 0, s.who+" adds no node, as "+s.refusal.because+".")
	}
	report.AddLines(r, "Autoscaler", s.evidence)
	return before, after
}

func (t *trial) leadWithRefusal(r *report.Report, survey *nodeSurvey, s stance) {
	f := s.refusal
	// The blocker keeps its code, which rules may match on.
	finding := report.Finding{Code: r.Cause().Code, Detail: f.detail, Confidence: report.Confirmed, Message: t.lack(survey) + ", and " + s.who + " adds none, as " + f.because}
	if f.inferred {
		finding.Confidence = report.Inferred
	}
	// "Add a node" is what the adder has just declined, so of the other fixes only those remain that change something.
	others := slices.DeleteFunc(r.Fixes, func(fix report.Fix) bool { return !fix.Checked })
	prepend(r, finding, f.fix.As(report.FixRestore), others)
	if len(s.evidence) > 0 {
		r.Sections = slices.Insert(r.Sections, 0, report.Section{Title: "Autoscaler", Lines: s.evidence})
	}
	r.Facts.Culprit, r.Facts.Fault = f.culprit, s.who+" adds no node, as "+f.because
	if label := t.absentLabel(survey); f.overLabel && label != "" && !t.o.HideValues {
		r.Facts.Culprit = report.Culprit{Kind: KindScaleUp, Name: label}
		r.Facts.Fault = "no node has " + label + ", and " + s.who + " has no group of nodes that it knows to have it"
	}
}

// prepend makes a finding and a fix the first of a report, before the other fixes.
func prepend(r *report.Report, finding report.Finding, fix report.Fix, others []report.Fix) {
	r.Findings = slices.Insert(r.Findings, 0, finding)
	r.Fixes = slices.Insert(others[:min(len(others), report.MaxFixes-1)], 0, fix)
}

func (s *nodeSurvey) closestFailures() []failure {
	if len(s.groups) == 0 {
		return nil
	}
	return s.groups[0].failures
}

// refusalLeads is false where the pod's spec or an outage is why a new node is wanted, or why none would do.
func (t *trial) refusalLeads(r *report.Report, survey *nodeSurvey, f *refusal) bool {
	failures := survey.closestFailures()
	switch {
	case r.Cause().Code == CodeQueued, len(survey.fitting) > 0:
		return false
	case f.detail == detailNodeLate && len(failures) > 0 && survey.groups[0].node.Created.After(t.subject.Created) && !slices.ContainsFunc(failures, crowded):
		return false // a node did come, and what is wrong with it is the answer
	case f.chosen, len(failures) == 0:
		return true
	case t.hasSlip(r, survey):
		return false
	case r.Facts.Behind.Kind == kube.KindNode, !slices.ContainsFunc(failures, func(f failure) bool { return !isNodeState(f) }) && !survey.groups[0].node.Ready():
		return false
	case f.detail != detailNoGroup && t.wantsOnlyRoom(survey):
		return true
	case slices.ContainsFunc(failures, func(f failure) bool { taint, ok := f.(tainted); return ok && taint.requested && !isNodeState(f) }):
		return false
	}
	return f.detail != detailNoGroup || slices.ContainsFunc(failures, callsForOtherNode)
}

// hasSlip reports an evident mistake in the pod: a typo, or a wrong unit.
func (t *trial) hasSlip(r *report.Report, survey *nodeSurvey) bool {
	return len(r.Fixes) > 0 && r.Fixes[0].Kind == report.FixCorrect || slices.ContainsFunc(survey.closestFailures(), func(f failure) bool {
		short, ok := f.(insufficient)
		return f.distance() == distanceTypo || ok && (t.demand(short.name).meant > 0 || short.allocatable == 0 && t.mistypedResource(short.name))
	})
}

// crowded reports a failure that only other pods give rise to.
func crowded(f failure) bool {
	short, ok := f.(insufficient)
	return f.reason().dependsOnPods() && (!ok || short.want <= short.allocatable)
}

func isNodeState(f failure) bool {
	taint, ok := f.(tainted)
	return ok && inspect.TaintState(taint.taint.Key) != "" || f.reason() == reasonCordon
}

// callsForOtherNode reports a failure that says what kind of node is missing, and not what rule the pod has set itself.
func callsForOtherNode(failure failure) bool {
	switch f := failure.(type) {
	case unmatched, insufficient, *volumeUnreachable:
		return true
	case tainted:
		return inspect.ControlPlaneKey(f.taint.Key) || f.taint.Key == "CriticalAddonsOnly" || f.taint.Key == fargateKey
	}
	return false
}

// wantsOnlyRoom reports whether a new node like one of the present ones would take the pod, or that is not known.
func (t *trial) wantsOnlyRoom(survey *nodeSurvey) bool {
	lasting := func(f failure) bool { return !crowded(f) && !isNodeState(f) }
	return len(survey.groups) == 0 || slices.ContainsFunc(survey.groups, func(g *nodeGroup) bool { return !slices.ContainsFunc(g.failures, lasting) })
}

// absentLabel is a requirement of the pod that no node meets, or "".
func (t *trial) absentLabel(survey *nodeSurvey) string {
	for _, failure := range survey.closestFailures() {
		if f, ok := failure.(unmatched); ok && f.required.met == 0 && f.required.Key != "" && !f.required.field {
			return f.required.text
		}
	}
	return ""
}

// lack says in a few words what the pod finds on no node.
func (t *trial) lack(survey *nodeSurvey) string {
	if label := t.absentLabel(survey); label != "" {
		return "no node has " + label
	}
	for _, failure := range survey.closestFailures() {
		switch f := failure.(type) {
		case *volumeUnreachable:
			if f.nowhere {
				return "no node has " + f.needs + " for its volume"
			}
		case insufficient:
			if f.reason() == reasonPodLimit {
				return "no node that it may use has room for another pod"
			}
			return strings.Join([]string{"no node that it may use has", string(f.name), amountText(f.name, f.want), "free"}, " ")
		}
	}
	return "no node fits it"
}
