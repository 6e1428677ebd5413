package bot

import (
	"context"

	"k8sdiag/internal/notify"
)

// PostAlert posts an incident's channel message. Like every post it carries
// key, by which Find knows it again.
func (c *Client) PostAlert(ctx context.Context, channel string, a Alert, key string) (MessageRef, error) {
	return c.Post(ctx, MessageRef{Channel: channel}, a, key)
}

// UpdateAlert edits an incident's channel message.
func (c *Client) UpdateAlert(ctx context.Context, ref MessageRef, a Alert) error {
	return c.Update(ctx, ref, a)
}

// PostDetails posts an incident's evidence and commands in its thread.
func (c *Client) PostDetails(ctx context.Context, parent MessageRef, a Alert, key string) (MessageRef, error) {
	return c.Post(ctx, parent, notify.Details(a), key)
}

// UpdateDetails edits what PostDetails posted.
func (c *Client) UpdateDetails(ctx context.Context, ref MessageRef, a Alert) error {
	return c.Update(ctx, ref, notify.Details(a))
}

// Reply posts in a thread. Unlike an edit, it notifies the thread's followers.
func (c *Client) Reply(ctx context.Context, parent MessageRef, n Notice, key string) (MessageRef, error) {
	return c.Post(ctx, parent, n, key)
}

// PostNotice posts plain text in a channel.
func (c *Client) PostNotice(ctx context.Context, channel, text, key string) (MessageRef, error) {
	return c.Post(ctx, MessageRef{Channel: channel}, Notice{Text: text}, key)
}

// PostOverflow posts the summary of incidents that have no thread of their own.
func (c *Client) PostOverflow(ctx context.Context, channel string, o Overflow, key string) (MessageRef, error) {
	return c.Post(ctx, MessageRef{Channel: channel}, o, key)
}

// UpdateOverflow edits what PostOverflow posted.
func (c *Client) UpdateOverflow(ctx context.Context, ref MessageRef, o Overflow) error {
	return c.Update(ctx, ref, o)
}

// PostOverflowPage lists up to OverflowPageSize incidents in a summary's thread.
func (c *Client) PostOverflowPage(ctx context.Context, parent MessageRef, page []Alert, key string) (MessageRef, error) {
	return c.Post(ctx, parent, notify.OverflowPage(page), key)
}

// UpdateOverflowPage edits what PostOverflowPage posted.
func (c *Client) UpdateOverflowPage(ctx context.Context, ref MessageRef, page []Alert) error {
	return c.Update(ctx, ref, notify.OverflowPage(page))
}

// PostDigest posts a digest.
func (c *Client) PostDigest(ctx context.Context, channel string, d Digest, key string) (MessageRef, error) {
	return c.Post(ctx, MessageRef{Channel: channel}, d, key)
}
