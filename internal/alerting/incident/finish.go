package incident

import (
	"cmp"
	"fmt"
	"time"

	"k8sdiag/internal/notify"
)

// longestDoubt is how long a condition that no longer holds may wait for its subject to settle.
const longestDoubt = 5 * time.Minute

// Evidence says what became of the parts that did not fire in a pass.
type Evidence interface {
	// MayHold reports whether the condition is, or for all we know may be, still there.
	MayHold(*Part) bool
	// Unsettled reports whether the subject is not well yet, so that the problem may return or take another form.
	Unsettled(*Part) bool
	// Ending says why a part is over. It is zero if the problem was simply put right.
	Ending(*Part) Ending
}

// Ending is why a part is over.
type Ending struct {
	Text    string
	Outcome notify.Outcome
}

// Finish ends the parts that have stopped firing and resolves their incidents.
// It returns the next time at which one may end, or zero.
func (t *Tracker) Finish(evidence Evidence) (next time.Time) {
	for _, in := range t.live {
		for _, p := range in.Parts {
			if !p.Active() {
				continue
			}
			switch end, over := t.endOf(in, p, evidence); {
			case !over:
			case !end.After(t.now):
				ending, moved := t.movedTo(in, p)
				if !moved {
					ending = evidence.Ending(p)
				}
				p.Ended, p.Ending, p.Outcome = t.now, ending.Text, ending.Outcome
				t.tx.Changed(in)
			case next.IsZero() || end.Before(next):
				next = end
			}
		}
		own := in.Own()
		if in.Open() && len(own) == 0 {
			in.Resolved = t.now
			t.tx.Changed(in)
		}
		trimVictims(own)
	}
	return next
}

// endOf returns when an active part ends, unless it still holds.
func (t *Tracker) endOf(in *Incident, p *Part, evidence Evidence) (end time.Time, over bool) {
	if p.Occurrence() {
		end = p.Lapsed.Add(p.KeepFor)
		return end, end.After(t.now) || !evidence.MayHold(p)
	}
	if t.byKey[p.Key].part != p {
		return t.now, true
	}
	holds := t.firing[p] || evidence.MayHold(p)
	if holds != p.Lapsed.IsZero() {
		p.Lapsed = time.Time{}
		if !holds {
			p.Lapsed = t.now
		}
		t.tx.MarkUnsaved(in)
	}
	if holds {
		return time.Time{}, false
	}
	if _, moved := t.movedTo(in, p); !moved && evidence.Unsettled(p) {
		return p.Lapsed.Add(max(p.KeepFor, longestDoubt)), true
	}
	return p.Lapsed.Add(p.KeepFor), true
}

// movedTo names the other incident in which a condition goes on: under another rule, or as what its subject has had since.
func (t *Tracker) movedTo(from *Incident, p *Part) (Ending, bool) {
	if p.Occurrence() || p.Received() {
		return Ending{}, false
	}
	for _, about := range p.About {
		for _, at := range t.byAbout[about] {
			next := at.part
			since := !p.Lapsed.IsZero() && !next.Fired.Before(p.Lapsed) && !next.Quiet
			switch {
			case at.incident == from || !t.firing[next] || next.Signal != p.Signal && !since:
			case next.Quiet:
				return Ending{"It goes on under rule " + next.Rule + ", in the digest.", notify.Moved}, true
			default:
				return Ending{fmt.Sprintf("It goes on as incident %s in %s, under rule %s.", at.incident.ID, cmp.Or(at.incident.Channel(), "no channel"), next.Rule), notify.Moved}, true
			}
		}
	}
	return Ending{}, false
}
