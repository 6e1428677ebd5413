package bot

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"k8sdiag/internal/command"
	"k8sdiag/internal/text/clip"
	"k8sdiag/silences"
)

const (
	// A trigger and an ack each have 3 s, of which the network needs some.
	openWithin   = time.Second
	submitWithin = 2300 * time.Millisecond

	formSilence   = "silence"
	formWhitelist = "whitelist"

	fieldScope    = "scope"
	fieldMatchers = "matchers"
	fieldDuration = "duration"
	// Every form has this field, so objections to no field in particular are shown there.
	fieldReason = "reason"
)

// formState travels in a form's private_metadata, since another replica may get the submission.
type formState struct {
	From     origin          `json:"from"`
	Incident string          `json:"incident,omitempty"`
	Entry    *silences.Entry `json:"entry,omitempty"`
}

// fieldError is an objection to one input of a form.
type fieldError struct{ field, text string }

func (e fieldError) Error() string { return e.text }

func modal(title string, blocks ...slack.Block) slack.ModalViewRequest {
	return slack.ModalViewRequest{Type: slack.VTModal, Title: plain(title, 24), Close: plain("Close", 24), Blocks: slack.Blocks{BlockSet: blocks}}
}

// form is a modal to submit, whose button is named as it is.
func form(title, callback string, state formState, blocks []slack.Block) (slack.ModalViewRequest, error) {
	view := modal(title, blocks...)
	view.Submit, view.Close, view.CallbackID = plain(title, 24), plain("Cancel", 24), callback
	if view.PrivateMetadata = encode(state); len(view.PrivateMetadata) > maxMetadata {
		return view, refusal("That has more fields than a Slack form can carry. Put it in k8sdiag's configuration instead.")
	}
	return view, nil
}

func textInput(field, label, hint, initial string, limit int) *slack.InputBlock {
	element := slack.NewPlainTextInputBlockElement(nil, field)
	element.InitialValue, element.MaxLength = initial, limit
	return slack.NewInputBlock(field, plain(label, 200), plain(hint, 500), element)
}

func reasonInput(hint string) slack.Block {
	input := textInput(fieldReason, "Reason", hint, "", 500)
	input.Optional = true
	return input
}

func option(value, label, description string) *slack.OptionBlockObject {
	o := slack.NewOptionBlockObject(value, plain(label, maxLabel), nil)
	if description != "" {
		o.Description = plain(description, maxLabel)
	}
	return o
}

// scopeInput starts at the option with the chosen value, or at the first.
func scopeInput(label, chosen string, options []*slack.OptionBlockObject) *slack.InputBlock {
	radio := slack.NewRadioButtonsBlockElement(fieldScope, options...)
	radio.InitialOption = options[0]
	for _, o := range options {
		if o.Value == chosen {
			radio.InitialOption = o
		}
	}
	return slack.NewInputBlock(fieldScope, plain(label, 200), nil, radio)
}

// openModal shows the view that build makes. If that is slow, a placeholder uses the trigger before it expires.
func (x *exchange) openModal(ctx context.Context, title string, build func() (slack.ModalViewRequest, error)) (answer, error) {
	var view slack.ModalViewRequest
	var failure error
	built := make(chan struct{})
	go func() {
		defer close(built)
		defer x.survive(&failure)
		view, failure = build()
	}()
	select {
	case <-built:
		if failure == nil {
			_, failure = x.client.openView(ctx, x.trigger, view)
		}
		return answer{}, failure
	case <-time.After(openWithin):
	}
	id, err := x.client.openView(ctx, x.trigger, modal(title, paragraph("One moment…")))
	if <-built; err != nil {
		return answer{}, err
	}
	if failure != nil {
		view = modal(title, paragraph(explain(failure)))
	}
	// The work's time may be up, and the user must still be told so.
	return answer{}, x.client.updateView(x.work, id, view)
}

func (c *Client) openView(ctx context.Context, trigger string, view slack.ModalViewRequest) (id string, err error) {
	err = c.call(ctx, openView, "", func() error {
		opened, err := c.api().OpenViewContext(ctx, trigger, view)
		if err == nil {
			id = opened.ID
		}
		return err
	})
	if err != nil {
		return "", refusal("The form could not be opened (" + err.Error() + "). Try again.")
	}
	return id, nil
}

func (c *Client) updateView(ctx context.Context, id string, view slack.ModalViewRequest) error {
	err := patiently(ctx, func() error {
		return c.call(ctx, updateView, "", func() error {
			_, err := c.api().UpdateViewContext(ctx, view, "", "", id)
			return err
		})
	})
	if failureOf(err).Code == "not_found" {
		return nil // the user has closed it
	}
	return err
}

// resume takes up a form where its click left off, for the user who now acts.
func (b *Bot) resume(p interactionPayload) (*exchange, formState, error) {
	var state formState
	if json.Unmarshal([]byte(p.View.Metadata), &state) != nil {
		return nil, state, command.ErrOldButton
	}
	state.From.User, state.From.team = p.User.ID, p.User.Team
	return b.exchange(state.From), state, nil
}

// refreshForm redraws the silence form's preview after a change of scope.
func (b *Bot) refreshForm(ctx context.Context, p interactionPayload) {
	x, state, err := b.resume(p)
	if err != nil || p.View.Callback != formSilence {
		return
	}
	if _, err := x.attempt(ctx, func(ctx context.Context, x *exchange) (answer, error) {
		view, err := x.silenceForm(ctx, state.Incident, p.View.field(fieldScope), p.View.field(fieldMatchers))
		if err != nil {
			return answer{}, err
		}
		return answer{}, x.client.updateView(ctx, p.View.ID, view)
	}); err != nil {
		b.client.log.Warn("cannot refresh a form", "error", err)
	}
}

// receiveSubmission saves a form before its ack, the only place where Slack takes objections.
func (b *Bot) receiveSubmission(p interactionPayload, ack func(body any)) {
	var once sync.Once
	settle := func(err error) (inTime bool) {
		once.Do(func() {
			if inTime = true; err == nil {
				ack(nil)
				return
			}
			objection, ok := errors.AsType[fieldError](err)
			if !ok {
				objection = fieldError{fieldReason, explain(err)}
			}
			ack(slack.NewErrorsViewSubmissionResponse(map[string]string{objection.field: clip.Line(objection.text, 500)}))
		})
		return inTime
	}
	x, state, err := b.resume(p)
	if err != nil {
		settle(err)
		return
	}
	deadline := time.AfterFunc(submitWithin, func() {
		settle(refusal("This is taking too long and is not saved yet. It is safe to submit again."))
	})
	if !b.start(b.changes, func(ctx context.Context) {
		a, err := x.attempt(ctx, func(ctx context.Context, x *exchange) (answer, error) { return x.submit(ctx, state, p.View) })
		deadline.Stop()
		if inTime := settle(err); err != nil && !inTime {
			x.reply(ctx, say(explain(err)))
		} else if err == nil {
			x.reply(ctx, a)
		}
	}) {
		deadline.Stop()
		b.client.options.OnDrop("busy")
		settle(refusal(busy))
	}
}

func (x *exchange) submit(ctx context.Context, state formState, view viewPayload) (answer, error) {
	switch {
	case view.Callback == formSilence:
		return x.submitSilence(ctx, state.Incident, view)
	case view.Callback == formWhitelist && state.Entry != nil:
		return x.submitWhitelist(ctx, *state.Entry, view)
	}
	return answer{}, command.ErrOldButton
}
