package paging

import (
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// lateFor is how long a page fires that was taken only after its problem. Alertmanager tells nobody of an
// alert that has ended by the end of group_wait, which is 30 s by default.
const lateFor = time.Minute

// plan brings the pages of all incidents up to date, once. It is valid inside Book.Edit only.
type plan struct {
	tx    *incident.Tx
	match silences.Matchers
	now   time.Time

	// lasting holds the conditions of open incidents by their objects. It is made when first needed.
	lasting map[subject][]placed
	// awaiting holds the incidents that are about to inherit a page, and whether that is critical.
	awaiting map[*incident.Incident]bool
	// lent holds the values of the label "incident" that are on the pages of another.
	lent map[string]bool

	// started lists the incidents with a new or inherited page, and abandoned those whose page nobody took.
	started, abandoned []string
	// next is when an incident comes due, or zero.
	next time.Time
}

func (p *plan) run() {
	p.awaiting, p.lent = map[*incident.Incident]bool{}, map[string]bool{}
	for _, in := range p.tx.Incidents {
		if slices.ContainsFunc(in.Pages, incident.Page.Live) {
			p.handOver(in)
		}
	}
	for _, in := range p.tx.Incidents {
		for _, page := range in.Pages {
			if id := page.Labels["incident"]; id != in.ID {
				p.lent[id] = true
			}
		}
	}
	for _, in := range p.tx.Incidents {
		if !in.Quiet {
			p.update(in)
		}
	}
}

func liveAndCritical(page incident.Page) bool {
	return page.Live() && page.Labels["severity"] == rules.Critical
}

func (p *plan) update(in *incident.Incident) {
	members := members(in)
	lasts, live := in.Open() && len(members) > 0, slices.ContainsFunc(in.Pages, incident.Page.Live)
	critical := lasts && severityOf(members) == rules.Critical
	rises := live && critical && !slices.ContainsFunc(in.Pages, liveAndCritical)
	inheritsCritical, inherits := p.awaiting[in]
	switch {
	case in.Silence != nil:
		p.withdraw(in)
	case inherits && (inheritsCritical || !critical):
	case rises:
		p.withdraw(in)
		p.start(in, members)
	case live || len(members) == 0 || !lasts && !p.passedUnseen(in) || cameIn(in, members, p.now) || !matches(p.match, in, members):
	case !in.Due.After(p.now):
		p.start(in, members)
	case p.next.IsZero() || in.Due.Before(p.next):
		p.next = in.Due
	}
	for i := range in.Pages {
		if page := &in.Pages[i]; page.Live() && !lasts {
			page.Over = p.now
			p.tx.MarkUnsaved(in)
		}
		p.finish(in, &in.Pages[i])
	}
}

// passedUnseen reports whether a resolved incident is worth a message and has had no page, as when it happened and ended within groupWait.
func (p *plan) passedUnseen(in *incident.Incident) bool {
	return in.Owed() && (p.now.Sub(in.Due) < lateFor || p.now.Sub(in.Resolved) < lateFor) &&
		!slices.ContainsFunc(in.Own(), func(part *incident.Part) bool { return part.Outcome == notify.Moved }) &&
		!slices.ContainsFunc(in.Pages, func(page incident.Page) bool { return !page.Over.Before(in.Opened) })
}

// start makes a page. After a silence it is the same alert as before, if it is as severe.
func (p *plan) start(in *incident.Incident, members []*incident.Part) {
	id := in.ID
	for p.lent[id] {
		id += "+"
	}
	page := incident.Page{Labels: labelsOf(id, in, members), Start: p.now}
	for _, old := range in.Pages {
		page.Link, page.Linked = old.Link, old.Linked
		if old.Over.IsZero() && !old.End.Before(in.Opened) && old.Labels["severity"] == page.Labels["severity"] {
			page.Labels = old.Labels
		}
	}
	in.Pages = slices.DeleteFunc(in.Pages, func(old incident.Page) bool {
		return maps.Equal(old.Labels, page.Labels) || !old.End.IsZero() && p.now.Sub(old.End) >= incident.PageLease
	})
	in.Pages, p.started = append(in.Pages, page), append(p.started, in.ID)
	p.tx.MarkUnsaved(in)
}

// withdraw ends an incident's pages, whether anyone has heard of them or not.
func (p *plan) withdraw(in *incident.Incident) {
	for i := range in.Pages {
		if page := &in.Pages[i]; page.End.IsZero() {
			page.End = p.now
			p.tx.MarkUnsaved(in)
		}
	}
}

// finish ends a page whose problem is over, once it has had its chance to be heard.
func (p *plan) finish(in *incident.Incident, page *incident.Page) {
	switch {
	case page.Over.IsZero() || !page.End.IsZero():
		return
	case page.Taken.IsZero() && p.now.Sub(page.Over) < incident.PagePatience:
		return
	case page.Taken.IsZero():
		p.abandoned = append(p.abandoned, in.ID)
	case page.Taken.After(page.Over) && p.now.Sub(page.Taken) < lateFor:
		return
	}
	page.End = p.now
	p.tx.MarkUnsaved(in)
}
