package detect

import (
	"context"
	"slices"
	"time"

	"k8sdiag/internal/cluster/logs"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const (
	// logWait is how long a new problem waits for its log. After that its alert goes out without.
	logWait = 3 * time.Second
	// manyLogs is how many logs an answer asks for before replicas with one status share a diagnosis.
	manyLogs = 200
)

// replace stores a fresh entry. If that lacks a log, it gets the earlier report, so that a cause does not flicker at each restart.
func (m *memo) replace(key string, fresh *memoEntry) *memoEntry {
	old, informed := m.entries[key], m.informed[key]
	m.entries[key] = fresh
	awaited, read := fresh.logs.Gave(logs.Awaited) > 0, fresh.logs.Gave(logs.Read)
	switch {
	case awaited && (old == nil || harmless(old.report.Cause().Code)):
		fresh.heldUntil = m.now.Add(logWait)
	case awaited:
		fresh.heldUntil = old.heldUntil
	}
	switch {
	case informed != nil && read < informed.logs.Gave(logs.Read) && fresh.logs.Gave(logs.Awaited, logs.Failed, logs.Absent) > 0 &&
		fresh.report.Cause().Code == informed.report.Cause().Code:
		fresh.report = informed.report
	case awaited && old != nil && fresh.report.Cause().Code == old.report.Cause().Code:
		fresh.report = old.report
	case read > 0:
		m.informed[key] = fresh
	}
	return fresh
}

// askForLogs has the logs of all problems fetched side by side, before their diagnoses wait for one after another.
// The first of each set of replicas comes first. It keeps the reports that need no log, or have theirs already.
func (d *Detector) askForLogs(ctx context.Context, s *kube.Snapshot, o report.Options, problems []Problem) {
	var waiting []*Problem
	for _, further := range []bool{false, true} {
		for i := range problems {
			p := &problems[i]
			if p.replicas == "" || p.Undecided || further != (p.alike != p.replicas) || ctx.Err() != nil {
				continue
			}
			if further && len(waiting) >= manyLogs {
				p.alike = p.replicas
			}
			if d.memo.entries[p.alike] != nil {
				continue
			}
			view, tracker := s.WithoutWaiting()
			if d.explain(ctx, view, p, "", o); tracker.Gave(logs.Awaited) > 0 {
				waiting = append(waiting, p)
			}
		}
	}
	for _, p := range waiting {
		d.memo.entries[p.alike] = d.diagnose(ctx, s, p, o)
	}
}

// shareLogs gives a replica whose log was not read the cause of one with the same status whose log was.
// Otherwise it would pass for one that fails differently.
func (d *Detector) shareLogs(problems []Problem) {
	lacksLog := func(p *Problem) bool {
		return slices.ContainsFunc(d.memo.entries[p.alike].report.Facts.Gaps, func(g report.Gap) bool { return g.Source == report.SourceLogs })
	}
	read, unread := map[string]*Problem{}, []*Problem(nil)
	for i := range problems {
		switch p := &problems[i]; {
		case p.replicas == "" || p.Undecided || p.Unexplained || d.memo.entries[p.alike] == nil:
		case lacksLog(p):
			unread = append(unread, &problems[i])
		case read[p.replicas] == nil:
			read[p.replicas] = &problems[i]
		}
	}
	for _, p := range unread {
		if other := read[p.replicas]; other != nil && other.Signal.Cause == p.Signal.Cause && p.Signal.Detail == "" {
			p.alike, p.diagnose = other.alike, other.diagnose
			p.Culprit, p.Roots, p.Signal.Culprit = other.Culprit, other.Roots, other.Signal.Culprit
			p.setCause(d.memo.entries[p.alike].report.Cause())
		}
	}
}
