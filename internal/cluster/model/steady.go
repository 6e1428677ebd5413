package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// SteadyFor is how long a pod has been ready. It is zero for a pod that is leaving, or that may be up between two crashes.
func (p *Pod) SteadyFor(now time.Time) time.Duration {
	if !p.Ready() || !p.Deleting.IsZero() || p.Finished() || slices.ContainsFunc(p.Containers, func(c ContainerStatus) bool { return c.restartedLately(now) }) {
		return 0
	}
	return now.Sub(cmp.Or(p.Conditions.Get("Ready").Since, p.Created))
}

// Failing reports a pod that shows a fault, or that has been unready for over a minute.
func (p *Pod) Failing(now time.Time) bool {
	switch {
	case !p.Deleting.IsZero() || p.Finished():
		return false
	case p.Ready():
		return slices.ContainsFunc(p.Containers, func(c ContainerStatus) bool { return c.Restarts > 1 && c.restartedLately(now) })
	}
	faulty := func(c ContainerStatus) bool {
		return c.Restarts > 0 && !c.Ready || c.Terminated != nil && c.Terminated.ExitCode != 0 ||
			c.Waiting != nil && c.Waiting.Reason != "ContainerCreating" && c.Waiting.Reason != "PodInitializing"
	}
	return slices.ContainsFunc(p.Containers, faulty) || slices.ContainsFunc(p.InitContainers, faulty) ||
		p.Conditions.Get("PodScheduled").Status == "False" || now.Sub(cmp.Or(p.Conditions.Get("Ready").Since, p.Created)) > time.Minute
}

// restartedLately reports a container that has not yet run well past the length of its last run.
func (c ContainerStatus) restartedLately(now time.Time) bool {
	var lastRun time.Duration
	if c.LastRun != nil && c.LastRun.Started.Unix() > 0 {
		lastRun = c.LastRun.Finished.Sub(c.LastRun.Started)
	}
	return c.Restarts > 0 && now.Sub(c.RunningSince) < min(max(2*lastRun, 2*time.Minute), time.Hour)
}

// Same reports whether two templates make the same pods. A ReplicaSet's is the same as that of its Deployment.
func (t Template) Same(other Template) bool {
	if t.Spec != other.Spec && (t.Spec == nil || other.Spec == nil ||
		!maps.Equal(t.Spec.Dropped, other.Spec.Dropped) || !equality.Semantic.DeepEqual(&t.Spec.PodSpec, &other.Spec.PodSpec)) {
		return false
	}
	return maps.Equal(t.Annotations, other.Annotations) && labelsWithin(t.Labels, other.Labels) && labelsWithin(other.Labels, t.Labels)
}

func labelsWithin(some, all map[string]string) bool {
	for key, value := range some {
		if has, ok := all[key]; key != appsv1.DefaultDeploymentUniqueLabelKey && (!ok || has != value) {
			return false
		}
	}
	return true
}
