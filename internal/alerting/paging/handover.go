package paging

import (
	"cmp"
	"maps"
	"slices"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/kube"
)

type subject struct {
	cluster string
	ref     kube.Ref
}

type placed struct {
	incident *incident.Incident
	part     *incident.Part
}

// handOver gives the pages of an incident that has moved to the one in which it goes on, so that they neither end nor start.
// An incident stays open for a while after its problem has moved, and its heir waits for that.
func (p *plan) handOver(in *incident.Incident) {
	heir := p.heirOf(in)
	switch {
	case heir == nil:
	case in.Open():
		p.awaiting[heir] = p.awaiting[heir] || slices.ContainsFunc(in.Pages, liveAndCritical)
	default:
		for _, page := range in.Pages {
			// The last leader may have saved the heir, and not this one.
			if page.Live() && !slices.ContainsFunc(heir.Pages, func(has incident.Page) bool { return maps.Equal(has.Labels, page.Labels) }) {
				heir.Pages = append(heir.Pages, page)
			}
		}
		in.Pages = slices.DeleteFunc(in.Pages, incident.Page.Live)
		p.tx.MarkUnsaved(in)
		p.tx.MarkUnsaved(heir)
		p.started = append(p.started, heir.ID)
	}
}

func (p *plan) heirOf(in *incident.Incident) (heir *incident.Incident) {
	own := slices.DeleteFunc(in.Own(), (*incident.Part).Received)
	if slices.ContainsFunc(own, func(part *incident.Part) bool { return part.Active() && part.Lapsed.IsZero() }) {
		return nil
	}
	for _, old := range own {
		if !old.Active() && old.Outcome != notify.Moved {
			continue
		}
		for _, ref := range old.About {
			for _, at := range p.conditionsOf(subject{in.Cluster, ref}) {
				if at.incident != in && goesOnAs(old, at.part) && (heir == nil || betterHeir(at.incident, heir)) {
					heir = at.incident
				}
			}
		}
	}
	return heir
}

func betterHeir(a, b *incident.Incident) bool {
	if (a.Silence == nil) != (b.Silence == nil) {
		return a.Silence == nil
	}
	return cmp.Or(incident.Worse(a, b), cmp.Compare(a.ID, b.ID)) < 0
}

func (p *plan) conditionsOf(s subject) []placed {
	if p.lasting == nil {
		p.lasting = map[subject][]placed{}
		for _, in := range p.tx.Incidents {
			for _, part := range in.Parts {
				if !in.Open() || in.Quiet || !part.Active() || !part.Lapsed.IsZero() || part.Received() {
					continue
				}
				for _, ref := range part.About {
					p.lasting[subject{in.Cluster, ref}] = append(p.lasting[subject{in.Cluster, ref}], placed{in, part})
				}
			}
		}
	}
	return p.lasting[s]
}

// goesOnAs reports whether next, which is about the same object, is the problem that old no longer stands for.
func goesOnAs(old, next *incident.Part) bool {
	stopped := old.Lapsed
	if stopped.IsZero() {
		stopped = old.Ended
	}
	return !old.Occurrence() && !stopped.IsZero() && (next.Signal == old.Signal || !next.Fired.Before(stopped))
}
