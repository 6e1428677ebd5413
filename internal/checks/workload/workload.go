// Package workload says why a controller is not where its spec wants it.
package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8sdiag/internal/checks/change"
	"k8sdiag/internal/checks/controlplane"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// stallTimeout is how long a rollout with no deadline of its own may stand still. It is a Deployment's default.
const stallTimeout = 10 * time.Minute

// Workload says why a controller is not where it should be, following its owner
// chain down to the pods. For a pod it says what manages it.
func Workload(ctx context.Context, s *kube.Snapshot, ref kube.Ref, o report.Options) report.Report {
	if !o.Sees(ref.Namespace) {
		return report.Hidden(s, ref.Kind, "workload")
	}
	if p := s.Pod(ref.Namespace, ref.Name); p != nil && ref.Kind == kube.KindPod {
		if r, ok := podWithTroubledPods(ctx, s, p, o); ok {
			return r
		}
		if top := s.TopOwner(p); top != ref {
			return Workload(ctx, s, top, o)
		}
		return ownerlessPod(ctx, s, p, o)
	}
	c := &workloadCase{ctx: ctx, s: s, o: o, ref: ref, w: s.Workload(ref)}
	var e report.Explanation
	switch w := c.w; {
	case w == nil:
		e = c.unseenController()
	case w.Deployment != nil:
		e = c.deployment()
	case w.ReplicaSet != nil:
		e = c.replicaSet()
	case w.StatefulSet != nil:
		e = c.statefulSet()
	case w.DaemonSet != nil:
		e = c.daemonSet()
	case w.Job != nil:
		e = c.job(w)
	default:
		e = c.cronJob()
	}
	if s.Covers(kube.KindPod) || e.Code != report.CodeHealthy {
		c.noteUnobserved(&e)
	} else {
		e.Confidence = report.Inferred
	}
	e.Fixes = withoutRepeats(e.Fixes)
	r := e.Report(s, ref, ref.String()+" "+c.state)
	r.Sections, r.Progress, r.Facts.Impact = append(r.Sections, c.sections...), c.progress, c.impact
	if change.Add(s, &r, nil, o); !slices.ContainsFunc(r.Changes, func(made report.Change) bool { return made.Kind == report.ChangeRelease }) {
		report.AddLines(&r, c.rolling.Title, c.rolling.Lines)
	}
	report.AdmitGaps(&r, s, append(c.needs, kube.KindPod, kube.KindEvent)...)
	return r
}

// withoutRepeats drops a fix whose commands an earlier one has.
func withoutRepeats(fixes []report.Fix) (distinct []report.Fix) {
	for _, fix := range fixes {
		if len(fix.Commands) == 0 || !slices.ContainsFunc(distinct, func(had report.Fix) bool { return slices.Equal(had.Commands, fix.Commands) }) {
			distinct = append(distinct, fix)
		}
	}
	return distinct
}

// workloadCase is one question about a controller, and the parts of the answer beside its cause.
type workloadCase struct {
	ctx context.Context
	s   *kube.Snapshot
	o   report.Options
	ref kube.Ref
	w   *kube.Workload

	// state follows the workload's name in the summary.
	state    string
	sections []report.Section
	// rolling is what a rollout changes. It is shown unless the release is named as a change.
	rolling  report.Section
	progress string
	impact   report.Impact
	needs    []kube.Kind
}

func (c *workloadCase) show(title string, lines []string) {
	if len(lines) > 0 {
		c.sections = append(c.sections, report.Section{Title: title, Lines: lines})
	}
}

func (c *workloadCase) object() patch.Object { return patch.On(c.s, c.ref, c.o) }

// runNow is the fix that starts a Job from a CronJob.
func (c *workloadCase) runNow(description, name string, from kube.Ref) report.Fix {
	return report.Advice(description, c.o.Kubectl(from.Namespace, "create", "job", name, "--from="+report.KubectlTarget(from))).
		As(report.FixRestore).Disturbing("Starts a run now, whatever the concurrencyPolicy says.")
}

