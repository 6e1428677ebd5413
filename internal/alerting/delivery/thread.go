package delivery

import (
	"context"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
)

// lastGeneration is how often a thread is posted anew for a mere edit. Where a workspace
// forbids editing old messages, every edit would otherwise be a new message.
const lastGeneration = 3

// copyOf returns an incident to send, which can be read without the book's lock. It is nil if that is closed, or its channel may not see it.
func (w *worker) copyOf(id string) (in *incident.Incident) {
	w.Book.Edit(func(tx *incident.Tx) {
		if live := tx.Incidents[id]; live != nil {
			in = w.gate().pass(live.Clone(), w.channel(live))
		}
	})
	return in
}

// editThread changes the receiver's state on the live incident, unless that is closed.
func (w *worker) editThread(id string, change func(*incident.Incident, *incident.Thread)) {
	w.Book.Edit(func(tx *incident.Tx) {
		if in := tx.Incidents[id]; in != nil {
			change(in, w.thread(in))
			tx.MarkUnsaved(in)
		}
	})
}

func (w *worker) alertMessage(in *incident.Incident) outgoing {
	alert := in.AlertFor(w.Name)
	return outgoing{
		message: alert, before: w.thread(in).Message,
		after: incident.Post{Revision: in.Revision, State: stateHash(in), Content: alertHash(alert)},
		record: func(p incident.Post) {
			w.editThread(in.ID, func(_ *incident.Incident, t *incident.Thread) { t.Message = p })
		},
	}
}

func (w *worker) detailsMessage(in *incident.Incident) outgoing {
	alert := in.AlertFor(w.Name)
	return outgoing{
		message: notify.Details(alert), before: w.thread(in).Details,
		after: incident.Post{Revision: in.Revision, Content: detailsHash(alert)},
		record: func(p incident.Post) {
			w.editThread(in.ID, func(_ *incident.Incident, t *incident.Thread) { t.Details = p })
		},
	}
}

func (w *worker) postAlert(ctx context.Context, in *incident.Incident) error {
	t, o := w.thread(in), w.alertMessage(in)
	if !in.Owed() {
		o.message = nil
	}
	o.record = func(p incident.Post) {
		// An adopted message was not sent now, and shows the incident as of the first try.
		firstTry, sentNow := !p.Tried.IsZero() && t.Message.Tried.IsZero(), !p.Edited.IsZero()
		w.editThread(in.ID, func(_ *incident.Incident, live *incident.Thread) {
			if live.Message = p; firstTry || sentNow {
				live.Notified = heard(statusOf(in, t.Notified, w.Now()), in, t.Notified.Muted, w.Now())
			}
		})
		if sentNow && t.Generation == 0 && len(in.Muted) == 0 {
			w.Metrics.DeliveryLag.Observe(w.Now().Sub(in.Due).Seconds())
		}
	}
	return w.postOnce(ctx, in.ID, postKey(in.ID, t.Generation, "alert"), notify.MessageRef{Channel: w.channel(in)}, o)
}

func (w *worker) postDetails(ctx context.Context, in *incident.Incident) error {
	t := w.thread(in)
	return w.postOnce(ctx, in.ID, postKey(in.ID, t.Generation, "details"), t.Message.Ref, w.detailsMessage(in))
}

func (w *worker) editAlert(ctx context.Context, in *incident.Incident) error {
	return w.update(ctx, w.alertMessage(in))
}

func (w *worker) editDetails(ctx context.Context, in *incident.Incident) error {
	return w.update(ctx, w.detailsMessage(in))
}

// repairThread handles the failures that trying again cannot mend, and returns the others.
func (w *worker) repairThread(id string, failed jobKind, err error) error {
	class := notify.FailureOf(err).Class
	if class != notify.MessageGone && class != notify.ChannelUnusable {
		return err
	}
	var channel, warning string
	repaired := true
	w.editThread(id, func(in *incident.Incident, t *incident.Thread) {
		switch channel = w.channel(in); {
		case class == notify.ChannelUnusable && w.fallBack(w.gate(), in):
			warning = "cannot post in a channel; using " + w.channel(in)
		case class == notify.ChannelUnusable || failed == firstPost:
			repaired = false
		case failed == contentEdit && t.Generation >= lastGeneration:
			t.Message.Revision, t.Message.Edited = in.Revision, w.Now()
		default:
			*t, warning = incident.Thread{Channel: t.Channel, Audience: t.Audience, Admitted: t.Admitted, Generation: t.Generation + 1}, "an incident's message is gone; posting it anew"
		}
	})
	if warning != "" {
		w.log.Warn(warning, "incident", id, "channel", channel, "error", err)
	}
	if repaired {
		return nil
	}
	return err
}
