package paging

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/notify/alertmanager"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/rules"
)

// linkRetry keeps a Slack that gives no link from being asked every second.
const linkRetry = 10 * time.Second

// entry is a copy of a page, with all that a sender needs. It is not changed once the senders have it.
type entry struct {
	incident.Page
	// holder is the ID of its incident, and key its labels as text.
	holder, key string
	annotations map[string]string
}

// wording is an incident's annotations as of a revision and a link.
type wording struct {
	revision    int
	link        string
	annotations map[string]string
}

// collect copies the pages that some Alertmanager needs, and the incidents that must be worded again.
func (p *pager) collect(tx *incident.Tx, now time.Time) (entries []entry, changed []*incident.Incident) {
	worded := map[string]wording{}
	for id, in := range tx.Incidents {
		before, link := len(entries), ""
		for _, page := range in.Pages {
			link = cmp.Or(page.Link, link)
			untold := func(s *sender) bool { return !slices.Contains(page.Told, s.client.Name) }
			if page.End.IsZero() || now.Sub(page.End) < incident.PageLease && slices.ContainsFunc(p.senders, untold) {
				entries = append(entries, entry{Page: page, holder: id})
			}
		}
		if len(entries) == before {
			continue
		}
		if worded[id] = p.worded[id]; worded[id].annotations == nil || worded[id].revision != in.Revision || worded[id].link != link {
			worded[id], changed = wording{revision: in.Revision, link: link}, append(changed, in.Clone())
		}
	}
	p.worded = worded
	return entries, changed
}

// word gives the entries their annotations, and puts the worst first.
func (p *pager) word(entries []entry, changed []*incident.Incident) {
	for _, in := range changed {
		w := p.worded[in.ID]
		w.annotations = map[string]string{"summary": "Incident " + in.ID}
		if err := notify.CatchPanic(func() error { w.annotations = alertmanager.Annotations(in.Alert(), w.link); return nil }); err != nil {
			p.Log.Error("an incident goes to Alertmanager without its cause", "incident", in.ID, "error", err)
		}
		p.worded[in.ID] = w
	}
	for i := range entries {
		entries[i].key, entries[i].annotations = fmt.Sprintf("%q", entries[i].Labels), p.worded[entries[i].holder].annotations
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(rules.SeverityRank(b.Labels["severity"])-rules.SeverityRank(a.Labels["severity"]), b.Start.Compare(a.Start), cmp.Compare(a.holder, b.holder))
	})
}

// edit changes the pages that entries were copied from, unless they have started anew or moved since.
func (p *pager) edit(entries []entry, change func(entry, *incident.Page) (changed bool)) {
	p.Book.Edit(func(tx *incident.Tx) {
		for _, e := range entries {
			in := tx.Incidents[e.holder]
			if in == nil {
				continue
			}
			i := slices.IndexFunc(in.Pages, func(page incident.Page) bool { return page.Start.Equal(e.Start) && maps.Equal(page.Labels, e.Labels) })
			if i >= 0 && change(e, &in.Pages[i]) {
				tx.MarkUnsaved(in)
			}
		}
	})
}

// findLinks gives pages the link to their incident's thread, or to the summary that lists it.
func (p *pager) findLinks(ctx context.Context) {
	if !p.Leading() {
		return
	}
	var unlinked []entry
	p.Book.Edit(func(tx *incident.Tx) {
		for id, in := range tx.Incidents {
			message := in.Thread.Message.Ref
			if summary := tx.Summaries[in.Thread.Summary]; summary != nil {
				message = summary.Message.Ref
			}
			for _, page := range in.Pages {
				if page.End.IsZero() && message.TS != "" && message.Channel != terminal.ChannelID && page.Linked != message {
					page.Linked = message
					unlinked = append(unlinked, entry{Page: page, holder: id})
				}
			}
		}
	})
	for i := range unlinked {
		link := p.Link(ctx, unlinked[i].Linked)
		if link == "" {
			sleep(ctx, linkRetry, nil)
			return
		}
		p.edit(unlinked[i:i+1], func(e entry, page *incident.Page) bool {
			page.Link, page.Linked = link, e.Linked
			return true
		})
	}
}
