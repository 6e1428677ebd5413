package bot

import (
	"maps"
	"slices"
)

const (
	authTest       = "auth.test"
	postMessage    = "chat.postMessage"
	updateMessage  = "chat.update"
	deleteMessage  = "chat.delete"
	postEphemeral  = "chat.postEphemeral"
	getPermalink   = "chat.getPermalink"
	readHistory    = "conversations.history"
	readReplies    = "conversations.replies"
	listChannels   = "conversations.list"
	channelInfo    = "conversations.info"
	groupMembers   = "usergroups.users.list"
	openView       = "views.open"
	updateView     = "views.update"
	publishView    = "views.publish"
	openConnection = "apps.connections.open"

	// responseURL stands in for a method's name in errors and metrics.
	responseURL = "response_url"
)

// methods lists all that the package calls, each with the pace that it keeps. Zero means unpaced.
var methods = map[string]struct{ perMinute, burst int }{
	authTest:       {},
	postMessage:    {60, 3}, // in each channel
	updateMessage:  {50, 10},
	deleteMessage:  {50, 10},
	postEphemeral:  {100, 20},
	getPermalink:   {},
	readHistory:    {50, 10},
	readReplies:    {50, 10},
	listChannels:   {20, 10},
	channelInfo:    {50, 10},
	groupMembers:   {20, 10},
	openView:       {}, // a trigger would expire while it waits
	updateView:     {100, 20},
	publishView:    {100, 20},
	openConnection: {}, // the socket has its own backoff
}

// scopes are the bot token's, each with what is lost without it.
var scopes = []struct {
	name, without string
	required      bool
}{
	{"app_mentions:read", "mentions go unanswered", true},
	{"channels:history", "a post to a public channel whose reply was lost is repeated", false},
	{"channels:read", "public channels cannot be looked up by name", false},
	{"chat:write", "nothing can be posted", true},
	{"commands", "the slash command does not work", true},
	{"groups:history", "a post to a private channel whose reply was lost is repeated", false},
	{"groups:read", "private channels cannot be looked up by name", false},
	{"usergroups:read", "access that is granted to a user group is denied", false},
}

// Methods lists the Web API methods that the package calls, sorted.
func Methods() []string { return slices.Sorted(maps.Keys(methods)) }

// Scopes lists the bot token scopes that the package uses, sorted.
func Scopes() []string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = scope.name
	}
	return names
}
