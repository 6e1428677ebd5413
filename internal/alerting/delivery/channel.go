package delivery

import (
	"cmp"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/rules"
)

const (
	// Within flapPeriod of a repeat, a problem's return is sent to the channel only once it has lasted for lasting.
	flapPeriod, lasting = time.Hour, 5 * time.Minute
	// wave is how long after a critical message more critical victims count as part of what it said.
	wave = 5 * time.Minute
)

// heard returns the status after a message that the whole channel sees. Neither a rise nor the end of a silence is a repeat.
func heard(status incident.Status, in *incident.Incident, unmuted bool, now time.Time) incident.Status {
	h := status.Heard
	if !h.At.IsZero() && (in.Opened.After(h.Raised) || h.Severity == in.Severity() && !unmuted) {
		status.Heard.Repeated = now
	}
	status.Heard.At, status.Heard.Severity, status.Heard.Raised = now, in.Severity(), in.Opened
	for _, p := range in.Parts {
		status.Heard.Raised = latest(status.Heard.Raised, p.Raised)
	}
	return status
}

// news is what a channel has yet to hear of an open incident: that it is back, or that it or another part of it is critical.
type news struct {
	due time.Time
	// delayed news was held back as a flap, and has turned out to last.
	delayed bool
	part    *incident.Part
}

func newsOf(in *incident.Incident, last incident.Status, groupWait time.Duration) (n news, found bool) {
	if !in.Open() || in.Silence != nil {
		return n, false
	}
	h := last.Heard
	if h.At.IsZero() { // format 1 has only the last reply
		h = incident.Heard{At: last.At, Severity: last.Severity, Raised: latest(last.Episode, last.At)}
	}
	for _, p := range in.Parts {
		raised, critical := cmp.Or(p.Raised, p.Fired), p.Severity == rules.Critical
		// What follows from a node does not count for the incident's severity.
		rose := critical && h.Severity != rules.Critical && (!p.Follows || raised.After(h.At))
		// Our own warning must not be lost in the thread of an alert that was only for information.
		rose = rose || h.Severity == rules.Info && p.Severity == rules.Warning && !p.Received() && in.Parts[0].Received()
		back := !p.Follows && in.Opened.After(h.Raised)
		// What the whole cluster needs is never just one more victim.
		// An alert about what is critical already is no news.
		worse := critical && (!p.Received() || !p.Follows) && (raised.After(h.At.Add(wave)) || p.Impact.RoleDown && raised.After(h.At))
		if !p.Active() || p.Muted || p.Quiet || !rose && !back && !worse {
			continue
		}
		this := news{due: raised.Add(groupWait), part: p}
		if !rose && raised.Sub(h.Repeated) < flapPeriod {
			if p.Signal == rules.NodeFlapping || !p.Lapsed.IsZero() {
				continue
			}
			this = news{raised.Add(lasting), true, p}
		}
		if !found || this.due.Before(n.due) || this.due.Equal(n.due) && p.Impact.RoleDown {
			n, found = this, true
		}
	}
	return n, found
}
