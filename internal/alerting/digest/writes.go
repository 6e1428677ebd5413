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
	noisiest = 5
	// worthAnEntry is how many noisy writes of one writer make a suggestion.
	worthAnEntry = 20
)

func countWrites(d *notify.Digest, scope Scope, sheets []writecounts.Sheet, entries []silences.Entry) {
	nodes, writers, whitelisted := map[string]int{}, map[string]int{}, map[string]int{}
	noise := map[string][]writecounts.Row{}
	for _, sheet := range sheets {
		// Sheets are cut at each scheduled digest; for another period, one counts where most of it lies.
		if !scope.has(sheet.Start.Add(sheet.Last.Sub(sheet.Start) / 2)) {
			continue
		}
		for _, row := range sheet.Rows {
			w, labels := row.Write, labelsOf(row.Write)
			if !scope.Match.Match(labels) || scope.Visible != nil && (labels["namespace"] == "" || !scope.Visible(labels["namespace"])) {
				continue
			}
			if row.Entry != "" {
				whitelisted[row.EntryText] += row.Count
				continue
			}
			if w.Kind == string(kube.KindNode) {
				nodes[inCluster(w.Name, w.Cluster)] += row.Count
			}
			writers[cmp.Or(labels["writer"], "unknown")] += row.Count
			if row.Noise && !slices.ContainsFunc(entries, func(e silences.Entry) bool { return e.Matches(w) }) {
				key := fmt.Sprint(w.Cluster, w.Kind, w.Writers)
				noise[key] = append(noise[key], row)
			}
		}
	}
	d.Nodes, d.Writers, d.Whitelisted = ranked(nodes), ranked(writers), ranked(whitelisted)
	d.Nodes, d.Writers = d.Nodes[:min(len(d.Nodes), noisiest)], d.Writers[:min(len(d.Writers), noisiest)]
	for _, rows := range noise {
		if s := suggest(rows); s.Writes >= worthAnEntry {
			d.Suggestions = append(d.Suggestions, s)
		}
	}
	slices.SortFunc(d.Suggestions, func(a, b notify.Suggestion) int {
		return cmp.Or(b.Writes-a.Writes, cmp.Compare(a.Entry.String(), b.Entry.String()))
	})
}

func suggest(rows []writecounts.Row) (s notify.Suggestion) {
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

func labelsOf(w silences.Write) silences.Labels {
	labels := silences.Labels{"cluster": w.Cluster, "kind": w.Kind, "name": w.Name}
	if namespace, name, ok := strings.Cut(w.Name, "/"); ok {
		labels["namespace"], labels["name"] = namespace, name
	}
	if w.Kind == string(kube.KindNode) {
		labels["node"] = w.Name
	}
	if len(w.Writers) > 0 {
		labels["writer"] = w.Writers[0]
	}
	return labels
}

func inCluster(name, cluster string) string {
	if cluster == "" {
		return name
	}
	return name + " (" + cluster + ")"
}
