package bot

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/slack-go/slack"

	"k8sdiag/internal/notify"
)

// metadataType marks our posts. A dot in it would make Slack drop the metadata.
const metadataType = "k8sdiag_post"

// Post sends any kind of message to the channel of parent or, if parent has a timestamp, to that thread.
func (c *Client) Post(ctx context.Context, parent MessageRef, m notify.Message, key string) (MessageRef, error) {
	if notice, ok := m.(Notice); ok && notice.Broadcast {
		return c.post(ctx, parent, noticeMessage(notice), key, slack.MsgOptionBroadcast())
	}
	return c.post(ctx, parent, c.render(ctx, m), key)
}

// Update edits what Post posted.
func (c *Client) Update(ctx context.Context, ref MessageRef, m notify.Message) error {
	return c.simplifying(c.render(ctx, m), func(m message) error {
		return c.call(ctx, updateMessage, "", func() error {
			_, _, _, err := c.api.UpdateMessageContext(ctx, ref.Channel, ref.TS, m.options()...)
			return err
		})
	})
}

func (c *Client) render(ctx context.Context, m notify.Message) message {
	switch m := m.(type) {
	case Alert:
		return alertMessage(m)
	case notify.Details:
		return detailsMessage(Alert(m))
	case Overflow:
		return overflowMessage(m)
	case notify.OverflowPage:
		return overflowPage(m)
	case Digest:
		return digestMessage(m, c.linker(ctx))
	}
	return noticeMessage(m.(Notice))
}

// post sends m to a channel, or to the thread of parent if that has a timestamp.
func (c *Client) post(ctx context.Context, parent MessageRef, m message, key string, more ...slack.MsgOption) (MessageRef, error) {
	written := parent.Channel
	var unresolved error
	parent.Channel, unresolved = c.address(ctx, written)
	var ref MessageRef
	var echo slack.Message
	err := c.simplifying(m, func(m message) error {
		options := append(m.options(), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl())
		if parent.TS != "" {
			options = append(append(options, slack.MsgOptionTS(parent.TS)), more...)
		}
		if key != "" {
			options = append(options, slack.MsgOptionMetadata(slack.SlackMetadata{EventType: metadataType, EventPayload: map[string]any{"key": key}}))
		}
		return c.call(ctx, postMessage, parent.Channel, func() (err error) {
			ref.Channel, ref.TS, echo, err = c.api.PostMessageWithResponseContext(ctx, parent.Channel, options...)
			if err == nil && ref.TS == "" {
				return errors.New("the answer has no timestamp")
			}
			return err
		})
	})
	if failureOf(err).Class == ChannelUnusable {
		// The name may have passed to another channel, or be that of a private one that could not be looked up just now.
		c.workspace.forgetChannel(written)
		err = cmp.Or(unresolved, err)
	}
	if err != nil {
		return MessageRef{}, err
	}
	ref.Channel = cmp.Or(ref.Channel, parent.Channel)
	if ref.Channel != parent.Channel {
		c.workspace.learnChannel(parent.Channel, ref.Channel)
		c.pace.alias(parent.Channel, ref.Channel)
	}
	if parent.TS != "" && c.missedThread(ctx, parent, echo) {
		// The reply stands alone in the channel, where it makes no sense. If it stays, it is only noise.
		_ = c.call(ctx, deleteMessage, "", func() error {
			_, _, err := c.api.DeleteMessageContext(ctx, ref.Channel, ref.TS)
			return err
		})
		return MessageRef{}, &DeliveryError{Class: MessageGone, Code: "the thread's first message was deleted", Method: postMessage}
	}
	return ref, nil
}

// missedThread reports whether a reply's parent is gone. Slack's only sign is
// an echo without thread_ts, which proves nothing from a server that never sends one.
func (c *Client) missedThread(ctx context.Context, parent MessageRef, echo slack.Message) bool {
	if echo.ThreadTimestamp != "" {
		c.echoesThreads.Store(true)
		return false
	}
	if c.echoesThreads.Load() {
		return true
	}
	_, err := c.permalink(ctx, parent)
	return failureOf(err).Class == MessageGone
}

// simplifying sends m and, while Slack refuses its form, m without its chart, then its text alone.
func (c *Client) simplifying(m message, send func(message) error) error {
	for {
		err := send(m)
		if failureOf(err).Class != Payload || len(m.blocks) == 0 {
			return err
		}
		c.log.Warn("Slack refused a message's blocks; sending a simpler form", "error", err)
		isChart := func(b slack.Block) bool { return b.BlockType() == slack.MBTDataVisualization }
		if slices.ContainsFunc(m.blocks, isChart) {
			m.blocks = slices.DeleteFunc(slices.Clone(m.blocks), isChart)
		} else {
			m = message{text: m.text + "\n(Slack refused the full form of this message.)"}
		}
	}
}

func (m message) options() []slack.MsgOption {
	options := []slack.MsgOption{slack.MsgOptionText(m.text, false), slack.MsgOptionParse(false)}
	if len(m.blocks) > 0 {
		options = append(options, slack.MsgOptionBlocks(m.blocks...))
	}
	return options
}
