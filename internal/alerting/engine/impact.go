package engine

import (
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// recall takes from a part what the detector cannot see in the cluster. It runs under the book's lock.
func (p *pass) recall(part *incident.Part) {
	switch {
	case len(part.About) != 1:
	case part.Code == report.CodeJobFailed && part.About[0].Kind == kube.KindJob && !p.recalled:
		p.detector.RecallFailedJob(part.About[0], part.Since, part.After, !part.Quiet && !part.Muted)
	case part.Signal == rules.Eviction && part.Active() && !part.Quiet:
		p.evicted[part.Key] = part.About[0]
	}
}

// heard reports whether a signal would reach a channel.
func (p *pass) heard(s rules.Signal) bool {
	rule := p.cfg.Rules.Classify(s).Rule
	return rule != nil && rule.Verdict == rules.Alert && p.inForce.Muting(p.s.Now, labelsOf(rule, &s)) == nil
}

// urgency is the severity with which a signal would reach a channel, as far as that shows before its cause is known.
func (p *pass) urgency(s rules.Signal) int {
	if rule := p.cfg.Rules.Classify(s).Rule; rule != nil && rule.Verdict == rules.Alert {
		return rules.SeverityRank(rule.SeverityOf(s))
	}
	return -1
}

// recountEvicted keeps the titles of evictions true while their workloads recover.
func (p *pass) recountEvicted() {
	for key, workload := range p.evicted {
		p.recounted[key] = p.detector.Impact(p.s, workload)
	}
}
