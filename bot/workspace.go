package bot

import (
	"context"
	"regexp"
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
	linkBase   string
}

var channelIDForm = regexp.MustCompile(`^[CGD][A-Z0-9_]+$`)

// bareName is a channel's name as Slack stores it.
func bareName(channel string) string { return strings.ToLower(strings.TrimPrefix(channel, "#")) }

func (w *workspace) learnChannel(name, id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.channelIDs == nil {
		w.channelIDs = map[string]string{}
	}
	w.channelIDs[bareName(name)] = id
}

func (c *Client) identity(ctx context.Context) (*slack.AuthTestResponse, error) {
	c.workspace.mu.Lock()
	self := c.workspace.self
	c.workspace.mu.Unlock()
	if self != nil {
		return self, nil
	}
	if err := c.call(ctx, authTest, "", func() (err error) {
		self, err = c.api.AuthTestContext(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	c.workspace.mu.Lock()
	defer c.workspace.mu.Unlock()
	c.workspace.self = self
	return self, nil
}

// channelID turns a channel's name into its ID, and passes an ID through.
func (c *Client) channelID(ctx context.Context, channel string) (string, error) {
	if channelIDForm.MatchString(channel) {
		return channel, nil
	}
	c.workspace.mu.Lock()
	id := c.workspace.channelIDs[bareName(channel)]
	c.workspace.mu.Unlock()
	if id != "" {
		return id, nil
	}
	// Private channels need a scope of their own, so they are asked for apart.
	for _, kind := range []string{"public_channel", "private_channel"} {
		id, err := c.searchChannels(ctx, kind, bareName(channel))
		if err != nil && (kind == "public_channel" || !refused(failureOf(err))) {
			return "", err
		}
		if id != "" {
			c.workspace.learnChannel(channel, id)
			return id, nil
		}
	}
	return "", &DeliveryError{Class: ChannelUnusable, Code: "channel_not_found", Method: listChannels}
}

func (c *Client) searchChannels(ctx context.Context, kind, name string) (string, error) {
	const pages = 50
	query := &slack.GetConversationsParameters{Types: []string{kind}, Limit: 999}
	for range pages {
		var page []slack.Channel
		if err := c.call(ctx, listChannels, "", func() (err error) {
			page, query.Cursor, err = c.api.GetConversationsContext(ctx, query)
			return err
		}); err != nil {
			return "", err
		}
		for _, channel := range page {
			if bareName(channel.Name) == name {
				return channel.ID, nil
			}
		}
		if query.Cursor == "" {
			break
		}
	}
	return "", nil
}

func (c *Client) channel(ctx context.Context, id string) (info *slack.Channel, err error) {
	err = c.call(ctx, channelInfo, "", func() (err error) {
		info, err = c.api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: id})
		return err
	})
	return info, err
}

func (c *Client) permalink(ctx context.Context, ref MessageRef) (link string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	err = c.call(ctx, getPermalink, "", func() (err error) {
		link, err = c.api.GetPermalinkContext(ctx, &slack.PermalinkParameters{Channel: ref.Channel, Ts: ref.TS})
		return err
	})
	return link, err
}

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
