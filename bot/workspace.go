package bot

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"
)

// workspace remembers what Slack has told us. All of it can be asked for again.
type workspace struct {
	mu         sync.Mutex
	self       *slack.AuthTestResponse
	channelIDs map[string]string // by bare name
	missed     map[channelSearch]time.Time
	linkBase   string
}

func (c *Client) identity(ctx context.Context) (*slack.AuthTestResponse, error) {
	c.workspace.mu.Lock()
	self := c.workspace.self
	c.workspace.mu.Unlock()
	if self != nil {
		return self, nil
	}
	if err := c.call(ctx, authTest, "", func() (err error) {
		self, err = c.api().AuthTestContext(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	c.workspace.mu.Lock()
	defer c.workspace.mu.Unlock()
	c.workspace.self = self
	return self, nil
}

func (c *Client) channel(ctx context.Context, id string) (info *slack.Channel, err error) {
	err = c.call(ctx, channelInfo, "", func() (err error) {
		info, err = c.api().GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: id})
		return err
	})
	return info, err
}

func (c *Client) permalink(ctx context.Context, ref MessageRef) (link string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	err = c.call(ctx, getPermalink, "", func() (err error) {
		link, err = c.api().GetPermalinkContext(ctx, &slack.PermalinkParameters{Channel: ref.Channel, Ts: ref.TS})
		return err
	})
	return link, err
}

// Link returns the URL of a message, or "" if Slack does not give it.
func (c *Client) Link(ctx context.Context, ref MessageRef) string { return c.linker(ctx)(ref) }

// A linker gives the URL of a message, or "".
type linker func(MessageRef) string

// linker makes the links for one message. Permalinks differ only in their
// end, so one call serves for all; after a failure the message goes without.
func (c *Client) linker(ctx context.Context) linker {
	failed := false
	return func(ref MessageRef) string {
		if ref.TS == "" || failed {
			return ""
		}
		end := "/archives/" + ref.Channel + "/p" + strings.ReplaceAll(ref.TS, ".", "")
		c.workspace.mu.Lock()
		base := c.workspace.linkBase
		c.workspace.mu.Unlock()
		if base != "" {
			return base + end
		}
		link, err := c.permalink(ctx, ref)
		if err != nil || !isWebURL(link) {
			failed = failureOf(err).Class != MessageGone
			return ""
		}
		if base, _, ok := strings.Cut(link, end); ok {
			c.workspace.mu.Lock()
			defer c.workspace.mu.Unlock()
			c.workspace.linkBase = base
		}
		return link
	}
}
