package slackstandin

import (
	"encoding/json"
	"slices"
	"strings"
)

// Channel is a conversation. Wherever a method of this package takes a channel,
// its ID, "name" and "#name" all do.
type Channel struct {
	ID       string // assigned when empty
	Name     string
	Private  bool
	Archived bool
	// WithoutBot says that the bot has not been invited.
	WithoutBot bool
	// Members are the people in the channel. Nil means everybody.
	Members []string
	// External says that it is shared with another organization.
	External bool
}

// Message is a message as people see it at one moment.
type Message struct {
	Channel   string // the ID
	TS        string
	ThreadTS  string // the parent's TS, in a reply
	Broadcast bool   // a reply that also shows in the channel
	User      string // BotUserID for the app's messages
	VisibleTo string // the one reader of an ephemeral message
	Text      string // with blocks, this is what a notification shows
	Blocks    []Element
	Color     string // of the attachment that held the blocks, if one did
	Metadata  *Metadata
	Edits     int
	// Live lists what in this version pings, links or unfurls.
	Live []Live

	foreign   object // the fields of another app's message
	rawBlocks json.RawMessage
	unfurls   bool
}

// Metadata is what an app attaches to a message for its own use.
type Metadata struct {
	EventType    string                     `json:"event_type"`
	EventPayload map[string]json.RawMessage `json:"event_payload,omitempty"`
}

// PlainText is what a reader sees of the message, a line for each piece of
// text, with buttons in [brackets] and mrkdwn's entities decoded.
func (m Message) PlainText() string {
	if len(m.Blocks) == 0 {
		return decodeEntities.Replace(m.Text)
	}
	return plainText(m.Blocks)
}

// Control finds the button, menu or input with the action ID.
func (m Message) Control(actionID string) (Control, bool) { return findControl(m.Blocks, actionID) }

// Controls lists the message's buttons, menus and inputs.
func (m Message) Controls() []Control { return controls(m.Blocks) }

// AddChannel creates a channel and returns its ID.
func (s *Server) AddChannel(c Channel) string {
	defer s.edit()()
	if c.ID == "" {
		c.ID = s.newID("C")
	}
	c.Name = strings.TrimPrefix(c.Name, "#")
	s.channels = append(s.channels, &c)
	return c.ID
}

// Channels lists the channels, oldest first.
func (s *Server) Channels() []Channel {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Channel
	for _, c := range s.channels {
		all = append(all, *c)
	}
	return all
}

// SetArchived archives a channel or brings it back. It panics on an unknown channel.
func (s *Server) SetArchived(channel string, archived bool) {
	defer s.edit()()
	s.mustChannel(channel).Archived = archived
}

// SetBotMember invites the bot to a channel or removes it. It panics on an unknown channel.
func (s *Server) SetBotMember(channel string, member bool) {
	defer s.edit()()
	s.mustChannel(channel).WithoutBot = !member
}

// SetUserGroup creates or replaces the user group with the ID.
func (s *Server) SetUserGroup(id string, users ...string) {
	defer s.edit()()
	s.groups[id] = users
}

// PostAsAnotherApp adds a message whose fields are valid JSON of shapes that a client may not expect:
// a number for a colour, an element of a new type, and metadata with an object under "key".
func (s *Server) PostAsAnotherApp(channel string) {
	defer s.edit()()
	s.add(&Message{Channel: s.channelID(channel), User: "U0OTHERAPP", Text: "Build 7 has passed.", foreign: object{
		"bot_id":      "B0OTHERAPP",
		"attachments": []object{{"color": 3066993}},
		"blocks":      []object{{"type": "actions", "elements": []object{{"type": "dial"}}}},
		"metadata":    object{"event_type": "build", "event_payload": object{"key": object{"number": 7}}},
	}})
}

// DeleteMessage removes a message, as an administrator can.
func (s *Server) DeleteMessage(m Message) {
	defer s.edit()()
	s.remove(m.TS)
}

// Messages lists what everybody sees at channel level, oldest first.
func (s *Server) Messages(channel string) []Message {
	return s.collect(func(m *Message) bool { return m.Channel == s.channelID(channel) && m.atChannelLevel() })
}

// Replies lists the replies that everybody sees under a message, oldest first.
func (s *Server) Replies(parent Message) []Message {
	return s.collect(func(m *Message) bool { return m.ThreadTS == parent.TS && m.VisibleTo == "" })
}

// AllMessages lists messages, replies and ephemeral messages of all channels, oldest first.
func (s *Server) AllMessages() []Message {
	return s.collect(func(*Message) bool { return true })
}

// Reload returns the present version of a message, or false if it was deleted.
func (s *Server) Reload(m Message) (Message, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := s.message(m.Channel, m.TS); now != nil {
		return *now, true
	}
	return Message{}, false
}

func (s *Server) collect(wanted func(*Message) bool) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []Message
	for _, m := range s.messages {
		if wanted(m) {
			found = append(found, *m)
		}
	}
	return found
}

func (m *Message) atChannelLevel() bool {
	return m.VisibleTo == "" && (m.ThreadTS == "" || m.Broadcast)
}

func (s *Server) channel(idOrName string) *Channel {
	for _, c := range s.channels {
		if c.ID == idOrName || c.Name == strings.TrimPrefix(idOrName, "#") {
			return c
		}
	}
	return nil
}

func (s *Server) mustChannel(idOrName string) *Channel {
	c := s.channel(idOrName)
	if c == nil {
		panic("slackstandin: no channel " + idOrName)
	}
	return c
}

// channelID passes an unknown ID through: people also type commands in
// conversations that the app cannot see.
func (s *Server) channelID(idOrName string) string {
	if c := s.channel(idOrName); c != nil {
		return c.ID
	}
	return idOrName
}

func (s *Server) message(channelID, ts string) *Message {
	i, found := slices.BinarySearchFunc(s.messages, ts, func(m *Message, ts string) int { return strings.Compare(m.TS, ts) })
	if !found || s.messages[i].Channel != channelID {
		return nil
	}
	return s.messages[i]
}

// add stamps and stores a message. A reply to a parent that is gone lands at
// channel level, and a reply to a reply joins that one's thread.
func (s *Server) add(m *Message) {
	switch parent := s.message(m.Channel, m.ThreadTS); {
	case parent == nil || parent.VisibleTo != "":
		m.ThreadTS, m.Broadcast = "", false
	case parent.ThreadTS != "":
		m.ThreadTS = parent.ThreadTS
	}
	m.TS = s.newTS()
	s.messages = append(s.messages, m)
}

func (s *Server) remove(ts string) {
	s.messages = slices.DeleteFunc(s.messages, func(m *Message) bool { return m.TS == ts })
}
