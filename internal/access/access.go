// Package access says who may change silences and the whitelist, and which
// namespaces each channel may learn about. Alerts, digests and answers all ask it.
package access

import (
	"path"
	"slices"
	"strings"
)

// OtherChannels is the name that stands for every channel that is not listed.
const OtherChannels = "*"

// Policy says who may do what. The zero value restricts nothing.
type Policy struct {
	// Silence and Whitelist say who may create and remove silences and whitelist entries.
	Silence   Permit `yaml:"silence"`
	Whitelist Permit `yaml:"whitelist"`
	// Channels confine what can be learned in a channel. One that is not listed
	// is confined only by an entry for "*". The Home tab and direct messages
	// follow that entry too, and without it show nothing once any channel is confined.
	Channels []Channel `yaml:"channels"`
	// ExternalTeams lists the workspaces and organizations, by ID, whose people may use the bot
	// in a channel that is shared with them. "*" stands for all.
	ExternalTeams []string `yaml:"externalTeams"`
}

// Permit lists the IDs of users and user groups. If it is empty, everybody may.
type Permit struct {
	Users  []string `yaml:"users"`
	Groups []string `yaml:"groups"`
}

// Channel confines a channel, given by name or ID, to the namespaces that match path.Match patterns.
type Channel struct {
	Channel    string   `yaml:"channel"`
	Namespaces []string `yaml:"namespaces"`
}

// AudienceFunc returns the patterns for the namespaces that a channel may learn about, or nil for all.
// Match picks its entries. It also reports whether any entry applied.
func (p Policy) AudienceFunc(match func(listed string) bool) (patterns []string, applied bool) {
	if patterns = p.patterns(match); patterns == nil {
		patterns = p.patterns(func(listed string) bool { return listed == OtherChannels })
	}
	if slices.Contains(patterns, "*") {
		return nil, true
	}
	return patterns, patterns != nil
}

// patterns is nil only if no entry matches: an entry without namespaces shows nothing.
func (p Policy) patterns(match func(listed string) bool) (patterns []string) {
	for _, c := range p.Channels {
		if match(c.Channel) {
			patterns = append(append([]string{}, patterns...), c.Namespaces...)
		}
	}
	return patterns
}

// SameChannel compares two names, or two IDs. A Directory matches a name with an ID.
func SameChannel(a, b string) bool {
	return strings.EqualFold(strings.TrimPrefix(a, "#"), strings.TrimPrefix(b, "#"))
}

// Visible turns patterns into a test of namespaces. Nil patterns give nil, which stands for all.
func Visible(patterns []string) func(namespace string) bool {
	if patterns == nil {
		return nil
	}
	return func(namespace string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := path.Match(pattern, namespace) // a bad pattern matches nothing
			return matches
		})
	}
}

// Sees reports whether an audience may learn about an object in a namespace.
// One that is confined sees no object outside namespaces, such as a node.
func Sees(patterns []string, namespace string) bool {
	return patterns == nil || namespace != "" && Visible(patterns)(namespace)
}
