package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// Routing only aims each part at a channel that may see it, and words it for that channel.
// What is sent is decided on the way out, by Incident.For.

// route takes the first route that matches. What that leaves open comes from the namespace's annotation, then the defaults.
// If that channel may not see the part, it takes the next that may, or none.
func (p *pass) route(rule *rules.Rule, part *incident.Part) incident.Route {
	var chosen config.Route
	if i := slices.IndexFunc(p.cfg.Routes, func(r config.Route) bool { return r.Match.Match(part.Labels) }); i >= 0 {
		chosen = p.cfg.Routes[i]
	}
	var annotated string
	if namespace := p.s.Namespace(part.Labels["namespace"]); namespace != nil {
		annotated = strings.TrimSpace(namespace.Annotations[p.cfg.ChannelAnnotation])
	}
	channel := cmp.Or(chosen.Channel, annotated, p.cfg.Slack.Channel)
	if !p.maySee(channel, part) {
		channel = p.divert(part, annotated)
	}
	// One spelling, so that the channel has one budget.
	if access.SameChannel(channel, p.cfg.Slack.Channel) {
		channel = p.cfg.Slack.Channel
	}
	return incident.Route{Channel: channel, Mention: chosen.Mention, Runbook: cmp.Or(chosen.Runbook, rule.Runbook), Links: chosen.Links}
}

// maySee gives the benefit of the doubt, since delivery waits until it is certain.
func (p *pass) maySee(channel string, part *incident.Part) bool {
	audience, certain := p.audience(channel)
	return !certain || part.ShownTo(audience)
}

func (p *pass) divert(part *incident.Part, annotated string) string {
	var channels []string
	for _, r := range p.cfg.Routes {
		if r.Match.Match(part.Labels) {
			channels = append(channels, r.Channel)
		}
	}
	for _, channel := range slices.Concat(channels, []string{annotated}, p.fallbacks()) {
		if channel != "" && p.maySee(channel, part) {
			return channel
		}
	}
	return ""
}

// apart adds the namespace to a group that spans namespaces, if the problem may be posted in a confined channel.
// Each namespace then has its own part, which can go to its own channel and be silenced there.
func (p *pass) apart(rule *rules.Rule, problem *detect.Problem, group map[string]string) map[string]string {
	namespace := incident.NamespaceOf(problem.About)
	if len(p.cfg.Access.Channels) == 0 || namespace == "" || group["namespace"] == namespace {
		return group
	}
	alone := incident.Part{Labels: labelsOf(rule, &problem.Signal), About: []kube.Ref{problem.About}}
	split := maps.Collect(maps.All(group))
	split["namespace"] = namespace
	_, wholeActive := p.routes[keyOf(rule, group)]
	_, splitActive := p.routes[keyOf(rule, split)]
	mayBeConfined := func(channel string) bool {
		audience, certain := p.audience(channel)
		if !certain && channel != "" {
			// A doubt, as after a restart, must not end a thread and start others.
			return splitActive || !wholeActive
		}
		return channel == "" || audience != nil
	}
	if mayBeConfined(p.cfg.Slack.Channel) || mayBeConfined(p.route(rule, &alone).Channel) {
		return split
	}
	return group
}

// audienceOf is whom to word a part for. If its channel is in doubt, it names only the part's namespaces, which suits any channel that may see it.
func (p *pass) audienceOf(part *incident.Part) []string {
	audience, certain := p.audience(part.Route.Channel)
	if certain && part.Route.Channel != "" && part.ShownTo(audience) {
		return audience
	}
	own := []string{}
	for _, ref := range part.About {
		if namespace := incident.NamespaceOf(ref); namespace != "" {
			own = append(own, namespace)
		}
	}
	return append([]string{}, report.Distinct(own)...)
}

// withoutForeign hides from a rule's message the fields that can name another namespace.
func withoutForeign(audience []string, s rules.Signal) rules.Signal {
	if access.Foreign(audience, "culprit", s.Culprit) {
		s.Culprit = "something in another namespace"
	}
	for _, user := range []*string{&s.Eviction.Actor, &s.Update.Writer} {
		if access.Foreign(audience, "writer", *user) {
			*user = access.HiddenUser
		}
	}
	return s
}
