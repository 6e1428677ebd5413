package writes

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/cluster/rawjson"
)

// A heartbeat is early if it follows the one before within these.
const (
	// An unchanged status is due every 5 minutes, and was every minute before 1.17.
	earlyStatus = 40 * time.Second
	// A kubelet renews its Lease every 10 seconds, and a leader every 2.
	earlyNodeLease, earlyLeaderLease = 2 * time.Second, 500 * time.Millisecond
	// unseenRun is how many writes of unknown content must come early in a row, since any of them may have had news.
	unseenRun = 12
)

// pace follows the heartbeats whose content is unknown.
type pace struct {
	last time.Time
	run  int
}

func earlyWithin(ref model.Ref) time.Duration {
	switch {
	case ref.Kind == model.KindNode:
		return earlyStatus
	case ref.Namespace == corev1.NamespaceNodeLease:
		return earlyNodeLease
	}
	return earlyLeaderLease
}

func (c fieldChange) isHeartbeat() bool {
	return c.step(3) == "lastHeartbeatTime" || c.step(0) == "spec" && c.step(1) == "renewTime"
}

// shufflesConditions is true of most writes to a node whose conditions have several writers: each patch orders its own.
func (c fieldChange) shufflesConditions() bool { return c.reordered && c.step(1) == "conditions" }

// early reports whether a heartbeat brought no news, and came long before one was due. It goes by the
// times that the writer wrote, which a watch that delivers late does not distort.
func (t *Tracker) early(w *Write, changes []fieldChange) bool {
	if slices.ContainsFunc(changes, func(c fieldChange) bool { return !c.isHeartbeat() && !c.shufflesConditions() }) {
		return false
	}
	i := slices.IndexFunc(changes, fieldChange.isHeartbeat)
	if i < 0 {
		return false
	}
	before, errBefore := time.Parse(time.RFC3339, rawjson.Unquote(changes[i].before))
	after, errAfter := time.Parse(time.RFC3339, rawjson.Unquote(changes[i].after))
	return errBefore == nil && errAfter == nil && after.Sub(before).Abs() < earlyWithin(t.Ref) && !t.mustReport(w)
}

// earlyUnseen is early for a heartbeat of which only the time and the sender are known.
func (t *Tracker) earlyUnseen(w *Write) bool {
	if t.pace.run++; w.At.Sub(t.pace.last) >= earlyWithin(t.Ref) {
		t.pace.run = 0
	}
	t.pace.last = w.At
	return t.pace.run >= unseenRun && !t.mustReport(w)
}

// mustReport is true of a kubelet that is not ready, and of one before 1.14, whose status is its only sign of life.
func (t *Tracker) mustReport(w *Write) bool {
	if t.Ref.Kind != model.KindNode {
		return false
	}
	raw := rawjson.Unquote(rawjson.At(t.Form.JSON, "status", "nodeInfo", "kubeletVersion"))
	if agent, ok := strings.CutPrefix(w.Writer.UserAgent, "kubelet/"); ok && raw == "" {
		raw, _, _ = strings.Cut(agent, " ")
	}
	version := model.ParseVersion(raw)
	return t.readiness.status == "False" || version.Major == 1 && !version.AtLeast(1, 14)
}

// withoutHeartbeats leaves out the times that a node's conditions get in every report, whatever its news.
func withoutHeartbeats(changes []fieldChange) []fieldChange {
	if !slices.ContainsFunc(changes, fieldChange.isHeartbeat) {
		return changes
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c fieldChange) bool { return c.isHeartbeat() || c.shufflesConditions() })
}
