package bot

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/slack-go/slack"

	"k8sdiag/internal/notify"
)

// metadataType marks our posts. A dot in it would make Slack drop the metadata.
const metadataType = "k8sdiag_post"

// Post sends any kind of message to the channel of parent or, if parent has a timestamp, to that thread.
// If the message keeps failing, a plainer form takes its place.
func (c *Client) Post(ctx context.Context, parent MessageRef, m notify.Message, key string) (MessageRef, error) {
	var more []slack.MsgOption
	if notice, ok := m.(Notice); ok && notice.Broadcast {
		more = append(more, slack.MsgOptionBroadcast())
	}
	full, began := c.render(ctx, m), time.Now()
	var ref MessageRef
	var last error
	replaced, err := c.insisting(ctx, callID{postMessage, parent.Channel + " " + cmp.Or(key, full.text)}, full, pointerTo(m), func(form message) error {
		if key != "" && failureOf(last).Class == OutcomeUnknown {
			// The form before this one may have arrived.
			sleep(ctx, time.Second)
			var found bool
			var err error
			if ref, found, err = c.Find(ctx, parent.Channel, parent.TS, key, began); found {
				return nil
			} else if err != nil {
				return errUnsettled
			}
		}
		ref, last = c.post(ctx, parent, form, key, more...)
		return last
	})
	if replaced {
		c.restore(ctx, ref, full)
	}
	return ref, err
}

// Update edits what Post posted.
func (c *Client) Update(ctx context.Context, ref MessageRef, m notify.Message) error {
	full := c.render(ctx, m)
	replaced, err := c.insisting(ctx, callID{updateMessage, ref.Channel + " " + ref.TS}, full, pointerTo(m), func(form message) error {
		return c.simplifying(form, func(form message) error { return c.edit(ctx, ref, form) })
	})
	if replaced {
		c.restore(ctx, ref, full)
	}
	return err
}

func (c *Client) edit(ctx context.Context, ref MessageRef, m message) error {
	return c.call(ctx, updateMessage, "", func() error {
		_, _, _, err := c.api().UpdateMessageContext(ctx, ref.Channel, ref.TS, m.options()...)
		return err
	})
}

// restore tries once to put the full form in place of a plainer one, which may have got through only because an outage ended just then.
func (c *Client) restore(ctx context.Context, ref MessageRef, full message) {
	if err := c.edit(ctx, ref, full); err != nil {
		c.log.Error("Slack takes a message only in a plainer form", "channel", ref.Channel, "ts", ref.TS, "text", full.text, "error", err)
		c.options.OnDrop("full-form")
	}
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
	var sure bool
	parent.Channel, sure = c.address(ctx, written)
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
			ref.Channel, ref.TS, echo, err = c.api().PostMessageWithResponseContext(ctx, parent.Channel, options...)
			if err == nil && ref.TS == "" {
				return errors.New("the answer has no timestamp")
			}
			return err
		})
	})
	if key != "" && aboutMetadata(failureOf(err).Code) {
		c.log.Warn("Slack refused a message's metadata; without it, a post whose reply is lost is repeated", "error", err)
		return c.post(ctx, parent, m, "", more...)
	}
	if failureOf(err).Class == ChannelUnusable {
		c.workspace.forgetChannel(written) // the name may have passed to another channel
		if !sure && failureOf(err).Code == "channel_not_found" && c.mayBePrivate(ctx, written) {
			err = &DeliveryError{Class: Transient, Code: "the channel's ID is not known yet", Method: listChannels}
		}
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
			_, _, err := c.api().DeleteMessageContext(ctx, ref.Channel, ref.TS)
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

func (m message) options() []slack.MsgOption {
	options := []slack.MsgOption{slack.MsgOptionText(m.text, false), slack.MsgOptionParse(false)}
	if len(m.blocks) > 0 {
		options = append(options, slack.MsgOptionBlocks(m.blocks...))
	}
	return options
}
