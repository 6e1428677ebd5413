package incident

import (
	"slices"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/internal/signals"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

const (
	// alertLag is how long an alert may outlast its problem: its query looks back, and Alertmanager waits for its next group interval.
	alertLag = 15 * time.Minute
	// KindAlert is the kind of subject of an alert that names no object.
	KindAlert kube.Kind = "Alert"
)

// Alerts are those from Alertmanager that make up a part.
type Alerts struct {
	IDs []string `json:"ids"`
	// Kin are the objects whose incident would be theirs too.
	Kin []kube.Ref `json:"kin,omitempty"`
	// Faulty is set if we have found a fault in what they name.
	Faulty bool `json:"faulty,omitempty"`
	// Elsewhere is set if they are not known to be of the incident's cluster. The label cluster then says all that is known.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Heard is when the last of them was sent. It is valid only in a part that has just fired.
	Heard time.Time `json:"-"`
}

// Received reports whether the part is an alert that came from Alertmanager, under whichever rule.
func (p *Part) Received() bool { return p.Signal == signals.Alertmanager }

// onlyReceived reports whether all the incident's own parts came from Alertmanager.
// It turns false if one of our rules comes to fire in its thread.
func (in *Incident) onlyReceived() bool {
	return !slices.ContainsFunc(in.Parts, func(p *Part) bool { return in.owns(p) && !p.Received() })
}

// alerted reports whether alerts, and nothing else, hold the incident open.
func (in *Incident) alerted() bool { return len(in.Own()) > 0 && in.onlyReceived() }

// Awaited names the alerts that were told in the incident's thread, and have not ended. They do not hold it open,
// but it is kept for them, since they would otherwise each get a new thread.
func (in *Incident) Awaited() (names []string) {
	for _, p := range in.Parts {
		if p.Received() && p.Follows && p.Active() {
			names = append(names, p.Group["alertname"])
		}
	}
	return report.Distinct(names)
}

// ShownCluster is the cluster that people are told of, and that silences match.
func (in *Incident) ShownCluster() string {
	if first := in.Parts[0]; first.Alerts.Elsewhere {
		return first.Labels["cluster"]
	}
	return in.Cluster
}

func (p *Part) alertTitle() string {
	name := p.Group["alertname"]
	switch about := p.About[0]; {
	case about.Kind != KindAlert:
		name = p.subject() + ": " + name
	case about.Namespace != "":
		name += " in namespace " + about.Namespace
	}
	if p.Count > 1 && p.Count > len(p.About) {
		name += ", " + words.Count(p.Count, "alert")
	}
	return words.Inert(name)
}

// absorbAlerts keeps the fault that was found once it is gone, since that is the record of why the alert fired.
func (p *Part) absorbAlerts(fresh *Part, now time.Time) (changed bool) {
	if p.Alerts.Faulty && !fresh.Alerts.Faulty && !p.Follows {
		fresh.Explanation, fresh.Alerts.Faulty, fresh.Cleared = Explanation{}, true, p.Cleared
		if p.Cleared.IsZero() {
			fresh.Cleared = now
		}
	}
	changed = !slices.Equal(p.Alerts.IDs, fresh.Alerts.IDs)
	p.Alerts = fresh.Alerts
	return changed
}

// alertStays is stays for a part from Alertmanager.
func (t *Tracker) alertStays(at placed, fresh *Part) bool {
	switch in := at.incident; {
	case !at.part.Follows:
		return at.part.Route.Channel == fresh.Route.Channel
	case in.Open():
		return !hidesAlert(in, fresh)
	case !in.Posted() && in.Thread.Summary == "" && in.Silence == nil && !in.Owed():
		// Nobody was told.
		return false
	default:
		// Only a repeat shows that it still fires: its end may never be sent.
		return fresh.Alerts.Heard.Sub(in.Resolved) < alertLag
	}
}

// hidesAlert reports whether the incident's silence, or its lack of a thread, would hide something worse than the incident.
func hidesAlert(in *Incident, alert *Part) bool {
	return (in.Silence != nil || in.Thread.Summary != "") && !alert.Muted && alert.Severity == rules.Critical && in.Severity() != rules.Critical
}

// hostForAlert returns our own open incident about what an alert names, wherever the alert is routed.
func (t *Tracker) hostForAlert(alert *Part) *Incident {
	if alert.Quiet {
		return nil
	}
	for _, ref := range alert.Alerts.Kin {
		for _, at := range slices.Concat(t.byAbout[ref], t.byEvicted[ref]) {
			in := at.incident
			lasts := at.part.Active() && t.byKey[at.part.Key].part == at.part && in.Open()
			if lasts && !in.Quiet && in.Channel() != "" && len(in.Parts) < maxParts && alert.ShownTo(in.Thread.Audience) && !hidesAlert(in, alert) {
				return in
			}
		}
	}
	return nil
}

// threadForAlert returns the thread that the alert has had before, or that of another alert with the same fault, or nil.
func (t *Tracker) threadForAlert(alert *Part) *Incident {
	if left, known := t.byKey[alert.Key]; known && !left.part.Active() && !left.part.Follows && takes(left.incident, alert) {
		if in := left.incident; in.Open() || t.now.Sub(in.Resolved) < t.timing.ReopenWithin && in.onlyReceived() {
			return in
		}
	}
	return t.holder(t.byKin[alert.About[0]], alert, nil, func(p *Part) bool {
		return alert.Alerts.Faulty && p.Code == alert.Code && p.Muted == alert.Muted
	})
}

// alertedThread returns the thread of an alert that told of our own part's problem first, or nil.
// An alert that was firing long before the problem began is about something else, and so is one whose thread has another problem of ours.
func (t *Tracker) alertedThread(part *Part) *Incident {
	if part.Kind().Occurrence == signals.Write {
		return nil
	}
	// Its problem is back, and an alert has kept its thread open meanwhile.
	if left, known := t.byKey[part.Key]; known && !left.part.Active() && !left.part.Follows && t.now.Sub(left.part.Ended) < t.timing.ReopenWithin {
		if in := left.incident; in.Open() && in.inEpisode(left.part) && takes(in, part) && in.alerted() {
			return in
		}
	}
	for _, about := range part.About {
		in := t.holder(t.byKin[about], part, nil, func(p *Part) bool {
			// A node's trouble is more than that of one pod on it.
			same := (about.Kind == kube.KindNode) == (p.About[0].Kind == kube.KindNode)
			return same && part.Since.Sub(p.Fired) < alertLag && t.byKey[p.Key].incident.alerted()
		})
		if in != nil {
			return in
		}
	}
	return nil
}
