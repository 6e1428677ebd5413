package config

import (
	"slices"

	"k8sdiag/internal/access"
)

// Channels lists each channel that the config posts to, once.
func (c *Config) Channels() []string {
	channels := []string{c.Slack.Channel}
	for _, route := range c.Routes {
		channels = withChannel(channels, route.Channel)
	}
	for _, digest := range c.Digests {
		channels = withChannel(channels, digest.Channel)
	}
	return channels
}

// Fallbacks lists, in order, where an incident may go if its own channel is unusable or may not see it.
// That is the default channel and, once any is confined, every other that the config names.
func (c *Config) Fallbacks() []string {
	channels := []string{c.Slack.Channel}
	if len(c.Access.Channels) == 0 {
		return channels
	}
	for _, entry := range c.Access.Channels {
		if entry.Channel != access.OtherChannels {
			channels = withChannel(channels, entry.Channel)
		}
	}
	for _, channel := range c.Channels() {
		channels = withChannel(channels, channel)
	}
	return channels
}

func withChannel(channels []string, channel string) []string {
	if channel == "" || slices.ContainsFunc(channels, func(known string) bool { return access.SameChannel(known, channel) }) {
		return channels
	}
	return append(channels, channel)
}
