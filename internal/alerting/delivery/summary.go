package delivery

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
)

// head stands for a summary's channel message where the number of a page is asked for.
const head = -1

func postAt(s *incident.Summary, page int) *incident.Post {
	if page == head {
		return &s.Message
	}
	for len(s.Pages) <= page {
		s.Pages = append(s.Pages, incident.Post{})
	}
	return &s.Pages[page]
}

// listed returns the incidents that one message of a summary shows, and a number that rises when any of them changes.
func listed(tx *incident.Tx, s *incident.Summary, page int) (members []*incident.Incident, revision int) {
	ids := s.Incidents
	if page != head {
		ids = ids[page*notify.OverflowPageSize : min(len(ids), (page+1)*notify.OverflowPageSize)]
	}
	for _, id := range ids {
		if in := tx.Incidents[id]; in != nil {
			members, revision = append(members, in), revision+in.Revision+1
		}
	}
	return members, revision
}

// listState changes when members come, resolve, or are acknowledged or silenced.
func listState(members []*incident.Incident) string {
	var open, handled int
	for _, in := range members {
		if in.Open() {
			open += len(in.Parts)
		}
		if in.Silence != nil || in.Ack.By != "" {
			handled++
		}
	}
	return fmt.Sprint(len(members), open, handled)
}

func (w *worker) summaryJobs(tx *incident.Tx, s *incident.Summary, now time.Time) (jobs []job) {
	if s.Receiver != w.Name || w.unreachable(s.Message) || len(s.Incidents) == 0 || w.withheld[s.ID].all {
		return nil
	}
	id := s.ID
	for page := head; page*notify.OverflowPageSize < len(s.Incidents); page++ {
		post := *postAt(s, page)
		members, revision := listed(tx, s, page)
		// All pages are due now, but nanoseconds apart, which keeps them in order.
		j := job{channel: s.Channel, subject: id, message: strconv.Itoa(page), vital: slices.ContainsFunc(members, critical), due: now.Add(time.Duration(page - len(s.Incidents)))}
		j.run = func(ctx context.Context) error { return w.repairSummary(id, w.sendSummary(ctx, id, page)) }
		switch {
		case !post.Sent() && page == head:
			// Its severity puts it after the threads that were admitted with it.
			j.kind, j.severity = firstPost, -1
			return []job{j}
		case !post.Sent():
			j.kind = detailsPost
		case post.Revision == revision:
			continue
		case post.State != listState(members):
			j.kind, j.due = stateEdit, post.Edited.Add(3*time.Second)
		default:
			j.kind, j.due = contentEdit, nextEdit(post, s.Created)
		}
		jobs = append(jobs, j)
	}
	return jobs
}

func (w *worker) editSummary(id string, change func(*incident.Summary)) {
	w.Book.Edit(func(tx *incident.Tx) {
		if s := tx.Summaries[id]; s != nil {
			change(s)
			tx.MarkSummaryUnsaved(s)
		}
	})
}

// sendSummary posts or edits one message of a summary.
func (w *worker) sendSummary(ctx context.Context, id string, page int) error {
	var s incident.Summary
	var members []*incident.Incident
	o := outgoing{record: func(p incident.Post) {
		w.editSummary(id, func(live *incident.Summary) { *postAt(live, page) = p })
	}}
	w.Book.Edit(func(tx *incident.Tx) {
		if live := tx.Summaries[id]; live != nil && page*notify.OverflowPageSize < len(live.Incidents) {
			g := w.gate()
			s, o.before = *live, *postAt(live, page)
			members, o.after.Revision = listed(tx, live, page)
			for i, in := range members {
				members[i] = g.pass(in.Clone(), live.Channel)
			}
		}
	})
	if s.ID == "" || slices.Contains(members, nil) {
		return nil
	}
	if page == head {
		slices.SortFunc(members, incident.Worse)
	}
	alerts, hashes := make([]notify.Alert, len(members)), make([]string, len(members))
	for i, in := range members {
		alerts[i] = in.AlertFor(w.Name)
		hashes[i] = alertHash(alerts[i])
	}
	parent := s.Message.Ref
	o.message, o.after.State, o.after.Content = notify.OverflowPage(alerts), listState(members), hash(hashes)
	if page == head {
		o.message, parent = notify.Overflow{FirstStart: s.FirstStart, Alerts: alerts}, notify.MessageRef{Channel: s.Channel}
	}
	if o.before.Sent() {
		return w.update(ctx, o)
	}
	return w.postOnce(ctx, id, postKey(id, s.Generation, fmt.Sprint("page", page)), parent, o)
}

// repairSummary starts a summary anew if its message is gone or its channel unusable, and returns other failures.
func (w *worker) repairSummary(id string, err error) error {
	class, fallback := notify.FailureOf(err).Class, w.Config().Slack.Channel
	if class != notify.MessageGone && class != notify.ChannelUnusable {
		return err
	}
	if g := w.gate(); class == notify.ChannelUnusable && g.confines() {
		if !w.refuse(g, id) {
			return err
		}
		w.log.Warn("cannot post a summary; its incidents go to other channels", "error", err)
		return nil
	}
	newChannel := ""
	w.editSummary(id, func(s *incident.Summary) {
		switch {
		case class == notify.ChannelUnusable && s.Channel != fallback:
			s.Channel = fallback
		case class == notify.ChannelUnusable || !s.Message.Sent():
			return
		}
		s.Message, s.Pages, s.Generation, newChannel = incident.Post{}, nil, s.Generation+1, s.Channel
	})
	if newChannel == "" {
		return err
	}
	w.log.Warn("posting a summary anew", "channel", newChannel, "error", err)
	return nil
}
