package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8sdiag/diagnose"
	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

func newPart(rule *rules.Rule, problem detect.Problem, group map[string]string) incident.Part {
	part := incident.Part{
		Key: keyOf(rule, group), Rule: rule.ID, Signal: rule.Signal, Severity: rule.Severity, Quiet: rule.Verdict == rules.Digest,
		Group: group, Labels: labelsOf(rule, &problem.Signal), BecauseOf: problem.BecauseOf,
		About: []kube.Ref{problem.About}, Count: 1, Since: problem.Since, KeepFor: rule.KeepFor,
		Explanation: incident.Explanation{Code: diagnose.Code(problem.Signal.Cause), Target: problem.Target},
	}
	part.Topic = topicOf(&part)
	return part
}

func keyOf(rule *rules.Rule, group map[string]string) string {
	var key strings.Builder
	key.WriteString(rule.ID)
	for _, name := range slices.Sorted(maps.Keys(group)) {
		fmt.Fprintf(&key, " %s=%q", name, group[name])
	}
	return key.String()
}

// topicOf lets all that is wrong with one workload, or with one node, share a thread.
// Update noise never does: silencing it must not hide an outage.
func topicOf(part *incident.Part) string {
	workload, node := part.Group["workload"], part.Group["node"]
	switch {
	case part.Signal == rules.NodeUpdate || part.Signal == rules.ObjectUpdate:
	case len(part.Group) == 2 && workload != "" && part.Group["namespace"] != "":
		return "workload " + part.Group["namespace"] + "/" + workload
	case len(part.Group) == 1 && node != "":
		return "node " + node
	}
	return part.Key
}

var signalLabels = map[string]func(*rules.Signal) string{
	"cluster":   func(s *rules.Signal) string { return s.Cluster },
	"namespace": func(s *rules.Signal) string { return s.Namespace },
	"workload":  func(s *rules.Signal) string { return s.Workload },
	"node":      func(s *rules.Signal) string { return s.NodeName },
	"zone":      func(s *rules.Signal) string { return s.Node.Zone },
	"kind":      func(s *rules.Signal) string { return s.ObjectKind },
	"name":      func(s *rules.Signal) string { return s.Name },
	"writer":    func(s *rules.Signal) string { return s.Update.Writer },
	"cause":     func(s *rules.Signal) string { return s.Cause },
}

func labelsOf(rule *rules.Rule, s *rules.Signal) silences.Labels {
	labels := silences.Labels{"rule": rule.ID, "severity": rule.Severity}
	for key, of := range signalLabels {
		if value := of(s); value != "" {
			labels[key] = value
		}
	}
	for key, value := range s.Labels {
		labels[silences.LabelPrefix+key] = value
	}
	return labels
}

// narrowLabels drops the labels that another member does not share.
func narrowLabels(labels silences.Labels, s *rules.Signal) {
	maps.DeleteFunc(labels, func(key, value string) bool {
		if own, ok := strings.CutPrefix(key, silences.LabelPrefix); ok {
			return s.Labels[own] != value
		}
		of := signalLabels[key]
		return of != nil && of(s) != value
	})
}

// route takes the first route that matches. What that leaves open comes from the namespace's annotation, then the defaults.
func (p *pass) route(rule *rules.Rule, labels silences.Labels) incident.Route {
	var chosen config.Route
	if i := slices.IndexFunc(p.cfg.Routes, func(r config.Route) bool { return r.Match.Match(labels) }); i >= 0 {
		chosen = p.cfg.Routes[i]
	}
	var annotated string
	if namespace := p.s.Namespace(labels["namespace"]); namespace != nil {
		annotated = strings.TrimSpace(namespace.Annotations[p.cfg.ChannelAnnotation])
	}
	channel := cmp.Or(chosen.Channel, annotated, p.cfg.Slack.Channel)
	// One spelling, so that the channel has one budget.
	if access.SameChannel(channel, p.cfg.Slack.Channel) {
		channel = p.cfg.Slack.Channel
	}
	return incident.Route{Channel: channel, Mention: chosen.Mention, Runbook: cmp.Or(chosen.Runbook, rule.Runbook)}
}

// message is the rule's own wording, or empty.
func (p *pass) message(rule *rules.Rule, problem detect.Problem) string {
	text, err := rule.Render(problem.Signal)
	if err != nil {
		p.ruleFailed(err, problem)
	}
	return text
}

// explain diagnoses a problem for those who read the part's channel.
func (p *pass) explain(part *incident.Part, problem detect.Problem, message string) incident.Explanation {
	options, audience := p.options(), ""
	if patterns := p.cfg.Access.Audience(part.Route.Channel); patterns != nil {
		// A namespace whose alerts are routed to a channel is no secret there.
		patterns = append(slices.Clone(patterns), problem.Signal.Namespace)
		options.Visible, audience = access.Visible(patterns), fmt.Sprint(patterns)
	}
	d := p.detector.Explain(p.s, problem, audience, options)
	return incident.Explanation{
		Code: d.Report.Cause().Code, Cause: cmp.Or(message, causeOf(part.Signal, d.Report)), Target: problem.Target,
		Report: d.Report, Gist: d.Gist + detect.Steady(message),
	}
}

// causeOf words the cause for the channel message, which shows nothing else of the report, so its confidence goes with it.
func causeOf(signal string, r *diagnose.Report) string {
	cause := r.Cause()
	text := cause.Message
	// A pending pod's summary also tells which node the cause is about, and that there are more.
	if _, rest, ok := strings.Cut(r.Summary, ": "); ok && signal == rules.PodPending && strings.Contains(rest, text) {
		text = rest
	}
	if word, _, _ := strings.Cut(text, " "); slices.Contains([]string{"none", "on", "the", "it", "its", "a", "no"}, word) {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if text = strings.TrimSuffix(text, ".") + "."; cause.Confidence == diagnose.Inferred {
		text += " (Inferred, not confirmed.)"
	}
	return text
}
