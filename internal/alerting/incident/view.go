package incident

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/text/words"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

const maxAlsoLines = 8

// Alert is the incident as people see it.
func (in *Incident) Alert() notify.Alert {
	lead, peers := in.told(), in.Peers()
	alert := notify.Alert{
		ID: in.ID, Cluster: in.ShownCluster(), Rule: lead.Rule, Severity: in.Severity(),
		Title: in.Title(), Cause: in.cause(), Report: in.report(lead, peers), Logs: lead.Logs,
		CauseIsFinding: lead.causeIsFinding(),
		Since:          in.Since, Resolved: in.Resolved, Note: in.note(lead),
		Labels: lead.Labels, Scope: in.scope(lead, peers),
		Question:      notify.Question{Topic: lead.Kind().Question, Object: lead.Object, Target: lead.Target, Cluster: in.Cluster},
		WhitelistedBy: lead.Whitelisted,
		Mention:       lead.Route.Mention, Runbook: lead.Route.Runbook, Links: slices.Concat(in.links(), lead.Links),
		Message: in.Thread.Message.Ref,
	}
	if lead.Received() && lead.Target == "" {
		alert.Question = notify.Question{}
	}
	for _, p := range in.Own() {
		if p.Signal == rules.NodeNotReady && p.Active() {
			for _, node := range p.About {
				alert.DeadNodes = append(alert.DeadNodes, node.Name)
			}
		}
	}
	if proposal, ok := silences.Propose(lead.Writes); ok {
		alert.Proposal = &proposal
	}
	if !in.Ack.At.Before(in.Opened) && in.Ack.By != "" {
		alert.AckedBy, alert.AckedAt = in.Ack.By, in.Ack.At
	}
	if in.Open() {
		alert.SilencedBy = in.Silence
	} else {
		alert.Outcome = lead.Outcome
	}
	return alert
}

// told is the leading part as the message tells it. The record of an outage has the cause of all its nodes, not of the last one down.
func (in *Incident) told() *Part {
	lead := in.Lead()
	if in.Open() || in.Widest == nil || lead.Signal != rules.NodeNotReady {
		return lead
	}
	whole := *lead
	whole.Explanation = *in.Widest
	return &whole
}

// Peers returns the leading part and those of the same rule, such as the other nodes of one outage.
func (in *Incident) Peers() []*Part {
	lead := in.Lead()
	peers := slices.DeleteFunc(in.Own(), func(p *Part) bool { return p.Rule != lead.Rule || !p.ofNode() })
	if len(peers) == 0 {
		return []*Part{lead}
	}
	return peers
}

// Title names the incident's subject and its state.
func (in *Incident) Title() string {
	if fighters := in.fighters(); fighters != nil {
		return fightTitle(fighters)
	}
	victims := in.Victims()
	if len(victims) > 0 && !ledByVictim(in.Own()) {
		return in.Lead().Title() + Consequence(victims)
	}
	if len(victims) > 1 {
		return VictimsTitle(victims)
	}
	whole := *in.Lead()
	whole.About = nil
	for _, p := range in.Peers() {
		whole.About = append(whole.About, p.About...)
	}
	following := slices.DeleteFunc(slices.Clone(in.Parts), func(p *Part) bool { return !p.Follows || p.Occurrence() })
	if outage := outageAmong(following); outage != "" && in.Open() {
		return whole.Title() + ". " + outage
	}
	return whole.Title()
}

// report is the lead's, with what else the thread is about.
func (in *Incident) report(lead *Part, peers []*Part) diagnose.Report {
	r := diagnose.Report{Summary: in.Title(), Findings: []diagnose.Finding{{Code: lead.Code, Message: lead.Cause, Confidence: diagnose.Confirmed}}}
	if lead.Report != nil {
		r = *lead.Report
		r.Findings = slices.Clone(r.Findings)
	}
	if victims := in.Victims(); len(victims) > 0 {
		// One culprit has one fix.
		r.Summary, r.Fixes = in.Title()+".", OneFix(r, victims)
		r.Sections = slices.Concat([]diagnose.Section{VictimsSection(victims)}, r.Sections)
		for i := range r.Findings {
			r.Findings[i].InSummary = false
		}
		peers = slices.Concat(peers, in.Own())
	}
	peers = slices.Concat(peers, in.fighters())
	var also []string
	for _, p := range in.Parts {
		if slices.Contains(peers, p) || !p.Active() && (!p.Occurrence() || p.Ended.Before(in.Opened)) {
			continue
		}
		also = append(also, p.Line())
		for i, f := range r.Findings {
			if len(also) <= maxAlsoLines && p.Report != nil && p.causeIsFinding() && p.Report.Cause().Message == f.Message {
				r.Findings[i].InEvidence = true
			}
		}
		if p.Report != nil && len(p.Report.Fixes) > 0 && !slices.ContainsFunc(r.Fixes, func(f diagnose.Fix) bool {
			return slices.Equal(f.Commands, p.Report.Fixes[0].Commands)
		}) {
			r.Fixes = slices.Concat(r.Fixes, p.Report.Fixes[:1])
		}
	}
	if len(also) > maxAlsoLines {
		also = append(also[:maxAlsoLines], fmt.Sprintf("and %d more", len(also)-maxAlsoLines))
	}
	if len(also) > 0 {
		r.Sections = slices.Concat(r.Sections, []diagnose.Section{{Title: "Also part of this incident", Lines: also}})
	}
	return r
}

