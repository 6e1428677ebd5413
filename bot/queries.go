package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/command"
	"k8sdiag/internal/question"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/silences"
)

const defaultWatch = 30 * time.Second

// query answers what changes nothing.
func (x *exchange) query(ctx context.Context, q command.Query) (a answer, err error) {
	switch q.Verb {
	case command.Incidents:
		a, err = x.listIncidents(ctx, q.Filter)
	case command.Silences:
		a, err = x.listSilences(ctx)
	case command.Whitelist:
		a, err = x.listEntries(ctx)
	case command.Digest:
		var d Digest
		if d, err = x.backend.Digest(ctx, x.caller, q.Period); err == nil {
			a.text, a.parts = digestParts(d, x.client.linker(ctx))
		}
	default:
		a, err = x.ask(ctx, &q.Question)
		if choice, ok := errors.AsType[*diagnose.ChoiceError](err); ok {
			return choices(choice, q.Question), nil
		}
	}
	a.share = &q
	return a, err
}

// ask replaces a text to explain by the object that was found in it, so that Share repeats no paste.
func (x *exchange) ask(ctx context.Context, asked *Question) (answer, error) {
	q := *asked
	topic, ok := question.Named(q.Topic)
	if !ok {
		return answer{}, command.ErrOldButton
	}
	if q.Target+q.Selector == "" && topic.NeedsTarget() {
		return answer{}, command.UsageError(q.Topic, "Name what to look at.")
	}
	if q.Topic == question.Reconcile {
		q.For = cmp.Or(q.For, defaultWatch)
		x.reply(ctx, say(fmt.Sprintf("Watching %s for %s. The answer will follow here.", clip.Line(q.Target, 300), words.Duration(q.For))))
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(x.work, q.For+workTimeout)
		defer cancel()
	}
	reports, err := x.backend.Ask(ctx, x.caller, q)
	if err != nil {
		return answer{}, err
	}
	if q.Topic == question.Scan {
		return scanAnswer(reports, q), nil
	}
	if q.Topic == question.Explain && len(reports) == 1 {
		asked.Object, asked.Cluster = reports[0].Subject.Ref(), reports[0].Subject.Cluster
		asked.Target, asked.Namespace = report.Target(asked.Object), ""
	}
	return reportsAnswer(reports, *asked), nil
}

// scanAnswer puts what could not be read first, where a long answer cannot lose it.
func scanAnswer(reports []diagnose.Report, q Question) answer {
	var caveats []string
	var problems []diagnose.Report
	for _, r := range reports {
		if question.IsCaveat(r) {
			caveats = append(caveats, r.Summary)
		} else {
			problems = append(problems, r)
		}
	}
	if len(caveats) == 0 {
		return reportsAnswer(problems, q)
	}
	caveat := clip.Text(strings.Join(caveats, " "), 1500) + " `k8sdiag doctor` says why."
	if len(problems) == 0 {
		return say("I found no problem in what I could read. " + caveat)
	}
	a := reportsAnswer(problems, q)
	a.parts = slices.Insert(a.parts, 0, partOf(0, footnote(caveat)))
	return a
}

// reportsAnswer shows a few reports in full. Of many it shows the summary and the first fix, or the summary alone.
func reportsAnswer(reports []diagnose.Report, q Question) answer {
	const inFullUpTo = 3
	if len(reports) == 0 {
		if q.Topic == question.Pending {
			return say("No pod is pending.")
		}
		return say("Nothing is wrong that I can see.")
	}
	a := answer{text: notification(reports[0].Summary)}
	if len(reports) <= inFullUpTo {
		for _, r := range reports {
			a.parts = append(a.parts, reportParts(r, q)...)
		}
		return a
	}
	title := words.Count(len(reports), "result") + " of " + q.Topic
	a.text = notification(title + ". First: " + reports[0].Summary)
	manyClusters := slices.ContainsFunc(reports, func(r diagnose.Report) bool { return r.Subject.Cluster != reports[0].Subject.Cluster })
	var summaries []string
	a.parts = []part{partOf(0, rich(line(bold(title))), footnote("Ask about one of them for its evidence."))}
	for _, r := range reports {
		summary := "• " + clip.Line(r.Summary, 1000)
		if manyClusters {
			summary += " (" + clip.Line(r.Subject.Cluster, 100) + ")"
		}
		summaries = append(summaries, summary)
		p := partOf(0, paragraph(summary))
		if affected := report.AffectedLine(r); affected != "" {
			p.blocks = append(p.blocks, footnote(clip.Line(affected, 1000)))
		}
		if len(r.Fixes) > 0 {
			p.blocks = append(p.blocks, fixBlock("Fix", r.Fixes[0], q))
		}
		a.parts = append(a.parts, p)
	}
	if pages, leftOut := paginate(a.parts, maxPages); len(pages) > 2 || leftOut > 0 {
		a.parts = append(listParts(0, title, summaries), partOf(0, footnote("Ask about one of them for its evidence and its fix.")))
	}
	return a
}

