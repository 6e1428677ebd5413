package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/duration"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// group is the problems on which one rule fired, and that share a key. The first leads.
type group struct {
	rule  *rules.Rule
	first *detect.Problem
	// others has the first problem of each further cause.
	others []*detect.Problem
	part   incident.Part
}

// maxOtherCauses bounds the further causes that one part explains.
const maxOtherCauses = 3

func (p *pass) wait(signal string) time.Duration {
	if wait, ok := p.waits[signal]; ok {
		return wait
	}
	return duration.Longest
}

func (p *pass) findConditions(ctx context.Context, unreachable error) {
	var problems []detect.Problem
	if p.stale = detect.StaleSince(p.s, p.Started); !p.stale.IsZero() {
		lost := detect.Unreachable(p.s, p.stale, unreachable)
		// A large cluster takes a while to read, and that is no fault.
		lost.Undecided = !p.synced && unreachable == nil
		problems = append(problems, lost)
	}
	if p.synced {
		p.detector.Heard, p.detector.Urgency = p.heard, p.urgency
		found := p.detector.Conditions(ctx, p.s, p.options(), p.wait)
		p.recountEvicted()
		problems, p.blind = slices.Insert(found.Problems, 0, problems...), found.Blind
		p.detectionFailed(found.Failed)
		if found.Unfinished {
			p.again(p.s.Now.Add(busyPass / 5))
		}
	}

	var groups []*group
	byKey := map[string]*group{}
	for i := range problems {
		problem := &problems[i]
		rule := p.decide(problem)
		if rule == nil {
			continue
		}
		labels := p.apart(rule, problem, rule.Labels(problem.Signal))
		key := keyOf(rule, labels)
		g := byKey[key]
		if g == nil {
			g = &group{rule: rule, first: problem, part: newPart(rule, *problem, labels)}
			byKey[key], groups = g, append(groups, g)
			continue
		}
		g.add(problem)
	}
	p.fired = slices.Grow(p.fired, len(groups))
	for _, g := range groups {
		p.fired = append(p.fired, p.complete(ctx, g))
	}
	p.forgetCrashLogs()
}

// decide returns the rule that fires on a condition now, or nil.
func (p *pass) decide(problem *detect.Problem) *rules.Rule {
	signal := problem.Signal
	this := condition{signal.Kind, problem.About}
	if problem.Undecided {
		p.held[this] = true
		if due := problem.Since.Add(p.wait(signal.Kind)); due.After(p.s.Now) {
			p.again(due)
		}
		return nil
	}
	if problem.Unexplained {
		p.held[this] = true
	}
	rule, verdict := p.classify(*problem)
	p.countVerdict(signal.Kind, problem.Target, verdict)
	switch {
	case verdict == verdictError:
		p.held[this] = true
	case rule == nil:
		p.benign[this] = ""
	case rule.Verdict == rules.Benign:
		p.benign[this] = rule.ID
	case !rule.Due(signal):
		p.held[this] = true
		p.again(problem.Since.Add(rule.Wait(signal)))
	default:
		return rule
	}
	return nil
}

func (g *group) add(problem *detect.Problem) {
	g.part.Count++
	labels := labelsOf(g.rule, &problem.Signal)
	maps.DeleteFunc(g.part.Labels, func(key, value string) bool { return labels[key] != value })
	if severity := labels["severity"]; rules.SeverityRank(severity) > rules.SeverityRank(g.part.Severity) {
		g.part.Severity = severity
	}
	g.part.Labels["severity"] = g.part.Severity
	if len(g.part.About) < incident.MaxAbout && !slices.Contains(g.part.About, problem.About) {
		g.part.About = append(g.part.About, problem.About)
	}
	sameCause := func(other *detect.Problem) bool {
		return other.Signal.Cause == problem.Signal.Cause && other.Signal.Detail == problem.Signal.Detail
	}
	if len(g.others) < maxOtherCauses && !sameCause(g.first) && !slices.ContainsFunc(g.others, sameCause) {
		g.others = append(g.others, problem)
	}
	// A node is blamed only if it caused every member.
	if problem.BecauseOf == "" {
		g.part.BecauseOf = ""
	}
	if problem.Culprit != g.part.Culprit {
		g.part.Culprit, g.part.Roots = report.Culprit{}, nil
	}
}

// aim routes a part and applies the silences to it. It reports whether the part was active before.
func (p *pass) aim(rule *rules.Rule, part *incident.Part) (active bool) {
	was, active := p.routes[part.Key]
	if part.Route = was.route; !active || rules.SeverityRank(part.Severity) > rules.SeverityRank(was.severity) {
		part.Route = p.route(rule, part)
	}
	part.Muted = p.inForce.Muting(p.s.Now, part.Labels) != nil
	return active
}

func (p *pass) complete(ctx context.Context, g *group) incident.Part {
	part := g.part
	active := p.aim(g.rule, &part)
	switch {
	case part.Signal == rules.NodeNotReady:
		// Which nodes failed together is known only once the parts have found their threads.
		p.outageMessages[part.Key] = p.message(g.rule, *g.first)
	case part.Signal == rules.ClusterUnreachable && active:
		// The error's text changes from try to try; the first one stays for as long as it lasts.
	default:
		part.Explanation = p.explain(ctx, &part, *g.first, p.message(g.rule, *g.first))
		if part.Report.Facts.Culprit == (report.Culprit{}) {
			// The channel may not learn of it.
			part.Culprit, part.Roots = report.Culprit{}, nil
		}
		for _, other := range g.others {
			part.Report = withOtherCause(part.Report, other.Object(), p.explain(ctx, &part, *other, message{}).Report)
		}
		part.Logs = p.crashLines(ctx, part.Key, *g.first)
	}
	return part
}

// withOtherCause returns a copy of r that also has the cause and the first fix of a member that fails differently.
func withOtherCause(r *report.Report, member kube.Ref, other *report.Report) *report.Report {
	both, cause := *r, other.Published().Cause()
	aged := slices.Contains(other.Facts.WithAge, cause.Message)
	cause.Message = member.String() + " fails differently. " + other.Headline()
	both.Findings = append(slices.Clip(r.Findings), cause)
	if aged {
		both.Facts.WithAge = append(slices.Clip(r.Facts.WithAge), cause.Message)
	}
	if len(other.Fixes) > 0 {
		fix := other.Fixes[0]
		fix.Description = "For " + member.Name + ": " + fix.Description
		both.Fixes = append(slices.Clip(r.Fixes), fix)
	}
	return &both
}
