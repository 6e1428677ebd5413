package bot

import (
	"context"
	"regexp"
	"strings"

	"k8sdiag/internal/command"
	"k8sdiag/internal/question"
)

const busy = "k8sdiag is too busy to take that. Try again in a moment."

// The receive methods are where both transports meet. None of them blocks.

// commandAck is a private message in the acknowledgement of a slash command.
type commandAck struct {
	Text string `json:"text"`
}

// receiveCommand returns the acknowledgement's body, or nil for none.
func (b *Bot) receiveCommand(p commandPayload) any {
	from := origin{
		User: p.User, Channel: p.Channel, ChannelName: p.ChannelName, ResponseURL: p.ResponseURL, Enterprise: p.Enterprise,
		trigger: p.Trigger, team: p.Team, slash: true,
	}
	if !b.startCommand(from, p.Text) {
		return commandAck{busy}
	}
	return nil
}

func (b *Bot) startCommand(from origin, text string) bool {
	c, err := command.Parse(text)
	l := b.laneFor(c.Query)
	if err != nil {
		l = b.questions
	}
	return b.startExchange(l, from, func(ctx context.Context, x *exchange) (answer, error) {
		if err != nil {
			return answer{}, err
		}
		return x.command(ctx, c)
	})
}

func (b *Bot) laneFor(q command.Query) *lane {
	switch {
	case q.Verb == question.Reconcile:
		return b.watches
	case q.ReadOnly():
		return b.questions
	}
	return b.changes
}

func (b *Bot) startExchange(l *lane, from origin, do handler) bool {
	started := b.start(l, func(ctx context.Context) { b.exchange(from).serve(ctx, do) })
	if !started {
		b.client.options.OnDrop("busy")
	}
	return started
}

// receiveEvent reports false for an event that Slack should send again.
func (b *Bot) receiveEvent(p eventPayload) bool {
	return b.events.once(p.ID, func() bool {
		switch e := p.Event; {
		case e.Type == "app_mention" && e.BotID == "" && e.User != "":
			from := origin{User: e.User, Channel: e.Channel, Thread: e.Thread, mentionTS: e.TS, team: p.team()}
			self := ""
			if len(p.Authorizations) > 0 {
				self = p.Authorizations[0].User
			}
			if e.Edited != nil {
				return b.receiveEdit(from, addressedText(e.Text, self))
			}
			return b.startCommand(from, addressedText(e.Text, self))
		case e.Type == "app_home_opened" && e.Tab != "messages":
			return b.startExchange(b.questions, origin{User: e.User, Home: true}, showHome)
		}
		return true
	})
}

// receiveEdit runs nothing: the command has run, and may have been undone since. Whoever might count on a change is told so in private.
func (b *Bot) receiveEdit(from origin, text string) bool {
	if c, err := command.Parse(text); err != nil || c.ReadOnly() {
		return true
	}
	from.mentionTS = ""
	return b.startExchange(b.questions, from, func(context.Context, *exchange) (answer, error) {
		return say("Editing a message changes nothing. To run the command, mention me in a new one."), nil
	})
}

var userToken = regexp.MustCompile(`<@([A-Z0-9_]+)(\|[^>]*)?>`)

// addressedText is what follows our name in a message or, if nothing does, what comes before it.
func addressedText(text, self string) string {
	mentions := userToken.FindAllStringSubmatchIndex(text, -1)
	if mentions == nil {
		return text
	}
	ours := mentions[0]
	for _, m := range mentions {
		if text[m[2]:m[3]] == self {
			ours = m
			break
		}
	}
	if after := strings.TrimLeft(text[ours[1]:], " \t\n\u00a0:,：，"); after != "" {
		return after
	}
	return text[:ours[0]]
}

// receiveInteraction calls ack once, within Slack's deadline, perhaps after it has returned.
func (b *Bot) receiveInteraction(p interactionPayload, ack func(body any)) {
	if p.Type == "view_submission" {
		b.receiveSubmission(p, ack)
		return
	}
	ack(nil)
	if p.Type != "block_actions" || len(p.Actions) == 0 || opensURL(p.Actions[0].ID) {
		return
	}
	if p.View.Type == "modal" {
		if !b.start(b.changes, func(ctx context.Context) { b.refreshForm(ctx, p) }) {
			b.client.options.OnDrop("busy")
		}
		return
	}
	l, do := b.route(p.Actions[0])
	if from := p.origin(); !b.startExchange(l, from, do) {
		// A click's ack cannot carry a message, and a silence that was not set must not pass unnoticed.
		b.start(b.busyReplies, func(ctx context.Context) { b.exchange(from).reply(ctx, say(busy)) })
	}
}