// choices offers each target as a button that asks the same question about it.
func choices(e *diagnose.ChoiceError, q Question) answer {
	const most = 12
	a := say(e.Problem)
	shown := e.Choices[:min(len(e.Choices), most)]
	for _, c := range shown {
		chosen := q
		chosen.Target, chosen.Object, chosen.Namespace, chosen.Cluster = c.Target, kube.Ref{}, "", cmp.Or(c.Cluster, q.Cluster)
		label := c.Target
		if c.Cluster != "" {
			label += " (" + c.Cluster + ")"
		}
		a.parts = append(a.parts, partOf(0, row(plain(label, 500), button(actionChoose, "This one", encode(command.QueryOf(chosen))))))
	}
	if more := len(e.Choices) - len(shown); more > 0 {
		a.parts = append(a.parts, partOf(0, footnote(fmt.Sprintf("And %d more. Type more of the name, or add -n NAMESPACE.", more))))
	}
	return a
}

// share asks again rather than copies: Slack does not send a private message back with its click.
func (x *exchange) share(ctx context.Context, q command.Query) (answer, error) {
	a, err := x.query(ctx, q)
	if err != nil || a.share == nil {
		return a, err
	}
	x.Thread = cmp.Or(q.Thread, x.Thread)
	a.shared = true
	a.parts = slices.Insert(a.parts, 0, partOf(0, smallPrint(markupf("Shared by %s:", person(x.User)).object(), plain(q.String(), 300))))
	return a, nil
}

func (x *exchange) matchingIncidents(ctx context.Context, m silences.Matchers) ([]Alert, error) {
	open, err := x.backend.Incidents(ctx, x.caller)
	return slices.DeleteFunc(slices.Clone(open), func(a Alert) bool { return !m.Match(labelsOf(a)) }), err
}

func (x *exchange) listIncidents(ctx context.Context, filter string) (answer, error) {
	matchers, err := silences.ParseMatchers(command.SplitWords(filter))
	if err != nil {
		return answer{}, err
	}
	open, err := x.matchingIncidents(ctx, matchers)
	if err != nil || len(open) == 0 {
		return say("No open incidents."), err
	}
	title := words.Count(len(open), "open incident")
	parts := []part{partOf(0, rich(line(bold(title))))}
	link := x.client.linker(ctx)
	withButtons := min(len(open), 10)
	for _, a := range open[:withButtons] {
		parts = append(parts, partOf(0, incidentRow(a, link)...))
	}
	return answer{text: title, parts: append(parts, incidentLines(open[withButtons:], link)...)}, nil
}

func (x *exchange) listSilences(ctx context.Context) (answer, error) {
	all, err := x.backend.Silences(ctx, x.caller)
	if err != nil || len(all) == 0 {
		return say("No silences are in force."), err
	}
	title := words.Count(len(all), "silence") + " in force"
	parts := []part{partOf(0, rich(line(bold(title))))}
	withButtons := min(len(all), 15)
	for _, s := range all[:withButtons] {
		parts = append(parts, partOf(0, silenceRow(s)...))
	}
	return answer{text: title, parts: append(parts, silenceLines(all[withButtons:])...)}, nil
}

func (x *exchange) listEntries(ctx context.Context) (answer, error) {
	all, err := x.backend.Entries(ctx, x.caller)
	if err != nil || len(all) == 0 {
		return say("The whitelist is empty."), err
	}
	title := fmt.Sprintf("Whitelist entries: %d", len(all))
	parts := []part{partOf(0, rich(line(bold(title))))}
	withButtons := min(len(all), 15)
	for _, use := range all[:withButtons] {
		parts = append(parts, partOf(0, entryRow(use)...))
	}
	return answer{text: title, parts: append(parts, entryLines(all[withButtons:])...)}, nil
}
