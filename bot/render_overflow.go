package bot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
)

// overflowMessage is the one channel message for many incidents.
func overflowMessage(o Overflow) message {
	open := slices.DeleteFunc(slices.Clone(o.Alerts), resolved)
	why := words.Count(len(o.Alerts), "more incident") + " than this channel has new threads for"
	if o.FirstStart {
		why = words.Count(len(o.Alerts), "more problem") + " found on start"
	}
	mark, title, state := "✅", why, "All have ended."
	if len(open) > 0 {
		mark, title, state = icon(open[0]), damage(open), why+". "+overflowCounts(open, len(o.Alerts)-len(open))
	}
	blocks := []slack.Block{rich(line(normal(mark+" "), bold(title), normal("\n"+state)))}
	text := title + ". " + state

	if nodes := deadNodes(open); len(nodes) > 0 {
		blocks = append(blocks, deadNodesBlock(nodes))
		text += " Down: " + words.List(nodes, 10) + "."
	}
	var worst []string
	for _, a := range open[min(len(open), 1):min(len(open), 5)] {
		worst = append(worst, icon(a)+" "+headline(a, 200))
	}
	if len(worst) > 0 {
		blocks = append(blocks, paragraph(strings.Join(worst, "\n")))
	}
	blocks = append(blocks, footnote("This thread lists every one, each with a button for its details."))
	return message{notification(text), blocks}
}

// damage names the worst of the open incidents, and counts the others.
func damage(open []Alert) string {
	title := headline(open[0], 200)
	if len(open) == 1 {
		return title
	}
	title += fmt.Sprintf("; and %d more", len(open)-1)
	if n := len(slices.DeleteFunc(slices.Clone(open[1:]), func(a Alert) bool { return a.Severity != "critical" })); n > 0 {
		title += fmt.Sprintf(", %d of them critical", n)
	}
	return title
}

// overflowCounts gives "3 open: 2 pod-pending and 1 eviction, in cluster prod. 1 resolved."
func overflowCounts(open []Alert, resolved int) string {
	byRule, clusters := map[string]int{}, map[string]bool{}
	for _, a := range open {
		byRule[clip.Line(cmp.Or(a.Rule, "other"), 60)]++
		if a.Cluster != "" {
			clusters[clip.Line(a.Cluster, 60)] = true
		}
	}
	rules := slices.SortedFunc(maps.Keys(byRule), func(a, b string) int { return cmp.Or(byRule[b]-byRule[a], cmp.Compare(a, b)) })
	for i, rule := range rules {
		rules[i] = fmt.Sprintf("%d %s", byRule[rule], rule)
	}
	text := fmt.Sprintf("%d open: %s", len(open), words.List(rules, 6))
	if len(clusters) > 0 {
		text += ", in " + words.List(slices.Sorted(maps.Keys(clusters)), 4)
	}
	if resolved > 0 {
		text += fmt.Sprintf(". %d resolved", resolved)
	}
	return text + "."
}

func deadNodes(open []Alert) []string {
	manyClusters := slices.ContainsFunc(open, func(a Alert) bool { return a.Cluster != open[0].Cluster })
	var names []string
	for _, a := range open {
		for _, name := range a.DeadNodes {
			if manyClusters {
				name += " (" + a.Cluster + ")"
			}
			names = append(names, clip.Line(name, 400))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// deadNodesBlock names every node, up to what a message holds.
func deadNodesBlock(nodes []string) slack.Block {
	shown := 0
	for room := 6400; shown < len(nodes); shown++ {
		if room -= clip.Size(nodes[shown] + ", "); room < 0 {
			break
		}
	}
	names := strings.Join(nodes[:shown], ", ")
	if shown < len(nodes) {
		names += fmt.Sprintf(" and %d more, for which a message has no room: kubectl get nodes lists them", len(nodes)-shown)
	}
	return rich(line(bold(words.Count(len(nodes), "node")+" down")), preformatted(names))
}

// overflowPage lists incidents in the summary's thread.
func overflowPage(page []Alert) message {
	if len(page) == 0 {
		return noticeMessage(Notice{Text: "No incidents."})
	}
	var parts []part
	for _, a := range page {
		details := button(actionDetails, "Details", a.ID)
		room := messageBytes/OverflowPageSize - size(row(plain("", 1), details))
		parts = append(parts, partOf(0, row(plain(overflowRow(a), max(room, 60)), details)))
	}
	blocks, leftOut := fit(parts, messageBytes+500)
	if leftOut > 0 {
		blocks = append(blocks, footnote(fmt.Sprintf("And %d more: the incidents command lists them.", leftOut)))
	}
	return message{notification(words.Count(len(page), "incident") + ", starting with " + headline(page[0], 200)), blocks}
}

func overflowRow(a Alert) string {
	text := icon(a) + " " + headline(a, 200)
	if a.Cluster != "" {
		text += " (" + clip.Line(a.Cluster, 60) + ")"
	}
	if resolved(a) {
		return text + ", after " + lasted(a)
	}
	if a.AckedBy != "" {
		text += ", acknowledged"
	}
	if a.SilencedBy != nil {
		text += ", silenced until " + utc(a.SilencedBy.End)
	}
	return text + "\n" + clip.Line(clip.Middle(a.Cause, 300), 300)
}
