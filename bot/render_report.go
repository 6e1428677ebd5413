package bot

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"k8sdiag/diagnose"
	"k8sdiag/internal/command"
	"k8sdiag/internal/question"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
)

// What goes first when a report must fit one message.
const (
	rankSummary = iota
	rankCause
	rankFirstFix
	rankCaveats
	rankFindings
	rankEvidence
	rankOtherFixes
	rankManifests
	rankLogs
)

// maxCommandBytes is what one fix's commands may take of a message.
const maxCommandBytes = 5000

// detailsMessage is the first reply in an incident's thread.
func detailsMessage(a Alert) message {
	blocks, leftOut := fit(detailsParts(a), messageBytes)
	if leftOut > 0 {
		blocks = append(blocks, footnote(fmt.Sprintf("Left out for length: %s of this report. %s", words.Count(leftOut, "part"), inFull(a.Question))))
	}
	return message{notification(cmp.Or(a.Report.Summary, a.Title)), blocks}
}

func detailsParts(a Alert) []part {
	r := a.Report
	r.Summary = cmp.Or(r.Summary, a.Title)
	parts := reportParts(r, a.Question)
	if len(a.Logs) > 0 {
		parts = append(parts, partOf(rankLogs, rich(line(bold("Last log lines of the previous run")), preformatted(logTail(a.Logs)))))
	}
	return parts
}

// logTail keeps the end of a log, where the crash is.
func logTail(logs []string) string {
	var tail []string
	room := 2000
	for _, text := range slices.Backward(logs) {
		text = clip.Text(text, 400)
		if room -= clip.Size(text + "\n"); room < 0 {
			tail = append(tail, "…")
			break
		}
		tail = append(tail, text)
	}
	slices.Reverse(tail)
	return strings.Join(tail, "\n")
}

// reportParts renders all of a report that people are shown. Each part fits a message.
func reportParts(r diagnose.Report, q Question) []part {
	parts := []part{partOf(rankSummary, rich(line(bold(clip.Middle(r.Summary, 1200)))))}
	if r.Subject.Cluster != "" {
		parts[0].blocks = append(parts[0].blocks, footnote("cluster "+clip.Line(r.Subject.Cluster, 100)))
	}
	for i, f := range r.Findings {
		// A finding that is said elsewhere is shown again only to mark it as inferred.
		if text := findingText(f); text != "" && (text != f.Message || !f.InSummary && (i == 0 || !f.InEvidence)) {
			rank := rankFindings
			if i == 0 {
				rank = rankCause
			}
			parts = append(parts, partOf(rank, rich(line(normal(text)))))
		}
	}
	if r.Progress != "" {
		parts = append(parts, partOf(rankCaveats, rich(line(bold("Under way: "), normal(clip.Text(r.Progress, 800))))))
	}
	// A thread is narrow, so the fixes come after the first of the evidence and not at the foot of it all.
	first := min(len(r.Sections), 1)
	parts = append(parts, sectionParts(r.Sections[:first])...)
	for i, f := range r.Fixes {
		if i == 0 {
			parts = append(parts, partOf(rankFirstFix, fixBlock("Fix", f, q)))
		} else {
			parts = append(parts, partOf(rankOtherFixes, fixBlock("Also possible", f, q)))
		}
		// Half a manifest, or a changed one, could do harm.
		if f.YAML != "" && clip.Size(f.YAML) <= maxText && clip.Inert(f.YAML) == f.YAML {
			manifest := partOf(rankManifests, rich(line(normal("Or in the manifest:")), preformatted(f.YAML)))
			manifest.follows = true
			parts = append(parts, manifest)
		}
	}
	parts = append(parts, sectionParts(r.Sections[first:])...)
	if len(r.NotChecked) > 0 {
		parts = append(parts, partOf(rankCaveats, smallPrint(plain("Not checked: "+strings.Join(r.NotChecked, "; "), 1500))))
	}
	return parts
}

func sectionParts(sections []diagnose.Section) (parts []part) {
	for _, s := range sections {
		lines := slices.Clone(s.Lines)
		for i, text := range lines {
			// Long lines wrap, and would run into each other.
			if len(lines) > 1 && text != "" && !strings.HasPrefix(text, "✗") {
				lines[i] = "• " + text
			}
		}
		parts = append(parts, listParts(rankEvidence, s.Title, lines)...)
	}
	return parts
}

func findingText(f diagnose.Finding) string {
	text := clip.Middle(f.Message, 1500)
	if text != "" && f.Confidence == diagnose.Inferred {
		return text + " (inferred)"
	}
	return text
}

// listParts renders a title and its lines, in as many parts as they need.
func listParts(rank int, title string, lines []string) []part {
	var parts []part
	spans := []span{bold(clip.Line(title, 500))}
	body, used := "", 0
	flush := func() {
		if body != "" {
			spans = append(spans, normal(body))
		}
		parts = append(parts, partOf(rank, rich(line(spans...))))
	}
	for _, text := range lines {
		if text = clip.Middle(text, 1500); text == "" {
			continue
		}
		text = "\n" + text
		if used += clip.Size(text); used > maxText {
			flush()
			spans, body, used = []span{bold(clip.Line(title, 100) + " (continued)")}, "", clip.Size(text)
		}
		body += text
	}
	flush()
	return parts
}

// fixBlock shows a fix's commands exactly, or none of them: half a fix, or a changed one, could do harm.
func fixBlock(label string, f diagnose.Fix, q Question) slack.Block {
	if len(f.Commands) == 0 && !f.Checked && label == "Fix" {
		label = "Next step"
	}
	spans := []span{bold(report.FixLabel(label, f) + ": "), normal(clip.Text(f.Description, 1200))}
	for _, cost := range report.Costs(f) {
		spans = append(spans, normal("\n"+cost.Label+": "+clip.Text(cost.Text, 400)))
	}
	intro := line(spans...)
	script := strings.Join(f.Commands, "\n")
	switch untabbed := strings.ReplaceAll(script, "\t", " "); {
	case strings.TrimSpace(script) == "":
		return rich(intro)
	case clip.Size(script) > maxCommandBytes:
		return rich(intro, line(normal("The command is left out, as it is too long for Slack. "+inFull(q))))
	case clip.Inert(untabbed) != untabbed:
		return rich(intro, line(normal("The command is left out, as it holds characters that Slack cannot show. "+inFull(q))))
	}
	return rich(intro, preformatted(script))
}

var safeTarget = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9_./:-]{0,200})?$`)

// inFull says how to get what a message has no room for.
func inFull(q Question) string {
	if !command.IsTopic(q.Topic) || q.Topic == question.Why || q.Selector != "" || !safeTarget.MatchString(q.Target) || !safeTarget.MatchString(q.Namespace) {
		return "The k8sdiag CLI prints everything, given the same question."
	}
	command := strings.TrimSpace("k8sdiag " + q.Topic + " " + q.Target)
	if q.Namespace != "" {
		command += " -n " + q.Namespace
	}
	return "To get everything, run in a terminal: " + command
}
