package delivery

import (
	"context"
	"slices"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/notify"
)

const maxAnnouncements = 20

// Announce posts a fault in the bot's own setup in the chat's default channel. It is not stored: the log has it too.
func (d *Dispatcher) Announce(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.announcements) < maxAnnouncements && !slices.Contains(d.announcements, text) {
		d.announcements = append(d.announcements, text)
	}
}

func (w *worker) announcementJobs(now time.Time) []job {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.Name != incident.Chat || len(w.announcements) == 0 {
		return nil
	}
	text, channel := w.announcements[0], w.Config().Slack.Channel
	return []job{{kind: replyPost, channel: channel, subject: "announcement", due: now, run: func(ctx context.Context) error {
		if _, err := w.Sink.Post(ctx, notify.MessageRef{Channel: channel}, notify.Notice{Text: text}, ""); err != nil {
			return err
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.announcements = w.announcements[1:]
		return nil
	}}}
}
