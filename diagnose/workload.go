package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// stallPatience is how long a rollout with no deadline of its own may stand still. It is a Deployment's default.
const stallPatience = 10 * time.Minute

// Workload says why a controller is not where it should be, following its owner
// chain down to the pods. For a pod it says what manages it.
func Workload(s *kube.Snapshot, ref kube.Ref, o Options) Report {
	if !o.Sees(ref.Namespace) {
		e := explained(CodeUnknown, Unknown, "its namespace is not visible here", "The workload's namespace is not visible here.")
		return e.report(s, kube.Ref{Kind: ref.Kind}, "No answer")
	}
	if p := s.Pod(ref.Namespace, ref.Name); p != nil && ref.Kind == kube.KindPod {
		if top := s.TopOwner(p); top != ref {
			return Workload(s, top, o)
		}
		return ownerlessPod(s, p, o)
	}
	c := &workloadCase{s: s, o: o, ref: ref, w: s.Workload(ref)}
	var e explanation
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
	if s.Covers(kube.KindPod) || e.Code != CodeHealthy {
		c.noteUnobserved(&e)
	} else {
		e.Confidence = Inferred
	}
	r := e.report(s, ref, ref.String()+" "+c.state)
	r.Sections, r.Progress = append(r.Sections, c.sections...), c.progress
	admitGaps(&r, s, append(c.needs, kube.KindPod, kube.KindEvent)...)
	return r
}

// workloadCase is one question about a controller, and the parts of the answer beside its cause.
type workloadCase struct {
	s   *kube.Snapshot
	o   Options
	ref kube.Ref
	w   *kube.Workload

	// state follows the workload's name in the summary.
	state    string
	sections []Section
	progress string
	needs    []kube.Kind
}

func (c *workloadCase) show(title string, lines []string) {
	if len(lines) > 0 {
		c.sections = append(c.sections, Section{Title: title, Lines: lines})
	}
}

func (c *workloadCase) patch(args ...string) string {
	return c.o.Kubectl(c.ref.Namespace, append([]string{"patch", kubectlTarget(c.ref)}, args...)...)
}

func (c *workloadCase) rollout(verb string, args ...string) string {
	return c.o.Kubectl(c.ref.Namespace, append([]string{"rollout", verb, kubectlTarget(c.ref)}, args...)...)
}

// unseenController answers from the pods alone, for a custom controller or one that was not read.
func (c *workloadCase) unseenController() explanation {
	pods := podsUnder(c.s, c.ref)
	c.state = "was not read"
	if trouble := troubleOfPods(c.s, pods, c.o); len(trouble) > 0 {
		return c.podsAtFault(trouble)
	}
	return explained(CodeUnknown, Unknown, "its pods show no fault", "The %s itself was not read, and none of its %d pods shows a fault.", c.ref.Kind, len(pods))
}

func (c *workloadCase) noteUnobserved(e *explanation) {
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
	if observed < c.w.Generation {
		e.note("the controller has acted on generation %d, not yet on %d; if that lasts, check kube-controller-manager", observed, c.w.Generation)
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
func StuckWorkloads(s *kube.Snapshot) []StuckWorkload {
	var stuck []StuckWorkload
	for w := range s.Workloads() {
		if !w.Deleting.IsZero() || w.Owner != nil && s.Workload(controllerOf(w.Meta)) != nil {
			continue
		}
		if since := stuckSince(s, w); !since.IsZero() {
			stuck = append(stuck, StuckWorkload{w.Ref(), since})
		}
	}
	for p := range s.Pods() {
		if p.Owner == nil && !podIsLeaving(p) && formerOwner(s, p) != nil {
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

func replicasOf(w *kube.Workload) int {
	var replicas *int32
	switch {
	case w.Deployment != nil:
		replicas = w.Deployment.Spec.Replicas
	case w.ReplicaSet != nil:
		replicas = w.ReplicaSet.Spec.Replicas
	case w.StatefulSet != nil:
		replicas = w.StatefulSet.Spec.Replicas
	}
	return int(*cmp.Or(replicas, new(int32(1))))
}

func readyOf(ready int32, wanted int) string {
	if int(ready) > wanted {
		return fmt.Sprintf("wants %s, and has %d ready", words.Count(wanted, "pod"), ready)
	}
	return fmt.Sprintf("has %d of %d pods ready", ready, wanted)
}
