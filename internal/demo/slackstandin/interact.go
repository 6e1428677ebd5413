package slackstandin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Clickable is a [Message] or a [View]. It is clicked as the caller holds it,
// so an old copy stands for a client that has not yet seen the last edit.
type Clickable interface {
	Control(actionID string) (Control, bool)
	// describe adds to a block_actions payload where the action happened.
	describe(u User, c Control, value string, payload object) error
}

// Click presses a button. Where several blocks share an action ID, pass "block_id/action_id".
func (u User) Click(on Clickable, actionID string) error { return u.Choose(on, actionID, "") }

// Choose picks an option of a menu by its value or its text, or types into an
// input. Several options are separated by newlines. As in Slack, the app hears
// of a change in an input block only if that block has dispatch_action.
func (u User) Choose(on Clickable, actionID, value string) error {
	c, found := on.Control(actionID)
	if !found {
		return fmt.Errorf("there is no control %q", actionID)
	}
	action, err := c.wireValue(value)
	if err != nil {
		return err
	}
	if value == "" && (c.Type == "overflow" || c.Type == "static_select" && c.Block.Type != "input") {
		return fmt.Errorf("%q is a menu: choose one of its options", actionID)
	}
	done := u.s.edit()
	action["action_id"], action["block_id"], action["action_ts"] = c.ActionID, c.Block.BlockID, u.s.newTS()
	payload := u.interaction("block_actions")
	payload["actions"] = []object{action}
	err = on.describe(u, c, value, payload)
	done()
	if err != nil || c.Block.Type == "input" && !c.Block.DispatchAction {
		return err
	}
	_, err = u.s.deliver(interaction, payload, 0)
	return err
}

func (u User) interaction(kind string) object {
	payload := object{
		"type": kind, "api_app_id": AppID, "trigger_id": u.s.newTrigger(u.ID),
		"team": object{"id": TeamID},
		"user": object{"id": u.ID, "username": u.name(), "name": u.name(), "team_id": u.team()},
	}
	if len(u.s.opts.GridTeams) > 0 {
		payload["enterprise"] = object{"id": EnterpriseID} // the app's, whoever clicks
	}
	return payload
}

func (m Message) describe(u User, _ Control, _ string, payload object) error {
	ephemeral := m.VisibleTo != ""
	if ephemeral && m.VisibleTo != u.ID {
		return fmt.Errorf("only %s sees this message", m.VisibleTo)
	}
	container := object{"type": "message", "message_ts": m.TS, "channel_id": m.Channel, "is_ephemeral": ephemeral}
	if m.ThreadTS != "" {
		container["thread_ts"] = m.ThreadTS
	}
	payload["container"] = container
	payload["channel"] = object{"id": m.Channel, "name": u.s.channelName(m.Channel)}
	payload["response_url"] = u.s.newResponseURL(&responder{user: u.ID, channel: m.Channel, original: m.TS, clicked: true})
	if !ephemeral { // Slack does not keep ephemeral messages, so it cannot send them back.
		payload["message"] = u.s.wireMessage(&m, true)
	}
	return nil
}

func (v View) describe(u User, c Control, value string, payload object) error {
	shown := u.s.view(v.ID, "")
	if shown == nil || shown != u.frontModal() && shown != u.s.homes[u.ID] {
		return errors.New("the user does not have this view in front")
	}
	shown.enter(c, value)
	payload["container"] = object{"type": "view", "view_id": v.ID}
	payload["view"] = shown.wire()
	return nil
}

// Value is what the control with the action ID holds, in the form that [User.Choose] takes.
func (v View) Value(actionID string) string {
	c, _ := v.Control(actionID)
	return v.value(c)
}

func (v *View) value(c Control) string {
	if value, entered := v.entered[c.key()]; entered {
		return value
	}
	var values []string
	for _, option := range c.initialOptions() {
		values = append(values, option.Value)
	}
	return c.InitialValue + strings.Join(values, "\n")
}

