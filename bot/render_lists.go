package bot

import (
	"slices"

	"github.com/slack-go/slack"

	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
	"k8sdiag/silences"
)

// A list starts with rows, which have buttons, and goes on in lines, of which far more fit.

func incidentRow(a Alert, link linker) []slack.Block {
	// One block holds both, since the Home tab has few to spare.
	facts := factTexts(a, link(a.Message))
	if a.AckedBy != "" {
		facts = append(facts, acknowledgement(a))
	}
	return []slack.Block{row(plain(overflowRow(a), 700), button(actionDetails, "Details", a.ID)), smallPrint(facts...)}
}

func incidentLines(alerts []Alert, link linker) []part {
	var parts []part
	for group := range slices.Chunk(alerts, 5) {
		var lines []slack.RichTextElement
		for _, a := range group {
			title := icon(a) + " " + headline(a, 300) + " · " + clip.Line(a.ID, 50)
			spans := []span{linked(link(a.Message), title)}
			if userIDForm.MatchString(a.AckedBy) {
				spans = append(spans, normal(" · 👀 "), slack.NewRichTextSectionUserElement(a.AckedBy, nil))
			}
			lines = append(lines, line(spans...))
		}
		parts = append(parts, partOf(0, rich(lines...)))
	}
	return parts
}

func silenceRow(s silences.Silence) []slack.Block {
	undo := button(actionUndoSilence, "Unsilence", s.ID)
	by := "by " + person(s.Author)
	if s.IsWindow() {
		undo, by = nil, "a maintenance window"
	}
	return []slack.Block{
		row(plain(withReason(s.Matchers.String(), s.Reason), 700), undo),
		smallPrint(plain("ID "+s.ID, 100), markupf("%s, until %s", by, moment(s.End)).object()),
	}
}

func silenceLines(all []silences.Silence) []part {
	var lines []string
	for _, s := range all {
		lines = append(lines, s.ID+" · "+clip.Line(s.Matchers.String(), 300)+" · until "+utc(s.End))
	}
	if lines == nil {
		return nil
	}
	return listParts(0, "More silences", lines)
}

func entryRow(use EntryUse) []slack.Block {
	e := use.Entry
	remove := button(actionUndoWhitelist, "Remove", e.ID)
	by := markupf("by %s, %s", person(e.Author), moment(e.Created))
	if use.InConfig {
		remove, by = nil, "from the configuration"
	}
	return []slack.Block{
		row(plain(withReason(e.String(), e.Reason), 700), remove),
		smallPrint(plain("ID "+clip.Line(e.ID, 100)+" · "+words.Count(use.Hits, "hit"), 200), by.object()),
	}
}

func entryLines(all []EntryUse) []part {
	var lines []string
	for _, use := range all {
		lines = append(lines, use.Entry.ID+" · "+clip.Line(use.Entry.String(), 300)+" · "+words.Count(use.Hits, "hit"))
	}
	if lines == nil {
		return nil
	}
	return listParts(0, "More entries", lines)
}
