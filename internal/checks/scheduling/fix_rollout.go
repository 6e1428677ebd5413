package scheduling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// blockedRollout is a Deployment's rollout that waits for room which its own old replicas hold.
type blockedRollout struct {
	deployment *kube.Workload
	old        []*kube.Pod
	// setting is maxUnavailable as written, allowed its value, and needed what lets one more replica go.
	setting         string
	allowed, needed int
	// sure is set if the pod fits whichever old replica the controller removes.
	sure bool
}

// isOld reports whether p is a running replica that the rollout will remove.
// Once the template is patched, all of them are.
func (t *trial) isOld(target patch.Target, p *kube.Pod, patched bool) bool {
	return target.Workload != nil && target.Workload.Deployment != nil && target.Workload.Deployment.Spec.Strategy.RollingUpdate != nil &&
		p.Namespace == target.Ref.Namespace && p.Owner != nil && p.Deleting.IsZero() &&
		(patched || !target.Stale && p.Owner.Name != target.Pod.Owner.Name) && t.s.TopOwner(p) == target.Top
}

// ownReplicaCauses reports whether a failure goes away with one of the Deployment's replicas on n.
func (t *trial) ownReplicaCauses(target patch.Target, f failure, n *kube.Node) bool {
	for p := range t.podsOn(n.Name) {
		if t.isOld(target, p, true) && !slices.ContainsFunc(t.failures(n, p), func(left failure) bool { return left.reason() == f.reason() }) {
			return true
		}
	}
	return false
}

// makeRoom returns the rollout, if the pod would fit n but for an old replica that the rollout may not remove.
func (t *trial) makeRoom(target patch.Target, n *kube.Node, patched bool) *blockedRollout {
	frees := func(p *kube.Pod) bool {
		n := t.s.Node(p.NodeName)
		return n != nil && len(t.failures(t.node(n), p)) == 0
	}
	// After a drain there is too little room for the replicas of any revision.
	if len(t.drained) > 0 || !slices.ContainsFunc(t.s.PodsOn(n.Name), func(p *kube.Pod) bool { return t.isOld(target, p, patched) && t.holdsPlace(p) && frees(p) }) {
		return nil
	}
	r, ready := &blockedRollout{deployment: target.Workload, sure: true}, 0
	for _, set := range t.s.ChildRefs(target.Ref) {
		for _, p := range t.s.PodsOf(set) {
			ready += inspect.OneIf(p.Ready() && p.Deleting.IsZero())
			if t.holdsPlace(p) && t.isOld(target, p, patched) {
				r.old, r.sure = append(r.old, p), r.sure && p.Ready() && frees(p)
			}
		}
	}
	spec := target.Workload.Deployment.Spec
	replicas, _ := inspect.DeclaredReplicas(target.Workload)
	setting := cmp.Or(spec.Strategy.RollingUpdate.MaxUnavailable, new(intstr.FromString("25%")))
	r.setting, r.needed = setting.String(), max(replicas-ready, 0)+1
	r.allowed, _ = intstr.GetScaledValueFromIntOrPercent(setting, replicas, false)
	if r.allowed >= r.needed || spec.Paused && !patched {
		return nil
	}
	return r
}

func (r *blockedRollout) what() string {
	return fmt.Sprintf("set maxUnavailable to %d, so that the rollout removes an old replica before it places a new one", r.needed)
}

// slip reports whether a percentage was rounded down to nothing, and other replicas serve while one is replaced.
func (r *blockedRollout) slip() bool {
	return r.setting != "0%" && strings.HasSuffix(r.setting, "%") && r.needed == 1 && len(r.old) > 1
}

func (r *blockedRollout) price() string {
	if len(r.old) == 1 {
		return "Its one old replica is down until the new one is ready."
	}
	return "The Deployment runs one replica short meanwhile."
}

func (r *blockedRollout) command(o report.Options) (command, yaml string) {
	ops := patch.Add("/spec/strategy/rollingUpdate/maxUnavailable", r.needed)
	return patch.Command(o, r.deployment.Ref(), ops), patch.YAML(r.deployment.Ref(), "", struct{}{}, ops)
}

// deadlock is the clause that explains why waiting does not help.
func (r *blockedRollout) deadlock() string {
	limit := "maxUnavailable " + r.setting
	if r.setting != fmt.Sprint(r.allowed) {
		limit += fmt.Sprintf(", which rounds down to %d,", r.allowed)
	}
	return fmt.Sprintf("the rollout is deadlocked: the room is held by its own %s, and %s lets none go until a new one is ready", words.Count(len(r.old), "old replica"), limit)
}
