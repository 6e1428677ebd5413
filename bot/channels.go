package bot

import (
	"cmp"
	"context"
	"strings"
	"time"

	"k8sdiag/internal/access"

	"github.com/slack-go/slack"
)

// Private channels need a scope of their own, so the two kinds are listed apart.
const publicChannels, privateChannels = "public_channel", "private_channel"

const (
	// rememberMiss spares Slack a whole listing for each question about a name that it does not have.
	rememberMiss = 30 * time.Second
	// addressTimeout is how long a post waits for the list of private channels.
	addressTimeout = 5 * time.Second
	// addressPatience is how long that list may fail before a name counts as unknown, so that its alerts go elsewhere.
	addressPatience = 2 * time.Minute
)

var channelIDForm = access.IDForm

type channelSearch struct{ kind, name string }

// bareName is a channel's name as Slack stores it.
func bareName(channel string) string { return strings.ToLower(strings.TrimPrefix(channel, "#")) }

// channelID turns a channel's name into its ID, and passes an ID through. It asks Slack once for each name.
// A name that the bot cannot see fails as ChannelUnusable, and one that it lacks the scope to look up as Credentials.
func (c *Client) channelID(ctx context.Context, channel string) (string, error) {
	id, privateErr := c.lookUp(ctx, privateChannels, channel)
	if id != "" {
		return id, nil
	}
	id, err := c.lookUp(ctx, publicChannels, channel)
	switch {
	case id != "" || err != nil:
		return id, err
	case privateErr != nil && !refused(failureOf(privateErr)):
		return "", privateErr
	}
	return "", &DeliveryError{Class: ChannelUnusable, Code: "channel_not_found", Method: listChannels}
}

// knownChannelID is channelID without a call to Slack. It returns "" for a name that has been neither looked up nor posted to.
func (c *Client) knownChannelID(channel string) string {
	if channelIDForm.MatchString(channel) {
		return channel
	}
	c.workspace.mu.Lock()
	defer c.workspace.mu.Unlock()
	return c.workspace.channelIDs[bareName(channel)]
}

// ChannelHasName reports whether the channel with an ID has a name. It needs to see only one of the two.
func (c *Client) ChannelHasName(ctx context.Context, id, name string) (bool, error) {
	// Posts go to the ID that a name once had, also after the channel is renamed.
	if c.knownChannelID(name) == id {
		return true, nil
	}
	// One channel's name is quick to get, and a list of all is not.
	has, err := c.channelName(ctx, id)
	if err == nil || !refused(failureOf(err)) {
		return has == bareName(name), err
	}
	named, err := c.channelID(ctx, name)
	return named == id, err
}

func (c *Client) channelName(ctx context.Context, id string) (string, error) {
	return c.channelNames.get(id, func() (string, error) {
		info, err := c.channel(ctx, id)
		if err == nil && info.Name == "" {
			err = refusal("it has no name")
		}
		if err != nil {
			return "", err
		}
		return bareName(info.Name), nil
	})
}

// address says how to name a channel in a post. Slack takes a private one only by ID. It takes a public one by name too,
// and those can take minutes to list. If the look-up fails, sure is false.
func (c *Client) address(ctx context.Context, channel string) (address string, sure bool) {
	ctx, cancel := context.WithTimeout(ctx, addressTimeout)
	defer cancel()
	id, err := c.lookUp(ctx, privateChannels, channel)
	return cmp.Or(id, channel), err == nil
}

// mayBePrivate reports whether a name that Slack did not take in a post deserves another try.
func (c *Client) mayBePrivate(ctx context.Context, channel string) bool {
	id, err := c.lookUp(ctx, privateChannels, channel)
	if err == nil || failureOf(err).Class == Credentials {
		return id != ""
	}
	return time.Since(c.setbacks.add(callID{listChannels, channel}).first) < addressPatience
}

// lookUp returns "" if no channel of that kind has the name.
func (c *Client) lookUp(ctx context.Context, kind, channel string) (string, error) {
	search := channelSearch{kind, bareName(channel)}
	if id := c.knownChannelID(channel); id != "" || c.workspace.missedLately(search) {
		return id, nil
	}
	const pages = 50
	query := &slack.GetConversationsParameters{Types: []string{kind}, Limit: 999}
	for range pages {
		var page []slack.Channel
		if err := c.call(ctx, listChannels, "", func() (err error) {
			page, query.Cursor, err = c.api().GetConversationsContext(ctx, query)
			return err
		}); err != nil {
			return "", err
		}
		for _, listed := range page {
			if bareName(listed.Name) == search.name {
				c.workspace.learnChannel(channel, listed.ID)
				return listed.ID, nil
			}
		}
		if query.Cursor == "" {
			break
		}
	}
	c.workspace.miss(search)
	return "", nil
}

func (w *workspace) learnChannel(name, id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.channelIDs[bareName(name)] = id
}

func (w *workspace) forgetChannel(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.channelIDs, bareName(name))
}

func (w *workspace) miss(s channelSearch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.missed[s] = time.Now()
}

func (w *workspace) missedLately(s channelSearch) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.missed[s]) < rememberMiss
}
