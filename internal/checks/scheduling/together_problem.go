package scheduling

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/packing"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// joint is a change as a packing problem. The filters judge each new pod against the pods that stay;
// only what the pods that come and go do to each other is left to the search.
type joint struct {
	Change
	// base is the cluster without the old pods.
	base      *cluster
	nodes     []*kube.Node
	nodeIndex map[string]int
	resources []corev1.ResourceName
	// rollouts are those of the change and then its rivals, in the order of the problem's.
	rollouts []*Rollout
	problem  packing.Problem

	kinds     map[*packing.Kind]*kube.Pod
	tallies   tallies
	volumes   volumeLedger
	unchecked []unseen
}

func newJoint(ctx context.Context, change Change, without []*kube.Pod, o report.Options) *joint {
	draft := change.Cluster.Draft()
	for _, r := range change.Rollouts {
		without = append(without, r.Old...)
	}
	for _, p := range without {
		draft.RemovePod(p)
	}
	j := &joint{
		Change: change, base: newCluster(ctx, draft.Snapshot, &kube.Pod{}, o), nodes: draft.Nodes(), nodeIndex: map[string]int{},
		rollouts: slices.Concat(change.Rollouts, rivals(draft.Snapshot)), kinds: map[*packing.Kind]*kube.Pod{},
	}
	j.base.drained, j.tallies, j.volumes = change.Drained, newTallies(j.base), newVolumeLedger(j.base)
	for i, n := range j.nodes {
		j.nodeIndex[n.Name] = i
	}
	packed := map[*Rollout]*packing.Rollout{}
	for _, r := range j.rollouts {
		if ctx.Err() != nil {
			break
		}
		packed[r] = j.pack(r)
		for _, before := range r.After {
			packed[r].After = append(packed[r].After, packed[before])
		}
		j.problem.Rollouts = append(j.problem.Rollouts, packed[r])
	}
	// Only now are all tallies and resources known.
	for k, p := range j.kinds {
		j.tallies.connect(k, p)
		for _, name := range j.resources {
			k.Requests = append(k.Requests, requestOf(p, name))
		}
	}
	for _, n := range j.nodes {
		j.problem.Free = append(j.problem.Free, j.freeOn(n))
	}
	return j
}

func (j *joint) pack(r *Rollout) *packing.Rollout {
	packed := &packing.Rollout{Replicas: r.Replicas, Kept: r.Kept, Surge: r.Surge, Unavailable: r.Unavailable, Remain: r.Remain, Waiting: r.Waiting, Optional: r.optional}
	if r.Replicas > r.Kept {
		packed.New, packed.Priority = j.newKind(r.Pod, r.optional), priority(r.Pod)
	}
	if r.Waiting > 0 {
		packed.Interim = j.newKind(r.Interim, false)
	}
	for i, p := range r.Old {
		node, placed := j.nodeIndex[p.NodeName]
		if !placed {
			node = packing.Nowhere
		}
		k := j.kindOf(p)
		k.Draws, k.Volumes = j.Draws(p), j.volumes.of(p, nil)
		packed.Old = append(packed.Old, packing.OldPod{Kind: k, Node: node, Unready: !p.Ready(), ID: i})
	}
	return packed
}

func (j *joint) kindOf(p *kube.Pod) *packing.Kind {
	k := &packing.Kind{}
	j.kinds[k] = p
	j.tallies.exclude(k, p)
	return k
}

// newKind describes a pod that has yet to be placed. One that exists already is in its quota's balance.
func (j *joint) newKind(p *kube.Pod, exists bool) *packing.Kind {
	t, k := j.base.about(p).try(p, overrides{}), j.kindOf(p)
	k.Nodes, k.Volumes = j.openNodes(t), j.volumes.of(p, t.delayed)
	j.tallies.follow(k, t)
	for _, name := range t.resources {
		if requestOf(p, name) > 0 && !slices.Contains(j.resources, name) {
			j.resources = append(j.resources, name)
		}
	}
	if exists {
		return k
	}
	k.Draws = j.Draws(p)
	for _, u := range slices.Concat(t.unchecked, t.remarks) {
		if j.base.o.Sees(p.Namespace) && !slices.ContainsFunc(j.unchecked, func(had unseen) bool { return had.gap == u.gap }) {
			j.unchecked = append(j.unchecked, u)
		}
	}
	return k
}

// openNodes lists the nodes that the pod fits, or could fit once other pods have been placed.
func (j *joint) openNodes(t *trial) (open []int) {
	if len(t.podWide) > 0 {
		return nil
	}
	lasts := func(f failure) bool {
		_, skew := f.(skewed)
		affinity, unmet := f.(affinityUnmet)
		return !skew && (!unmet || affinity.noLabel)
	}
	pins, pinned := pinnedNodes(&t.pod.Spec.PodSpec)
	failures := make([]failure, 0, 8)
	for i, n := range j.nodes {
		if pinned && !slices.Contains(pins, n.Name) {
			continue
		}
		delta := podDelta{added: t.nominated(n)}
		if !slices.ContainsFunc(t.filters, func(f filter) bool { return slices.ContainsFunc(f(n, delta, failures), lasts) }) {
			open = append(open, i)
		}
	}
	return open
}

func (j *joint) freeOn(n *kube.Node) []int64 {
	free, requested := make([]int64, len(j.resources)), j.base.s.Requested(n.Name)
	for i, name := range j.resources {
		free[i] = n.Allocatable.Get(name) - requested.Get(name)
		// A nominated pod keeps its room, or else is left Pending.
		for _, p := range j.base.s.NominatedTo(n.Name) {
			free[i] -= requestOf(p, name)
		}
	}
	return free
}
