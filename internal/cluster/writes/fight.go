package writes

import (
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/cluster/rawjson"
)

const (
	// fightWindow is how soon a change must be undone to count as contested.
	fightWindow = 15 * time.Minute
	maxEdits    = 16
)

// edit is the last change of one field.
type edit struct {
	path, before uint64
	at           time.Time
	writer       string
	proven       bool
	// byKubelet tells that the write also renewed the Ready condition, as only a kubelet's does.
	byKubelet bool
	// reversals counts the changes in a row that undid another writer's.
	reversals int
}

// edits remembers an object's latest changes, to notice writers that undo each other.
type edits []edit

// note reports whether the write carries on a fight, and with whom. One reversal is a correction, not a fight.
func (cs *edits) note(w *Write, changes []fieldChange) (rival string, fight bool) {
	byKubelet := slices.ContainsFunc(changes, func(c fieldChange) bool { return c.isHeartbeat() && c.step(2) == "Ready" })
	for _, c := range changes[:min(len(changes), maxEdits)] {
		if c.step(3) == "lastHeartbeatTime" || c.step(3) == "lastTransitionTime" {
			continue
		}
		now := edit{
			path: maphash.String(formSeed, fieldPath(c.steps)), before: editedValue(c, c.before),
			at: w.At, writer: w.Writer.Name, proven: w.Writer.Evidence == ByAudit, byKubelet: byKubelet,
		}
		if i := slices.IndexFunc(*cs, func(old edit) bool { return old.path == now.path }); i >= 0 {
			last := (*cs)[i]
			*cs = slices.Delete(*cs, i, i+1)
			undone := !c.reordered && editedValue(c, c.after) == last.before && w.At.Sub(last.at) < fightWindow
			if undone && mayFight(c, last, now) {
				now.reversals = last.reversals + 1
			}
			if now.reversals >= 2 {
				rival, fight = last.writer, true
			}
		}
		if len(*cs) == maxEdits {
			*cs = slices.Delete(*cs, 0, 1)
		}
		*cs = append(*cs, now)
	}
	return rival, fight
}

// editedValue ignores a taint's timeAdded, which differs each time that it is put back.
func editedValue(c fieldChange, raw string) uint64 {
	if raw != "" && len(c.steps) == 3 && c.step(1) == "taints" {
		raw = "=" + rawjson.At(raw, "value")
	}
	return maphash.String(formSeed, raw)
}

func mayFight(c fieldChange, last, now edit) bool {
	if last.proven && now.proven {
		return last.writer != now.writer
	}
	if c.step(1) == "addresses" && last.byKubelet != now.byKubelet {
		return true
	}
	// managedFields name nobody for a removal, so one controller that sets and
	// clears a taint or a cordon would look like two.
	lifecycle := c.step(1) == "unschedulable" || c.step(1) == "taints" && isLifecycleTaint(c.step(2))
	if lifecycle || c.step(0) == "status" && (last.writer == "" || now.writer == "") {
		return false
	}
	return last.writer != now.writer || now.writer == ""
}

// nameRival replaces a rival that the watch knew as a field manager, or not at all, by the user whom audit has named since.
func (o *objectHistory) nameRival(e *journalEntry) {
	if e.Class != WriteFight {
		return
	}
	var latest time.Time
	for _, bucket := range o.buckets[bucketNoise:] {
		for _, other := range bucket {
			sameField := slices.ContainsFunc(other.Changes, func(c Change) bool {
				return slices.ContainsFunc(e.Changes, func(own Change) bool { return own.Path == c.Path })
			})
			if sameField && other.byAudit && other.Writer.Name != e.Writer.Name && !other.At.After(e.At) && !other.At.Before(latest) {
				e.Rival, latest = other.Writer.Name, other.At
			}
		}
	}
}

func isLifecycleTaint(key string) bool {
	return strings.Contains(key, "kubernetes.io/") || strings.Contains(key, "ClusterAutoscaler") || strings.HasPrefix(key, "karpenter.sh/")
}
