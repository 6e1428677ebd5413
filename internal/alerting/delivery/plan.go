package delivery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
	"k8sdiag/rules"
)

// plan lists all that the receiver has yet to be sent, due or not.
func (w *worker) plan(tx *incident.Tx, now time.Time) []job {
	jobs := w.admit(tx, now)
	undelivered := 0
	for _, in := range tx.Incidents {
		jobs = append(jobs, w.threadJobs(tx, in, now)...)
		// Every loop sets the one gauge, so each counts for all receivers.
		if in.Owed() && !in.Due.After(now) && slices.ContainsFunc(w.workers, func(other *worker) bool { return other.lacks(tx, in) }) {
			undelivered++
		}
	}
	for _, s := range tx.Summaries {
		jobs = append(jobs, w.summaryJobs(tx, s, now)...)
	}
	w.Metrics.Undelivered.Set(float64(undelivered))
	return jobs
}

func (w *worker) thread(in *incident.Incident) *incident.Thread { return in.ThreadOf(w.Name) }

func (w *worker) channel(in *incident.Incident) string {
	return cmp.Or(w.thread(in).Channel, in.Channel())
}

func (w *worker) unreachable(p incident.Post) bool {
	return p.Sent() && w.Foreign != nil && w.Foreign(p.Ref)
}

// shows reports whether the incident has been posted, by itself or in a summary.
func (w *worker) shows(tx *incident.Tx, in *incident.Incident) bool {
	t := w.thread(in)
	s := tx.Summaries[t.Summary]
	return t.Message.Sent() || s != nil && s.Message.Sent()
}

// lacks reports whether the receiver has yet to get the incident, or may not be told of some that lasts.
func (w *worker) lacks(tx *incident.Tx, in *incident.Incident) bool {
	_, withheld := w.withheld[in.ID]
	return withheld && in.Open() || !w.shows(tx, in)
}

func (w *worker) threadJobs(tx *incident.Tx, in *incident.Incident, now time.Time) (jobs []job) {
	id, t := in.ID, w.thread(in)
	if in = in.For(t.Audience); in == nil || w.withheld[id].all {
		return nil
	}
	add := func(kind jobKind, message string, due time.Time, send func(context.Context, *incident.Incident) error) {
		jobs = append(jobs, job{
			kind: kind, channel: w.channel(in), subject: id, message: message,
			vital:    critical(in) || kind == firstPost && in.Severity() == rules.Critical,
			severity: rules.SeverityRank(in.Severity()), due: due,
			run: func(ctx context.Context) error {
				if current := w.copyOf(id); current != nil {
					return w.repairThread(id, kind, send(ctx, current))
				}
				return nil
			},
		})
	}
	switch {
	case t.Admitted.IsZero(), t.Summary != "", w.unreachable(t.Message):
		return nil
	case !t.Message.Sent():
		if in.Owed() || !t.Message.Tried.IsZero() {
			add(firstPost, stateHash(in), in.Due, w.postAlert)
		}
		return jobs
	}

	if t.Message.Revision != in.Revision {
		if t.Message.State != stateHash(in) {
			add(stateEdit, stateHash(in), now, w.editAlert)
		} else {
			add(contentEdit, "alert", nextEdit(t.Message, in.Opened), w.editAlert)
		}
	}
	if !t.Details.Sent() {
		add(detailsPost, "details", t.Message.Posted, w.postDetails)
	} else if t.Details.Revision != in.Revision {
		add(contentEdit, "details", nextEdit(t.Details, in.Opened), w.editDetails)
	}
	// If the wording panics here, it does so again in postReply, which logs it and backs off.
	var r reply
	panicked := notify.CatchPanic(func() error { r = replyFor(in, t.Notified, w.Config().GroupWait); return nil })
	switch {
	case t.PendingReply != nil || panicked != nil:
		add(replyPost, stateHash(in), now, w.postReply)
	case r.text != "":
		add(replyPost, stateHash(in), r.due, w.postReply)
	case r.silent:
		t.Notified = r.status
		tx.MarkUnsaved(in)
	}
	return jobs
}

// nextEdit spaces edits more widely as an incident ages, so that one that changes all day costs few calls.
func nextEdit(p incident.Post, opened time.Time) time.Time {
	return p.Edited.Add(min(max(p.Edited.Sub(opened)/10, 3*time.Second), 5*time.Minute))
}

// stateHash covers what must show at once when it changes. The rest is content, which can wait.
func stateHash(in *incident.Incident) string {
	lead := in.Lead()
	state := fmt.Sprint(lead.Key, in.Severity(), in.Opened.UnixMilli(), in.Open(), in.Ack.By, in.Stale.IsZero(), lead.Whitelisted != nil)
	if in.Silence != nil {
		state += fmt.Sprint(in.Silence.ID, in.Silence.End.Unix())
	}
	return hash(state)
}

// alertHash leaves out what the channel message does not show.
func alertHash(a notify.Alert) string {
	a.Report = a.Report.Published()
	a.Report.Summary, a.Report.Findings, a.Report.Sections, a.Report.Fixes, a.Report.NotChecked = "", nil, nil, nil, nil
	a.Logs, a.Message, a.Labels, a.Scope = nil, notify.MessageRef{}, nil, nil
	a.Question = notify.Question{Topic: a.Question.Topic, Cluster: a.Question.Cluster}
	return hash(a)
}

func detailsHash(a notify.Alert) string {
	return hash(notify.Alert{Report: a.Report.Published(), Logs: a.Logs})
}

func hash[T any](v T) string {
	encoded, _ := json.Marshal(v) // only plain structs are passed
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
