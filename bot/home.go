package bot

import (
	"context"
	"fmt"
	"slices"

	"github.com/slack-go/slack"

	"k8sdiag/internal/command"
)

// A view holds 100 blocks. These rows, with the lines after them and a notice, come to less.
const (
	homeIncidentRows = 10
	homeRows         = 8
	homeLineBlocks   = 6
	homeNoticeBlocks = 4
)

// showHome has nothing to say: every request from the Home tab ends by drawing it anew.
func showHome(context.Context, *exchange) (answer, error) { return answer{}, nil }

// publishHome draws the tab, with the answer to a click at its top.
func (x *exchange) publishHome(ctx context.Context, notice answer) error {
	var blocks []slack.Block
	for _, p := range notice.parts {
		blocks = append(blocks, p.blocks...)
	}
	blocks = blocks[:min(len(blocks), homeNoticeBlocks)]
	lists, err := x.attempt(ctx, func(ctx context.Context, x *exchange) (answer, error) {
		return answer{parts: []part{partOf(0, slices.Concat(x.homeIncidents(ctx), x.homeSilences(ctx), x.homeEntries(ctx))...)}}, nil
	})
	if err != nil {
		blocks = []slack.Block{paragraph(explain(err))}
	} else {
		blocks = slices.Concat(blocks, buttonRow(button(actionRefreshHome, "Refresh", "")), lists.parts[0].blocks)
	}
	return patiently(ctx, func() error {
		return x.client.call(ctx, publishView, "", func() error {
			_, err := x.client.api().PublishViewContext(ctx, slack.PublishViewContextRequest{
				UserID: x.User, View: slack.HomeTabViewRequest{Type: slack.VTHomeTab, Blocks: slack.Blocks{BlockSet: blocks}},
			})
			return err
		})
	})
}

func (x *exchange) homeIncidents(ctx context.Context) []slack.Block {
	open, err := x.backend.Incidents(ctx, x.caller)
	link := x.client.linker(ctx)
	var rows []slack.Block
	shown := min(len(open), homeIncidentRows)
	for _, a := range open[:shown] {
		a.Question, a.Runbook = Question{}, "" // an answer needs a channel, and Details shows the evidence
		rows = slices.Concat(rows, incidentRow(a, link), alertButtons(a))
	}
	return homeList("Open incidents", command.Incidents, len(open), err, rows, incidentLines(open[shown:], link))
}

func (x *exchange) homeSilences(ctx context.Context) []slack.Block {
	all, err := x.backend.Silences(ctx, x.caller)
	var rows []slack.Block
	shown := min(len(all), homeRows)
	for _, s := range all[:shown] {
		rows = append(rows, silenceRow(s)...)
	}
	return homeList("Silences", command.Silences, len(all), err, rows, silenceLines(all[shown:]))
}

func (x *exchange) homeEntries(ctx context.Context) []slack.Block {
	all, err := x.backend.Entries(ctx, x.caller)
	var rows []slack.Block
	shown := min(len(all), homeRows)
	for _, use := range all[:shown] {
		rows = append(rows, entryRow(use)...)
	}
	return homeList("Whitelist entries", command.Whitelist, len(all), err, rows, entryLines(all[shown:]))
}

func homeList(title, command string, count int, err error, rows []slack.Block, lines []part) []slack.Block {
	switch {
	case err != nil:
		return []slack.Block{heading(title), paragraph("⚠️ They cannot be listed: " + err.Error())}
	case count == 0:
		return []slack.Block{heading(title), footnote("None.")}
	}
	blocks := append([]slack.Block{heading(fmt.Sprintf("%s (%d)", title, count))}, rows...)
	for _, p := range lines[:min(len(lines), homeLineBlocks)] {
		blocks = append(blocks, p.blocks...)
	}
	if len(lines) > homeLineBlocks {
		blocks = append(blocks, footnote("There are more: the "+command+" command lists them."))
	}
	return blocks
}

// openDetails shows an incident's evidence over the Home tab, which has no place for a message.
func (x *exchange) openDetails(ctx context.Context, id string) (answer, error) {
	return x.openModal(ctx, "Incident", func() (slack.ModalViewRequest, error) {
		a, err := x.incident(ctx, id)
		if err != nil {
			return slack.ModalViewRequest{}, err
		}
		head := append([]slack.Block{paragraph(overflowRow(a)), alertFacts(a, x.client.linker(ctx)(a.Message))}, alertHandling(a)...)
		evidence, leftOut := fit(x.evidence(ctx, a), 10*messageBytes)
		if leftOut > 0 {
			evidence = append(evidence, footnote(leftOutNote(leftOut, new(command.QueryOf(a.Question)))))
		}
		return modal("Incident", append(head, evidence...)...), nil
	})
}
