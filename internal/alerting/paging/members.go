package paging

import (
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/text/clip"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

const (
	maxLabel = 256
	// outlast is how long our rule may take to see the recovery that has ended an incoming alert.
	outlast = 15 * time.Minute
)

// members are the parts that an incident pages for, the leading one first. They include what stays down
// because of its node, which has no incident of its own.
func members(in *incident.Incident) []*incident.Part {
	own := slices.DeleteFunc(in.Own(), (*incident.Part).Received)
	for _, p := range in.Parts {
		if len(own) > 0 && p.Follows && p.Active() && !p.Occurrence() && !p.Muted && !p.Received() {
			own = append(own, p)
		}
	}
	return own
}

func severityOf(members []*incident.Part) string {
	return slices.MaxFunc(members, func(a, b *incident.Part) int { return rules.SeverityRank(a.Severity) - rules.SeverityRank(b.Severity) }).Severity
}

// matches reports whether any member does, so that sharing a thread costs nobody their page.
func matches(match silences.Matchers, in *incident.Incident, members []*incident.Part) bool {
	return slices.ContainsFunc(members, func(p *incident.Part) bool {
		labels := silences.Labels{"cluster": in.Cluster, "rule": p.Rule, "severity": p.Severity}
		maps.Copy(labels, p.Group)
		maps.Copy(labels, p.Labels)
		return match.Match(labels)
	})
}

// cameIn reports whether Alertmanager had the problem before we did, and has paged for it.
// An alert that is milder than the problem, or older, has not.
func cameIn(in *incident.Incident, members []*incident.Part, now time.Time) bool {
	worst := severityOf(members)
	return slices.ContainsFunc(in.Parts, func(theirs *incident.Part) bool {
		recent := theirs.Active() || !theirs.Ended.Before(in.Opened) && now.Sub(theirs.Ended) < outlast
		if !theirs.Received() || theirs.Follows || !recent || rules.SeverityRank(theirs.Severity) < rules.SeverityRank(worst) {
			return false
		}
		begun := func(ours *incident.Part) bool { return ours.Severity == worst && !ours.Since.After(theirs.Fired) }
		told := func(ours *incident.Part) bool { return !ours.Fired.After(theirs.Fired) }
		return slices.ContainsFunc(members, begun) && !slices.ContainsFunc(members, told)
	})
}

// labelsOf has id among them, because two incidents can agree in all the others, and the end of one would end both.
func labelsOf(id string, in *incident.Incident, members []*incident.Part) map[string]string {
	lead := members[0]
	shared := lead.Labels
	for _, p := range members {
		if !p.Follows {
			shared = incident.CommonLabels(shared, p.Labels)
		}
	}
	labels := map[string]string{
		"source": "k8sdiag", "incident": id, "alertname": lead.Rule, "rule": lead.Rule, "severity": severityOf(members),
		"cluster": in.Cluster, "namespace": shared["namespace"], "workload": shared["workload"], "node": shared["node"],
	}
	for name, value := range labels {
		if labels[name] = clip.Line(value, maxLabel); labels[name] == "" {
			delete(labels, name)
		}
	}
	return labels
}
