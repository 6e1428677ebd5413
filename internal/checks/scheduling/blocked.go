package scheduling

import (
	"fmt"
	"slices"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/startup"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Limits that keep an answer on one screen.
const (
	maxBlockers  = 6
	maxDetails   = 6
	maxGroups    = 4
	maxGroupLine = 400
)

// explainBlocked explains a pod that fits nowhere. It returns what the summary says around the first finding.
func (t *trial) explainBlocked(r *report.Report, survey *nodeSurvey, verdict schedulerMessage) (before, after string) {
	closest := &nodeGroup{}
	if len(survey.groups) > 0 {
		closest = survey.groups[0]
	}
	failures := slices.Concat(t.podWide, closest.failures)
	shown := failures[:min(len(failures), maxBlockers)]
	var lines, details []string
	for _, f := range shown {
		finding := report.Finding{Code: f.reason().code, Message: f.describe(t, closest.node), Confidence: report.Confirmed, InEvidence: len(failures) > 1}
		if f.reason() == reasonScheduler {
			finding.Confidence = report.Inferred
		}
		if claim, ok := f.(unusableClaim); ok {
			claim.refine(&finding)
		}
		r.Findings = append(r.Findings, finding)
		lines = append(lines, "✗ "+finding.Message+t.hiddenNote(f, verdict))
		if d, ok := f.(detailer); ok {
			details = append(details, d.details(t, closest.node)...)
		}
	}
	if more := len(failures) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("✗ and %d more", more))
	}
	if len(failures) == 1 {
		lines = nil
	}
	details = append(details, startup.Warnings(t.subject)...)
	for i, line := range details {
		if !slices.Contains(details[:i], line) && i < maxDetails {
			lines = append(lines, line)
		}
	}

	r.Facts.Culprit = t.culprit(failures[0], closest)
	if r.Facts.Culprit.Kind == kube.KindQuota {
		r.Facts.Fault = "ResourceQuota " + r.Facts.Culprit.Name + " is used up"
	}
	title := "Evidence"
	if len(closest.failures) > 0 {
		title = fmt.Sprintf("Closest: %s, with %s", closest.label(), words.Count(len(failures), "blocker"))
		if len(closest.names) > 1 {
			title += " each"
		}
	}
	if len(t.podWide) == 0 {
		if rollout := t.makeRoom(patch.TargetOf(t.s, t.subject), closest.node, false); rollout != nil {
			r.Findings[0].Message += "; " + rollout.deadlock()
			r.Findings[0].InEvidence = false
		}
		before = t.nowhere(closest)
	}
	if len(failures) > 1 {
		after = fmt.Sprintf(" (the first of %d blockers)", len(failures))
	}
	report.AddLines(r, title, lines)
	report.AddLines(r, "Other nodes", t.otherGroups(survey, r.Findings))
	r.Fixes = append(r.Fixes, t.orderedFixes(survey, failures, closest.node)...)
	return before, after
}

func (t *trial) nowhere(closest *nodeGroup) string {
	switch {
	case len(t.nodes) == 1:
		return "on the only node, " + closest.node.Name + ", "
	case len(closest.names) == len(t.nodes):
		return fmt.Sprintf("none of %d nodes fits; on %s and the rest alike, ", len(t.nodes), closest.node.Name)
	}
	return fmt.Sprintf("none of %d nodes fits; on the closest, %s, ", len(t.nodes), closest.node.Name)
}

// label names the nodes, starting with the one that the text describes.
func (g *nodeGroup) label() string {
	rest := slices.DeleteFunc(slices.Clone(g.names), func(name string) bool { return name == g.node.Name })
	return words.List(append([]string{g.node.Name}, rest...), 3)
}

// otherGroups gives a line to each further group, and marks the findings that it repeats.
func (t *trial) otherGroups(survey *nodeSurvey, findings []report.Finding) []string {
	var lines []string
	left := 0
	for i, g := range survey.groups {
		if i == 0 {
			continue
		}
		if i > maxGroups {
			left += len(g.names)
			continue
		}
		failures := g.failures
		if _, pinned := failures[0].(pinnedElsewhere); pinned {
			failures = failures[:1]
		}
		line, separator := g.label(), ": "
		for _, f := range failures[:min(len(failures), 2)] {
			clause := f.describe(t, g.node)
			line, separator = line+separator+clause, "; "
			for j := range findings {
				findings[j].InEvidence = findings[j].InEvidence || findings[j].Message == clause && len(line) < maxGroupLine
			}
		}
		if more := len(failures) - 2; more > 0 {
			line += fmt.Sprintf("; and %d more", more)
		}
		lines = append(lines, words.Clip(line, maxGroupLine))
	}
	if left > 0 {
		lines = append(lines, fmt.Sprintf("%s further off; -o json lists every node", words.Count(left, "more node")))
	}
	return lines
}
