package scheduling

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/packing"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const (
	// mostExplained workloads get their blockers and fixes, and mostSurveyed are held against a new node.
	mostExplained, mostSurveyed = 3, 20
	fargate                     = "Fargate"
)

// explain says what is stuck in an ending. It names the adder of nodes, if there is one and a new node would take each pod.
func (j *joint) explain(e *packing.Ending) (stuck []Stuck, adder string) {
	hopeless := func(s packing.Stuck) int { return inspect.OneIf(len(j.problem.Rollouts[s.Rollout].New.Nodes) == 0) }
	slices.SortStableFunc(e.Stuck, func(a, b packing.Stuck) int { return hopeless(b) - hopeless(a) })
	end, seen := j.draftOf(e), map[kube.Ref]bool{}
	adder = nodeAdder(j.Cluster)
	for _, s := range e.Stuck {
		r := j.rollouts[s.Rollout]
		one, owner := Stuck{Rollout: r, Overdrawn: s.Overdrawn}, end.TopOwner(r.Pod)
		if len(s.Overdrawn) > 0 {
			adder = ""
		}
		if !seen[owner] && (len(seen) < mostExplained || adder != "" && len(seen) < mostSurveyed) {
			seen[owner] = true
			c := newCluster(j.base.ctx, end, r.Pod, j.base.o)
			c.drained = j.Drained
			t, blocked := c.try(r.Pod, overrides{}), report.New(end, r.Pod.Ref())
			survey := t.survey(&blocked)
			if !t.newNodeHelps(survey, adder) {
				adder = ""
			}
			if len(survey.fitting) == 0 && len(seen) <= mostExplained && c.ctx.Err() == nil {
				t.explainStuck(&blocked, survey)
				one.Blocked = &blocked
			}
		}
		stuck = append(stuck, one)
	}
	return stuck, adder
}

// draftOf is the cluster at an ending, with the new pods running.
func (j *joint) draftOf(e *packing.Ending) *kube.Snapshot {
	draft := j.base.s.Draft()
	run := func(like *kube.Pod, suffix string, node int) {
		p := *like
		p.Name, p.NodeName, p.Phase, p.Conditions = like.Name+suffix, j.nodes[node].Name, corev1.PodRunning, kube.Conditions{{Type: "Ready", Status: "True"}}
		draft.SetPod(&p)
	}
	for i, r := range j.rollouts {
		for n, node := range e.Placed[i] {
			suffix := ""
			if r.Replicas > 1 {
				suffix = fmt.Sprint("-", n+1)
			}
			run(r.Pod, suffix, node)
			if volumes := j.problem.Rollouts[i].New.Volumes; volumes != nil {
				volumes.Use(node, 1)
			}
		}
		for n, old := range e.Old[i] {
			if old.ID == packing.Nowhere {
				run(r.Interim, fmt.Sprint("-", n+1), old.Node)
			} else {
				draft.SetPod(r.Old[old.ID])
			}
		}
	}
	j.volumes.record(draft)
	return draft.Snapshot
}

func (t *trial) explainStuck(r *report.Report, survey *nodeSurvey) {
	if len(t.drained) > 0 && len(survey.groups) > 0 {
		// The pod ran until now, so what ties it to its old node comes before any lack of room.
		slices.SortStableFunc(survey.groups[0].failures, func(a, b failure) int { return b.distance() - a.distance() })
	}
	var before, after string
	if len(t.podWide) == 0 && len(t.nodes) == 0 {
		t.explainNoNodes(r)
	} else if before, after = t.explainBlocked(r, survey, schedulerMessage{}); len(t.drained) == 0 && t.lookPast(r, survey) {
		before, after = "", ""
	} else if len(t.drained) == len(t.nodes) {
		r.Findings[0], before, after = report.Finding{Code: report.CodeNoNodes, Message: "no other node is left", Confidence: report.Confirmed}, "", ""
	}
	report.Summarize(r, "", before, after)
}

// newNodeHelps reports whether an adder could make a node for the pod. Only the cluster autoscaler keeps to the present sizes.
func (t *trial) newNodeHelps(survey *nodeSurvey, adder string) bool {
	if adder == "" || len(t.podWide) > 0 {
		return false
	}
	_, pinned := pinnedNodes(&t.pod.Spec.PodSpec)
	if adder == fargate {
		// Profiles are not read. One that selects other pods of the namespace may select this one.
		return !pinned && slices.ContainsFunc(append(slices.Collect(t.s.PodsIn(t.pod.Namespace)), t.pod), func(p *kube.Pod) bool { return p.Spec.SchedulerName == fargateScheduler }) &&
			len(t.pod.Spec.NodeSelector) == 0
	}
	if !pinned && len(survey.fitting) > 0 {
		return true
	}
	return slices.ContainsFunc(survey.candidates(t.s), func(n *kube.Node) bool {
		choice, ok := t.modelOn(n)
		return ok && !choice.worker && len(choice.without)+len(choice.slips) == 0 && (len(choice.larger) == 0 || adder == inspect.Karpenter)
	})
}

// nodeAdder names what adds nodes to the cluster, if there is a sign of it.
func nodeAdder(s *kube.Snapshot) string {
	nodes := s.Nodes()
	switch {
	case slices.ContainsFunc(nodes, func(n *kube.Node) bool {
		return n.Labels["karpenter.sh/nodepool"]+n.Labels["karpenter.sh/provisioner-name"] != ""
	}):
		return inspect.Karpenter
	case slices.ContainsFunc(nodes, fargateNode):
		return fargate
	case slices.ContainsFunc([]string{"TriggeredScaleUp", "NotTriggerScaleUp", "ScaleDown"}, func(reason string) bool { return len(s.EventsByReason(reason)) > 0 }):
		return inspect.ClusterAutoscaler
	}
	for p := range s.Pods() {
		for _, c := range p.Spec.Containers {
			if strings.Contains(c.Image, "cluster-autoscaler") && p.Ready() {
				return inspect.ClusterAutoscaler
			} else if strings.Contains(c.Image, "karpenter/controller") && p.Ready() {
				return inspect.Karpenter
			}
		}
	}
	return ""
}
