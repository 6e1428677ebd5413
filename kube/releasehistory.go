package kube

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
)

// provenFor is how long a pod must have been ready, when its template is replaced, to count as steady.
const provenFor = 30 * time.Second

// ReleaseAlteration is a change of a workload's template. It describes the one that was replaced.
type ReleaseAlteration struct {
	Template Template
	// Revision names its ReplicaSet or ControllerRevision, and is empty if that was not known.
	Revision string
	// ChangeCause is the annotation kubernetes.io/change-cause that the workload had with it.
	ChangeCause string
	// Pods is how its pods stood when it was replaced.
	Pods PodTally
}

// PodTally sums up how some pods stand. Those that are starting, leaving or on a silent node count for nothing.
type PodTally struct {
	Steady, Failing int
	// Startup is the longest that a steady pod took to become ready.
	Startup time.Duration
}

// Tally counts the pods that are failing at a time, and those that have been steady for long enough.
func (s *Snapshot) Tally(pods []*Pod, at time.Time, enough time.Duration) (t PodTally) {
	for _, p := range pods {
		switch n := s.Node(p.NodeName); {
		case n != nil && n.Conditions.Get("Ready").Status == "Unknown":
		case p.Failing(at):
			t.Failing++
		case p.SteadyFor(at) >= enough:
			t.Steady++
			// A pod that became ready much later had been ready before.
			if took := p.Conditions.Get("Ready").Since.Sub(cmp.Or(p.Started, p.Created)); took < time.Hour {
				t.Startup = max(t.Startup, took)
			}
		}
	}
	return t
}

// outgoing describes the template of a workload that has just been given another. Its pods are still there.
func (s *Snapshot) outgoing(w *Workload, at time.Time) *ReleaseAlteration {
	r := &ReleaseAlteration{Template: w.Template, ChangeCause: w.Annotations["kubernetes.io/change-cause"]}
	pods, hash := s.PodsOf(w.Ref()), ""
	switch {
	case w.Deployment != nil:
		for _, set := range s.Children(w.Ref()) {
			if set.Template.Same(w.Template) {
				r.Revision, r.Pods = set.Name, s.Tally(s.PodsOf(set.Ref()), at, provenFor)
			}
		}
	case w.StatefulSet != nil && w.StatefulSet.Status.ObservedGeneration >= w.Generation:
		hash = w.StatefulSet.Status.UpdateRevision
		r.Revision = hash
	case w.DaemonSet != nil:
		generation := w.Annotations[appsv1.DeprecatedTemplateGeneration]
		if i := slices.IndexFunc(pods, func(p *Pod) bool { return p.Labels["pod-template-generation"] == generation }); i >= 0 {
			hash = pods[i].Labels[appsv1.ControllerRevisionHashLabelKey]
		}
		if hash != "" {
			r.Revision = w.Name + "-" + hash
		}
	}
	if hash != "" {
		r.Pods = s.Tally(slices.DeleteFunc(slices.Clone(pods), func(p *Pod) bool { return p.Labels[appsv1.ControllerRevisionHashLabelKey] != hash }), at, provenFor)
	}
	return r
}
