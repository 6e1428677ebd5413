package delivery

import (
	"context"
	"fmt"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
)

// lastGeneration is how often a thread is posted anew for a mere edit. Where a workspace
// forbids editing old messages, every edit would otherwise be a new message.
const lastGeneration = 3

// edit changes the live incident, if it is still there.
func (c *Courier) edit(id string, change func(*incident.Incident)) {
	c.Book.Edit(func(pages *incident.Pages) {
		if in := pages.Incidents[id]; in != nil {
			change(in)
			pages.Noted(in)
		}
	})
}

func (c *Courier) read(id string) (in *incident.Incident) {
	c.Book.Edit(func(pages *incident.Pages) {
		if live := pages.Incidents[id]; live != nil {
			in = live.Clone()
		}
	})
	return in
}

func postKey(id string, generation int, what string) string {
	return fmt.Sprintf("%s/%d/%s", id, generation, what)
}

// posting is one message to be posted exactly once.
type posting struct {
	subject, key string
	// in is the channel and, for a reply, the parent's timestamp.
	in     notify.MessageRef
	before incident.Post
	// record stores the message's state. send is nil if the message is no longer wanted.
	record func(incident.Post)
	send   func() (sent incident.Post, err error)
}

// postOnce adopts the message if an earlier try got through, and else sends it.
func (c *Courier) postOnce(ctx context.Context, p posting) error {
	if !p.before.Tried.IsZero() {
		ref, found, err := c.Sink.Find(ctx, p.in.Channel, p.in.TS, p.key, p.before.Tried)
		if err != nil {
			return err
		}
		if found {
			// What it shows is not known, so it is edited next.
			p.record(incident.Post{Ref: ref, Posted: c.Now(), Revision: -1})
			return nil
		}
	}
	if p.send == nil {
		p.record(incident.Post{})
		return nil
	}
	tried := incident.Post{Tried: p.before.Tried}
	if tried.Tried.IsZero() {
		tried.Tried = c.Now()
	}
	p.record(tried)
	err := c.save(ctx, p.subject)
	var sent incident.Post
	if err == nil {
		sent, err = p.send()
	}
	switch {
	case err == nil:
		sent.Posted, sent.Edited = c.Now(), c.Now()
		p.record(sent)
		// Without the history scope, only this keeps a crash from repeating the post.
		return c.save(ctx, p.subject)
	case !mayHaveArrived(err):
		p.record(p.before)
	}
	return err
}

func (c *Courier) postAlert(ctx context.Context, id string) error {
	in := c.read(id)
	if in == nil {
		return nil
	}
	p := posting{subject: id, key: postKey(id, in.Thread.Generation, "alert"), in: notify.MessageRef{Channel: channelOf(in)}, before: in.Thread.Message}
	p.record = func(post incident.Post) {
		c.edit(id, func(live *incident.Incident) {
			// An adopted message tells what was true when it was tried.
			if live.Thread.Message = post; !post.Tried.IsZero() && in.Thread.Message.Tried.IsZero() || !post.Edited.IsZero() {
				live.Thread.Told = toldOf(in, c.Now())
			}
		})
	}
	if in.Owed() {
		p.send = func() (incident.Post, error) {
			alert := in.Alert()
			ref, err := c.Sink.PostAlert(ctx, p.in.Channel, alert, p.key)
			if err == nil && in.Thread.Generation == 0 && len(in.Muted) == 0 {
				c.Metrics.DeliveryLag.Observe(c.Now().Sub(in.Due).Seconds())
			}
			return incident.Post{Ref: ref, Revision: in.Revision, State: stateOf(in), Content: headContent(alert)}, err
		}
	}
	return c.postOnce(ctx, p)
}

func (c *Courier) postDetails(ctx context.Context, id string) error {
	in := c.read(id)
	if in == nil {
		return nil
	}
	key := postKey(id, in.Thread.Generation, "details")
	return c.postOnce(ctx, posting{
		subject: id, key: key, in: in.Thread.Message.Ref, before: in.Thread.Details,
		record: func(post incident.Post) { c.edit(id, func(live *incident.Incident) { live.Thread.Details = post }) },
		send: func() (incident.Post, error) {
			alert := in.Alert()
			ref, err := c.Sink.PostDetails(ctx, in.Thread.Message.Ref, alert, key)
			return incident.Post{Ref: ref, Revision: in.Revision, Content: detailsContent(alert)}, err
		},
	})
}

// refresh edits a message unless it shows the content already, and returns its new state.
func (c *Courier) refresh(post incident.Post, revision int, state, content string, update func() error) (incident.Post, error) {
	if content != post.Content {
		if !c.Leading() {
			return post, errNotLeading
		}
		if err := update(); err != nil {
			return post, err
		}
	}
	post.Revision, post.State, post.Content, post.Edited = revision, state, content, c.Now()
	return post, nil
}

func (c *Courier) editAlert(ctx context.Context, id string) error {
	in := c.read(id)
	if in == nil {
		return nil
	}
	alert := in.Alert()
	post, err := c.refresh(in.Thread.Message, in.Revision, stateOf(in), headContent(alert), func() error {
		return c.Sink.UpdateAlert(ctx, in.Thread.Message.Ref, alert)
	})
	c.edit(id, func(live *incident.Incident) { live.Thread.Message = post })
	return err
}

func (c *Courier) editDetails(ctx context.Context, id string) error {
	in := c.read(id)
	if in == nil {
		return nil
	}
	alert := in.Alert()
	post, err := c.refresh(in.Thread.Details, in.Revision, "", detailsContent(alert), func() error {
		// Somebody who deleted the evidence did not want it back, and the thread is still there.
		if err := c.Sink.UpdateDetails(ctx, in.Thread.Details.Ref, alert); failureOf(err).Class != notify.MessageGone {
			return err
		}
		return nil
	})
	c.edit(id, func(live *incident.Incident) { live.Thread.Details = post })
	return err
}

// recoverThread answers the failures that trying again cannot mend.
func (c *Courier) recoverThread(id string, failed urgency, err error) error {
	class, fallback := failureOf(err).Class, c.Config().Slack.Channel
	if class != notify.MessageGone && class != notify.ChannelUnusable {
		return err
	}
	c.edit(id, func(in *incident.Incident) {
		switch t := &in.Thread; {
		case t.Summary != "":
			// The summary has to be posted anew, and then names it.
			t.Notice, t.Told, err = nil, toldOf(in, c.Now()), nil
		case class == notify.ChannelUnusable && channelOf(in) != fallback:
			c.Log.Warn("cannot post in a channel; using the default one", "channel", channelOf(in), "error", err)
			*t, err = incident.Thread{Channel: fallback, Generation: t.Generation + 1}, nil
		case class == notify.ChannelUnusable || failed == firstPost:
		case failed == contentEdit && t.Generation >= lastGeneration:
			t.Message.Revision, t.Message.Edited, err = in.Revision, c.Now(), nil
		default:
			c.Log.Warn("an incident's message is gone; posting it anew", "incident", id, "error", err)
			*t, err = incident.Thread{Channel: t.Channel, Admitted: t.Admitted, Generation: t.Generation + 1}, nil
		}
	})
	return err
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
