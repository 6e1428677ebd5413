package incident

import (
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/access"
	"k8sdiag/internal/report"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// MaxAbout bounds the objects that one part names.
const MaxAbout = 1000

// Bounds on what one part remembers of its occurrences.
const (
	maxSeen   = 200
	maxWrites = 50
)

// absorb brings an active part up to date, and reports whether that changed it.
func (p *Part) absorb(fresh Part, now time.Time) bool {
	p.KeepFor = fresh.KeepFor
	if p.Follows {
		fresh.Labels, fresh.Route.Channel = nil, p.Route.Channel
	}
	if p.Follows || p.Terse {
		fresh.Report, fresh.Logs = nil, nil
	}
	if fresh.Occurrence() {
		p.accumulate(fresh, now)
		return true
	}
	if rules.SeverityRank(fresh.Severity) > rules.SeverityRank(p.Severity) {
		p.Raised, p.Route = now, fresh.Route
	}
	changed := p.Received() && p.absorbAlerts(&fresh, now)
	changed = changed || p.Count != fresh.Count || p.Severity != fresh.Severity || p.Muted != fresh.Muted || p.Culprit != fresh.Culprit || !p.Cleared.Equal(fresh.Cleared) ||
		p.Impact != fresh.Impact || !slices.Equal(p.About, fresh.About) || !maps.Equal(p.Labels, fresh.Labels)
	p.Count, p.Severity, p.About, p.Labels = fresh.Count, fresh.Severity, fresh.About, fresh.Labels
	p.Impact = fresh.Impact
	p.Muted, p.Culprit, p.Roots, p.Cleared = fresh.Muted, fresh.Culprit, fresh.Roots, fresh.Cleared
	return p.explain(fresh.Explanation) || changed
}

// explain replaces the part's explanation if e says anything new, and reports whether it did.
// A report is worded with ages, so its sentences would differ in every pass. Its facts do not.
func (p *Part) explain(e Explanation) bool {
	if e.Cause == "" {
		return false
	}
	if e.Code == p.Code && access.Same(e.Audience, p.Audience) && e.RuleMessage == p.RuleMessage && slices.Equal(e.Logs, p.Logs) && p.sameReport(e) {
		p.Object, p.Target = e.Object, e.Target
		return false
	}
	p.Explanation = e
	return true
}

func (p *Part) sameReport(e Explanation) bool {
	if p.Report == nil || e.Report == nil {
		// A part that follows a node's, or is terse, keeps no report.
		return p.Report == e.Report && (e.Cause == p.Cause || e.RuleMessage != "" || p.Received())
	}
	return p.Report == e.Report || report.SameFacts(p.Report, e.Report)
}

func (p *Part) accumulate(fresh Part, now time.Time) {
	p.Count += fresh.Count
	p.Labels = CommonLabels(p.Labels, fresh.Labels)
	if rules.SeverityRank(fresh.Severity) > rules.SeverityRank(p.Severity) {
		p.Severity, p.Raised = fresh.Severity, now
	}
	if p.Labels != nil {
		p.Labels["severity"] = p.Severity
	}
	p.Seen = latest(p.Seen, fresh.Seen, maxSeen)
	if fresh.Lapsed.After(p.Lapsed) {
		p.Lapsed = fresh.Lapsed
	}
	if !slices.Contains(p.About, fresh.About[0]) {
		p.About = latest(p.About, fresh.About, MaxAbout)
	}
	for _, w := range fresh.Writes {
		if !slices.ContainsFunc(p.Writes, func(known silences.Write) bool { return SameWrite(known, w) }) {
			p.Writes = latest(p.Writes, []silences.Write{w}, maxWrites)
		}
	}
	p.explain(fresh.Explanation)
}

// SameWrite reports whether a and b differ only in their time.
func SameWrite(a, b silences.Write) bool {
	return a.Cluster == b.Cluster && a.Kind == b.Kind && a.Name == b.Name && slices.Equal(a.Writers, b.Writers) && slices.Equal(a.Paths, b.Paths)
}

// latest returns a new slice with the last limit items of old and more.
func latest[T any](old, more []T, limit int) []T {
	all := slices.Concat(old, more)
	return all[max(0, len(all)-limit):]
}

// CommonLabels returns the labels on which a and b agree. It changes neither.
func CommonLabels(a, b silences.Labels) silences.Labels {
	common := maps.Clone(a)
	maps.DeleteFunc(common, func(key, value string) bool { return b[key] != value })
	return common
}
