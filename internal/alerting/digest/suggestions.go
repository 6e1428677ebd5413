package digest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8sdiag/internal/notify"
	"k8sdiag/internal/state/writecounts"
	"k8sdiag/kube"
	"k8sdiag/silences"
)

const (
	// worthAnEntry is how many noisy writes of one writer make a suggestion.
	worthAnEntry = 20
	// A hot loop writes one object more than hotRate times a second. Where each write wakes the object's controller, selfTriggerRate will do.
	hotRate, selfTriggerRate = 1.0, 1.0 / 15
	// rivalWrites is how often each of two writers must change one field to be taken for a fight.
	rivalWrites = 3
)

// noisyRow is a row of noise, with the count of the digest's period.
type noisyRow struct {
	writecounts.Row
	hot bool
	// shown is false for a row that the digest is not about. It can still be the other side of a fight.
	shown bool
}

func hotLoop(sheet writecounts.Sheet, row writecounts.Row) bool {
	wakesController := row.Write.Kind != string(kube.KindNode) && slices.ContainsFunc(row.Write.Paths, func(path string) bool {
		return strings.HasPrefix(path, "status.") || strings.HasPrefix(path, "spec.")
	})
	rate := sheet.PeakRate(row, worthAnEntry)
	return rate > hotRate || wakesController && rate > selfTriggerRate
}

// suggestions proposes entries for steady noise. None covers a hot loop or a fight: those are faults to mend, which an entry would hide.
func suggestions(noise []noisyRow, entries []silences.Entry) (all []notify.Suggestion) {
	contested := contestedFields(noise)
	var faults []silences.Write
	byWriter := map[string][]noisyRow{}
	for _, row := range noise {
		switch w := row.Write; {
		case row.hot || row.Fight || slices.ContainsFunc(w.Paths, func(path string) bool { return contested[fieldOf(w, path)] }):
			faults = append(faults, w)
		case row.shown && !slices.ContainsFunc(entries, func(e silences.Entry) bool { return e.Matches(w) }):
			key := fmt.Sprint(w.Cluster, w.Kind, w.Writers)
			byWriter[key] = append(byWriter[key], row)
		}
	}
	for _, rows := range byWriter {
		if s := suggest(rows); s.Writes >= worthAnEntry && !slices.ContainsFunc(faults, s.Entry.Matches) {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b notify.Suggestion) int {
		return cmp.Or(b.Writes-a.Writes, cmp.Compare(a.Entry.String(), b.Entry.String()))
	})
	return all
}

type field struct{ cluster, kind, name, path string }

func fieldOf(w silences.Write, path string) field { return field{w.Cluster, w.Kind, w.Name, path} }

// contestedFields finds the fights of rows that were stored without the mark of one.
func contestedFields(noise []noisyRow) map[field]bool {
	writers, contested := map[field][]string{}, map[field]bool{}
	for _, row := range noise {
		if row.Count < rivalWrites || len(row.Write.Writers) == 0 {
			continue
		}
		for _, path := range row.Write.Paths {
			f := fieldOf(row.Write, path)
			if known, seen := writers[f]; !seen {
				writers[f] = row.Write.Writers
			} else if !slices.ContainsFunc(row.Write.Writers, func(name string) bool { return slices.Contains(known, name) }) {
				contested[f] = true
			}
		}
	}
	return contested
}

func suggest(rows []noisyRow) (s notify.Suggestion) {
	writes := make([]silences.Write, len(rows))
	for i, row := range rows {
		writes[i] = row.Write
	}
	entry, ok := silences.Propose(writes)
	for _, row := range rows {
		if ok && entry.Matches(row.Write) {
			s.Entry, s.Writes = entry, s.Writes+row.Count
		}
	}
	return s
}
