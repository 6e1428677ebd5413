package delivery

import (
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/rules"
)

const (
	// criticalReserve is how many threads a critical incident may take beyond a channel's budget.
	criticalReserve = 2
	// threadsOnStart is how many of the problems found on start get a thread when not all can.
	threadsOnStart = 5
	maxInSummary   = 2000
)

// admit gives each incident that is due a thread of its own or, past its channel's budget, a place in a summary.
// For each that is not due yet it returns a job without work, which only wakes the loop in time.
func (w *worker) admit(tx *incident.Tx, now time.Time) (wake []job) {
	waiting, used := map[string][]*incident.Incident{}, map[string]int{}
	for _, in := range tx.Incidents {
		w.readmit(tx, in, now)
		switch t, channel := w.thread(in), w.channel(in); {
		case !t.Admitted.IsZero():
			if t.Summary == "" && now.Sub(t.Admitted) < w.Config().Storm.Window {
				used[channel]++
			}
		case in.Owed() && in.Due.After(now):
			wake = append(wake, job{due: in.Due})
		case in.Owed():
			waiting[channel] = append(waiting[channel], in)
		}
	}
	for channel, due := range waiting {
		w.admitTo(tx, channel, due, used[channel], now)
	}
	return wake
}

// admitTo spends what is left of a channel's budget on the worst incidents, and lists the others in a summary.
func (w *worker) admitTo(tx *incident.Tx, channel string, due []*incident.Incident, used int, now time.Time) {
	slices.SortFunc(due, incident.Worse)
	threads, summary := w.Config().Storm.Threads, w.openSummary(tx, channel, now)
	crowded := used+len(due) > threads || summary != nil
	for _, in := range due {
		t, budget, onStart := w.thread(in), threads, in.Since.Before(w.Started)
		if onStart && crowded {
			budget = min(budget, threadsOnStart)
		}
		if in.Lead().Severity == rules.Critical {
			budget += criticalReserve
		}
		t.Admitted = now
		tx.MarkUnsaved(in)
		if used < budget {
			used++
			continue
		}
		if summary == nil || len(summary.Incidents) >= maxInSummary {
			summary = &incident.Summary{ID: "s" + hash(w.Name+in.ID+now.String()), Receiver: w.Name, Channel: channel, Created: now, FirstStart: true}
			tx.Summaries[summary.ID] = summary
		}
		if !slices.Contains(summary.Incidents, in.ID) {
			summary.Incidents = append(summary.Incidents, in.ID)
		}
		summary.FirstStart = summary.FirstStart && onStart
		t.Summary = summary.ID
		if !summary.Message.Sent() {
			t.Notified = statusOf(in, t.Notified, now)
		}
		tx.MarkSummaryUnsaved(summary)
	}
}

// readmit starts afresh with an open incident that nobody would otherwise notice:
// it reopened in an old summary, or its message is where this sink cannot reach.
func (w *worker) readmit(tx *incident.Tx, in *incident.Incident, now time.Time) {
	t := w.thread(in)
	if !in.Open() || t.Admitted.IsZero() || w.busy[in.ID] {
		return
	}
	again := w.unreachable(t.Message)
	if t.Summary != "" {
		s := tx.Summaries[t.Summary]
		again = s == nil || w.unreachable(s.Message) || in.Opened.After(t.Admitted) && now.Sub(s.Created) >= w.Config().Storm.Window
	}
	if again {
		*t = incident.Thread{Channel: t.Channel, Generation: t.Generation + 1}
		tx.MarkUnsaved(in)
	}
}

// openSummary returns the channel's summary that still takes incidents, or nil.
func (w *worker) openSummary(tx *incident.Tx, channel string, now time.Time) *incident.Summary {
	for _, s := range tx.Summaries {
		recent := !s.Message.Sent() || now.Sub(s.Created) < w.Config().Storm.Window
		if s.Receiver == w.Name && s.Channel == channel && len(s.Incidents) < maxInSummary && recent && !w.unreachable(s.Message) {
			return s
		}
	}
	return nil
}
