package engine

import (
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// staleAfter is how long a cluster may be out of sight before its messages say so.
const staleAfter = time.Minute

// applyDecisions brings what people have decided, and the age of the data, to the incidents.
func (p *pass) applyDecisions(tx *incident.Tx, live []*incident.Incident) {
	inForce := p.Ledger.Silences()
	for _, in := range live {
		changed := p.applyWhitelist(in)
		if in.Open() {
			changed = p.mute(in, in.MutedBy(inForce, p.s.Now)) || changed
			changed = p.markStale(in) || changed
			if ack, ok := p.Ledger.Ack(in.ID); ok && !ack.At.Equal(in.Ack.At) {
				in.Ack, changed = ack, true
			}
		}
		if changed {
			tx.Changed(in)
		}
	}
}

func (p *pass) mute(in *incident.Incident, by *silences.Silence) (changed bool) {
	was := in.Silence
	if was == nil && by == nil || was != nil && by != nil && was.ID == by.ID && was.End.Equal(by.End) && was.Reason == by.Reason && was.Author == by.Author {
		return false
	}
	if in.Silence = by; by != nil {
		muted := map[string]string{by.ID: by.Matchers.String()}
		maps.Copy(muted, in.Muted)
		in.Muted = muted
		if len(p.cfg.Access.Channels) > 0 {
			mutes := map[string]silences.Matchers{by.ID: by.Matchers}
			maps.Copy(mutes, in.Mutes)
			in.Mutes = mutes
		}
	}
	return true
}

func (p *pass) markStale(in *incident.Incident) (changed bool) {
	stale := !p.stale.IsZero() && p.s.Now.Sub(p.stale) >= staleAfter && in.Lead().Signal != rules.ClusterUnreachable && !in.Lead().Alerts.Elsewhere
	switch {
	case stale && in.Stale.IsZero():
		in.Stale = p.stale
	case p.stale.IsZero() && !in.Stale.IsZero():
		in.Stale = time.Time{}
	default:
		return false
	}
	return true
}

// applyWhitelist ends the noise that entries now cover in full, and forgets an entry that was removed.
func (p *pass) applyWhitelist(in *incident.Incident) (changed bool) {
	for _, part := range in.Parts {
		switch {
		case part.Active() && len(part.Writes) > 0 && !slices.ContainsFunc(part.Writes, func(w silences.Write) bool { return p.covering(w) == nil }):
			part.Ended, part.Whitelisted, changed = p.s.Now, p.covering(part.Writes[0]), true
		case part.Whitelisted != nil && in.Posted() && !slices.ContainsFunc(p.entries, part.Whitelisted.Equal):
			part.Whitelisted, part.Ending, changed = nil, "It was whitelisted, and the entry has since been removed.", true
		}
	}
	return changed
}
