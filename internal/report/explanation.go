package report

import (
	"fmt"
	"slices"
	"strings"

	"k8sdiag/kube"
)

// Explanation is one cause, with all that a report says about it.
type Explanation struct {
	Finding
	// Brief ends the report's summary.
	Brief string
	// Also are lesser findings, or the other readings of the evidence.
	Also     []Finding
	Evidence []string
	Fixes    []Fix
	// Culprit, Fault, Behind and WithAge become the report's facts of those names.
	Culprit Culprit
	Fault   string
	Behind  kube.Ref
	WithAge []string
	gaps    []wordedGap
}

type wordedGap struct {
	Gap
	text string
}

// Admit notes something that the explanation lacks.
func (e *Explanation) Admit(gap Gap, text string) { e.gaps = append(e.gaps, wordedGap{gap, text}) }

// AdmitGapsOf adds to e the gaps of a report that it builds on.
func (e *Explanation) AdmitGapsOf(r Report, source Source) {
	for i, gap := range r.Facts.Gaps {
		if gap.Source == source {
			e.Admit(gap, r.NotChecked[i])
		}
	}
}

func (e *Explanation) admitTo(r *Report) {
	for _, gap := range e.gaps {
		if !slices.Contains(r.NotChecked, gap.text) {
			Admit(r, gap.Gap, gap.text)
		}
	}
}

// Explain starts an explanation whose message is a sentence.
func Explain(code Code, confidence Confidence, brief, format string, args ...any) Explanation {
	return Explanation{Finding: Finding{Code: code, Confidence: confidence, Message: fmt.Sprintf(format, args...)}, Brief: brief}
}

// Say adds a sentence to the message.
func (e *Explanation) Say(format string, args ...any) {
	e.Message += " " + fmt.Sprintf(format, args...)
}

// Note adds a line of evidence.
func (e *Explanation) Note(format string, args ...any) {
	// A reason or a message at the end may be empty.
	e.Evidence = append(e.Evidence, strings.TrimRight(fmt.Sprintf(format, args...), ",: "))
}

// Cite adds an event, which may be nil, to the evidence.
func (e *Explanation) Cite(event *kube.Event) {
	if event == nil {
		return
	}
	times := ""
	if event.Count > 1 {
		times = fmt.Sprintf(" (%d times)", event.Count)
	}
	e.Note("event %s%s: %s", event.Reason, times, Verbatim(event.Message))
}

// Advise adds a fix that is not checked.
func (e *Explanation) Advise(description string, commands ...string) *Explanation {
	e.Fixes = append(e.Fixes, Advice(description, commands...))
	return e
}

// Offer adds fixes that have their kind and their price.
func (e *Explanation) Offer(fixes ...Fix) *Explanation {
	e.Fixes = append(e.Fixes, fixes...)
	return e
}

// Quote adds a message of Kubernetes, if there is one, to the evidence.
func (e *Explanation) Quote(o Options, source, message string) *Explanation {
	if message != "" {
		e.Evidence = append(e.Evidence, source+": "+o.Quote(message))
	}
	return e
}

// Report makes the explanation an answer; opening is the summary up to its cause.
func (e *Explanation) Report(s *kube.Snapshot, about kube.Ref, opening string) Report {
	r := New(s, about)
	r.Summary, r.Fixes = opening+": "+e.Brief+".", TradeOffsLast(e.Fixes)
	for _, f := range append([]Finding{e.Finding}, e.Also...) {
		r.Findings = append(r.Findings, f.unmarked())
	}
	r.Facts = Facts{Brief: e.Brief, WithAge: e.WithAge}
	if e.Culprit != Culprit(about) {
		r.Facts.Culprit, r.Facts.Fault, r.Facts.Behind = e.Culprit, e.Fault, e.Behind
	}
	setHeadline(&r, "", "")
	e.admitTo(&r)
	AddLines(&r, "Evidence", e.Evidence)
	return r
}

// Because starts a confirmed explanation whose message is a clause, which ends the summary as it is.
func Because(code Code, format string, args ...any) *Explanation {
	return &Explanation{Finding: Finding{Code: code, Message: fmt.Sprintf(format, args...), Confidence: Confirmed}}
}

// Conclude adds as many of the causes as fit one screen, and ends the summary with the first.
func Conclude(r *Report, opening string, causes []*Explanation) {
	var evidence []string
	for _, f := range causes[:min(len(causes), 4)] {
		r.Facts.WithAge = append(r.Facts.WithAge, f.WithAge...)
		f.admitTo(r)
		r.Findings, evidence = append(r.Findings, f.Finding), append(evidence, f.Evidence...)
		for _, fix := range TradeOffsLast(f.Fixes) {
			if len(r.Fixes) < MaxFixes && !slices.ContainsFunc(r.Fixes, func(had Fix) bool { return had.Description == fix.Description }) {
				r.Fixes = append(r.Fixes, fix)
			}
		}
	}
	r.Fixes = TradeOffsLast(r.Fixes)
	AddLines(r, "Evidence", slices.Compact(evidence))
	r.Facts.Culprit, r.Facts.Fault, r.Facts.Behind = causes[0].Culprit, causes[0].Fault, causes[0].Behind
	Summarize(r, opening, "", "")
}

// MaxFixes is how many fixes fit one screen.
const MaxFixes = 3
