package bot

import "cmp"

// These types hold the few fields that we read of what Slack sends. slack-go's
// would also parse every block, and fail a click over one that it does not know.

type commandPayload struct {
	Text        string `json:"text"`
	User        string `json:"user_id"`
	Channel     string `json:"channel_id"`
	ChannelName string `json:"channel_name"`
	Team        string `json:"team_id"`
	Enterprise  string `json:"enterprise_id"`
	ResponseURL string `json:"response_url"`
	Trigger     string `json:"trigger_id"`
}

type eventPayload struct {
	Type      string `json:"type"`
	Challenge string `json:"challenge"`
	ID        string `json:"event_id"`
	// ExtShared tells whether the channel is shared with another organization.
	ExtShared *bool `json:"is_ext_shared_channel"`
	Event     struct {
		UserTeam string `json:"user_team"`
		Team     string `json:"team"`
		Type     string `json:"type"`
		User     string `json:"user"`
		BotID    string `json:"bot_id"`
		Text     string `json:"text"`
		Channel  string `json:"channel"`
		TS       string `json:"ts"`
		Thread   string `json:"thread_ts"`
		Tab      string `json:"tab"`
		// Edited is set when a mention comes again because its message was edited.
		Edited *struct{} `json:"edited"`
	} `json:"event"`
	Authorizations []struct {
		User string `json:"user_id"`
	} `json:"authorizations"`
}

// team is the workspace or organization of the event's user, or "" where only the bot's own can be.
func (p eventPayload) team() string {
	team := cmp.Or(p.Event.UserTeam, p.Event.Team)
	switch {
	case p.ExtShared == nil:
		return team
	case *p.ExtShared:
		return cmp.Or(team, unknownTeam)
	}
	return ""
}

type interactionPayload struct {
	Type string `json:"type"`
	User struct {
		ID   string `json:"id"`
		Team string `json:"team_id"`
	} `json:"user"`
	Enterprise  struct{ ID string }       `json:"enterprise"`
	Channel     struct{ ID, Name string } `json:"channel"`
	ResponseURL string                    `json:"response_url"`
	Trigger     string                    `json:"trigger_id"`
	Container   struct {
		Channel   string `json:"channel_id"`
		TS        string `json:"message_ts"`
		Thread    string `json:"thread_ts"`
		Ephemeral bool   `json:"is_ephemeral"`
	} `json:"container"`
	Message struct {
		Thread string `json:"thread_ts"`
	} `json:"message"`
	Actions []actionPayload `json:"actions"`
	View    viewPayload     `json:"view"`
}

type actionPayload struct {
	ID       string                 `json:"action_id"`
	Value    string                 `json:"value"`
	Selected struct{ Value string } `json:"selected_option"`
}

func (a actionPayload) value() string { return cmp.Or(a.Value, a.Selected.Value) }

type viewPayload struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Callback string `json:"callback_id"`
	Metadata string `json:"private_metadata"`
	State    struct {
		Values map[string]map[string]actionPayload `json:"values"`
	} `json:"state"`
}

// field reads an input of our forms, where a block and its element share one ID.
func (v viewPayload) field(id string) string { return v.State.Values[id][id].value() }

func (p interactionPayload) origin() origin {
	o := origin{
		User: p.User.ID, Channel: cmp.Or(p.Channel.ID, p.Container.Channel), ChannelName: p.Channel.Name,
		ResponseURL: p.ResponseURL, Home: p.View.Type == "home", trigger: p.Trigger, team: p.User.Team,
	}
	// On a message that everybody sees, the enterprise may be the app's and not the user's.
	if o.Home || p.Container.Ephemeral {
		o.Enterprise = p.Enterprise.ID
	}
	// The first message of a thread names itself as its thread, but a click on it is made in the channel.
	if thread := cmp.Or(p.Container.Thread, p.Message.Thread); thread != p.Container.TS {
		o.Thread = thread
	}
	return o
}
