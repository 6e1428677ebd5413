package delivery

import (
	"context"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
)

// giveUpAfter bounds the book when a receiver or a channel stays unusable.
const giveUpAfter = 7 * 24 * time.Hour

// CloseSettled moves to the history the incidents that can no longer reopen, and on which every receiver is up to date.
func (d *Dispatcher) CloseSettled(ctx context.Context) error {
	cfg, now := d.Config(), d.Now()
	linger := max(cfg.ReopenWithin, cfg.Storm.Window, incident.Aftermath)
	over := func(in *incident.Incident) bool { return !in.Open() && now.Sub(in.Resolved) > linger }
	var incidents, undelivered []*incident.Incident
	var summaries []string
	d.Book.Edit(func(tx *incident.Tx) {
		stillListed := map[string]bool{}
		for id, s := range tx.Summaries {
			members, _ := listed(tx, s, head)
			unsent := slices.ContainsFunc(d.workers, func(w *worker) bool { return w.withheld[id].inDoubt || len(w.summaryJobs(tx, s, now)) > 0 })
			inUse := slices.ContainsFunc(members, func(in *incident.Incident) bool { return in.ThreadOf(s.Receiver).Summary == id && !over(in) })
			if !inUse && (!unsent || now.Sub(s.Created) > giveUpAfter) {
				summaries = append(summaries, id)
				continue
			}
			for _, in := range members {
				stillListed[in.ID] = true
			}
		}
		for _, in := range tx.Incidents {
			if !over(in) || stillListed[in.ID] || in.Paging(now) || len(in.Awaited()) > 0 {
				continue
			}
			unsent := slices.ContainsFunc(d.workers, func(w *worker) bool {
				return w.thread(in).Admitted.IsZero() && in.Owed() || w.withheld[in.ID].inDoubt || len(w.threadJobs(tx, in, now)) > 0
			})
			if unsent && now.Sub(in.Resolved) < giveUpAfter {
				continue
			} else if unsent {
				undelivered = append(undelivered, in.Clone())
			}
			incidents = append(incidents, in.Clone())
		}
	})
	for _, in := range undelivered {
		d.Metrics.Dropped.WithLabelValues("undeliverable").Inc()
		d.Log.Error("an incident could not be delivered in full for a week after it ended; giving it up",
			"incident", in.ID, "severity", in.Severity(), "rule", in.Lead().Rule, "channel", in.Channel())
	}
	return d.Archive.Close(ctx, d.Book, incidents, summaries)
}
