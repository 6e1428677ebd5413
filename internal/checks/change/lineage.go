package change

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

const kindControllerRevision kube.Kind = "ControllerRevision"

const (
	changeCause     = "kubernetes.io/change-cause"
	generationLabel = "pod-template-generation"
)

// revision is one template that a workload has had.
type revision struct {
	// ref is its ReplicaSet or ControllerRevision, and may lack the name.
	ref kube.Ref
	// set is nil for a StatefulSet or DaemonSet, and once the ReplicaSet is gone.
	set *kube.Workload
	// template has no Spec if only the pods show it.
	template    kube.Template
	changeCause string
	pods        []*kube.Pod
	// replaced is when the cache last saw it replaced, and lastSeen how it last saw its pods stand at such a moment.
	replaced time.Time
	lastSeen kube.PodTally
	// reverted tells that the present revision is a return from this one to an older.
	reverted bool
}

// name is what people call it.
func (r *revision) name() string {
	if r.set != nil && inspect.Revision(r.set) > 0 {
		return strconv.Itoa(inspect.Revision(r.set))
	}
	return r.ref.Name
}

// lineage is a workload's revisions, from its objects and from what the cache saw.
type lineage struct {
	s   *kube.Snapshot
	ref kube.Ref
	// w is nil for a custom controller of ReplicaSets.
	w       *kube.Workload
	current *revision
	// earlier has the newest first.
	earlier []*revision
	// released is the change to the current template, and zero if the cache did not see it.
	released kube.Alteration
}

func lineageOf(s *kube.Snapshot, ref kube.Ref) *lineage {
	l := &lineage{s: s, ref: ref, w: s.Workload(ref), current: &revision{}}
	switch sets := inspect.Revisions(s, ref); {
	case len(sets) > 0:
		l.readSets(sets)
	case l.inPlace():
		l.readPods()
	default:
		l.current.pods = inspect.PodsUnder(s, ref)
		return l
	}
	l.readHistory()
	return l
}

func (l *lineage) inPlace() bool {
	return l.w != nil && (l.w.StatefulSet != nil || l.w.DaemonSet != nil)
}

func (l *lineage) readSets(sets []*kube.Workload) {
	// Just after a rollback, the ReplicaSet that is wanted again still has its old number.
	current := sets[max(0, slices.IndexFunc(sets, func(set *kube.Workload) bool {
		return l.w != nil && l.w.Deployment != nil && !l.w.Deployment.Spec.Paused && set.Template.Same(l.w.Template)
	}))]
	for _, set := range sets {
		r := &revision{ref: set.Ref(), set: set, template: set.Template, changeCause: set.Annotations[changeCause], pods: l.s.PodsOf(set.Ref())}
		if set == current {
			l.current = r
		} else {
			r.reverted, l.earlier = set.Created.After(current.Created), append(l.earlier, r)
		}
	}
}

// readPods sorts the pods of a StatefulSet or DaemonSet by revision. Their ControllerRevisions are not read.
func (l *lineage) readPods() {
	pods, prefix, hash := l.s.PodsOf(l.ref), "", ""
	if l.w.StatefulSet != nil {
		hash = l.w.StatefulSet.Status.UpdateRevision
	} else {
		prefix = l.w.Name + "-"
		if newest := slices.DeleteFunc(slices.Clone(pods), func(p *kube.Pod) bool { return inspect.Outdated(l.s, p, l.w) }); len(newest) > 0 {
			hash = hashOf(slices.MaxFunc(newest, byGeneration))
		}
	}
	named := func(hash string) kube.Ref {
		if hash == "" {
			return kube.Ref{}
		}
		return kube.Ref{Kind: kindControllerRevision, Namespace: l.ref.Namespace, Name: prefix + hash}
	}
	l.current = &revision{ref: named(hash), template: l.w.Template, changeCause: l.w.Annotations[changeCause]}
	for _, p := range pods {
		r := l.current
		if has := hashOf(p); has != hash && has != "" && (hash != "" || l.w.DaemonSet != nil) {
			r = l.earlierNamed(named(has))
		}
		r.pods = append(r.pods, p)
	}
	for _, r := range l.earlier {
		if set := l.w.StatefulSet; set != nil {
			r.reverted = set.Status.CurrentRevision == set.Status.UpdateRevision
		} else if len(l.current.pods) > 0 {
			// The pods that a rollback finds in place keep their generation.
			r.reverted = byGeneration(slices.MinFunc(r.pods, byGeneration), slices.MinFunc(l.current.pods, byGeneration)) > 0
		}
	}
	slices.SortStableFunc(l.earlier, func(a, b *revision) int { return firstCreated(b.pods).Compare(firstCreated(a.pods)) })
}

