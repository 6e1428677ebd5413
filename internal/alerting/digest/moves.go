package digest

import (
	"maps"
	"slices"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/kube"
)

// joinMoved leaves one incident for each problem: one that moved to another of byID gives that one its beginning, and is removed.
func joinMoved(byID map[string]*incident.Incident) {
	var moved []*incident.Incident
	about := map[kube.Ref][]string{}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		in := byID[id]
		if !in.Open() && in.Lead().Outcome == notify.Moved {
			moved = append(moved, in)
		}
		for _, p := range in.Parts {
			for _, ref := range p.About {
				about[ref] = append(about[ref], id)
			}
		}
	}
	// In this order, a beginning is handed along a chain of moves.
	slices.SortStableFunc(moved, func(a, b *incident.Incident) int { return a.Resolved.Compare(b.Resolved) })
	for _, in := range moved {
		if next := successor(in, byID, about); next != nil {
			byID[next.ID] = continuing(byID[in.ID], next)
			delete(byID, in.ID)
		}
	}
}

// successor is the incident that had the subject of from when that ended. An alert stays counted though it went on in the digest only.
func successor(from *incident.Incident, byID map[string]*incident.Incident, about map[kube.Ref][]string) (found *incident.Incident) {
	lead := from.Lead()
	for _, ref := range lead.About {
		for _, id := range about[ref] {
			next := byID[id]
			if next == nil || id == from.ID || next.Quiet && !from.Quiet || next.Created.After(lead.Ended) {
				continue
			}
			for _, p := range next.Parts {
				switch {
				case p.Occurrence() || !slices.Contains(p.About, ref) || !p.Active() && !p.Ended.After(lead.Ended):
				case p.Signal == lead.Signal:
					return next
				case !p.Fired.Before(lead.Fired):
					found = next
				}
			}
		}
	}
	return found
}

func continuing(from, next *incident.Incident) *incident.Incident {
	whole := next.Clone()
	whole.Muted = map[string]string{}
	maps.Copy(whole.Muted, from.Muted)
	maps.Copy(whole.Muted, next.Muted)
	if from.Quiet != next.Quiet || !next.Opened.Equal(next.Created) {
		return whole
	}
	if from.Opened.Before(next.Opened) {
		whole.Created, whole.Opened = from.Created, from.Opened
	}
	if from.Since.Before(next.Since) {
		whole.Since = from.Since
	}
	return whole
}
