package bot

import (
	"context"
	"encoding/json"
	"net/url"
	"strconv"
	"time"

	"github.com/slack-go/slack"
)

const (
	// clockSlack allows for our clock running ahead of Slack's.
	clockSlack   = 2 * time.Minute
	historyPage  = 200
	historyPages = 10
	// historyPatience is how long a post waits for a look-up that fails.
	historyPatience = 20 * time.Second
)

// Find looks for a post of ours by its key, in a channel or, given threadTS, in a thread. Where the bot may
// not read history, or only that keeps failing, it finds nothing, without an error: a repeat is better than silence.
func (c *Client) Find(ctx context.Context, channel, threadTS, key string, since time.Time) (MessageRef, bool, error) {
	id := callID{readHistory, channel + " " + key}
	// Slack is asked first whether it is up, so that the end of an outage between the two calls repeats nothing.
	lastChance := c.setbacks.lasted(id) >= historyPatience && c.answers(ctx)
	ref, found, err := c.find(ctx, channel, threadTS, key, since)
	failure := failureOf(err)
	switch {
	case err == nil:
		c.setbacks.succeeded(id)
		return ref, found, nil
	case lastChance || refused(failure):
		c.log.Warn("cannot look for an earlier post, so it may be repeated", "channel", channel, "error", err)
		return MessageRef{}, false, nil
	case failure.Class == Throttled:
		// Posts have a limit of their own, and must not wait for this one. The pacer keeps to it.
		failure.Class, failure.RetryAfter = Transient, 0
	}
	c.setbacks.add(id)
	return MessageRef{}, false, err
}

func (c *Client) answers(ctx context.Context) bool {
	return c.call(ctx, authTest, "", func() error {
		_, err := c.api().AuthTestContext(ctx)
		return err
	}) == nil
}

func (c *Client) find(ctx context.Context, channel, threadTS, key string, since time.Time) (MessageRef, bool, error) {
	id, err := c.channelID(ctx, channel)
	if err != nil {
		return MessageRef{}, false, err
	}
	oldest := strconv.FormatInt(max(since.Add(-clockSlack).Unix(), 0), 10)
	cursor := ""
	for range historyPages {
		var page []postMark
		if page, cursor, err = c.history(ctx, MessageRef{Channel: id, TS: threadTS}, oldest, cursor); err != nil {
			return MessageRef{}, false, err
		}
		for _, m := range page {
			if m.Metadata.Type == metadataType && m.Metadata.Payload.Key == key && c.postedByUs(ctx, m) {
				return MessageRef{Channel: id, TS: m.TS}, true, nil
			}
		}
		if cursor == "" {
			break
		}
	}
	return MessageRef{}, false, nil
}

// postedByUs guards against another app that copies our metadata, as far as we know who we are.
func (c *Client) postedByUs(ctx context.Context, m postMark) bool {
	self, err := c.identity(ctx)
	return err != nil || self.BotID == "" || self.BotID == m.BotID
}

// postMark is what tells our posts from the rest of a history. slack-go's type would parse
// every other app's blocks and attachments too, and fail the page over one that it does not know.
type postMark struct {
	TS       string `json:"ts"`
	BotID    string `json:"bot_id"`
	Metadata struct {
		Type    string `json:"event_type"`
		Payload struct {
			Key string `json:"key"`
		} `json:"event_payload"`
	} `json:"metadata"`
}

func (c *Client) history(ctx context.Context, in MessageRef, oldest, cursor string) (page []postMark, next string, err error) {
	botToken, _, _ := c.options.Rotated()
	method, form := readHistory, url.Values{
		"token": {botToken}, "channel": {in.Channel}, "oldest": {oldest}, "limit": {strconv.Itoa(historyPage)}, "include_all_metadata": {"1"},
	}
	if in.TS != "" {
		method, form["ts"] = readReplies, []string{in.TS}
	}
	if cursor != "" {
		form.Set("cursor", cursor)
	}
	var answer struct {
		OK       bool              `json:"ok"`
		Error    string            `json:"error"`
		Messages []json.RawMessage `json:"messages"`
		Metadata struct {
			Next string `json:"next_cursor"`
		} `json:"response_metadata"`
	}
	err = c.call(ctx, method, "", func() error {
		body, err := c.request(ctx, c.options.APIURL+method, "application/x-www-form-urlencoded", form.Encode())
		if err == nil {
			err = json.Unmarshal(body, &answer)
		}
		if err == nil && !answer.OK {
			return slack.SlackErrorResponse{Err: answer.Error}
		}
		return err
	})
	for _, raw := range answer.Messages {
		// One whose metadata has another shape is not ours.
		if m := (postMark{}); json.Unmarshal(raw, &m) == nil {
			page = append(page, m)
		}
	}
	return page, answer.Metadata.Next, err
}