// unseenController answers from the pods alone, for a custom controller or one that was not read.
func (c *workloadCase) unseenController() report.Explanation {
	pods := withTheirPods(c.s, inspect.PodsUnder(c.s, c.ref))
	c.state = "was not read"
	if trouble := probes.Troubles(c.ctx, c.s, pods, c.o); len(trouble) > 0 {
		e := c.podsAtFault(trouble)
		c.state = "has " + words.Count(c.impact.Pods, "failing pod")
		e.Note("the %s itself was not read, only its pods", c.ref.Kind)
		return e
	}
	return report.Explain(report.CodeUnknown, report.Unknown, "its pods show no fault", "The %s itself was not read, and none of its %d pods shows a fault.", c.ref.Kind, len(pods))
}

func (c *workloadCase) noteUnobserved(e *report.Explanation) {
	if c.w == nil {
		return
	}
	observed := c.w.Generation
	switch w := c.w; {
	case w.Deployment != nil:
		observed = w.Deployment.Status.ObservedGeneration
	case w.StatefulSet != nil:
		observed = w.StatefulSet.Status.ObservedGeneration
	case w.DaemonSet != nil:
		observed = w.DaemonSet.Status.ObservedGeneration
	}
	if observed >= c.w.Generation {
		return
	}
	stop, stopped := controlplane.ControllerManagerStop(c.s)
	if stopped && !stop.Restarting(c.s.Now) && (!stop.Since.IsZero() || c.impact.Ready < c.impact.Desired) {
		// Whatever else is wrong, no change of the workload takes effect.
		own := e.Finding
		if *e = stop.Explain(c.ctx, c.s, c.o); own.Code != report.CodeHealthy {
			e.Also = append(e.Also, own)
		}
	} else {
		e.Note("the controller has acted on generation %d, not yet on %d; if that lasts, check kube-controller-manager", observed, c.w.Generation)
	}
}

// StuckWorkload is a workload that needs somebody's attention.
type StuckWorkload struct {
	Ref   kube.Ref
	Since time.Time
}

// StuckWorkloads finds the top-level workloads, and orphaned pods, for which
// Workload has a finding of the controller's own. A rollout that moves is none,
// and neither is a workload whose only trouble is that of its pods.
func StuckWorkloads(ctx context.Context, s *kube.Snapshot) []StuckWorkload {
	var stuck []StuckWorkload
	for w := range s.CurrentWorkloads() {
		if ctx.Err() != nil {
			break
		}
		if !w.Deleting.IsZero() || w.Owner != nil && s.Workload(inspect.Controller(w.Meta)) != nil {
			continue
		}
		if since := stuckSince(s, w); !since.IsZero() {
			stuck = append(stuck, StuckWorkload{w.Ref(), since})
		}
	}
	for p := range s.Pods() {
		if ctx.Err() != nil {
			break
		}
		if p.Owner == nil && !inspect.Leaving(p) && formerOwner(s, p) != nil {
			stuck = append(stuck, StuckWorkload{p.Ref(), p.Created})
		}
	}
	slices.SortStableFunc(stuck, func(a, b StuckWorkload) int { return a.Since.Compare(b.Since) })
	return stuck
}

// stuckSince is zero for a workload that is not stuck.
func stuckSince(s *kube.Snapshot, w *kube.Workload) time.Time {
	switch {
	case w.Deployment != nil:
		return deploymentStuckSince(s, w)
	case w.StatefulSet != nil:
		return statefulSetStuckSince(s, w)
	case w.DaemonSet != nil:
		return daemonSetStuckSince(s, w)
	case w.Job != nil:
		return jobStuckSince(s, w)
	case w.CronJob != nil:
		return cronJobStuckSince(s, w)
	}
	return refusalOf(s, w).since
}

// readyOf counts the pods for the impact, and words that for the summary.
func (c *workloadCase) readyOf(ready int32, wanted int) string {
	c.impact.Ready, c.impact.Desired = int(ready), wanted
	if int(ready) > wanted {
		return fmt.Sprintf("wants %s, and has %d ready", words.Count(wanted, "pod"), ready)
	}
	return "has " + c.impact.Readiness()
}
