package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"k8sdiag/internal/command"
	"k8sdiag/internal/text/words"
)

const (
	// workTimeout bounds a request, apart from the time that it asks to watch for.
	workTimeout  = 30 * time.Second
	replyTimeout = 2 * time.Minute
	// A response URL takes five posts. One is kept for a word before or after the answer.
	responseURLUses = 5
	maxPages        = responseURLUses - 1
)

// origin is who sent a request and from where. A form carries it from the click to the submission.
type origin struct {
	User        string `json:"-"`
	Channel     string `json:"channel,omitempty"`
	ChannelName string `json:"name,omitempty"`
	Thread      string `json:"thread,omitempty"`
	ResponseURL string `json:"url,omitempty"`
	Home        bool   `json:"home,omitempty"`
	// Enterprise is the user's organization on Enterprise Grid, where Slack's word on that can be trusted.
	Enterprise string `json:"enterprise,omitempty"`

	// team is the user's workspace or organization, and slash is set for a slash command.
	team    string
	slash   bool
	trigger string
	// mentionTS is the message that mentioned us. It was public, and so is its answer.
	mentionTS string
}

// exchange is one request and the replies to it.
type exchange struct {
	*Bot
	origin
	caller    Caller
	responses int
}

type handler func(context.Context, *exchange) (answer, error)

// answer is what to tell the user. One without parts says nothing.
type answer struct {
	text  string
	parts []part
	// share, if set, is the query that a Share button asks again for all to see.
	share *command.Query
	// shared answers go to the channel, though they were asked for in private.
	shared bool
}

func say(text string) answer {
	return answer{text: notification(text), parts: []part{partOf(0, paragraph(text))}}
}

func sayMarkup(text markup, more ...slack.Block) answer {
	return answer{text: string(text), parts: []part{partOf(0, append([]slack.Block{markupParagraph(text)}, more...)...)}}
}

func (b *Bot) exchange(from origin) *exchange { return &exchange{Bot: b, origin: from} }

func (x *exchange) serve(ctx context.Context, do handler) {
	a, err := x.attempt(ctx, do)
	if err != nil {
		a = say(explain(err))
	}
	x.reply(ctx, a)
}

// attempt checks where the request came from, then runs it under a time limit.
func (x *exchange) attempt(ctx context.Context, do handler) (a answer, err error) {
	defer x.survive(&err)
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	if x.caller, err = x.identify(ctx, x.origin); err != nil {
		return answer{}, err
	}
	return do(ctx, x)
}

// explain words an error for the user.
func explain(err error) string {
	if r, ok := errors.AsType[refusal](err); ok {
		return string(r)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "That failed: it took too long. If it was a change, it may not have been saved; it is safe to try again."
	case errors.Is(err, context.Canceled):
		return "That failed: k8sdiag is restarting. Try again in a moment."
	}
	return "That failed: " + err.Error()
}

// reply sends an answer the way that the request came. Nobody is left to tell of a failure, so it is logged.
func (x *exchange) reply(ctx context.Context, a answer) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	var err error
	switch {
	case x.Home:
		err = x.publishHome(ctx, a)
	case len(a.parts) > 0:
		err = x.sendPages(ctx, a)
	}
	if err != nil {
		x.client.log.Warn("cannot answer in Slack", "channel", x.Channel, "error", err)
		x.client.options.OnDrop("answer")
	}
}

func (x *exchange) sendPages(ctx context.Context, a answer) error {
	public := a.shared || x.mentionTS != ""
	pages, leftOut := paginate(a.parts, maxPages)
	last := &pages[len(pages)-1]
	if leftOut > 0 {
		*last = append(*last, footnote(leftOutNote(leftOut, a.share)))
	}
	if a.share != nil && !public {
		// The value counts towards the message's size, so a very long query goes without.
		if share := buttonRow(button(actionShare, "Share", encode(a.share))); size(slices.Concat(*last, share)...) < 10_000 {
			*last = append(*last, share...)
		}
	}
	for i, blocks := range pages {
		m := message{a.text, blocks}
		if i > 0 {
			m.text = fmt.Sprintf("(continued, %d of %d)", i+1, len(pages))
		}
		if err := x.send(ctx, m, public); err != nil {
			return err
		}
	}
	if a.shared && x.responses < responseURLUses {
		// The private copy has served, and without it there is no button to click twice.
		return x.respond(ctx, &slack.WebhookMessage{DeleteOriginal: true})
	}
	return nil
}