func hashOf(p *kube.Pod) string { return p.Labels[appsv1.ControllerRevisionHashLabelKey] }

func generationOf(p *kube.Pod) int {
	n, _ := strconv.Atoi(p.Labels[generationLabel]) // zero sorts it first
	return n
}

func byGeneration(a, b *kube.Pod) int { return generationOf(a) - generationOf(b) }

func firstCreated(pods []*kube.Pod) (first time.Time) {
	for _, p := range pods {
		first = earliest(first, p.Created)
	}
	return first
}

// earliest takes the zero time for an unknown one.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (l *lineage) earlierNamed(ref kube.Ref) *revision {
	if i := slices.IndexFunc(l.earlier, func(r *revision) bool { return r.ref == ref && ref.Name != "" }); i >= 0 {
		return l.earlier[i]
	}
	l.earlier = append(l.earlier, &revision{ref: ref})
	return l.earlier[len(l.earlier)-1]
}

// readHistory adds what the cache saw of each template as it was replaced.
func (l *lineage) readHistory() {
	hadCurrent := false
	for _, a := range l.s.Alterations(l.ref) {
		was := a.Release
		if was == nil {
			continue
		}
		if l.current.template.Same(l.w.Template) {
			l.released = a
		}
		if was.Template.Same(l.current.template) {
			// A DaemonSet's pods from before a rollback look outdated, and are not.
			if i := slices.IndexFunc(l.earlier, func(r *revision) bool { return r.set == nil && r.ref.Name == was.Revision }); i >= 0 {
				l.current.ref, l.current.pods = l.earlier[i].ref, slices.Concat(l.current.pods, l.earlier[i].pods)
				l.earlier = slices.Delete(l.earlier, i, i+1)
			}
			hadCurrent = true
			continue
		}
		var r *revision
		if i := slices.IndexFunc(l.earlier, func(r *revision) bool { return r.template.Same(was.Template) }); i >= 0 {
			r = l.earlier[i]
		} else {
			r = l.earlierNamed(kube.Ref{Kind: cmp.Or(l.current.ref.Kind, kindControllerRevision), Namespace: l.ref.Namespace, Name: was.Revision})
		}
		if r.set == nil {
			r.reverted = r.reverted || hadCurrent && r.replaced.IsZero()
			r.template, r.changeCause = was.Template, was.ChangeCause
		}
		r.replaced, r.lastSeen = a.At, cmp.Or(was.Pods, r.lastSeen)
	}
	if l.inPlace() {
		slices.SortStableFunc(l.earlier, func(a, b *revision) int { return b.replaced.Compare(a.replaced) })
	}
}

// templateOfPod leaves out what differs between the pods of one StatefulSet or DaemonSet.
func (l *lineage) templateOfPod(p *kube.Pod) kube.Template {
	spec := *p.Spec
	spec.Hostname, spec.Subdomain = "", ""
	if l.w.DaemonSet != nil {
		spec.Affinity = nil
	}
	spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(v corev1.Volume) bool {
		return l.w.StatefulSet != nil && v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == v.Name+"-"+p.Name
	})
	return kube.Template{Spec: &spec}
}
