// Package detect turns a snapshot into signals: the conditions that hold now,
// and the evictions and writes that have happened. It diagnoses them, since
// rules match on the cause, and decides nothing itself.
package detect

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8sdiag/internal/checks/impact"
	"k8sdiag/internal/recovery"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// Problem is a signal, and what is needed to explain it.
type Problem struct {
	Signal rules.Signal
	// About is the top-level workload, the node or the object.
	About kube.Ref
	Since time.Time
	// BecauseOf is the node whose trouble caused it, if any.
	BecauseOf string
	// Culprit is what it may share with other problems, and Roots the workloads whose own trouble would explain that.
	Culprit report.Culprit
	Roots   []kube.Ref
	// Impact is how its workload stands.
	Impact report.Impact
	// After is, for a failed Job that is not the first of its namespace, when that one failed.
	After time.Time
	// Target is how a person would name it in a question.
	Target string
	// Rival is the writer whose change a write undid.
	Rival string
	// Occurrence identifies something that happened once, and is empty for a condition.
	Occurrence string
	// Undecided problems have not been diagnosed. They keep an incident open, and open none.
	Undecided bool
	// Unexplained problems keep every incident about them open, since their diagnosis failed.
	Unexplained bool
	// Evident problems have failed already, and are not just taking their time.
	Evident bool
	// Crashed is the container whose last run is worth reading.
	Crashed string

	// harmless is set if the diagnosis found nothing wrong.
	harmless bool
	// cutOff is set for a Service that is called, and leads nowhere.
	cutOff bool
	// alike is equal for problems that one diagnosis serves, such as replicas.
	alike string
	// replicas is equal for the pods on nodes that share a spec and a status. The first has it for its alike.
	replicas string
	diagnose check
}

type check func(context.Context, *kube.Snapshot, report.Options) report.Report

// Object is what shows the problem: for a pod's signal the pod, where About is its workload.
func (p Problem) Object() kube.Ref {
	return kube.Ref{Kind: kube.Kind(p.Signal.ObjectKind), Namespace: p.Signal.Namespace, Name: p.Signal.Name}
}

func (p *Problem) setCause(f report.Finding) {
	p.Signal.Cause, p.Signal.Detail, p.Signal.Confidence = string(f.Code), string(f.Detail), string(f.Confidence)
}

// Pass is what one look at a snapshot found.
type Pass struct {
	// Problems has those of nodes first.
	Problems []Problem
	// Blind holds the signals that could not be looked for. Failed lists those for which a bug is the reason.
	Blind  map[string]bool
	Failed []string
	// Unfinished is set if diagnoses were put off, to keep the pass short.
	Unfinished bool
}

// Detector finds conditions. It remembers diagnoses between passes, and serves one goroutine.
type Detector struct {
	// Exhaustive diagnoses every problem at once, however young, many or slow.
	Exhaustive bool
	// Only, if set, picks the problems to diagnose and return.
	Only func(Problem) bool
	// Heard, if set, tells whether a signal would reach people. A failed Job that would not stands for no other.
	Heard func(rules.Signal) bool
	// Urgency, if set, ranks a signal that has no cause yet. The highest are diagnosed first.
	Urgency func(rules.Signal) int
	OnPanic recovery.Handler

	memo    memo
	results []findResult
	// found is how many problems the last pass had.
	found      int
	crashSince map[string]time.Time
	census     impact.Census
	absences   map[string]absence
	failedJobs failedJobs
	// brokenSince is when each fault of a Service, an Ingress or an address was first seen.
	brokenSince map[brokenPath]time.Time
	// stoppedSince is when each part of the control plane was first found to have stopped.
	stoppedSince map[kube.Ref]time.Time
	// abandonedSince is when each webhook configuration was first seen without a backend.
	abandonedSince map[kube.Ref]time.Time
}

// Conditions looks for all that is wrong now. A problem is not diagnosed before
// wait says that some rule could fire on it. If ctx ends, the result is incomplete.
func (d *Detector) Conditions(ctx context.Context, s *kube.Snapshot, o report.Options, wait func(signal string) time.Duration) Pass {
	d.census.Begin(s)
	found, failed := d.find(ctx, s, o)
	pass := Pass{Blind: blindSpots(s, failed), Failed: failed}

	found = slices.DeleteFunc(found, func(p Problem) bool { return pass.Blind[p.Signal.Kind] || d.Only != nil && !d.Only(p) })
	d.memo.begin(s)
	if d.Exhaustive {
		d.askForLogs(ctx, s, o, found)
	}
	var unknown []*Problem
	for i := range found {
		p := &found[i]
		p.Signal.Cluster, p.Signal.Age = s.Cluster, max(0, s.Now.Sub(p.Since))
		if p.Undecided = p.Undecided || !d.Exhaustive && p.Signal.Cause == "" && p.Signal.Age < wait(p.Signal.Kind); p.Undecided {
			continue
		}
		if d.Assess(s, p); p.Signal.Cause == "" {
			unknown = append(unknown, p)
		}
	}
	pass.Unfinished = d.findCauses(ctx, s, o, unknown)
	pass.Problems = slices.DeleteFunc(found, func(p Problem) bool { return p.harmless })
	d.shareLogs(pass.Problems)
	return pass
}

// findCauses diagnoses as many of the problems as a pass affords, and reports whether some are left.
func (d *Detector) findCauses(ctx context.Context, s *kube.Snapshot, o report.Options, problems []*Problem) (unfinished bool) {
	var turns map[string]bool
	if !d.Exhaustive {
		turns = d.grantTurns(problems)
	}
	sampled, sizes := shapes{}, sync.OnceValue(func() nodeSizes { return sizesOf(s.Nodes()) })
	for _, p := range problems {
		granted, asked := turns[p.alike]
		if ctx.Err() != nil || asked && !granted {
			p.Undecided, unfinished = true, true
			continue
		}
		key := ""
		if d.Exhaustive && d.memo.entries[p.alike] == nil {
			key = shapeOf(s, sizes(), p)
		}
		e := sampled.sample(key, func() *memoEntry { return d.explain(ctx, s, p, "", o) })
		r := e.report
		// In a gap of a crash loop, the pod looks as if it were only starting.
		p.harmless, p.Undecided = harmless(r.Cause().Code) && p.Crashed == "", harmless(r.Cause().Code) || s.Now.Before(e.heldUntil)
		p.setCause(r.Cause())
		p.blame(s, r.Facts)
		p.Signal.Pod.ReleaseFailed = p.releaseFailed(r)
		p.Signal.Pod.HelpOnWay, p.Unexplained = r.Progress != "", r.Facts.Unexplained
	}
	return unfinished
}

func harmless(code report.Code) bool {
	return code == report.CodeHealthy || code == report.CodeAsIntended
}

func target(ref kube.Ref) string {
	if ref.Namespace == "" {
		return ref.Name
	}
	return ref.Namespace + "/" + ref.Name
}

// kindTarget is how `workload` and `reconcile` name an object.
func kindTarget(ref kube.Ref) string {
	return target(kube.Ref{Namespace: ref.Namespace, Name: string(ref.Kind) + "/" + ref.Name})
}
