package delivery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/rules"
)

// plan lists all that Slack has yet to be told, due or not.
func (c *Courier) plan(pages *incident.Pages, now time.Time) []job {
	jobs := c.admit(pages, now)
	undelivered := 0
	for _, in := range pages.Incidents {
		jobs = append(jobs, c.threadJobs(pages, in, now)...)
		summary := pages.Summaries[in.Thread.Summary]
		if in.Owed() && !in.Due.After(now) && !in.Posted() && (summary == nil || summary.Message.Posted.IsZero()) {
			undelivered++
		}
	}
	for _, s := range pages.Summaries {
		jobs = append(jobs, c.summaryJobs(pages, s, now)...)
	}
	c.Metrics.Undelivered.Set(float64(undelivered))
	return jobs
}

func channelOf(in *incident.Incident) string { return cmp.Or(in.Thread.Channel, in.Channel()) }

func (c *Courier) threadJobs(pages *incident.Pages, in *incident.Incident, now time.Time) []job {
	var jobs []job
	id, t := in.ID, &in.Thread
	add := func(u urgency, due time.Time, run func(context.Context, string) error) {
		jobs = append(jobs, job{
			urgency: u, channel: channelOf(in), subject: id, edit: u == stateEdit || u == contentEdit,
			severity: rules.SeverityRank(in.Lead().Severity), due: due,
			run: func(ctx context.Context) error { return c.recoverThread(id, u, run(ctx, id)) },
		})
	}
	switch {
	case t.Admitted.IsZero(), in.Posted() && c.Foreign(t.Message.Ref):
		return nil
	case t.Summary != "":
		if s := pages.Summaries[t.Summary]; s != nil && !s.Message.Posted.IsZero() && !c.Foreign(s.Message.Ref) && (t.Notice != nil || alarming(in)) {
			add(notice, now, c.postNotice)
		}
		return jobs
	case !in.Posted():
		if in.Owed() || !t.Message.Tried.IsZero() {
			add(firstPost, in.Due, c.postAlert)
		}
		return jobs
	}

	if t.Message.Revision != in.Revision {
		if t.Message.State != stateOf(in) {
			add(stateEdit, now, c.editAlert)
		} else {
			add(contentEdit, nextEdit(t.Message, in.Opened), c.editAlert)
		}
	}
	if t.Details.Posted.IsZero() {
		// The evidence comes first in a thread.
		add(details, t.Message.Posted, c.postDetails)
		return jobs
	}
	if t.Details.Revision != in.Revision {
		add(contentEdit, nextEdit(t.Details, in.Opened), c.editDetails)
	}
	switch news := newsOf(in, c.Config().GroupWait); {
	case t.Notice != nil:
		add(notice, now, c.postNotice)
	case news.text != "":
		add(notice, news.due, c.postNotice)
	case news.silent:
		t.Told = news.tells
		pages.Noted(in)
	}
	return jobs
}

// stateOf is what must show at once when it changes. The rest is content, which can wait.
func stateOf(in *incident.Incident) string {
	lead := in.Lead()
	state := fmt.Sprint(lead.Key, lead.Severity, in.Opened.UnixMilli(), in.Open(), in.Ack.By, in.Stale.IsZero(), lead.Whitelisted != nil)
	if in.Silence != nil {
		state += fmt.Sprint(in.Silence.ID, in.Silence.End.Unix())
	}
	return digestOf(state)
}

// nextEdit spaces edits more widely as an incident ages, so that one that changes all day costs few calls.
func nextEdit(p incident.Post, opened time.Time) time.Time {
	return p.Edited.Add(min(max(p.Edited.Sub(opened)/10, 3*time.Second), 5*time.Minute))
}

func headContent(a notify.Alert) string {
	a.Report.Summary, a.Report.Findings, a.Report.Sections, a.Report.Fixes, a.Report.NotChecked = "", nil, nil, nil, nil
	a.Logs, a.Message, a.Labels, a.Scope, a.Question.Target = nil, notify.MessageRef{}, nil, nil, ""
	return digestOf(a)
}

func detailsContent(a notify.Alert) string {
	return digestOf(notify.Alert{Report: a.Report, Logs: a.Logs})
}

func digestOf[T any](v T) string {
	encoded, _ := json.Marshal(v) // only plain structs are passed
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