func (in *Incident) note(lead *Part) string {
	switch awaited := in.Awaited(); {
	case !in.Open() && len(awaited) > 0:
		return strings.TrimSpace(lead.Ending + " Alertmanager has not yet resolved " + words.List(awaited, 5) + ".")
	case !in.Open():
		return lead.Ending
	case !in.Stale.IsZero():
		return "This is as of " + in.Stale.UTC().Format(time.DateTime) + " UTC: the cluster has not been followed since."
	case !lead.Cleared.IsZero() && lead.Received():
		return "k8sdiag no longer finds this fault, but Alertmanager has not resolved the alert."
	case !lead.Cleared.IsZero():
		return fmt.Sprintf("The cause no longer seems to be %s. What still fails after %s gets a thread of its own.", lead.Culprit, words.Duration(recovery))
	case in.Thread.Channel != "" && in.Channel() != "":
		return "Posted here because the bot cannot post in " + in.Channel() + "."
	}
	return ""
}

// scope is the narrowest silence for the incident. It names the rules, so that
// silencing a node's disk pressure does not hide its death.
func (in *Incident) scope(lead *Part, peers []*Part) silences.Matchers {
	var ruleIDs []string
	for _, p := range in.Parts {
		if !p.Follows {
			ruleIDs = append(ruleIDs, p.Rule)
		}
	}
	scope := silences.Matchers{anyOf("rule", ruleIDs)}
	if in.shared() {
		scope = victimsScope(in.Own())
	}
	if cluster := in.ShownCluster(); cluster != "" {
		scope = slices.Insert(scope, 0, anyOf("cluster", []string{cluster}))
	}
	if in.shared() {
		return scope
	}
	own := slices.Concat(peers, in.Own())
	for _, key := range slices.Sorted(maps.Keys(lead.Group)) {
		values := make([]string, len(own))
		for i, p := range own {
			values[i] = p.Labels[key]
		}
		scope = append(scope, anyOf(key, values))
	}
	return scope
}

func anyOf(key string, values []string) silences.Matcher {
	slices.Sort(values)
	values = slices.Compact(values)
	if len(values) == 1 {
		return silences.Matcher{Key: key, Op: silences.Equal, Value: values[0]}
	}
	for i, v := range values {
		values[i] = regexp.QuoteMeta(v)
	}
	return silences.Matcher{Key: key, Op: silences.Regexp, Value: strings.Join(values, "|")}
}

// Line is the part's title and cause.
func (p *Part) Line() string { return strings.TrimSpace(p.Title() + ". " + p.cause()) }

// Line is the incident's title and cause.
func (in *Incident) Line() string { return strings.TrimSpace(in.Title() + ". " + in.cause()) }

func (in *Incident) cause() string {
	if victims := in.Victims(); len(victims) > 0 {
		return victimsCause(in.told(), in.Own(), victims)
	}
	return in.told().cause()
}

// causeIsFinding is false where a rule's own message, or a reworded headline, stands in for the first finding.
func (p *Part) causeIsFinding() bool {
	if p.Received() && !p.Alerts.Faulty && p.RuleMessage == "" {
		return true
	}
	return p.Report == nil || p.Cause == p.Report.Headline() && !p.Report.Facts.Reworded
}

func (p *Part) cause() string {
	if p.Signal == rules.Eviction && p.Count > 1 && p.Cause != "" {
		return "The latest: " + p.Cause
	}
	return p.Cause
}
