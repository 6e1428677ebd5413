package backend

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8sdiag/bot"
	"k8sdiag/diagnose"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/text/words"
)

// addIncidents completes an answer to why with what became of the object's incidents.
func (b *Backend) addIncidents(ctx context.Context, r *diagnose.Report, by bot.Caller) error {
	live, err := b.Live(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(live, func(a, b *incident.Incident) int { return b.Opened.Compare(a.Opened) })
	ref := r.Subject.Ref()
	section := diagnose.Section{Title: "Incidents"}
	for _, in := range live {
		i := slices.IndexFunc(in.Parts, func(p *incident.Part) bool { return slices.Contains(p.About, ref) })
		if i < 0 || in.ShownCluster() != r.Subject.Cluster {
			continue
		}
		what := "Rule " + in.Parts[i].Rule + ", in incident " + in.ID
		if view := in.ListedFor(by.Namespaces); view != nil {
			what += " (" + view.Title() + ")"
		}
		if view := in.For(by.Namespaces); view != nil {
			what += ": " + deliveryStatus(view, b.Now())
		}
		section.Lines = append(section.Lines, what)
	}
	if section.Lines == nil {
		section.Lines = []string{"None is open, or ended in the last " + words.Duration(b.Config().ReopenWithin) + "."}
	}
	r.Sections = append(r.Sections, section)
	return nil
}

func deliveryStatus(in *incident.Incident, now time.Time) (text string) {
	switch {
	case in.Quiet:
		text = "not posted, because its rule sends it to the digest"
	case in.Posted():
		text = "posted " + words.Duration(now.Sub(in.Thread.Message.Posted)) + " ago"
	case in.Thread.Summary != "":
		text = "listed in a summary, because its channel had used its budget of new threads"
	case in.Silence != nil || in.Lead().Whitelisted != nil:
		text = "not posted"
	case !in.Owed():
		text = "not posted, because it was over within groupWait"
	case in.Due.After(now):
		text = "gathering members, to be posted in " + words.Duration(in.Due.Sub(now))
	default:
		text = "due for " + words.Duration(now.Sub(in.Due)) + " and not yet delivered; the bot's log says why"
	}
	if s := in.Silence; s != nil {
		text += "; muted by silence " + cmp.Or(s.ID, "made elsewhere") + " until " + s.End.UTC().Format("Jan 2 15:04 UTC")
	}
	if e := in.Lead().Whitelisted; e != nil {
		text += "; ended by whitelist entry " + cmp.Or(e.ID, "made elsewhere")
	}
	if !in.Open() {
		text += "; resolved " + words.Duration(now.Sub(in.Resolved)) + " ago"
	}
	return text + "."
}
