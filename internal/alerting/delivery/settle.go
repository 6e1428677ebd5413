package delivery

import (
	"context"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
)

// giveUpAfter bounds the book when a channel stays unusable.
const giveUpAfter = 7 * 24 * time.Hour

// CloseSettled moves to the history the incidents that can no longer reopen, and of which all has been told.
// It may run beside Run.
func (c *Courier) CloseSettled(ctx context.Context) error {
	cfg, now := c.Config(), c.Now()
	linger := max(cfg.ReopenWithin, cfg.Storm.Window, incident.Aftermath)
	over := func(in *incident.Incident) bool { return !in.Open() && now.Sub(in.Resolved) > linger }
	var incidents []*incident.Incident
	var summaries []string
	c.Book.Edit(func(pages *incident.Pages) {
		inSummary := map[string]bool{}
		for id, s := range pages.Summaries {
			members, _ := listed(pages, s, head)
			told := len(c.summaryJobs(pages, s, now)) == 0 || now.Sub(s.Created) > giveUpAfter
			if told && !slices.ContainsFunc(members, func(in *incident.Incident) bool { return in.Thread.Summary == id && !over(in) }) {
				summaries = append(summaries, id)
				continue
			}
			for _, in := range members {
				inSummary[in.ID] = true
			}
		}
		for _, in := range pages.Incidents {
			if !over(in) || inSummary[in.ID] {
				continue
			}
			untold := in.Thread.Admitted.IsZero() && in.Owed() || len(c.threadJobs(pages, in, now)) > 0
			if untold && now.Sub(in.Resolved) < giveUpAfter {
				continue
			} else if untold {
				c.Metrics.Dropped.WithLabelValues("undeliverable").Inc()
			}
			incidents = append(incidents, in.Clone())
		}
	})
	return c.Archive.Close(ctx, c.Book, incidents, summaries)
}
