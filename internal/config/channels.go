package config

import (
	"slices"

	"k8sdiag/internal/access"
)

// Channels lists each channel that the config posts to, once.
func (c *Config) Channels() []string {
	channels := []string{c.Slack.Channel}
	add := func(channel string) {
		if channel != "" && !slices.ContainsFunc(channels, func(known string) bool { return access.SameChannel(known, channel) }) {
			channels = append(channels, channel)
		}
	}
	for _, route := range c.Routes {
		add(route.Channel)
	}
	for _, digest := range c.Digests {
		add(digest.Channel)
	}
	return channels
}
