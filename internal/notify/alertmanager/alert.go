// Package alertmanager speaks Alertmanager's API v2: what an incident reads like there, and the call that sends it.
package alertmanager

import (
	"maps"
	"strings"
	"time"

	"k8sdiag/internal/notify"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/clip"
)

// Alert is one alert as the API takes it. Its labels are its identity.
type Alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
	// GeneratorURL is what Alertmanager's page and its default templates link to.
	GeneratorURL string `json:"generatorURL,omitempty"`
}

// These are in bytes of JSON. PagerDuty takes a summary of 1,024 characters.
const maxSummary, maxText, maxURL = 500, 2000, 2000

// Annotations words an incident. The names are those of kubernetes-mixin where it has one, so that a team's templates show them.
func Annotations(a notify.Alert, thread string) map[string]string {
	description := a.Cause
	if !a.Resolved.IsZero() {
		description = "This ended at " + a.Resolved.UTC().Format(time.DateTime) + " UTC. " + description
	}
	annotations := map[string]string{
		"summary":     clip.Line(a.Title, maxSummary),
		"description": clip.Middle(strings.TrimSpace(description+" "+a.Note), maxText),
		"cause":       clip.Middle(a.Cause, maxText),
		"fix":         firstFix(a),
		"thread_url":  whole(thread, maxURL),
		"runbook_url": whole(a.Runbook, maxURL),
	}
	maps.DeleteFunc(annotations, func(_, text string) bool { return text == "" })
	return annotations
}

// firstFix has all of the fix's commands or none, since a part of them may do harm.
func firstFix(a notify.Alert) string {
	if len(a.Report.Fixes) == 0 {
		return ""
	}
	fix := a.Report.Fixes[0]
	text := fix.Description
	for _, cost := range report.Costs(fix) {
		text += "\n" + cost.Label + ": " + cost.Text
	}
	return strings.TrimSpace(clip.Text(text, maxText) + "\n" + whole(strings.Join(fix.Commands, "\n"), maxText))
}

// whole leaves out what is too long, and would be wrong if it were cut.
func whole(text string, limit int) string {
	if clip.Size(text) > limit {
		return ""
	}
	return clip.Inert(text)
}
