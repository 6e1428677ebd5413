package delivery

import (
	"context"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
)

const maxAnnouncements = 20

// Announce posts a fault in the bot's own setup in the chat's default channel or, if that is confined, in one that is not.
// It is not stored: the log has it too.
func (d *Dispatcher) Announce(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.announcements) < maxAnnouncements && !slices.Contains(d.announcements, text) {
		d.announcements = append(d.announcements, text)
	}
}

func (w *worker) announcementJobs(now time.Time) (jobs []job) {
	if w.Name != incident.Chat {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, text := range w.announcements {
		channel, said := w.gate().openChannel(), text
		if channel == "" {
			// An error may quote any part of the config, or any object.
			channel, said = w.Config().Slack.Channel, "k8sdiag has a fault in its setup. Its log has the details."
		}
		post := func(ctx context.Context) error {
			if _, err := w.Sink.Post(ctx, notify.MessageRef{Channel: channel}, notify.Notice{Text: said}, ""); err != nil {
				return err
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			w.announcements = slices.DeleteFunc(w.announcements, func(other string) bool { return other == text })
			return nil
		}
		// All are due now, but nanoseconds apart, which keeps them in order.
		due := now.Add(time.Duration(i - len(w.announcements)))
		jobs = append(jobs, job{kind: replyPost, channel: channel, subject: "announcement", message: text, due: due, run: post})
	}
	return jobs
}
