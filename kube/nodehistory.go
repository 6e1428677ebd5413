package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/cluster/cow"
)

const (
	maxTransitionsPerNode = 64
	maxDeletedNodes       = 2000
)

// Transitions lists the changes of a node's Ready condition that the cache saw, oldest first.
func (s *Snapshot) Transitions(node string) []Transition {
	return s.nodeHistory.transitions.Get(node)
}

// DeletedNode returns the last state of a node that the cache saw deleted, and the time of that.
func (s *Snapshot) DeletedNode(name string) (*Node, time.Time, bool) {
	deleted, found := s.nodeHistory.deleted.Lookup(name)
	return deleted.node, deleted.at, found
}

type nodeHistory struct {
	transitions cow.Map[string, []Transition]
	deleted     cow.Map[string, deletedNode]
}

type deletedNode struct {
	node *Node
	at   time.Time
}

// recordNode notes what changed since old, which is nil for a new node.
func (s *Snapshot) recordNode(at time.Time, old, node *Node, late bool) {
	h, g := &s.nodeHistory, s.generation
	if old == nil || old.UID != node.UID {
		// A new machine under an old name starts with a clean record.
		h.deleted.Delete(g, node.Name)
		h.transitions.Delete(g, node.Name)
		return
	}
	if gainedNoExecuteTaint(old, node) {
		s.departures.sawTaint(g, at, node)
	}
	was, is := old.Conditions.Get("Ready"), node.Conditions.Get("Ready")
	if was.Status == is.Status || was.Status == "" || is.Status == "" {
		return
	}
	if late && is.Since.After(was.Since) && is.Since.Before(at) {
		at = is.Since
	}
	t := Transition{At: at, Status: is.Status, Reason: is.Reason, Message: is.Message}
	if !late {
		t.Renewed, _ = s.Lease(node.Name)
	}
	// A stored slice has no spare capacity, so this copies it.
	transitions := append(h.transitions.Get(node.Name), t)
	h.transitions.Set(g, node.Name, slices.Clip(transitions[max(0, len(transitions)-maxTransitionsPerNode):]))
}

func gainedNoExecuteTaint(old, node *Node) bool {
	return slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute && !slices.ContainsFunc(old.Taints, func(had corev1.Taint) bool { return had.MatchTaint(&taint) })
	})
}

func (h *nodeHistory) recordDeletion(g cow.Generation, at time.Time, node *Node) {
	if h.deleted.Len() >= maxDeletedNodes {
		var oldest deletedNode
		for _, d := range h.deleted.All() {
			if oldest.node == nil || d.at.Before(oldest.at) {
				oldest = d
			}
		}
		h.deleted.Delete(g, oldest.node.Name)
		h.transitions.Delete(g, oldest.node.Name)
	}
	h.deleted.Set(g, node.Name, deletedNode{node, at})
}
