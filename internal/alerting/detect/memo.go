package detect

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/recovery"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

const (
	// nodeVisitsPerPass keeps a pass short, so that new problems are seen soon. A diagnosis takes time
	// in proportion to the number of nodes, but for that of a pod on a node, which takes as long as localVisits.
	nodeVisitsPerPass, localVisits = 20_000, 25
	// diagnosisLimit is how long one diagnosis may delay a cluster's alerts.
	diagnosisLimit = 10 * time.Second
	// A report is reused for a time between these two.
	shortestReuse, longestReuse = 3 * time.Second, 5 * time.Minute
)

// memo keeps reports for a while, so that a lasting problem is not diagnosed in every pass.
type memo struct {
	entries map[string]*memoEntry
	// informed holds the latest entries that had read a log. They outlast the gaps of a crash loop.
	informed map[string]*memoEntry
	now      time.Time
	reuse    time.Duration
	// logBudget is for the reports whose log has arrived, so that they take no turn from a new problem.
	budget, logBudget int
	nodes             int
	// alerted counts the pass's first diagnoses for alerts.
	alerted int
}

type memoEntry struct {
	report     *report.Report
	made, used time.Time
	cost       int
	tooSlow    bool
	logs       *kube.LogTracker
	// heldUntil is how long a first report waits for its log.
	heldUntil time.Time
	kin       []kube.Ref
}

// begin drops what is no longer asked for. The more there is to diagnose, the
// longer a report is reused, so that refreshing stays near 1% of a core.
func (m *memo) begin(s *kube.Snapshot) {
	if m.entries == nil {
		m.entries, m.informed = map[string]*memoEntry{}, map[string]*memoEntry{}
	}
	maps.DeleteFunc(m.informed, func(_ string, e *memoEntry) bool { return s.Now.Sub(e.used) > inspect.KubeletForgets })
	visits := 0
	for key, e := range m.entries {
		if e.used.Before(m.now) {
			delete(m.entries, key)
		} else {
			visits += e.cost
		}
	}
	m.now, m.nodes, m.budget, m.logBudget = s.Now, max(1, len(s.Nodes())), nodeVisitsPerPass, nodeVisitsPerPass
	m.alerted, m.reuse = 0, min(max(time.Duration(visits)*5*time.Millisecond, shortestReuse), longestReuse)
}

// cost is that of a diagnosis, in visits of nodes.
func (m *memo) cost(p *Problem) int {
	if p.Signal.Pod.Scheduled && p.Signal.Kind != rules.PodMisplaced {
		return min(m.nodes, localVisits)
	}
	return m.nodes
}

func (m *memo) due(e *memoEntry) bool {
	age := m.now.Sub(e.made)
	return m.budget > 0 && age >= m.reuse && (!e.tooSlow || age >= longestReuse)
}

// Explain diagnoses p for an audience, which names the options; "" is everybody.
// The report has no list of nodes, and is shared: it must not be changed.
func (d *Detector) Explain(ctx context.Context, s *kube.Snapshot, p Problem, audience string, o report.Options) *report.Report {
	return d.explain(ctx, s, &p, audience, o).report
}

func (d *Detector) explain(ctx context.Context, s *kube.Snapshot, p *Problem, audience string, o report.Options) *memoEntry {
	if p.alike == "" {
		return d.diagnose(ctx, s, p, o)
	}
	m, key := &d.memo, p.alike+audience
	e := m.entries[key]
	switch {
	case e != nil && m.logBudget > 0 && e.logs.Arrived():
		m.logBudget -= m.cost(p)
		e = m.replace(key, d.diagnose(ctx, s, p, o))
	case e == nil || m.due(e):
		m.budget -= m.cost(p)
		e = m.replace(key, d.diagnose(ctx, s, p, o))
	}
	e.used = m.now
	if informed := m.informed[key]; informed != nil && informed.report == e.report {
		informed.used = m.now
	}
	return e
}

var errTooSlow = errors.New("its diagnosis took over " + words.Duration(diagnosisLimit))

func (d *Detector) diagnose(ctx context.Context, s *kube.Snapshot, p *Problem, o report.Options) *memoEntry {
	tracker := &kube.LogTracker{}
	o.OmitNodes = true
	if !d.Exhaustive {
		s, tracker = s.WithoutWaiting()
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, diagnosisLimit, errTooSlow)
		defer cancel()
	}
	// An alert gets the answer of explain, which is whole.
	ours := p.Signal.Kind != rules.Alertmanager
	r := d.OnPanic.Report(s.Cluster, p.Object(), func() report.Report {
		r := p.diagnose(ctx, s, o)
		if ours && p.Occurrence == "" && p.Signal.Kind != rules.PodMisplaced && p.Signal.Kind != rules.DrainBlocked {
			change.Add(s, &r, []kube.Ref{p.About}, o)
		}
		return r
	})
	// A check that was stopped has seen only some of the nodes, and may be wrong.
	if ctx.Err() != nil {
		r = recovery.Unexplained(s.Cluster, p.Object(), context.Cause(ctx).Error())
	}
	if ours && p.Object().Kind == kube.KindPod && p.Occurrence == "" && p.Signal.Kind != rules.PodMisplaced {
		report.AddImpact(&r, p.About, p.Impact)
	}
	r.Nodes = nil
	return &memoEntry{report: &r, made: s.Now, cost: d.memo.cost(p), tooSlow: ctx.Err() != nil, logs: tracker}
}
