package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// fixRollout is a Deployment's rollout that waits for room which its own old replicas hold.
type fixRollout struct {
	deployment *kube.Workload
	old        []*kube.Pod
	// setting is maxUnavailable as written, allowed its value, and needed what lets one more replica go.
	setting         string
	allowed, needed int
	// sure tells that the pod fits whichever old replica the controller removes.
	sure bool
}

func fixReplicas(w *kube.Workload) (int, bool) {
	var replicas *int32
	switch {
	case w == nil:
	case w.Deployment != nil:
		replicas = w.Deployment.Spec.Replicas
	case w.StatefulSet != nil:
		replicas = w.StatefulSet.Spec.Replicas
	case w.ReplicaSet != nil:
		replicas = w.ReplicaSet.Spec.Replicas
	}
	if replicas == nil {
		return 0, false
	}
	return int(*replicas), true
}

// isOld reports whether p is a running replica that the rollout will remove.
// Once the template is patched, all of them are.
func (target fixTarget) isOld(s *kube.Snapshot, p *kube.Pod, patched bool) bool {
	return target.workload != nil && target.workload.Deployment != nil && target.workload.Deployment.Spec.Strategy.RollingUpdate != nil &&
		p.Namespace == target.ref.Namespace && p.Owner != nil && p.Deleting.IsZero() &&
		(patched || !target.stale && p.Owner.Name != target.pod.Owner.Name) && s.TopOwner(p) == target.top
}

// ownReplicaCauses reports whether a failure goes away with one of the Deployment's replicas on n.
func (target fixTarget) ownReplicaCauses(t *schedTrial, f schedFailure, n *kube.Node) bool {
	for p := range t.tenants(n.Name) {
		if target.isOld(t.s, p, true) && !slices.ContainsFunc(t.failures(n, p), func(left schedFailure) bool { return left.reason() == f.reason() }) {
			return true
		}
	}
	return false
}

// makeRoom returns the rollout, if the pod would fit n but for an old replica that the rollout may not remove.
func (target fixTarget) makeRoom(t *schedTrial, n *kube.Node, patched bool) *fixRollout {
	frees := func(p *kube.Pod) bool {
		n := t.s.Node(p.NodeName)
		return n != nil && len(t.failures(t.node(n), p)) == 0
	}
	if !slices.ContainsFunc(t.s.PodsOn(n.Name), func(p *kube.Pod) bool { return target.isOld(t.s, p, patched) && t.holdsPlace(p) && frees(p) }) {
		return nil
	}
	r, ready := &fixRollout{deployment: target.workload, sure: true}, 0
	for _, set := range t.s.Children(target.ref) {
		for _, p := range t.s.PodsOf(set.Ref()) {
			ready += schedBit(p.Ready() && p.Deleting.IsZero())
			if t.holdsPlace(p) && target.isOld(t.s, p, patched) {
				r.old, r.sure = append(r.old, p), r.sure && p.Ready() && frees(p)
			}
		}
	}
	spec := target.workload.Deployment.Spec
	replicas, _ := fixReplicas(target.workload)
	setting := cmp.Or(spec.Strategy.RollingUpdate.MaxUnavailable, new(intstr.FromString("25%")))
	r.setting, r.needed = setting.String(), max(replicas-ready, 0)+1
	r.allowed, _ = intstr.GetScaledValueFromIntOrPercent(setting, replicas, false)
	if r.allowed >= r.needed || spec.Paused && !patched {
		return nil
	}
	return r
}

func (r *fixRollout) what() string {
	return fmt.Sprintf("set maxUnavailable to %d, so that the rollout removes an old replica before it places a new one", r.needed)
}

func (r *fixRollout) caution() string {
	if len(r.old) == 1 {
		return "Its one old replica is down until the new one is ready."
	}
	return "The Deployment runs one replica short meanwhile."
}

func (r *fixRollout) command(o Options) string {
	return patchCommand(o, r.deployment.Ref(), fixAdd("/spec/strategy/rollingUpdate/maxUnavailable", r.needed))
}

// deadlock is the clause that explains why waiting does not help.
func (r *fixRollout) deadlock() string {
	limit := "maxUnavailable " + r.setting
	if r.setting != fmt.Sprint(r.allowed) {
		limit += fmt.Sprintf(", which rounds down to %d,", r.allowed)
	}
	return fmt.Sprintf("the rollout is deadlocked: the room is held by its own %s, and %s lets none go until a new one is ready", words.Count(len(r.old), "old replica"), limit)
}
