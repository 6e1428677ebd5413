package writes

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/cluster/rawjson"
)

// managerEntry is a managedFields entry without its fields.
type managerEntry struct {
	manager, subresource string
	unix                 int64
}

func entryOf(e metav1.ManagedFieldsEntry) managerEntry {
	entry := managerEntry{manager: e.Manager, subresource: e.Subresource}
	if e.Time != nil {
		entry.unix = e.Time.Unix()
	}
	return entry
}

// likelyManager picks the entry of the manager that made the changes: the only
// one whose time moved or, since a time does not always move, the only one that
// now owns a changed field. A pure removal leaves no trace of who made it.
func likelyManager(before []managerEntry, entries []metav1.ManagedFieldsEntry, changes []fieldChange) (managerEntry, bool) {
	var moved []metav1.ManagedFieldsEntry
	for _, e := range entries {
		if !slices.Contains(before, entryOf(e)) && e.Manager != "before-first-apply" {
			moved = append(moved, e)
		}
	}
	if len(moved) == 1 {
		return entryOf(moved[0]), true
	}
	if len(moved) > 1 {
		entries = moved
	}
	var found managerEntry
	for _, c := range changes[:min(len(changes), 8)] {
		if c.after == "" && !c.reordered {
			continue
		}
		for _, e := range entries {
			if e.FieldsV1 == nil || !ownsField(e.FieldsV1.GetRawString(), c.steps) {
				continue
			}
			if found.manager != "" && found.manager != e.Manager {
				return managerEntry{}, false
			}
			found = entryOf(e)
		}
	}
	return found, found.manager != ""
}

// ownsField looks a path up in a FieldsV1 set, where a leaf stands for all below it.
func ownsField(set string, steps []pathStep) bool {
	for i, step := range steps {
		if set == "{}" {
			return i > 0
		}
		c := rawjson.New(set)
		set = ""
		for key := range c.Members() {
			if step.item && strings.HasPrefix(key, "k:") && (strings.Contains(key, `:\"`+step.key+`\"`) || strings.Contains(key, `":`+step.key)) ||
				!step.item && strings.TrimPrefix(key, "f:") == step.key {
				set = c.Value()
				break
			}
		}
		if set == "" {
			return false
		}
	}
	return true
}
