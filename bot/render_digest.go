package bot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/slack-go/slack"

	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
	"k8sdiag/silences"
)

// How many of each kind a digest lists.
const (
	digestCauses      = 8
	digestExamples    = 3
	digestTallies     = 8
	digestSuggestions = 3
)

func digestMessage(d Digest, link linker) message {
	text, parts := digestParts(d, link)
	blocks, leftOut := fit(parts, messageBytes)
	if leftOut > 0 {
		blocks = append(blocks, footnote("Left out for length: "+words.Count(leftOut, "part")+" of this digest. The digest command shows all."))
	}
	return message{text, blocks}
}

func digestParts(d Digest, link linker) (text string, parts []part) {
	title := "Digest"
	if d.Name != "" {
		title += ": " + clip.Line(d.Name, 100)
	}
	const layout = "Mon Jan 2 15:04"
	period := d.From.Format(layout) + " to " + d.To.Format(layout+" MST")
	totals := digestTotals(d)
	parts = []part{partOf(0, heading(title), footnote(period), paragraph(totals))}

	if chart := digestChart(d.Causes); chart != nil {
		parts = append(parts, partOf(4, chart))
	}
	parts = append(parts, causeParts(1, "Incidents by cause", d.Causes, link)...)
	parts = append(parts, causeParts(2, "Not alerted, by rule", d.Quiet, link)...)
	parts = append(parts, tallyParts("Noisiest nodes", "write", d.Nodes)...)
	parts = append(parts, tallyParts("Noisiest writers", "write", d.Writers)...)
	parts = append(parts, tallyParts("Silenced", "incident", d.Silenced)...)
	parts = append(parts, tallyParts("Whitelisted", "write", d.Whitelisted)...)
	parts = append(parts, expiringParts(d.Expiring)...)
	for _, s := range d.Suggestions[:min(len(d.Suggestions), digestSuggestions)] {
		label := fmt.Sprintf("Suggested whitelist entry, for %s: %s", words.Count(s.Writes, "write"), s.Entry.String())
		parts = append(parts, partOf(3, row(plain(label, 500), button(actionWhitelistSuggested, "Whitelist…", encode(s.Entry)))))
	}
	return notification(title + ", " + period + ". " + totals), parts
}

// encode packs a value into a button or a form.
func encode(v any) string {
	encoded, _ := json.Marshal(v) // only plain structs are passed
	return string(encoded)
}

func digestTotals(d Digest) string {
	text := fmt.Sprintf("%s fired (%s), %s.", words.Count(d.Fired, "incident"), change(d.Fired, d.FiredBefore), d.Outcomes())
	if d.MedianToResolve > 0 {
		text += " Median time to resolve: " + words.Duration(d.MedianToResolve) + "."
	}
	return text
}

func change(now, before int) string {
	switch {
	case now > before:
		return fmt.Sprintf("%d more than in the period before", now-before)
	case now < before:
		return fmt.Sprintf("%d fewer than in the period before", before-now)
	}
	return "as in the period before"
}

// digestChart draws this period's causes beside the last one's, or is nil if there are none.
func digestChart(causes []CauseCount) slack.Block {
	var labels []string
	var now, before []slack.DataVisualizationDataPoint
	for i, c := range causes[:min(len(causes), digestCauses)] {
		label := clip.Line(cmp.Or(c.Cause, "unknown"), 20)
		for n := i + 1; label == "" || slices.Contains(labels, label); n++ {
			label = fmt.Sprintf("%s %d", clip.Line(c.Cause, 16), n)
		}
		labels = append(labels, label)
		now = append(now, slack.NewDataVisualizationDataPoint(label, float64(c.Count)))
		before = append(before, slack.NewDataVisualizationDataPoint(label, float64(c.Before)))
	}
	if labels == nil {
		return nil
	}
	return slack.NewDataVisualizationBlock("Incidents by cause", slack.NewDataVisualizationBarChart(
		slack.NewDataVisualizationAxisConfig(labels...),
		slack.NewDataVisualizationDataSeries("This period", now...),
		slack.NewDataVisualizationDataSeries("Period before", before...)))
}

// causeParts lists causes with their worst incidents. The more causes, the fewer examples of each.
func causeParts(rank int, title string, causes []CauseCount, link linker) []part {
	if len(causes) == 0 {
		return nil
	}
	shown := causes[:min(len(causes), digestCauses)]
	var block slack.Block
	for examples := digestExamples; examples >= 0; examples-- {
		spans := []span{bold(title)}
		for _, c := range shown {
			spans = append(spans, normal(fmt.Sprintf("\n• %s: %d (before: %d)", clip.Line(cmp.Or(c.Cause, "unknown"), 100), c.Count, c.Before)))
			for _, a := range c.Examples[:min(len(c.Examples), examples)] {
				spans = append(spans, normal("\n      "+icon(a)+" "), linked(link(a.Message), exampleTitle(a)))
			}
		}
		if rest := causes[len(shown):]; len(rest) > 0 {
			total := 0
			for _, c := range rest {
				total += c.Count
			}
			spans = append(spans, normal(fmt.Sprintf("\n• %s: %d", words.Count(len(rest), "other cause"), total)))
		}
		if block = rich(line(spans...)); size(block) <= 4500/rank {
			break
		}
	}
	return []part{partOf(rank, block)}
}

func exampleTitle(a Alert) string {
	title := clip.Line(cmp.Or(a.Title, a.ID, "an incident"), 140)
	if resolved(a) && a.Outcome != "" {
		return a.Outcome.Word() + ": " + title
	}
	if resolved(a) && a.Resolved.After(a.Since) {
		return title + " (" + lasted(a) + ")"
	}
	return title
}

func tallyParts(title, noun string, tallies []Tally) []part {
	if len(tallies) == 0 {
		return nil
	}
	var lines []string
	for _, t := range tallies[:min(len(tallies), digestTallies)] {
		lines = append(lines, "• "+clip.Line(t.Name, 200)+": "+words.Count(t.Count, noun))
	}
	if more := len(tallies) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("• and %d more", more))
	}
	return listParts(2, title, lines)
}

func expiringParts(expiring []silences.Silence) []part {
	if len(expiring) == 0 {
		return nil
	}
	blocks := []slack.Block{rich(line(bold("Silences that end soon")))}
	shown := expiring[:min(len(expiring), 4)]
	for _, s := range shown {
		blocks = append(blocks, smallPrint(plain(s.Matchers.String(), 200), markupf("by %s, until %s", person(s.Author), moment(s.End)).object()))
	}
	if more := len(expiring) - len(shown); more > 0 {
		blocks = append(blocks, footnote(fmt.Sprintf("And %d more: the silences command lists them.", more)))
	}
	return []part{partOf(2, blocks...)}
}
