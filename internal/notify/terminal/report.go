package terminal

import (
	"io"
	"strings"

	"k8sdiag/diagnose"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
)

// WriteReports writes reports in full, one after the other.
func WriteReports(out io.Writer, reports ...diagnose.Report) error {
	p := newPage(out)
	for i, r := range reports {
		if i > 0 {
			p.gap()
			p.line(faint, "%s", strings.Repeat("─", 40))
		}
		p.line(bold, "%s", r.Summary)
		p.findings(r.Findings, true)
		p.evidence(r)
	}
	return p.flush()
}

// WriteByCause lists reports under their causes, each with its first fix. It keeps their order, and puts nothing before an urgent one for sharing a cause.
func WriteByCause(out io.Writer, reports []diagnose.Report) error {
	type heading struct {
		code   diagnose.Code
		urgent bool
	}
	var causes []heading
	byCause := map[heading][]diagnose.Report{}
	for _, r := range reports {
		h := heading{r.Cause().Code, r.Facts.Urgent}
		if byCause[h] == nil {
			causes = append(causes, h)
		}
		byCause[h] = append(byCause[h], r)
	}
	p := newPage(out)
	for i, h := range causes {
		if i > 0 {
			p.gap()
		}
		noun := "problem"
		if !h.urgent && byCause[heading{h.code, true}] != nil {
			noun = "lesser problem"
		}
		p.line(bold, "%s (%s)", h.code, words.Count(len(byCause[h]), noun))
		for _, r := range byCause[h] {
			p.line(plain, "  %s", r.Summary)
			if cause := r.Cause(); cause.Message != "" && !cause.InSummary {
				p.line(plain, "    %s", cause.Message)
			}
			if affected := report.AffectedLine(r); affected != "" {
				p.line(plain, "    %s", affected)
			}
			if len(r.Fixes) > 0 {
				p.margin = "    "
				p.fix("Fix", r.Fixes[0])
				p.margin = ""
			}
		}
	}
	return p.flush()
}

// findings writes those that the rest of the text does not say.
func (p *page) findings(findings []diagnose.Finding, underSummary bool) {
	started := false
	for i, f := range findings {
		repeated := f.InEvidence || f.InSummary && underSummary || f.Message == ""
		if repeated && f.Confidence == diagnose.Confirmed {
			continue
		}
		if !started {
			p.gap()
			started = true
		}
		label := "Also"
		if i == 0 && underSummary {
			label = "Finding"
		}
		if repeated && label == "Finding" {
			p.line(plain, "Confidence: %s", f.Confidence)
		} else {
			p.line(plain, "%s (%s, %s): %s", label, f.Code, f.Confidence, f.Message)
		}
	}
}

func (p *page) evidence(r diagnose.Report) {
	if r.Progress != "" {
		p.line(plain, "Under way: %s", r.Progress)
	}
	for _, s := range r.Sections {
		p.gap()
		p.section(s)
	}
	for i, fix := range r.Fixes {
		label := "Also possible"
		if i == 0 {
			label = "Fix"
			p.gap()
		}
		p.fix(label, fix)
		for line := range strings.Lines(fix.YAML) {
			p.line(faint, "    %s", strings.TrimSuffix(line, "\n"))
		}
	}
	for i, gap := range r.NotChecked {
		if i == 0 {
			p.gap()
		}
		p.line(faint, "Not checked: %s", gap)
	}
}

func (p *page) section(s diagnose.Section) {
	p.line(bold, "%s", s.Title)
	for _, line := range s.Lines {
		p.line(plain, "  %s", line)
	}
}

func (p *page) fix(label string, fix diagnose.Fix) {
	colour := green
	if fix.Kind == diagnose.FixTradeOff {
		colour = yellow
	}
	p.line(colour, "%s: %s", report.FixLabel(label, fix), fix.Description)
	for _, cost := range report.Costs(fix) {
		p.line(plain, "  %s: %s", cost.Label, cost.Text)
	}
	for _, command := range fix.Commands {
		// A command that spans lines, such as a here-document, must still paste.
		indent := "  "
		if strings.Contains(command, "\n") {
			indent = ""
		}
		for line := range strings.SplitSeq(command, "\n") {
			p.line(cyan, "%s%s", indent, line)
		}
	}
}
