// Package replicas compares a failing pod with the other pods of its revision, and says
// what sets the failing ones apart: their architecture, node or zone.
package replicas

import (
	"cmp"
	"slices"
	"time"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// The finer kinds that a comparison gives to a cause that has none.
const (
	DetailOneArchitecture report.Detail = "one-architecture"
	DetailOneNode         report.Detail = "one-node"
	DetailOneZone         report.Detail = "one-zone"
)

// settling is how long a pod must have been ready, or unready, to count as either.
const settling = time.Minute

// Comparison sorts a pod's replicas by how one container fares in them.
// Replicas that are new, that fail in another way or whose node is away count for neither side.
type Comparison struct {
	s   *kube.Snapshot
	o   report.Options
	pod *kube.Pod
	// owner is the pod's nearest controller, and nil if nothing can be compared.
	owner *kube.Workload
	// failing includes the pod.
	failing, well []*kube.Pod
	status        kube.ContainerStatus
}

// Compare sorts the replicas of a pod whose container fails.
func Compare(s *kube.Snapshot, p *kube.Pod, container kube.ContainerStatus, o report.Options) *Comparison {
	c := &Comparison{s: s, o: o, pod: p, status: container, failing: []*kube.Pod{p}}
	chain := inspect.Owners(s, p)
	// A sample of the pods says nothing about the rest, and the pods of a Job do different work.
	if len(chain) == 0 || chain[0].Job != nil || !s.Listed(kube.KindPod) {
		return c
	}
	c.owner = chain[0]
	for _, q := range inspect.LivePods(inspect.PodsUnder(s, c.owner.Ref())) {
		if n := s.Node(q.NodeName); q.Name == p.Name || q.NodeName == "" || n != nil && away(n, q) || revisionOf(q) != revisionOf(p) {
			continue
		}
		if c.failsAlike(q) {
			c.failing = append(c.failing, q)
		} else if q.Ready() && s.Now.Sub(q.Conditions.Get("Ready").Since) > max(settling, 2*runLength(container)) {
			c.well = append(c.well, q)
		}
	}
	return c
}

// away reports a node whose state hides how a replica fares. A daemon may be the reason why its node reports NotReady.
func away(n *kube.Node, replica *kube.Pod) bool {
	return inspect.Unreachable(n) || !n.Ready() && !inspect.BelongsToNode(replica)
}

func revisionOf(p *kube.Pod) [2]string {
	return [2]string{inspect.Controller(p.Meta).Name, p.Labels["controller-revision-hash"]}
}

func (c *Comparison) failsAlike(q *kube.Pod) bool {
	all := slices.Concat(q.InitContainers, q.Containers)
	i := slices.IndexFunc(all, func(status kube.ContainerStatus) bool { return status.Name == c.status.Name })
	if i < 0 {
		return false
	}
	if ending := inspect.Ending(c.status); ending != "" {
		// A container in a loop may be ready between two ends.
		return inspect.Ending(all[i]) == ending && (!all[i].Ready || !all[i].RunningSince.IsZero() && c.s.Now.Sub(all[i].RunningSince) < max(time.Hour, 2*runLength(c.status)))
	}
	return !all[i].Ready && all[i].RunningSince.IsZero() == c.status.RunningSince.IsZero() && c.s.Now.Sub(q.Created) > settling
}

func runLength(status kube.ContainerStatus) time.Duration {
	end := cmp.Or(status.Terminated, status.LastRun)
	if end == nil || end.Started.Unix() <= 0 {
		return 0
	}
	return end.Finished.Sub(end.Started)
}

// qualify ends the explanation's brief with a clause. A comparison never replaces a finer kind or a culprit that is known.
func qualify(e *report.Explanation, clause string, detail report.Detail, culprit report.Culprit) {
	e.Brief += ", " + clause
	e.Detail, e.Culprit = cmp.Or(e.Detail, detail), cmp.Or(e.Culprit, culprit)
}
