package detect

import (
	"context"
	"slices"
	"time"

	"k8sdiag/internal/report"
	"k8sdiag/internal/signals"
	"k8sdiag/kube"
)

// finder looks for conditions of some kinds.
type finder struct {
	find    func(context.Context, search) []Problem
	signals []string
	// walks marks a finder that has no index to go by. On a large cluster it runs less often.
	walks bool
}

// finders has those of nodes first, so that what a node causes can join its incident.
var finders = []finder{
	{find: nodeProblems, signals: []string{signals.NodeNotReady, signals.NodeFlapping, signals.NodePressure, signals.NodeUnfit}},
	{find: stoppedControlPlane, signals: []string{signals.ControlPlaneStopped}, walks: true},
	{find: exhaustedQuotas, signals: []string{signals.QuotaExhausted}, walks: true},
	{find: podProblems, signals: []string{signals.PodPending, signals.PodCrashing, signals.PodUnready}},
	{find: blockedDrains, signals: []string{signals.DrainBlocked}, walks: true},
	{find: evictionLoops, signals: []string{signals.EvictionLoop}, walks: true},
	{find: stuckWorkloads, signals: []string{signals.WorkloadProblem}, walks: true},
	{find: brokenPaths, signals: []string{signals.ServiceBroken, signals.IngressBroken, signals.WrongAddress}, walks: true},
	{find: abandonedWebhooks, signals: []string{signals.WebhookDown}, walks: true},
	{find: stuckDeletions, signals: []string{signals.DeletionStuck}, walks: true},
	{find: troubledAutoscalers, signals: []string{signals.Autoscaler}, walks: true},
	{find: misplacedPods, signals: []string{signals.PodMisplaced}, walks: true},
}

// search is what a finder works with.
type search struct {
	*Detector
	snapshot *kube.Snapshot
	options  report.Options
	losses   losses
	// spare is an empty list with room for what the finder finds.
	spare []Problem
}

type findResult struct {
	at       time.Time
	problems []Problem
	ok       bool
}

// find runs the finders, and names the signals of those that panicked.
func (d *Detector) find(ctx context.Context, s *kube.Snapshot, o report.Options) (problems []Problem, failed []string) {
	if d.results == nil {
		d.results = make([]findResult, len(finders))
	}
	in := search{Detector: d, snapshot: s, options: o}
	d.OnPanic.Run(func() { in.losses = lossesOf(s) })
	// The one list is the largest thing that a pass makes, so it is made once.
	problems = make([]Problem, 0, d.found+d.found/16)
	for i, f := range finders {
		result := &d.results[i]
		if !f.walks || result.at.IsZero() || s.Now.Sub(result.at) >= walkEvery(s) {
			*result, in.spare = findResult{at: s.Now}, nil
			if !f.walks {
				in.spare = problems[len(problems):]
			}
			result.ok = d.OnPanic.Run(func() { result.problems = f.find(ctx, in) })
		}
		if problems = append(problems, result.problems...); !f.walks {
			result.problems = nil
		}
		if !result.ok {
			failed = append(failed, f.signals...)
		}
	}
	d.found = len(problems)
	return problems, failed
}

// walkEvery is how often to do what has no index to go by.
func walkEvery(s *kube.Snapshot) time.Duration {
	return min(max(time.Duration(len(s.Nodes()))*20*time.Millisecond, time.Second), time.Minute)
}

// blindSpots holds the signals that failed, and those whose kinds are not being watched.
// Old data must neither resolve an incident nor let a rule's wait run out.
func blindSpots(s *kube.Snapshot, failed []string) map[string]bool {
	blind := map[string]bool{}
	for _, signal := range signals.All {
		// A dump with no pods still shows what its controllers and other objects report.
		judged := !s.Live && (signal.About == signals.Workload || signal.AnyDump)
		stale := slices.ContainsFunc(signal.Needs, func(kind kube.Kind) bool { return !s.Fresh(kind) })
		blind[signal.Name] = stale && !judged || slices.Contains(failed, signal.Name)
	}
	return blind
}
