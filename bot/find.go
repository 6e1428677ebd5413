package bot

import (
	"context"
	"strconv"
	"time"

	"github.com/slack-go/slack"
)

const (
	// clockSlack allows for our clock running ahead of Slack's.
	clockSlack   = 2 * time.Minute
	historyPage  = 200
	historyPages = 10
)

// Find looks for a post of ours by its key, in a channel or, given threadTS, in
// a thread. Where the bot may not read history it finds nothing, without an error.
func (c *Client) Find(ctx context.Context, channel, threadTS, key string, since time.Time) (MessageRef, bool, error) {
	ref, found, err := c.find(ctx, channel, threadTS, key, since)
	if err != nil && refused(failureOf(err)) {
		c.log.Warn("cannot look for an earlier post, so it may be repeated", "channel", channel, "error", err)
		return MessageRef{}, false, nil
	}
	return ref, found, err
}

func (c *Client) find(ctx context.Context, channel, threadTS, key string, since time.Time) (MessageRef, bool, error) {
	id, err := c.ChannelID(ctx, channel)
	if err != nil {
		return MessageRef{}, false, err
	}
	oldest := strconv.FormatInt(max(since.Add(-clockSlack).Unix(), 0), 10)
	cursor := ""
	for range historyPages {
		var page []slack.Message
		if page, cursor, err = c.history(ctx, MessageRef{Channel: id, TS: threadTS}, oldest, cursor); err != nil {
			return MessageRef{}, false, err
		}
		for _, m := range page {
			if m.Metadata.EventType == metadataType && m.Metadata.EventPayload["key"] == key && c.postedByUs(ctx, m) {
				return MessageRef{Channel: id, TS: m.Timestamp}, true, nil
			}
		}
		if cursor == "" {
			break
		}
	}
	return MessageRef{}, false, nil
}

// postedByUs guards against another app that copies our metadata, as far as we know who we are.
func (c *Client) postedByUs(ctx context.Context, m slack.Message) bool {
	self, err := c.identity(ctx)
	return err != nil || self.BotID == "" || self.BotID == m.BotID
}

func (c *Client) history(ctx context.Context, in MessageRef, oldest, cursor string) (page []slack.Message, next string, err error) {
	if in.TS != "" {
		err = c.call(ctx, readReplies, "", func() (err error) {
			page, _, next, err = c.api.GetConversationRepliesContext(ctx, &slack.GetConversationRepliesParameters{
				ChannelID: in.Channel, Timestamp: in.TS, Oldest: oldest, Cursor: cursor, Limit: historyPage, IncludeAllMetadata: true,
			})
			return err
		})
		return page, next, err
	}
	err = c.call(ctx, readHistory, "", func() error {
		answer, err := c.api.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{
			ChannelID: in.Channel, Oldest: oldest, Cursor: cursor, Limit: historyPage, IncludeAllMetadata: true,
		})
		if err == nil {
			page, next = answer.Messages, answer.ResponseMetaData.NextCursor
		}
		return err
	})
	return page, next, err
}
