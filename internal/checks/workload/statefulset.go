package workload

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"k8sdiag/internal/checks/deletion"
	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/probes"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// ordinalState is a StatefulSet's pods as its controller sees them.
type ordinalState struct {
	// blocker is the lowest ordinal whose deletion is stuck or, failing that, that is not ready. It may be nil.
	blocker *kube.Pod
	// outdated have an earlier revision; held counts the pods whose creation, update or removal waits for the blocker.
	outdated  []*kube.Pod
	held      int
	partition int
}

func newOrdinalState(s *kube.Snapshot, w *kube.Workload) ordinalState {
	spec, status := w.StatefulSet.Spec, w.StatefulSet.Status
	var state ordinalState
	if update := spec.UpdateStrategy.RollingUpdate; update != nil && update.Partition != nil {
		state.partition = int(*update.Partition)
	}
	pods := slices.Clone(s.PodsOf(w.Ref()))
	ordinal := func(p *kube.Pod) int { n, _ := inspect.Ordinal(p.Name); return n - inspect.FirstOrdinal(w) }
	slices.SortFunc(pods, func(a, b *kube.Pod) int { return ordinal(a) - ordinal(b) })
	for _, p := range pods {
		if state.blocker == nil && (!p.Ready() || !p.Deleting.IsZero()) {
			state.blocker = p
		}
		if hash := p.Labels[appsv1.StatefulSetRevisionLabel]; hash != "" && status.UpdateRevision != "" && hash != status.UpdateRevision {
			state.outdated = append(state.outdated, p)
			if spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType && ordinal(p) >= state.partition {
				state.held++
			}
		}
	}
	if i := slices.IndexFunc(pods, func(p *kube.Pod) bool { return deletion.Blocks(s, p) }); i >= 0 {
		state.blocker = pods[i]
	}
	if spec.PodManagementPolicy != appsv1.ParallelPodManagement {
		state.held += max(inspect.Replicas(w)-len(pods), len(pods)-inspect.Replicas(w))
	}
	return state
}

func statefulSetStuckSince(s *kube.Snapshot, w *kube.Workload) time.Time {
	if refusal := refusalOf(s, w); refusal.message != "" {
		return refusal.since
	}
	state := newOrdinalState(s, w)
	p := state.blocker
	switch {
	case p == nil:
	case deletion.Stranded(s, p):
		// Its grace period changes nothing. It was not stuck before its node went, even if it was deleted earlier.
		return inspect.Later(p.DeletionStart(), s.Node(p.NodeName).Conditions.Get("Ready").Since)
	case deletion.Blocks(s, p):
		return p.Deleting
	case state.held > 0 && p.Deleting.IsZero() && s.Now.Sub(unreadySince(p)) >= stallTimeout:
		return unreadySince(p)
	}
	return time.Time{}
}

func (c *workloadCase) statefulSet() report.Explanation {
	wanted, pods := inspect.Replicas(c.w), c.s.PodsOf(c.ref)
	c.state = c.readyOf(c.w.StatefulSet.Status.ReadyReplicas, wanted)
	if strays := c.orphans(); len(strays) > 0 {
		return orphanExplanation(c.s, strays[0], c.w, c.o)
	}
	if refusal := refusalOf(c.s, c.w); refusal.message != "" {
		return c.refused(refusal, report.CodeRolloutStuck)
	}
	state := newOrdinalState(c.s, c.w)
	if p := state.blocker; p != nil {
		trouble := probes.Troubles(c.ctx, c.s, []*kube.Pod{p}, c.o)
		if deletion.Blocks(c.s, p) || state.held > 0 && (len(trouble) > 0 || !statefulSetStuckSince(c.s, c.w).IsZero()) {
			return c.blockedOrdinal(state, trouble)
		}
	}
	e := c.settled(pods, wanted)
	if p := state.blocker; p != nil && state.held > 0 && e.Code == report.CodeHealthy {
		e.Brief = "the others wait for " + p.Name + " to be ready"
	}
	outdated := words.Count(len(state.outdated), "pod")
	switch {
	case len(state.outdated) == 0 || e.Code != report.CodeHealthy:
	case state.held > 0:
		e = report.Explain(report.CodeHealthy, report.Inferred, "a rollout is under way", "A rollout is under way, from the highest ordinal down, with %s to go.", outdated)
	case c.w.StatefulSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		e = heldByOnDelete(outdated)
		e.Offer(c.replaceOutdated(state.outdated[len(state.outdated)-1]))
	default:
		e = report.Explain(report.CodeRolloutPaused, report.Confirmed, fmt.Sprintf("partition %d leaves %s on an old template", state.partition, outdated),
			"The rollingUpdate has partition %d, so lower ordinals keep the old template: that is %s.", state.partition, outdated)
		e.Offer(patch.LowerPartition(c.w, 0, "Lower the partition to update the rest.", c.o))
	}
	return e
}

// replaceOutdated leaves the order to an operator, which chose OnDelete so as to take the primary last.
func (c *workloadCase) replaceOutdated(p *kube.Pod) report.Fix {
	if operator := c.object().Operator(); operator != "" {
		return report.Advice("Leave the pods to the operator, which replaces them in its own order. If it does not, read the status of " + operator + ".").As(report.FixWait)
	}
	return patch.Replace("Delete the pods one at a time, each once the last is ready again.", p, c.o)
}

func (c *workloadCase) blockedOrdinal(state ordinalState, trouble []probes.Trouble) report.Explanation {
	p := state.blocker
	ordinal, _ := inspect.Ordinal(p.Name)
	e := report.Explain(report.CodeRolloutStuck, report.Confirmed, p.Name+" blocks it",
		"Ordinal %d, pod %s, blocks the StatefulSet: with podManagementPolicy %s it creates, updates or removes no other pod until that one is Running and Ready.", ordinal, p.Name, appsv1.OrderedReadyPodManagement)
	if c.w.StatefulSet.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		e.Message = fmt.Sprintf("Ordinal %d, pod %s, blocks the StatefulSet: a rolling update goes on only once that pod is Running and Ready.", ordinal, p.Name)
	}
	stale := false
	switch {
	case !p.Deleting.IsZero():
		e.Message = fmt.Sprintf("Ordinal %d blocks the StatefulSet, which never runs two pods of one name and so waits for the old one to be gone.", ordinal)
		e.Brief = p.Name + " is stuck Terminating, because " + c.stuckTerminating(&e, p)
	case slices.Contains(state.outdated, p) && ordinal-inspect.FirstOrdinal(c.w) >= state.partition:
		e.Say("It still has an earlier template, and the controller does not replace a pod that is not ready, even after the template has been corrected.")
		stale = true
	}
	if len(trouble) > 0 {
		e.Brief += ", because " + trouble[0].Brief()
	}
	c.addTrouble(&e, trouble)
	// This comes first only if the template differs in what bears on the failure, which change.Add decides.
	if stale && !slices.ContainsFunc(e.Fixes, func(f report.Fix) bool { return slices.Contains(f.Commands, patch.DeletePod(c.o, p)) }) {
		e.Offer(patch.Replace("Once the template is good, delete the pod so that it is created from it.", p, c.o))
	}
	if len(state.outdated) > 0 && !slices.Contains(state.outdated, p) && p.Deleting.IsZero() {
		c.adviseRollback(&e)
	}
	return e
}
