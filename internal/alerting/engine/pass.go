package engine

import (
	"sync"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/detect"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/report"
	"k8sdiag/internal/state/inbox"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

// pass is one look at the cluster. It gathers parts without the book's lock, and then applies them at once.
type pass struct {
	*Engine
	s       *kube.Snapshot
	cfg     *config.Config
	synced  bool
	entries []silences.Entry
	// routes holds the routes of the active parts, which keep theirs until they end or their severity rises.
	routes    map[string]routed
	inForce   silences.Set
	audience  access.Survey
	fallbacks func() []string

	fired []incident.Part
	// outageMessages holds the rules' own messages for nodes that are down, and outages their explanations, by key.
	outageMessages map[string]message
	outages        map[string]incident.Explanation
	// evicted holds the workloads of open evictions, and recounted how they stand now, by key.
	evicted   map[string]kube.Ref
	recounted map[string]report.Impact
	// held are the conditions that may be there, though no rule fired on them; benign those that a rule dismissed.
	held     map[condition]bool
	benign   map[condition]string
	blind    map[string]bool
	stale    time.Time
	next     time.Time
	verdicts map[verdictOn]bool

	// These go by the IDs of Alertmanager's alerts; hostChannels goes by the keys of the parts that are told in our own threads.
	alerts                      map[string]inbox.Alert
	bound                       map[string]binding
	heldAlerts, dismissedAlerts map[string]bool
	hostChannels                map[string]string
	// masked counts the logs that were masked for crashLogLines.
	masked int
}

type routed struct {
	route    incident.Route
	severity string
}

type condition struct {
	signal string
	about  kube.Ref
}

func (e *Engine) newPass(s *kube.Snapshot, cfg *config.Config, synced bool) *pass {
	p := &pass{
		Engine: e, s: s, cfg: cfg, synced: synced, entries: e.Ledger.Entries(),
		inForce: e.Ledger.Silences(), audience: e.Channels.Survey(cfg.Access), fallbacks: sync.OnceValue(cfg.Fallbacks),
		routes: map[string]routed{}, outageMessages: map[string]message{},
		evicted: map[string]kube.Ref{}, recounted: map[string]report.Impact{},
		held: map[condition]bool{}, benign: map[condition]string{}, verdicts: map[verdictOn]bool{},
		alerts: map[string]inbox.Alert{}, bound: map[string]binding{}, heldAlerts: map[string]bool{}, dismissedAlerts: map[string]bool{}, hostChannels: map[string]string{},
	}
	e.Book.Edit(func(tx *incident.Tx) {
		for _, in := range tx.Incidents {
			for _, part := range in.Parts {
				if in.Cluster != e.Cluster {
					break
				}
				if part.Received() {
					p.recallAlerts(part)
				} else {
					p.recall(part)
				}
				if part.Active() && !part.Follows {
					p.routes[part.Key] = routed{part.Route, part.Severity}
				}
			}
		}
	})
	e.recalled = true
	return p
}

func (p *pass) options() diagnose.Options {
	return diagnose.Options{HideValues: p.cfg.HideValues, Context: p.Context}
}

// again asks for another pass no later than at.
func (p *pass) again(at time.Time) {
	if !at.IsZero() && (p.next.IsZero() || at.Before(p.next)) {
		p.next = at
	}
}

// classify returns the rule that decides, or nil, and the verdict as the metrics name it.
func (p *pass) classify(problem detect.Problem) (*rules.Rule, string) {
	decision := p.cfg.Rules.Classify(problem.Signal)
	for _, err := range decision.Errors {
		p.ruleFailed(err, problem)
	}
	switch {
	case decision.Rule != nil:
		return decision.Rule, string(decision.Rule.Verdict)
	case len(decision.Errors) > 0:
		return nil, verdictError
	}
	return nil, verdictNone
}

// countVerdict counts a verdict once for as long as it lasts.
func (p *pass) countVerdict(signal, target, verdict string) {
	on := verdictOn{signal, target, verdict}
	if p.verdicts[on] = true; !p.counted[on] {
		p.Metrics.Signals.WithLabelValues(p.Cluster, signal, verdict).Inc()
	}
}

const (
	verdictError       = "error"
	verdictNone        = "none"
	verdictWhitelisted = "whitelisted"
)

func (p *pass) timing() incident.Timing {
	return incident.Timing{GroupWait: p.cfg.GroupWait, ReopenWithin: p.cfg.ReopenWithin}
}

func (p *pass) apply(tx *incident.Tx) {
	tracker := tx.Track(p.Cluster, p.timing(), p.s.Now)
	for _, part := range p.fired {
		tracker.Fire(part)
	}
	// Muting comes before the end, and under the same lock as the opening, so that delivery never sees a silenced incident without its silence.
	p.applyDecisions(tx, tracker.Live())
	p.again(tracker.Finish(p))
	for key, explanation := range p.outages {
		tracker.Explain(key, explanation)
	}
	for key, impact := range p.recounted {
		tracker.Recount(key, impact)
	}
	if p.synced && p.stale.IsZero() {
		p.feed.noteProgress(tx, p.Cluster, p.s.Now)
	}

	for _, in := range tracker.Opened {
		lead := in.Lead()
		p.Metrics.IncidentsOpened.WithLabelValues(p.Cluster, lead.Rule).Inc()
		p.Log.Info("incident opened", "incident", in.ID, "rule", lead.Rule, "title", in.Title(), "digestOnly", in.Quiet)
	}
	open := map[string]int{}
	for _, in := range tracker.Live() {
		if in.Open() && !in.Quiet {
			open[in.Severity()]++
		}
	}
	for _, severity := range []string{rules.Critical, rules.Warning, rules.Info} {
		p.Metrics.IncidentsOpen.WithLabelValues(p.Cluster, severity).Set(float64(open[severity]))
	}
}
