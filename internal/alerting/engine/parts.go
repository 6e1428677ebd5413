package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/signals"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

func newPart(rule *rules.Rule, problem detect.Problem, group map[string]string) incident.Part {
	part := incident.Part{
		Key: keyOf(rule, group), Rule: rule.ID, Signal: rule.Signal, Severity: rule.SeverityOf(problem.Signal), Quiet: rule.Verdict == rules.Digest,
		Group: group, Labels: labelsOf(rule, &problem.Signal), BecauseOf: problem.BecauseOf, Culprit: problem.Culprit, Roots: problem.Roots,
		About: []kube.Ref{problem.About}, Count: 1, Since: problem.Since, KeepFor: rule.KeepFor, Impact: problem.Impact, After: problem.After,
		Explanation: incident.Explanation{Code: diagnose.Code(problem.Signal.Cause), Object: problem.Object(), Target: problem.Target},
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

// topicOf is equal for parts about one workload or one node, which share a thread if they are one problem.
// Update noise never does: silencing it must not hide an outage.
func topicOf(part *incident.Part) string {
	workload, node := part.Group["workload"], part.Group["node"]
	switch {
	case part.Kind().Occurrence == signals.Write:
	case len(part.Group) == 2 && workload != "" && part.Group["namespace"] != "":
		return "workload " + part.Group["namespace"] + "/" + workload
	case len(part.Group) == 1 && node != "":
		return "node " + node
	}
	return part.Key
}

func labelsOf(rule *rules.Rule, s *rules.Signal) silences.Labels {
	labels := silences.Labels(s.MatchLabels())
	labels["rule"], labels["severity"] = rule.ID, rule.SeverityOf(*s)
	for key, value := range s.Labels {
		labels[silences.LabelPrefix+key] = value
	}
	return labels
}

// message is a rule's own wording, and empty if it has none.
type message struct {
	text string
	// steady is the text at the age in whole minutes, so that an age in it does not change it in every pass.
	steady string
}

func (p *pass) message(rule *rules.Rule, problem detect.Problem) (m message) {
	var err error
	if m.text, err = rule.Render(problem.Signal); err != nil {
		p.ruleFailed(err, problem)
	}
	problem.Signal.Age = problem.Signal.Age.Truncate(time.Minute)
	m.steady, _ = rule.Render(problem.Signal) // only compared, never shown
	return m
}

// explain diagnoses a problem for those who read the part's channel.
func (p *pass) explain(ctx context.Context, part *incident.Part, problem detect.Problem, m message) incident.Explanation {
	options, audience, name := p.options(), p.audienceOf(part), ""
	if audience != nil {
		options.Visible, name = access.Visible(audience), fmt.Sprint(audience)
		if rule := p.cfg.Rules.Rule(part.Rule); rule != nil && m.text != "" {
			hidden := problem
			hidden.Signal = withoutForeign(audience, problem.Signal)
			m = p.message(rule, hidden)
		}
	}
	r := p.detector.Explain(ctx, p.s, problem, name, options)
	return incident.Explanation{
		Code: r.Cause().Code, Cause: cmp.Or(m.text, r.Headline()), RuleMessage: m.steady,
		Object: problem.Object(), Target: problem.Target, Report: r, Audience: audience,
	}
}
