package engine

import (
	"errors"
	"strings"

	"k8sdiag/internal/alerting/detect"
	"k8sdiag/rules"
)

// ruleFailed announces each rule's failure once, until the rules are loaded again.
func (p *pass) ruleFailed(err error, problem detect.Problem) {
	p.Metrics.RuleErrors.WithLabelValues(p.Cluster).Inc()
	failure, ok := errors.AsType[*rules.Error](err)
	if !ok || p.failedRules[failure.Rule] {
		return
	}
	p.failedRules[failure.Rule] = true
	p.Log.Error("a rule failed", "rule", failure.Rule, "object", problem.Target, "error", failure.Err)
	p.Announce("Rule " + failure.Rule + " fails at run time: " + failure.Err.Error() +
		"\nUntil it is mended, the rules after it decide, and nothing that it fails on counts as benign.")
}

// panicked counts every panic. It logs few, since the same one returns with each pass.
func (e *Engine) panicked(err error) {
	e.Metrics.DiagnosisPanics.WithLabelValues(e.Cluster).Inc()
	e.panicLog.Do(func() { e.Log.Error("a diagnosis failed", "cluster", e.Cluster, "error", err) })
}

// detectionFailed announces, once, the signals that a bug keeps from being found. Otherwise the quiet would pass for health.
func (p *pass) detectionFailed(signals []string) {
	var fresh []string
	for _, signal := range signals {
		if !p.failedSignals[signal] {
			p.failedSignals[signal], fresh = true, append(fresh, signal)
		}
	}
	if len(fresh) > 0 {
		p.Announce(strings.TrimSpace("Cluster "+p.Cluster) + ": k8sdiag hit a bug while looking for " + strings.Join(fresh, ", ") +
			". While that lasts, it neither finds nor resolves such problems. Its log has the details.")
	}
}
