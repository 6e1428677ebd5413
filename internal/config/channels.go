package config

import (
	"path"
	"slices"
	"strings"
)

// Audience returns the patterns for the namespaces that a channel may learn of, or nil for all.
func (a Access) Audience(channel string) []string {
	of := func(channel string) (patterns []string) {
		for _, c := range a.Channels {
			if SameChannel(c.Channel, channel) {
				patterns = append(append([]string{}, patterns...), c.Namespaces...)
			}
		}
		return patterns
	}
	patterns := of(channel)
	if patterns == nil {
		patterns = of("*")
	}
	if slices.Contains(patterns, "*") {
		return nil
	}
	return patterns
}

// SameChannel compares two names, or two IDs. It cannot match a name with an ID.
func SameChannel(a, b string) bool {
	return strings.EqualFold(strings.TrimPrefix(a, "#"), strings.TrimPrefix(b, "#"))
}

// Visible turns patterns into a test of namespaces. Nil patterns give nil, which sees all.
func Visible(patterns []string) func(namespace string) bool {
	if patterns == nil {
		return nil
	}
	return func(namespace string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := path.Match(pattern, namespace) // patterns are checked at load
			return matches
		})
	}
}

// Channels lists each channel that the config posts to, once.
func (c *Config) Channels() []string {
	channels := []string{c.Slack.Channel}
	add := func(channel string) {
		if channel != "" && !slices.ContainsFunc(channels, func(known string) bool { return SameChannel(known, channel) }) {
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
