// Package impact says how a workload stands: how many of its pods are ready,
// whether it was serving, and what is lost with it.
package impact

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Census assesses workloads, and remembers between snapshots what they may no longer show. The zero value is ready for use.
type Census struct {
	// Looping, if set, knows better than a pod's status whether it is in a crash loop.
	Looping func(*kube.Pod) bool
	// Reuse is how long a search of a workload's Services is good for, while its ready pods stay as many.
	Reuse time.Duration

	entries map[kube.Ref]entry
	// lastServed is when a pod that had served last left each workload, as far as the departure with that Seq.
	lastServed map[kube.Ref]time.Time
	departure  uint64
	snapshot   *kube.Snapshot
}

type entry struct {
	impact            report.Impact
	served            bool
	counted, searched time.Time
	current           bool
}

const (
	// memory is how long a workload that nobody asks about is remembered.
	memory = 10 * time.Minute
	// unbroken is the longest gap between two looks at a workload in which nothing is taken to be missed.
	unbroken = time.Minute
)

// Begin turns to a snapshot, or to a later state of the same one.
func (c *Census) Begin(s *kube.Snapshot) {
	if c.entries == nil {
		c.entries, c.lastServed = map[kube.Ref]entry{}, map[kube.Ref]time.Time{}
	}
	c.snapshot = s
	for ref, e := range c.entries {
		e.current = false
		if c.entries[ref] = e; s.Now.Sub(e.counted) > memory {
			delete(c.entries, ref)
		}
	}
	maps.DeleteFunc(c.lastServed, func(_ kube.Ref, at time.Time) bool { return s.Now.Sub(at) > time.Hour })
}

// Of assesses a top-level owner. The result is zero for work that runs to its end, for what is scaled to zero, and where the pods were not read.
func (c *Census) Of(s *kube.Snapshot, ref kube.Ref) report.Impact {
	if s != c.snapshot {
		c.Begin(s)
	}
	e := c.entries[ref]
	if !e.current {
		e = c.assess(ref, e)
		e.current, e.counted = true, s.Now
		c.entries[ref] = e
	}
	return e.impact
}

func (c *Census) assess(ref kube.Ref, was entry) entry {
	s, w := c.snapshot, c.snapshot.Workload(ref)
	if ref.Kind == kube.KindJob || ref.Kind == kube.KindCronJob || w != nil && !w.Deleting.IsZero() {
		return entry{}
	}
	all := inspect.PodsUnder(s, ref)
	if pod := s.Pod(ref.Namespace, ref.Name); pod != nil && ref.Kind == kube.KindPod {
		all = []*kube.Pod{pod}
	}
	pods := inspect.LivePods(all)
	desired, reported := wanted(w, len(pods))
	if desired == 0 || w == nil && (!s.Listed(kube.KindPod) || slices.ContainsFunc(pods, runsToAnEnd)) {
		return entry{}
	}
	if !s.Listed(kube.KindPod) || !s.Live && reported > len(pods) {
		// The dump has only some of its pods.
		return entry{impact: report.Impact{Ready: min(reported, desired), Desired: desired}}
	}
	unready := slices.DeleteFunc(slices.Clone(pods), c.ready)
	ready := min(len(pods)-len(unready), desired)

	e := was
	if was.impact.Ready != ready || was.impact.Desired != desired || s.Now.Sub(was.searched) >= c.Reuse {
		e.impact, e.searched = report.Impact{Ready: ready, Desired: desired}, s.Now
		c.addLosses(&e.impact, ref, w, pods, unready)
	}
	if w != nil && w.Created.After(was.counted) {
		e.served = false
	}
	switch {
	case e.served:
	case s.Now.Sub(was.counted) > unbroken:
		e.served = c.wasServing(ref, w, all)
	default:
		// It has been followed since it was found never to have served, so only a pod that is ready now changes that.
		steady := !slices.ContainsFunc(pods, c.looping)
		e.served = slices.ContainsFunc(pods, func(p *kube.Pod) bool { return c.ready(p) && (steady || hasServed(p, s.Now)) })
	}
	// A bare pod is more often somebody's experiment than a service.
	matters := ref.Kind != kube.KindPod || e.impact.Service != ""
	e.impact.Down = ready == 0 && e.served && matters || e.impact.RoleDown
	return e
}

// wanted returns how many pods a workload should have, and how many its controller calls ready.
func wanted(w *kube.Workload, present int) (desired, ready int) {
	switch {
	case w == nil:
		return present, 0
	case w.DaemonSet != nil && w.DaemonSet.Status.DesiredNumberScheduled == 0:
		return present, 0
	case w.DaemonSet != nil:
		return int(w.DaemonSet.Status.DesiredNumberScheduled), int(w.DaemonSet.Status.NumberReady)
	case w.Deployment != nil:
		ready = int(w.Deployment.Status.ReadyReplicas)
	case w.StatefulSet != nil:
		ready = int(w.StatefulSet.Status.ReadyReplicas)
	case w.ReplicaSet != nil:
		ready = int(w.ReplicaSet.Status.ReadyReplicas)
	}
	return inspect.Replicas(w), ready
}

func runsToAnEnd(p *kube.Pod) bool {
	return p.Spec.RestartPolicy == corev1.RestartPolicyNever || p.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

// ready leaves out a pod that is up between two crashes, and one whose node can no longer report on it.
func (c *Census) ready(p *kube.Pod) bool {
	if !p.Ready() || inspect.Leaving(p) {
		return false
	}
	if n := c.snapshot.Node(p.NodeName); n != nil && inspect.Unreachable(n) {
		return false
	}
	return !c.looping(p)
}

func (c *Census) looping(p *kube.Pod) bool {
	if c.Looping != nil {
		return c.Looping(p)
	}
	_, looping := inspect.Crashing(p, c.snapshot.Now, false)
	return looping
}

// PodCheck answers a question about a pod.
type PodCheck = func(context.Context, *kube.Snapshot, *kube.Pod, report.Options) report.Report

// With makes a check also say how the pod's workload stands.
func With(check PodCheck) PodCheck {
	return func(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) report.Report {
		r := check(ctx, s, p, o)
		if owner := s.TopOwner(p); o.Sees(p.Namespace) {
			report.AddImpact(&r, owner, new(Census).Of(s, owner))
		}
		return r
	}
}
