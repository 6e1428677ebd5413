package delivery

import (
	"context"
	"slices"
	"time"
)

const maxAnnouncements = 20

// Announce tells the default channel of a fault in the bot's own setup. Such news is not stored: the log has it too.
func (c *Courier) Announce(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.announcements) < maxAnnouncements && !slices.Contains(c.announcements, text) {
		c.announcements = append(c.announcements, text)
	}
}

func (c *Courier) announcementJobs(now time.Time) []job {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.announcements) == 0 {
		return nil
	}
	text, channel := c.announcements[0], c.Config().Slack.Channel
	return []job{{urgency: notice, channel: channel, subject: "announcement", due: now, run: func(ctx context.Context) error {
		if _, err := c.Sink.PostNotice(ctx, channel, text, ""); err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.announcements = c.announcements[1:]
		return nil
	}}}
}
