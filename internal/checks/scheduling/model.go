package scheduling

import (
	"context"
	"slices"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Fitting lists the nodes that a pod, which may be a made-up one, fits. A pod of
// the same name is taken to be gone. certain is false if the snapshot lacks something that could rule them out.
func Fitting(ctx context.Context, s *kube.Snapshot, p *kube.Pod) (names []string, certain bool) {
	t := newCluster(ctx, s, p, report.Options{}).try(p, overrides{})
	return t.fitting(), len(t.unchecked) == 0
}

// Blockers lists all that keeps the pod, which may be a made-up one, off one node.
func Blockers(ctx context.Context, s *kube.Snapshot, p *kube.Pod, n *kube.Node, o report.Options) []report.Blocker {
	t := newCluster(ctx, s, p, o).try(p, overrides{})
	return t.blockers(n, t.failures(n))
}

// NodeMatch says how a node stands to a pod's nodeSelector and required node affinity.
type NodeMatch struct {
	// Unmet is the first requirement that the node fails, or nil.
	Unmet *Requirement
	// Selective is set if the pod singles some nodes out.
	Selective bool
	// Requested is set if the pod singles this node out, by its labels or its devices.
	Requested bool
}

// Requirement is one entry of a nodeSelector, or one expression of a node affinity term.
type Requirement struct {
	// Source is "nodeSelector" or "nodeAffinity".
	Source, Key, Text string
}

// MatchNode holds a pod against the labels of one node, which costs no scan of other pods.
func MatchNode(s *kube.Snapshot, p *kube.Pod, n *kube.Node, o report.Options) NodeMatch {
	wanted := newNodeRequirements(&trial{cluster: &cluster{s: s, o: o, subject: p}, pod: p})
	narrowing := wanted.narrowing()
	match := NodeMatch{Selective: len(narrowing) > 0}
	if unmet := wanted.unmet(n); len(unmet) > 0 {
		match.Unmet = &Requirement{unmet[0].source(), unmet[0].Key, unmet[0].text}
		return match
	}
	match.Requested = slices.ContainsFunc(narrowing, func(w *requirement) bool { return wanted.meets(n, w) }) || wantsDevice(p, n)
	return match
}
