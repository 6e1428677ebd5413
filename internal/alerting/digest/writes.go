package digest

import (
	"cmp"
	"slices"
	"strings"

	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/state/writecounts"
	"k8sdiag/kube"
	"k8sdiag/silences"
)

const noisiest = 5

func countWrites(d *notify.Digest, scope Scope, sheets []writecounts.Sheet, entries []silences.Entry) {
	nodes, writers, whitelisted := map[string]int{}, map[string]int{}, map[string]int{}
	var noise []noisyRow
	for _, sheet := range sheets {
		if sheet.Start.After(scope.To) || !sheet.Last.After(scope.From) {
			continue
		}
		for _, row := range sheet.Rows {
			w, labels := row.Write, labelsOf(row.Write)
			shown := scope.Match.Match(labels) && access.SeesObject(scope.Audience, w.Name)
			hot := row.Noise && hotLoop(sheet, row)
			if row.Count = sheet.Between(row, scope.From, scope.To); row.Noise {
				noise = append(noise, noisyRow{row, hot, shown && row.Count > 0 && incident.OwnWriters(scope.Audience, w.Writers...)})
			}
			if !shown || row.Count == 0 {
				continue
			}
			if row.Entry != "" {
				whitelisted[entryText(row, scope.Audience, entries)] += row.Count
				continue
			}
			if w.Kind == string(kube.KindNode) {
				nodes[inCluster(w.Name, w.Cluster)] += row.Count
			}
			if !incident.OwnWriters(scope.Audience, labels["writer"]) {
				labels["writer"] = access.HiddenUser
			}
			writers[cmp.Or(labels["writer"], "unknown")] += row.Count
		}
	}
	d.Nodes, d.Writers, d.Whitelisted = ranked(nodes), ranked(writers), ranked(whitelisted)
	d.Nodes, d.Writers = d.Nodes[:min(len(d.Nodes), noisiest)], d.Writers[:min(len(d.Writers), noisiest)]
	d.Suggestions = suggestions(noise, entries)
}

// entryText names the entry that covered a row. Whose a removed entry was is not known.
func entryText(row writecounts.Row, audience []string, entries []silences.Entry) string {
	if audience == nil || slices.ContainsFunc(entries, func(e silences.Entry) bool { return e.ID == row.Entry && incident.OwnEntry(audience, e) }) {
		return row.EntryText
	}
	return "entries that were removed, or reach beyond this channel"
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
