package detect

import (
	"slices"
	"time"

	"k8sdiag/kube"
)

const (
	// displacement is how long after a node's loss its pods are evicted and replaced, at most.
	displacement = 15 * time.Minute
	// staleOutage is the age from which a node's thread would bury a new problem.
	staleOutage = 24 * time.Hour
)

// losses lists, for each workload, the nodes that are down and have or had pods of it.
type losses map[kube.Ref][]loss

type loss struct {
	node string
	at   time.Time
}

func lossesOf(s *kube.Snapshot) losses {
	down := map[string]time.Time{}
	hit := losses{}
	add := func(workload kube.Ref, node string) {
		if l := (loss{node, down[node]}); !slices.Contains(hit[workload], l) {
			hit[workload] = append(hit[workload], l)
		}
	}
	for _, n := range s.Nodes() {
		if !n.Ready() {
			down[n.Name] = notReadySince(n)
			for _, p := range s.PodsOn(n.Name) {
				add(s.TopOwner(p), n.Name)
			}
		}
	}
	if len(down) > 0 {
		for d := range s.EachDeparture(0) {
			if since, ok := down[d.Pod.NodeName]; ok && !d.At.Before(since) {
				add(d.Workload, d.Pod.NodeName)
			}
		}
	}
	return hit
}

// blame returns the node that went down, with pods of the workload, shortly before its trouble began.
func (c losses) blame(workload kube.Ref, since time.Time) string {
	for _, l := range c[workload] {
		if !since.Before(l.at) && since.Sub(l.at) <= displacement {
			return l.node
		}
	}
	return ""
}
