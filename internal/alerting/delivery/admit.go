package delivery

import (
	"math"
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
	waiting, gathering, used := map[string][]*incident.Incident{}, map[string][]*incident.Incident{}, map[string]int{}
	for _, in := range tx.Incidents {
		if w.withheld[in.ID].all {
			continue
		}
		w.readmit(tx, in, now)
		switch t, channel := w.thread(in), w.channel(in); {
		case !t.Admitted.IsZero():
			if t.Summary == "" && now.Sub(t.Admitted) < w.Config().Storm.Window {
				used[channel]++
			}
		case in.Owed() && in.Due.After(now):
			wake, gathering[channel] = append(wake, job{due: in.Due}), append(gathering[channel], in)
		case in.Owed():
			waiting[channel] = append(waiting[channel], in)
		}
	}
	for channel, due := range waiting {
		if w.admitTo(tx, channel, due, used[channel], now) {
			// The critical ones that are due soon share this summary, which keeps summaries at least groupWait apart.
			w.admitTo(tx, channel, slices.DeleteFunc(gathering[channel], func(in *incident.Incident) bool { return !critical(in) }), math.MaxInt/2, now)
		}
	}
	return wake
}

func critical(in *incident.Incident) bool { return in.Open() && in.Severity() == rules.Critical }

// admitTo spends what is left of a channel's budget on the worst incidents, and lists the others in a summary.
// It reports whether a critical one is among those.
func (w *worker) admitTo(tx *incident.Tx, channel string, due []*incident.Incident, used int, now time.Time) (overflowed bool) {
	slices.SortFunc(due, incident.Worse)
	threads, summary := w.Config().Storm.Threads, w.openSummary(tx, channel, now)
	crowded := used+len(due) > threads || summary != nil
	for _, in := range due {
		t, budget, onStart := w.thread(in), threads, in.Since.Before(w.Started)
		if onStart && crowded {
			budget = min(budget, threadsOnStart)
		}
		if critical(in) {
			budget += criticalReserve
		}
		t.Admitted = now
		tx.MarkUnsaved(in)
		if used < budget {
			used++
			continue
		}
		// Nobody notices an edit, so what is critical, or is out of a silence, goes only into a summary that has yet to be posted.
		urgent := critical(in) || len(in.Muted) > 0
		if summary == nil || len(summary.Incidents) >= maxInSummary || urgent && (summary.Message.Sent() || w.busy[summary.ID]) {
			summary = &incident.Summary{ID: "s" + hash(w.Name+in.ID+now.String()), Receiver: w.Name, Channel: channel, Created: now, FirstStart: true}
			tx.Summaries[summary.ID] = summary
		}
		if !slices.Contains(summary.Incidents, in.ID) {
			summary.Incidents = append(summary.Incidents, in.ID)
		}
		summary.FirstStart, overflowed = summary.FirstStart && onStart, overflowed || critical(in)
		t.Summary, t.Notified = summary.ID, heard(statusOf(in, t.Notified, now), in, t.Notified.Muted, now)
		tx.MarkSummaryUnsaved(summary)
	}
	return overflowed
}

// readmit starts afresh with an open incident that nobody would otherwise notice: it has news
// and only a place in a summary, or its message is where this sink cannot reach.
func (w *worker) readmit(tx *incident.Tx, in *incident.Incident, now time.Time) {
	t := w.thread(in)
	if !in.Open() || t.Admitted.IsZero() || w.busy[in.ID] {
		return
	}
	again, fresh := w.unreachable(t.Message), incident.Thread{Channel: t.Channel, Audience: t.Audience, Generation: t.Generation + 1}
	switch s := tx.Summaries[t.Summary]; {
	case t.Summary == "":
	case s == nil || w.unreachable(s.Message):
		again = true
	case in.Silence != nil && !t.Notified.Muted:
		t.Notified.Muted = true
		tx.MarkUnsaved(in)
	case in.Silence == nil && s.Message.Sent():
		news, unheard := newsOf(in, t.Notified, w.Config().GroupWait)
		again = t.Notified.Muted || unheard && !news.due.After(now) && (critical(in) || now.Sub(s.Created) >= w.Config().Storm.Window)
		fresh.Notified = t.Notified
	}
	if again {
		*t = fresh
		tx.MarkUnsaved(in)
	}
}

// openSummary returns the channel's newest summary that still takes incidents, or nil.
func (w *worker) openSummary(tx *incident.Tx, channel string, now time.Time) (newest *incident.Summary) {
	for _, s := range tx.Summaries {
		recent := !s.Message.Sent() || now.Sub(s.Created) < w.Config().Storm.Window
		open := s.Receiver == w.Name && s.Channel == channel && len(s.Incidents) < maxInSummary && recent && !w.unreachable(s.Message)
		if open && (newest == nil || s.Created.After(newest.Created)) {
			newest = s
		}
	}
	return newest
}
