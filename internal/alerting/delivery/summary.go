package delivery

import (
	"context"
	"fmt"
	"slices"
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
func listed(pages *incident.Pages, s *incident.Summary, page int) (members []*incident.Incident, revision int) {
	ids := s.Incidents
	if page != head {
		ids = ids[page*notify.OverflowPageSize : min(len(ids), (page+1)*notify.OverflowPageSize)]
	}
	for _, id := range ids {
		if in := pages.Incidents[id]; in != nil {
			members, revision = append(members, in), revision+in.Revision+1
		}
	}
	return members, revision
}

// listState changes when members come, resolve, or are taken or muted.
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

func (c *Courier) summaryJobs(pages *incident.Pages, s *incident.Summary, now time.Time) []job {
	if !s.Message.Posted.IsZero() && c.Foreign(s.Message.Ref) {
		return nil
	}
	var jobs []job
	id := s.ID
	for page := head; page*notify.OverflowPageSize < len(s.Incidents); page++ {
		post := *postAt(s, page)
		members, revision := listed(pages, s, page)
		j := job{channel: s.Channel, subject: id, due: now.Add(time.Duration(page - len(s.Incidents)))}
		j.run = func(ctx context.Context) error { return c.recoverSummary(id, c.tellSummary(ctx, id, page)) }
		switch {
		case post.Posted.IsZero() && page == head:
			// Its severity puts it after the threads that were admitted with it.
			j.urgency, j.severity = firstPost, -1
			return []job{j}
		case post.Posted.IsZero():
			j.urgency = details
		case post.Revision == revision:
			continue
		case post.State != listState(members):
			j.urgency, j.edit, j.due = stateEdit, true, post.Edited.Add(3*time.Second)
		default:
			j.urgency, j.edit, j.due = contentEdit, true, nextEdit(post, s.Created)
		}
		jobs = append(jobs, j)
	}
	return jobs
}

func (c *Courier) editSummary(id string, change func(*incident.Summary)) {
	c.Book.Edit(func(pages *incident.Pages) {
		if s := pages.Summaries[id]; s != nil {
			change(s)
			pages.NotedSummary(s)
		}
	})
}

// tellSummary posts or edits one message of a summary.
func (c *Courier) tellSummary(ctx context.Context, id string, page int) error {
	var s incident.Summary
	var before, wanted incident.Post
	var members []*incident.Incident
	c.Book.Edit(func(pages *incident.Pages) {
		if live := pages.Summaries[id]; live != nil {
			s, before = *live, *postAt(live, page)
			members, wanted.Revision = listed(pages, live, page)
			for i, in := range members {
				members[i] = in.Clone()
			}
		}
	})
	if s.ID == "" {
		return nil
	}
	if page == head {
		slices.SortFunc(members, incident.Worse)
	}
	overflow, contents := notify.Overflow{FirstStart: s.FirstStart}, []string{}
	for _, in := range members {
		alert := in.Alert()
		overflow.Alerts, contents = append(overflow.Alerts, alert), append(contents, headContent(alert))
	}
	wanted.State, wanted.Content = listState(members), digestOf(contents)
	record := func(post incident.Post) {
		c.editSummary(id, func(live *incident.Summary) { *postAt(live, page) = post })
	}

	if !before.Posted.IsZero() {
		post, err := c.refresh(before, wanted.Revision, wanted.State, wanted.Content, func() error {
			if page == head {
				return c.Sink.UpdateOverflow(ctx, before.Ref, overflow)
			}
			return c.Sink.UpdateOverflowPage(ctx, before.Ref, overflow.Alerts)
		})
		if page != head && failureOf(err).Class == notify.MessageGone {
			post, err = wanted, nil
			post.Ref, post.Posted, post.Edited = before.Ref, before.Posted, c.Now()
		}
		record(post)
		return err
	}
	p := posting{subject: id, key: postKey(id, s.Generation, fmt.Sprint("page", page)), in: s.Message.Ref, before: before, record: record}
	if page == head {
		p.in = notify.MessageRef{Channel: s.Channel}
	}
	p.send = func() (_ incident.Post, err error) {
		if page == head {
			wanted.Ref, err = c.Sink.PostOverflow(ctx, s.Channel, overflow, p.key)
		} else {
			wanted.Ref, err = c.Sink.PostOverflowPage(ctx, p.in, overflow.Alerts, p.key)
		}
		return wanted, err
	}
	return c.postOnce(ctx, p)
}

func (c *Courier) recoverSummary(id string, err error) error {
	class, fallback := failureOf(err).Class, c.Config().Slack.Channel
	if class != notify.MessageGone && class != notify.ChannelUnusable {
		return err
	}
	c.editSummary(id, func(s *incident.Summary) {
		switch {
		case class == notify.ChannelUnusable && s.Channel != fallback:
			s.Channel = fallback
		case class == notify.ChannelUnusable || s.Message.Posted.IsZero():
			return
		}
		c.Log.Warn("posting a summary anew", "channel", s.Channel, "error", err)
		s.Message, s.Pages, s.Generation, err = incident.Post{}, nil, s.Generation+1, nil
	})
	return err
}
