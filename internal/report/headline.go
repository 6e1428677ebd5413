package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Headline words the cause to stand under a title that names the subject. Nothing
// else of the report is shown there, so its confidence goes with it.
func (r Report) Headline() string {
	cause := r.Cause()
	text := strings.TrimSuffix(cmp.Or(r.Facts.Headline, cause.Message), ".") + "."
	if cause.Confidence == Inferred {
		text += " (Inferred, not confirmed.)"
	}
	if len(r.Changes) > 0 {
		text += " " + r.Changes[0].Message
	}
	return text
}

// Summarize ends the summary with the first finding's message, between before and after, which may be empty.
func Summarize(r *Report, opening, before, after string) {
	message := r.Findings[0].Message
	r.Facts.Brief = before + message + after
	r.Summary = opening + ": " + r.Facts.Brief + "."
	for i := range r.Findings {
		r.Findings[i].InSummary = r.Findings[i].Message == message
	}
	setHeadline(r, before, after)
	if slices.Contains(r.Facts.WithAge, message) {
		r.Facts.WithAge = append(r.Facts.WithAge, r.Facts.Headline)
	}
}

// ordinaryWords start clauses. Any other first word may be a name or a field, whose case must stay.
var ordinaryWords = []string{"none", "on", "the", "it", "its", "a", "no", "container", "init", "sidecar"}

func setHeadline(r *Report, before, after string) {
	message := r.Cause().Message
	text := before + message + after
	if word, _, _ := strings.Cut(text, " "); slices.Contains(ordinaryWords, word) {
		text, r.Facts.Reworded = Capitalize(text), before == ""
	}
	if text != message {
		r.Facts.Headline = text
	}
}

// Upgrade gives a report that was stored without facts, as in format 1, its flags
// and its headline. Nothing else may look for a finding in a report's sentences.
func Upgrade(r *Report) {
	if r == nil || len(r.Findings) == 0 || r.Facts.Headline != "" ||
		slices.ContainsFunc(r.Findings, func(f Finding) bool { return f != f.unmarked() }) {
		return
	}
	evidence := fmt.Sprint(r.Sections)
	for i, f := range r.Findings {
		r.Findings[i].InSummary, r.Findings[i].InEvidence = strings.Contains(r.Summary, f.Message), strings.Contains(evidence, f.Message)
	}
	_, brief, _ := strings.Cut(strings.TrimSuffix(r.Summary, "."), ": ")
	before, after, found := strings.Cut(brief, r.Findings[0].Message)
	if !found {
		before = ""
	}
	setHeadline(r, before, after)
}
