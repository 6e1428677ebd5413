package slackstandin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// writable finds a channel that the bot may post to, by ID or, if it is public, by name.
func (s *Server) writable(idOrName string) (*Channel, *refusal) {
	c := s.channel(idOrName)
	switch {
	case c == nil, c.Private && (c.WithoutBot || c.ID != idOrName):
		return nil, refuse("channel_not_found")
	case c.Archived:
		return nil, refuse("is_archived")
	case c.WithoutBot && !s.granted("chat:write.public"):
		return nil, refuse("not_in_channel")
	}
	return c, nil
}

// visible finds a channel for the methods that take only an ID.
func (s *Server) visible(id string) (*Channel, *refusal) {
	c := s.channel(id)
	switch {
	case c == nil, c.Private && c.WithoutBot:
		return nil, refuse("channel_not_found")
	case c.ID != id:
		return nil, violation("channel_not_found", id+" is a name, and this method takes an ID")
	}
	return c, nil
}

func (s *Server) postMessage(a args) (object, *refusal) {
	channel, refused := s.writable(a["channel"])
	if refused != nil {
		return nil, refused
	}
	c, refused := s.readContent(a)
	if refused != nil {
		return nil, refused
	}
	m := &Message{
		Channel: channel.ID, User: BotUserID,
		ThreadTS: a["thread_ts"], Broadcast: a.flag("reply_broadcast"),
		unfurls: a.unfurls(),
	}
	s.write(m, c)
	s.add(m)
	return object{"channel": m.Channel, "ts": m.TS, "message": s.wireMessage(m, true)}, nil
}

func (a args) unfurls() bool { return !a.off("unfurl_links") || !a.off("unfurl_media") }

func (s *Server) postEphemeral(a args) (object, *refusal) {
	channel, refused := s.writable(a["channel"])
	if refused != nil {
		return nil, refused
	}
	if a["user"] == "" || channel.Members != nil && !slices.Contains(channel.Members, a["user"]) {
		return nil, refuse("user_not_in_channel")
	}
	c, refused := s.readContent(a)
	if refused != nil {
		return nil, refused
	}
	m := &Message{Channel: channel.ID, User: BotUserID, VisibleTo: a["user"], ThreadTS: a["thread_ts"]}
	// Slack accepts an ephemeral reply in a thread without replies, and shows it to nobody.
	if m.ThreadTS != "" && s.replyCount(m.ThreadTS) == 0 {
		return object{"message_ts": s.newTS()}, nil
	}
	s.write(m, c)
	s.add(m)
	return object{"message_ts": m.TS}, nil
}

func (s *Server) ownMessage(a args, notOwn string) (*Message, *refusal) {
	channel, refused := s.visible(a["channel"])
	if refused != nil {
		return nil, refused
	}
	switch m := s.message(channel.ID, a["ts"]); {
	case channel.Archived:
		return nil, refuse("is_inactive")
	case m == nil:
		return nil, refuse("message_not_found")
	case m.VisibleTo != "":
		return nil, violation("message_not_found", "an ephemeral message changes only through a response URL")
	case m.User != BotUserID:
		return nil, violation(notOwn)
	default:
		return m, nil
	}
}

func (s *Server) updateMessage(a args) (object, *refusal) {
	m, refused := s.ownMessage(a, "cant_update_message")
	if refused != nil {
		return nil, refused
	}
	c, refused := s.readContent(a)
	switch {
	case refused != nil:
		return nil, refused
	case utf8.RuneCountInString(c.text) > 4000:
		return nil, violation("msg_too_long")
	case a.flag("reply_broadcast"):
		return nil, violation("no_dual_broadcast_content_update")
	case len(c.blocks) > 0 && hasBlock(m.Blocks, "rich_text") && !hasBlock(c.blocks, "rich_text"):
		return nil, violation("block_mismatch")
	}
	s.write(m, c)
	m.Edits++
	return object{"channel": m.Channel, "ts": m.TS, "text": m.Text, "message": s.wireMessage(m, true)}, nil
}

func (s *Server) deleteMessage(a args) (object, *refusal) {
	m, refused := s.ownMessage(a, "cant_delete_message")
	if refused != nil {
		return nil, refused
	}
	s.remove(m.TS)
	return object{"channel": m.Channel, "ts": m.TS}, nil
}

func (s *Server) permalink(a args) (object, *refusal) {
	channel, refused := s.visible(a["channel"])
	if refused != nil {
		return nil, refused
	}
	m := s.message(channel.ID, a["message_ts"])
	if m == nil || m.VisibleTo != "" {
		return nil, refuse("message_not_found")
	}
	return object{"channel": channel.ID, "permalink": s.Permalink(*m)}, nil
}

// Permalink is the link that chat.getPermalink gives for the message.
func (s *Server) Permalink(m Message) string {
	return fmt.Sprintf("http://%s/archives/%s/p%s", s.addr, m.Channel, strings.Replace(m.TS, ".", "", 1))
}

func (s *Server) replyCount(parentTS string) int {
	n := 0
	for _, m := range s.messages {
		if m.ThreadTS == parentTS && m.VisibleTo == "" {
			n++
		}
	}
	return n
}

func (s *Server) wireMessage(m *Message, withPayload bool) object {
	wire := object{"type": "message", "ts": m.TS, "user": m.User, "text": m.Text, "team": TeamID}
	if m.User == BotUserID {
		wire["bot_id"], wire["app_id"] = BotID, AppID
	}
	if len(m.rawBlocks) > 0 {
		wire["blocks"] = m.rawBlocks
	}
	if m.ThreadTS != "" {
		wire["thread_ts"] = m.ThreadTS
	} else if n := s.replyCount(m.TS); n > 0 {
		wire["thread_ts"], wire["reply_count"] = m.TS, n
	}
	if m.Broadcast {
		wire["subtype"] = "thread_broadcast"
	}
	if m.Metadata != nil {
		wire["metadata"] = Metadata{EventType: m.Metadata.EventType}
		if withPayload {
			wire["metadata"] = m.Metadata
		}
	}
	maps.Copy(wire, m.foreign)
	return wire
}
