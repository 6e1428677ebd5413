package slackstandin

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// User is a person in the workspace. An action returns once the app has
// acknowledged it. What the app does after its ack comes later: see [Server.Wait].
type User struct {
	ID string
	// Team is the person's workspace, if it is not the app's.
	Team string
	s    *Server
}

// User returns the person with the ID. Every ID exists.
func (s *Server) User(id string) User { return User{ID: id, s: s} }

func (u User) team() string { return cmp.Or(u.Team, TeamID) }

func (u User) name() string { return strings.ToLower(u.ID) }

var (
	encodeEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "--", "—")
	quotedText     = regexp.MustCompile(`"([^"]*)"`)
	dottedName     = regexp.MustCompile(`\b[a-z0-9-]+(\.[a-z0-9-]+)*\.[a-z]{2,}\b`)
)

// AsTyped does to text what Slack's client may do on its way to an app:
// entities, curly quotes, long dashes, and links around dotted names.
// Command and Mention send their text unchanged.
func AsTyped(text string) string {
	text = quotedText.ReplaceAllString(encodeEntities.Replace(text), "“$1”")
	return dottedName.ReplaceAllString(text, "<http://$0|$0>")
}

// Command types the slash command, followed by text, in a channel.
func (u User) Command(channel, text string) error {
	s := u.s
	s.mu.Lock()
	to := &responder{user: u.ID, channel: s.channelID(channel)}
	payload := object{
		"command": s.opts.Command, "text": text, "user_id": u.ID, "user_name": u.name(),
		"channel_id": to.channel, "channel_name": s.channelName(to.channel),
		"team_id": u.team(), "api_app_id": AppID, "is_enterprise_install": "false",
		"response_url": s.newResponseURL(to), "trigger_id": s.newTrigger(u.ID),
	}
	if slices.Contains(s.opts.GridTeams, u.team()) {
		payload["enterprise_id"] = EnterpriseID
	}
	refused := s.require("commands")
	s.mu.Unlock()
	if refused != nil {
		return errors.New("the app has no slash command: it lacks the scope commands")
	}

	ack, err := s.deliver(slashCommand, payload, 0)
	if err != nil || len(ack) == 0 {
		return err
	}
	a, err := jsonArgs(ack)
	if err != nil {
		a = args{"text": string(ack)} // Over HTTP, bare text is a message too.
	}
	defer s.edit()()
	if a["response_type"] == "in_channel" {
		s.add(&Message{Channel: to.channel, User: u.ID, Text: s.opts.Command + " " + text})
	}
	if a["text"] == "" && a["blocks"] == "" {
		return nil
	}
	return s.badAck(s.respond(to, a))
}

func (s *Server) channelName(id string) string {
	switch c := s.channel(id); {
	case c == nil:
		return "directmessage"
	case c.Private:
		return "privategroup"
	default:
		return c.Name
	}
}

func (s *Server) badAck(r *refusal) error {
	if r == nil {
		return nil
	}
	s.refused(&Call{Method: "ack"}, r)
	return fmt.Errorf("the app's ack was refused: %s %s", r.code, strings.Join(r.details, "; "))
}

// Mention posts "@k8sdiag text" in a channel, and returns that message.
func (u User) Mention(channel, text string) (Message, error) { return u.mention(channel, "", text) }

// MentionInThread posts "@k8sdiag text" under a message, and returns that reply.
func (u User) MentionInThread(parent Message, text string) (Message, error) {
	return u.mention(parent.Channel, parent.TS, text)
}

func (u User) mention(channel, threadTS, text string) (Message, error) {
	s := u.s
	done := s.edit()
	m := &Message{Channel: s.channelID(channel), ThreadTS: threadTS, User: u.ID, Text: "<@" + BotUserID + "> " + text}
	s.add(m)
	c := s.channel(channel)
	heard := c != nil && !c.WithoutBot && s.granted("app_mentions:read")
	posted := *m
	done()
	if !heard {
		return posted, errors.New("the app hears no mention here: it is not in the channel, or lacks the scope app_mentions:read")
	}
	return posted, s.sendEvent(u.mentionEvent(posted))
}

// EditMention changes what follows "@k8sdiag" in a mention. As in Slack, the app hears of the mention again.
func (u User) EditMention(m Message, text string) error {
	m.Text = "<@" + BotUserID + "> " + text
	done := u.s.edit()
	if stored := u.s.message(m.Channel, m.TS); stored != nil {
		stored.Text = m.Text
	}
	event := u.mentionEvent(m)
	event["edited"] = object{"user": u.ID, "ts": u.s.newTS()}
	done()
	return u.s.sendEvent(event)
}

func (u User) mentionEvent(m Message) object {
	event := object{"type": "app_mention", "user": m.User, "text": m.Text, "channel": m.Channel, "ts": m.TS, "event_ts": m.TS, "team": u.team()}
	if m.ThreadTS != "" {
		event["thread_ts"] = m.ThreadTS
	}
	return event
}

// OpenHome opens the app's Home tab.
func (u User) OpenHome() error {
	return u.s.sendEvent(object{"type": "app_home_opened", "user": u.ID, "channel": "D" + u.ID, "tab": "home"})
}

// Home returns the Home tab that the app last published for the user.
func (u User) Home() (View, bool) {
	u.s.mu.Lock()
	defer u.s.mu.Unlock()
	if v := u.s.homes[u.ID]; v != nil {
		return *v, true
	}
	return View{}, false
}

// Modal returns the modal that the user has in front.
func (u User) Modal() (View, bool) {
	u.s.mu.Lock()
	defer u.s.mu.Unlock()
	if v := u.frontModal(); v != nil {
		return *v, true
	}
	return View{}, false
}

func (u User) frontModal() *View {
	if stack := u.s.modals[u.ID]; len(stack) > 0 {
		return stack[len(stack)-1]
	}
	return nil
}

// Ephemerals lists the messages that only this user sees, oldest first.
func (u User) Ephemerals() []Message {
	return u.s.collect(func(m *Message) bool { return m.VisibleTo == u.ID })
}
