package engine

import (
	"cmp"
	"context"
	"slices"

	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/alertlabels"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/report"
	"k8sdiag/internal/state/inbox"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// alertPart makes one part of the alerts of a group that one rule takes.
func (p *pass) alertPart(ctx context.Context, g *alertGroup, rule *rules.Rule, members []alertProblem, found alertFinding) incident.Part {
	// The worst is the one that is shown.
	slices.SortStableFunc(members, func(a, b alertProblem) int {
		return rules.SeverityRank(rule.SeverityOf(b.Signal)) - rules.SeverityRank(rule.SeverityOf(a.Signal))
	})
	first := members[0]
	part := newPart(rule, first.Problem, alertScope(first.Signal, g.known))
	part.Key, part.Topic, part.Object = rule.ID+" "+g.topic, g.topic, kube.Ref{}
	part.Alerts = incident.Alerts{Kin: found.kin, Faulty: found.faulty, Elsewhere: g.elsewhere}
	distinct := map[string]bool{}
	for _, m := range members {
		part.Labels = incident.CommonLabels(part.Labels, labelsOf(rule, &m.Signal))
		part.Alerts.IDs = append(part.Alerts.IDs, m.ID)
		if m.Heard.After(part.Alerts.Heard) {
			part.Alerts.Heard = m.Heard
		}
		if m.Since.Before(part.Since) {
			part.Since = m.Since
		}
		if m.object.Name == "" {
			distinct[alertlabels.Labels(m.Labels).Member()] = true
		} else {
			distinct[m.object.String()] = true
		}
		if !g.known && g.about.Kind == m.object.Kind && len(part.About) < incident.MaxAbout && !slices.Contains(part.About, m.object) {
			part.About = append(part.About, m.object)
		}
	}
	part.Count, part.Labels["severity"] = len(distinct), part.Severity
	p.aim(rule, &part)

	// It is worded for the thread that it is told in.
	told := part
	told.Route.Channel = cmp.Or(p.hostChannels[part.Key], part.Route.Channel)
	audience := p.audienceOf(&told)
	if audience != nil {
		found, _ = p.diagnoseAlerts(ctx, g, audience)
	}
	censor := alertlabels.Labels(first.Labels).Censor(p.s, access.Visible(audience))
	part.Explanation = explainAlerts(members, found, censor)
	part.Audience = audience
	if m := p.message(rule, first.Problem); m.text != "" && !censor.Hides(m.text) {
		part.Cause, part.RuleMessage = m.text, m.steady
	}
	if g.known {
		part.Object, part.Target = found.object, report.Target(found.object)
	}
	return part
}

// alertScope gives the keys of the part's silence buttons.
func alertScope(s rules.Signal, known bool) map[string]string {
	scope := map[string]string{"alertname": s.Alert.AlertName}
	if s.Namespace != "" {
		scope["namespace"] = s.Namespace
	}
	switch {
	case s.Workload != "":
		scope["workload"] = s.Workload
	case s.ObjectKind == string(kube.KindNode):
		scope["node"] = s.Name
	case s.Name != "" && (known || s.ObjectKind != string(kube.KindPod)):
		scope["name"] = s.Name
	}
	return scope
}

func (p *pass) alertsHeld(part *incident.Part) bool {
	return slices.ContainsFunc(part.Alerts.IDs, func(id string) bool { return p.heldAlerts[id] })
}

// alertsEnding says "resolved" only if Alertmanager has.
func (p *pass) alertsEnding(part *incident.Part) incident.Ending {
	some := func(is func(inbox.Alert) bool) bool {
		return slices.ContainsFunc(part.Alerts.IDs, func(id string) bool { return is(p.alerts[id]) })
	}
	switch now := p.s.Now; {
	case some(func(a inbox.Alert) bool { return p.dismissedAlerts[a.ID] }):
		return incident.Ending{Text: "It still fires, but no rule alerts on it now.", Outcome: notify.Closed}
	case some(func(a inbox.Alert) bool { return a.Firing(now) }):
		return incident.Ending{Text: "It still fires, and goes on under another rule or in another channel.", Outcome: notify.Moved}
	case some(func(a inbox.Alert) bool { return !a.Resolved(now) }):
		return incident.Ending{Outcome: notify.Closed, Text: "Alertmanager has neither repeated nor resolved it for " + words.Duration(inbox.Unheard) + ". The problem may still be there."}
	case !part.Alerts.Elsewhere && p.troubled(part.About[0]):
		return incident.Ending{Text: "Alertmanager has resolved it, but " + part.About[0].String() + " is not well yet. If that lasts, it gets a thread of its own."}
	}
	return incident.Ending{}
}
