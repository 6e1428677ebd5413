package change

import (
	"cmp"
	"slices"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// moment is how long a pod that crashes at start may look ready.
const moment = 10 * time.Second

// Rollback takes a workload back to a revision that is known to have been healthy. If none is, the
// fix says so, and changes nothing. There is no fix for a Deployment that has had only one revision.
func Rollback(s *kube.Snapshot, ref kube.Ref, o report.Options) []report.Fix {
	l := lineageOf(s, ref)
	if len(l.earlier) == 0 && !l.inPlace() {
		return nil
	}
	fix, _ := l.rollback(o)
	return []report.Fix{fix}
}

// Baseline returns the ReplicaSet with which a Deployment's rollout is compared: the healthy one, or else the one before. It may be nil.
func Baseline(s *kube.Snapshot, deployment kube.Ref) *kube.Workload {
	if r := lineageOf(s, deployment).baseline(); r != nil {
		return r.set
	}
	return nil
}

// standing is how a revision's pods stand now or, if that tells nothing, how they stood when it was replaced.
func (l *lineage) standing(r *revision) kube.PodTally {
	if now := l.serving(r); now.Steady+now.Failing > 0 {
		return now
	}
	return r.lastSeen
}

func (l *lineage) serving(r *revision) kube.PodTally {
	if set := r.set; set != nil && len(r.pods) == 0 && !l.s.Live {
		// A dump may lack the pods.
		available := int(set.ReplicaSet.Status.AvailableReplicas)
		return kube.PodTally{Steady: available, Failing: max(0, int(set.ReplicaSet.Status.Replicas)-available)}
	}
	return l.s.Tally(r.pods, l.s.Now, moment)
}

// sound allows for the odd pod that fails for a reason of its own.
func sound(t kube.PodTally) bool { return t.Steady > 3*t.Failing }

// healthy is the one place that decides which earlier revision is known to have been healthy: the one with the
// most steady pods now, or else the newest that was sound when it was replaced. It may be nil.
func (l *lineage) healthy(eligible func(*revision) bool) (best *revision) {
	for _, r := range l.earlier {
		if eligible(r) && sound(l.standing(r)) && (best == nil || l.serving(r).Steady > l.serving(best).Steady) {
			best = r
		}
	}
	return best
}

// baseline is the revision with which the current one is compared, or nil.
func (l *lineage) baseline() *revision {
	if len(l.earlier) == 0 {
		return nil
	}
	// One that is long gone would bring in differences that have nothing to do with this release.
	recent := func(r *revision) bool { return sound(l.serving(r)) || l.earlier[0].replaced.Sub(r.replaced) <= 2*soon }
	return cmp.Or(l.healthy(recent), l.earlier[0])
}

// rollback returns the fix, and where it leads. That is nil if it leads nowhere.
func (l *lineage) rollback(o report.Options) (report.Fix, *patch.Revision) {
	// Whoever rolled back from a revision may know of a fault that its pods do not show.
	r := l.healthy(func(r *revision) bool { return !r.reverted && (r.set != nil || l.inPlace() && r.ref.Name != "") })
	var to patch.Revision
	switch {
	case r != nil && r.set != nil:
		to = patch.Revision{Number: inspect.Revision(r.set), Name: r.ref.Name}
		if to.Number == 0 && l.w != nil {
			return l.noRollback(o), nil
		}
	case r != nil:
		to.Name = r.ref.Name
	case !l.pluginServed():
		return l.noRollback(o), nil
	}
	broken := slices.DeleteFunc(slices.Clone(l.current.pods), func(p *kube.Pod) bool { return inspect.Leaving(p) || p.Ready() && !p.Failing(l.s.Now) })
	return patch.Rollback(l.s, l.ref, to, broken, o), &to
}

func (l *lineage) noRollback(o report.Options) report.Fix {
	text := "No rollback is offered: no earlier revision that is still kept is known to have been healthy."
	if len(l.earlier) > 0 && l.earlier[0].reverted {
		text = "No rollback is offered: this revision is itself a rollback, and no older one is known to have been healthy."
	}
	if l.w == nil {
		return report.Advice(text)
	}
	return report.Advice(text+" If you know of one, find it in the history.", o.Kubectl(l.ref.Namespace, "rollout", "history", report.KubectlTarget(l.ref)))
}

// pluginServed reports a network plugin of which no earlier pod is left, and whose nodes
// show that the revision before worked: each was ready until the present one came.
func (l *lineage) pluginServed() bool {
	if len(l.earlier) > 0 || !l.replacedDaemons() || !inspect.NetworkPlugin(l.w.Name, l.w.Template.Spec) {
		return false
	}
	first := firstCreated(l.current.pods)
	return !slices.ContainsFunc(l.current.pods, func(p *kube.Pod) bool {
		n := l.s.Node(p.NodeName)
		return n == nil || n.Conditions.Get("Ready").Status == "False" && n.Conditions.Get("Ready").Since.Before(first.Add(-skew))
	}) && slices.ContainsFunc(l.current.pods, func(p *kube.Pod) bool { return l.s.Node(p.NodeName).Conditions.Get("Ready").Status == "False" })
}

// replacedDaemons reports a DaemonSet whose template has changed, and whose pods are much younger
// than their nodes: they took the place of others. A single pod may just have been deleted.
func (l *lineage) replacedDaemons() bool {
	const served = 10 * time.Minute
	if l.w == nil || l.w.DaemonSet == nil {
		return false
	}
	replaced, first := 0, firstCreated(l.current.pods)
	for _, p := range l.current.pods {
		switch n := l.s.Node(p.NodeName); {
		case generationOf(p) > 1 && n != nil && p.Created.Sub(inspect.Later(n.Created, l.w.Created)) > served:
			replaced++
		case p.Created.Equal(first):
			return false
		}
	}
	return replaced > 1
}
