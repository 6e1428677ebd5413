package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	maxTransitionsPerNode = 64
	maxDeletedNodes       = 2000
)

// Transitions lists the changes of a node's Ready condition that the cache saw, oldest first.
func (s *Snapshot) Transitions(node string) []Transition {
	return slices.Clip(s.nodeHistory.transitions[node])
}

// DeletedNode returns the last state of a node that the cache saw deleted, and the time of that.
func (s *Snapshot) DeletedNode(name string) (*Node, time.Time, bool) {
	deleted, found := s.nodeHistory.deleted[name]
	return deleted.node, deleted.at, found
}

type nodeHistory struct {
	transitions map[string][]Transition
	deleted     map[string]deletedNode
}

type deletedNode struct {
	node *Node
	at   time.Time
}

// recordNode notes what changed since old, which is nil for a new node.
func (s *Snapshot) recordNode(at time.Time, old, node *Node, late bool) {
	h := &s.nodeHistory
	if old == nil || old.UID != node.UID {
		// A new machine under an old name starts with a clean record.
		delete(h.deleted, node.Name)
		delete(h.transitions, node.Name)
		return
	}
	if gainedNoExecuteTaint(old, node) {
		s.departures.sawTaint(at, node)
	}
	was, is := old.Conditions.Get("Ready"), node.Conditions.Get("Ready")
	if was.Status == is.Status || was.Status == "" || is.Status == "" {
		return
	}
	if late && is.Since.After(was.Since) && is.Since.Before(at) {
		at = is.Since
	}
	if h.transitions == nil {
		h.transitions = map[string][]Transition{}
	}
	transitions := h.transitions[node.Name]
	transitions = append(transitions, Transition{At: at, Status: is.Status, Reason: is.Reason, Message: is.Message})
	h.transitions[node.Name] = transitions[max(0, len(transitions)-maxTransitionsPerNode):]
}

func gainedNoExecuteTaint(old, node *Node) bool {
	return slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute && !slices.ContainsFunc(old.Taints, func(had corev1.Taint) bool { return had.MatchTaint(&taint) })
	})
}

func (h *nodeHistory) recordDeletion(at time.Time, node *Node) {
	if h.deleted == nil {
		h.deleted = map[string]deletedNode{}
	}
	if len(h.deleted) >= maxDeletedNodes {
		var oldest deletedNode
		for _, d := range h.deleted {
			if oldest.node == nil || d.at.Before(oldest.at) {
				oldest = d
			}
		}
		delete(h.deleted, oldest.node.Name)
		delete(h.transitions, oldest.node.Name)
	}
	h.deleted[node.Name] = deletedNode{node, at}
}
