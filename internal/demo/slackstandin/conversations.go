package slackstandin

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func (c *Channel) scope(access string) string {
	if c.Private {
		return "groups:" + access
	}
	return "channels:" + access
}

func (s *Server) readable(id string) (*Channel, *refusal) {
	c, refused := s.visible(id)
	if refused != nil {
		return nil, refused
	}
	if refused := s.require(c.scope("history")); refused != nil {
		return nil, refused
	}
	if c.WithoutBot {
		return nil, refuse("not_in_channel")
	}
	return c, nil
}

func (s *Server) history(a args) (object, *refusal) {
	channel, refused := s.readable(a["channel"])
	if refused != nil {
		return nil, refused
	}
	var found []*Message
	for _, m := range slices.Backward(s.messages) {
		if m.Channel == channel.ID && m.atChannelLevel() && a.spans(m.TS) {
			found = append(found, m)
		}
	}
	return s.messagePage(found, a)
}

func (s *Server) replies(a args) (object, *refusal) {
	channel, refused := s.readable(a["channel"])
	if refused != nil {
		return nil, refused
	}
	parent := s.message(channel.ID, a["ts"])
	if parent == nil || parent.VisibleTo != "" {
		return nil, refuse("thread_not_found")
	}
	found := []*Message{parent}
	for _, m := range s.messages {
		if m.ThreadTS == parent.TS && m.VisibleTo == "" && a.spans(m.TS) {
			found = append(found, m)
		}
	}
	return s.messagePage(found, a)
}

// spans says whether ts lies between the arguments oldest and latest.
func (a args) spans(ts string) bool {
	oldest, latest := fullTS(a["oldest"]), fullTS(cmp.Or(a["latest"], "9999999999"))
	return oldest < ts && ts < latest || a.flag("inclusive") && (ts == oldest || ts == latest)
}

// fullTS pads a timestamp so that it compares as text. A float would lose microseconds.
func fullTS(ts string) string {
	seconds, fraction, _ := strings.Cut(ts, ".")
	return fmt.Sprintf("%010s.%s", seconds, (fraction + "000000")[:6])
}

func (s *Server) messagePage(all []*Message, a args) (object, *refusal) {
	items, next, refused := page(all, a, func(m *Message) string { return m.TS })
	if refused != nil {
		return nil, refused
	}
	wire := []object{}
	for _, m := range items {
		wire = append(wire, s.wireMessage(m, a.flag("include_all_metadata")))
	}
	return object{"messages": wire, "has_more": next != "", "response_metadata": object{"next_cursor": next}}, nil
}

// page cuts one page out of a list. A cursor is the key of the page's first item.
func page[T any](all []T, a args, key func(T) string) (items []T, next string, refused *refusal) {
	if cursor := a["cursor"]; cursor != "" {
		start := slices.IndexFunc(all, func(item T) bool { return key(item) == cursor })
		if start < 0 {
			return nil, "", refuse("invalid_cursor")
		}
		all = all[start:]
	}
	limit, err := strconv.Atoi(a["limit"])
	if err != nil || limit <= 0 {
		limit = 100
	}
	if limit = min(limit, 999); len(all) > limit {
		return all[:limit], key(all[limit]), nil
	}
	return all, "", nil
}

func (s *Server) channelInfo(a args) (object, *refusal) {
	c, refused := s.visible(a["channel"])
	if refused != nil {
		return nil, refused
	}
	wire := wireChannel(c)
	wire["is_ext_shared"], wire["internal_team_ids"] = c.External, append([]string{TeamID}, s.opts.GridTeams...)
	return object{"channel": wire}, s.require(c.scope("read"))
}

func (s *Server) listChannels(a args) (object, *refusal) {
	types := strings.Split(cmp.Or(a["types"], "public_channel"), ",")
	public, private := slices.Contains(types, "public_channel"), slices.Contains(types, "private_channel")
	if refused := s.require("channels:read"); public && refused != nil {
		return nil, refused
	}
	if refused := s.require("groups:read"); private && refused != nil {
		return nil, refused
	}
	var found []*Channel
	for _, c := range s.channels {
		listed := public && !c.Private || private && c.Private && !c.WithoutBot
		if listed && (!c.Archived || !a.flag("exclude_archived")) {
			found = append(found, c)
		}
	}
	items, next, refused := page(found, a, func(c *Channel) string { return c.ID })
	wire := []object{}
	for _, c := range items {
		wire = append(wire, wireChannel(c))
	}
	return object{"channels": wire, "response_metadata": object{"next_cursor": next}}, refused
}

func wireChannel(c *Channel) object {
	return object{
		"id": c.ID, "name": c.Name, "name_normalized": c.Name, "is_channel": true,
		"is_private": c.Private, "is_archived": c.Archived, "is_member": !c.WithoutBot,
	}
}