// wireValue is how a payload reports that the control holds the value.
func (c Control) wireValue(value string) (object, error) {
	wire, kind := object{"type": c.Type}, controlTypes[c.Type]
	switch {
	case c.Type == "button":
		wire["text"], wire["value"] = c.Text, c.Value
		return wire, nil
	case value == "":
		return wire, nil
	case kind.mostOptions == 0:
		if utf8.RuneCountInString(value) > c.longestInput() {
			return wire, fmt.Errorf("%q takes at most %d characters", c.ActionID, c.longestInput())
		}
		wire["value"] = value
		return wire, nil
	}
	options := c.allOptions()
	var chosen []Option
	for wanted := range strings.SplitSeq(value, "\n") {
		i := slices.IndexFunc(options, func(o Option) bool { return o.Value == wanted || o.Text.String() == wanted })
		if i < 0 {
			return wire, fmt.Errorf("%q has no option %q", c.ActionID, wanted)
		}
		chosen = append(chosen, options[i])
	}
	if kind.multiple {
		wire["selected_options"] = chosen
	} else {
		wire["selected_option"] = chosen[0]
	}
	return wire, nil
}

// FieldErrors are the objections to a submission, by block ID. The modal stays open.
type FieldErrors map[string]string

func (e FieldErrors) Error() string {
	var parts []string
	for _, block := range slices.Sorted(maps.Keys(e)) {
		parts = append(parts, block+": "+e[block])
	}
	return strings.Join(parts, "; ")
}

// Submit fills in the modal in front and submits it. Values are keyed by action
// ID or "block_id/action_id", in the form that [User.Choose] takes; other inputs
// keep what they hold. If the app objects, the error is a [FieldErrors].
func (u User) Submit(values map[string]string) error {
	v, payload, err := u.fill(values)
	if err != nil {
		return err
	}
	ack, err := u.s.deliver(interaction, payload, 0)
	if err != nil {
		return err
	}
	defer u.s.edit()()
	a, err := jsonArgs(ack)
	if err != nil {
		return u.s.badAck(violation("invalid_response", err.Error()))
	}
	return u.afterSubmit(v, a)
}

func (u User) fill(values map[string]string) (*View, object, error) {
	defer u.s.edit()()
	v := u.frontModal()
	if v == nil || v.Submit == nil {
		return nil, nil, errors.New("no modal with a submit button is open")
	}
	for id, value := range values {
		c, found := v.Control(id)
		if !found {
			return nil, nil, fmt.Errorf("the modal has no input %q", id)
		}
		if _, err := c.wireValue(value); err != nil {
			return nil, nil, err
		}
		v.enter(c, value)
	}
	missing := FieldErrors{}
	for _, c := range v.Controls() {
		if c.Block.Type == "input" && !c.Block.Optional && v.value(c) == "" {
			missing[c.Block.BlockID] = "Please complete this required field."
		}
	}
	if v.Errors = missing; len(missing) > 0 {
		return nil, nil, missing
	}
	payload := u.interaction("view_submission")
	payload["view"] = v.wire()
	return v, payload, nil
}

func (u User) afterSubmit(v *View, ack args) error {
	s := u.s
	switch action := ack["response_action"]; action {
	case "":
		u.dismiss(v)
	case "clear":
		s.modals[u.ID] = nil
	case "update":
		return s.badAck(s.replaceView(v, ack["view"]))
	case "push":
		next, refused := s.readView(ack["view"], inModal)
		if refused == nil {
			refused = s.push(u.ID, next)
		}
		return s.badAck(refused)
	case "errors":
		objections, err := jsonArgs([]byte(ack["errors"]))
		if err != nil || len(objections) == 0 {
			return s.badAck(violation("invalid_response", "errors must map block IDs to text"))
		}
		for id := range objections {
			if !slices.ContainsFunc(v.Blocks, func(b Element) bool { return b.BlockID == id && b.Type == "input" }) {
				return s.badAck(violation("invalid_response", id+" is not an input block"))
			}
		}
		v.Errors = objections
		return FieldErrors(objections)
	default:
		return s.badAck(violation("invalid_response", "unknown response_action "+action))
	}
	return nil
}

func (u User) dismiss(v *View) {
	u.s.modals[u.ID] = slices.DeleteFunc(u.s.modals[u.ID], func(open *View) bool { return open == v })
}

// CloseModal cancels the modal in front.
func (u User) CloseModal() error {
	done := u.s.edit()
	v := u.frontModal()
	if v == nil {
		done()
		return errors.New("no modal is open")
	}
	u.dismiss(v)
	payload, notify := u.interaction("view_closed"), v.NotifyOnClose
	payload["view"] = v.wire()
	done()
	if !notify {
		return nil
	}
	_, err := u.s.deliver(interaction, payload, 0)
	return err
}