func leftOutNote(leftOut int, asked *command.Query) string {
	note := "Left out for length: " + words.Count(leftOut, "more part") + "."
	if asked != nil && command.IsTopic(asked.Verb) {
		return note + " " + inFull(asked.Question)
	}
	return note
}

// send tries both ways in full before either in plain text. How a response URL refuses
// a message is not documented, so any failure counts: an answer twice is better than none.
func (x *exchange) send(ctx context.Context, m message, public bool) error {
	err := x.sendEitherWay(ctx, m, public)
	if err != nil && len(m.blocks) > 0 {
		x.client.log.Warn("cannot answer in Slack; trying plain text", "channel", x.Channel, "error", err)
		return x.sendEitherWay(ctx, m.spelledOut(), public)
	}
	return err
}

// sendEitherWay prefers the response URL, which works in channels that the bot is not in.
func (x *exchange) sendEitherWay(ctx context.Context, m message, public bool) error {
	if x.ResponseURL != "" && x.responses < responseURLUses {
		err := x.client.simplifying(m, func(m message) error { return x.respond(ctx, x.response(m, public)) })
		if err == nil {
			return nil
		}
		x.client.log.Debug("the response URL did not take an answer", "error", err)
	}
	return patiently(ctx, func() error {
		if public {
			_, err := x.client.post(ctx, MessageRef{Channel: x.Channel, TS: cmp.Or(x.Thread, x.mentionTS)}, m, "")
			return err
		}
		return x.client.whisper(ctx, MessageRef{Channel: x.Channel, TS: x.Thread}, x.User, m)
	})
}

func (x *exchange) response(m message, public bool) *slack.WebhookMessage {
	r := &slack.WebhookMessage{
		Text: m.text, Parse: "none", ResponseType: slack.ResponseTypeEphemeral, ThreadTimestamp: x.Thread,
		UnfurlLinks: new(false), UnfurlMedia: new(false),
	}
	if public {
		r.ResponseType = slack.ResponseTypeInChannel
	}
	if len(m.blocks) > 0 {
		r.Blocks = &slack.Blocks{BlockSet: m.blocks}
	}
	return r
}

func (x *exchange) respond(ctx context.Context, r *slack.WebhookMessage) error {
	if x.ResponseURL == "" {
		return nil
	}
	x.responses++
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return patiently(ctx, func() error {
		return x.client.call(ctx, responseURL, "", func() error {
			body, err := x.client.request(ctx, x.ResponseURL, "application/json", string(encoded))
			return cmp.Or(err, refusalIn(body))
		})
	})
}

// refusalIn reads what a response URL answers with the status 200: nothing, "ok" or an error's name, bare or in JSON.
func refusalIn(body []byte) error {
	answer := struct {
		OK    bool   `json:"ok"`
		Error string `json:"error"`
	}{OK: true}
	if json.Unmarshal(body, &answer) != nil {
		answer.Error = strings.TrimSpace(string(body))
		answer.OK = answer.Error == "" || strings.EqualFold(answer.Error, "ok")
	}
	if answer.OK {
		return nil
	}
	return slack.SlackErrorResponse{Err: answer.Error}
}

// whisper posts a message that only one user sees.
func (c *Client) whisper(ctx context.Context, in MessageRef, user string, m message) error {
	return c.simplifying(m, func(m message) error {
		options := m.options()
		if in.TS != "" {
			options = append(options, slack.MsgOptionTS(in.TS))
		}
		return c.call(ctx, postEphemeral, "", func() error {
			_, err := c.api().PostEphemeralContext(ctx, in.Channel, user, options...)
			return err
		})
	})
}
