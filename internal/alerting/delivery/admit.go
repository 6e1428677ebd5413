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

// admit gives each incident that is due a thread of its own or, past its channel's
// budget, a place in a summary. It returns a job that only wakes the courier for the next one due.
func (c *Courier) admit(pages *incident.Pages, now time.Time) (wake []job) {
	storm := c.Config().Storm
	waiting, spent := map[string][]*incident.Incident{}, map[string]int{}
	for _, in := range pages.Incidents {
		c.readmit(pages, in, now)
		switch t := in.Thread; {
		case !t.Admitted.IsZero():
			if t.Summary == "" && now.Sub(t.Admitted) < storm.Window {
				spent[channelOf(in)]++
			}
		case in.Owed() && in.Due.After(now):
			wake = append(wake, job{due: in.Due})
		case in.Owed():
			waiting[channelOf(in)] = append(waiting[channelOf(in)], in)
		}
	}
	for channel, due := range waiting {
		slices.SortFunc(due, incident.Worse)
		summary := c.joinable(pages, channel, now)
		crowded := spent[channel]+len(due) > storm.Threads || summary != nil
		for _, in := range due {
			budget, onStart := storm.Threads, in.Since.Before(c.Started)
			if onStart && crowded {
				budget = min(budget, threadsOnStart)
			}
			if in.Lead().Severity == rules.Critical {
				budget += criticalReserve
			}
			in.Thread.Admitted = now
			pages.Noted(in)
			if spent[channel] < budget {
				spent[channel]++
				continue
			}
			if summary == nil || len(summary.Incidents) >= maxInSummary {
				summary = &incident.Summary{ID: "s" + digestOf(in.ID+now.String()), Channel: channel, Created: now, FirstStart: true}
				pages.Summaries[summary.ID] = summary
			}
			if !slices.Contains(summary.Incidents, in.ID) {
				summary.Incidents = append(summary.Incidents, in.ID)
			}
			summary.FirstStart = summary.FirstStart && onStart
			in.Thread.Summary = summary.ID
			if summary.Message.Posted.IsZero() {
				in.Thread.Told = toldOf(in, now)
			}
			pages.NotedSummary(summary)
		}
	}
	return wake
}

// readmit starts afresh with an open incident that nobody would otherwise notice:
// it came back in an old summary, or its thread is where this sink cannot reach.
func (c *Courier) readmit(pages *incident.Pages, in *incident.Incident, now time.Time) {
	t := in.Thread
	if !in.Open() || t.Admitted.IsZero() || c.busy[in.ID] {
		return
	}
	again := in.Posted() && c.Foreign(t.Message.Ref)
	if t.Summary != "" {
		s := pages.Summaries[t.Summary]
		again = s == nil || !s.Message.Posted.IsZero() && c.Foreign(s.Message.Ref) ||
			in.Opened.After(t.Admitted) && now.Sub(s.Created) >= c.Config().Storm.Window
	}
	if again {
		in.Thread = incident.Thread{Channel: t.Channel, Generation: t.Generation + 1}
		pages.Noted(in)
	}
}

// joinable returns the channel's summary that still takes incidents, or nil.
func (c *Courier) joinable(pages *incident.Pages, channel string, now time.Time) *incident.Summary {
	for _, s := range pages.Summaries {
		unposted := s.Message.Posted.IsZero()
		if s.Channel == channel && len(s.Incidents) < maxInSummary && (unposted || now.Sub(s.Created) < c.Config().Storm.Window && !c.Foreign(s.Message.Ref)) {
			return s
		}
	}
	return nil
}
