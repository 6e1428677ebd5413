package delivery

import (
	"context"
	"errors"
	"fmt"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
)

// outgoing is one message as it should be.
type outgoing struct {
	// message is nil if a post is no longer wanted.
	message notify.Message
	// before is its state so far. after has the Revision, State and Content that stand for message.
	before, after incident.Post
	// record keeps its new state in the book.
	record func(incident.Post)
}

func postKey(subject string, generation int, what string) string {
	return fmt.Sprintf("%s/%d/%s", subject, generation, what)
}

// postOnce adopts the message if an earlier try got through, and else sends it.
func (w *worker) postOnce(ctx context.Context, subject, key string, parent notify.MessageRef, o outgoing) error {
	tried := o.before.Tried
	if tried.IsZero() {
		tried = w.Now()
	} else if ref, found, err := w.Sink.Find(ctx, parent.Channel, parent.TS, key, tried); err != nil {
		return err
	} else if found {
		// What it shows is not known, so it is edited next.
		o.record(incident.Post{Ref: ref, Posted: w.Now(), Revision: -1})
		return errNothingSent
	}
	if o.message == nil {
		o.record(incident.Post{})
		return errNothingSent
	}
	o.record(incident.Post{Tried: tried})
	err := w.save(ctx, subject)
	if err == nil {
		o.after.Ref, err = w.Sink.Post(ctx, parent, o.message, key)
	}
	switch {
	case err == nil:
		o.after.Posted, o.after.Edited = w.Now(), w.Now()
		o.record(o.after)
		// Where the receiver cannot find its posts, only this keeps a crash from repeating one.
		return w.save(ctx, subject)
	case errors.Is(err, errNotLeading) || notify.FailureOf(err).Class != notify.OutcomeUnknown:
		o.record(o.before) // it surely did not arrive
	}
	return err
}

// save writes a subject to the store, and checks that this replica may still post.
func (w *worker) save(ctx context.Context, subject string) error {
	if !w.Leading() {
		return errNotLeading
	}
	if err := w.Archive.SaveNow(ctx, w.Book, subject); err != nil {
		// A lost alert is worse than one that a crash might repeat.
		w.log.Warn("posting without the store", "subject", subject, "error", err)
	}
	if !w.Leading() {
		return errNotLeading
	}
	return nil
}

// update edits a message unless it shows the content already.
func (w *worker) update(ctx context.Context, o outgoing) error {
	changed := o.after.Content != o.before.Content
	if changed {
		if !w.Leading() {
			return errNotLeading
		}
		err := w.Sink.Update(ctx, o.before.Ref, o.message)
		switch o.message.(type) {
		case notify.Details, notify.OverflowPage:
			// Somebody who deleted a reply did not want it back, and its thread is still there.
			if notify.FailureOf(err).Class == notify.MessageGone {
				err = nil
			}
		}
		if err != nil {
			return err
		}
	}
	o.after.Ref, o.after.Posted, o.after.Edited = o.before.Ref, o.before.Posted, w.Now()
	o.record(o.after)
	if !changed {
		return errNothingSent
	}
	return nil
}
