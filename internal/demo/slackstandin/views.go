package slackstandin

import (
	"encoding/json"
	"maps"
	"time"
)

const (
	mostViewBytes = 250_000
	mostModals    = 3
)

// View is a modal or a Home tab as its user sees it at one moment.
type View struct {
	ID              string    `json:"id"`
	Type            string    `json:"type"`
	Title           *Text     `json:"title"`
	Submit          *Text     `json:"submit"`
	Close           *Text     `json:"close"`
	CallbackID      string    `json:"callback_id"`
	PrivateMetadata string    `json:"private_metadata"`
	ExternalID      string    `json:"external_id"`
	NotifyOnClose   bool      `json:"notify_on_close"`
	Hash            string    `json:"hash"`
	Blocks          []Element `json:"blocks"`
	// Errors are the app's objections to the last submission, by block ID.
	Errors map[string]string `json:"errors"`

	rawBlocks json.RawMessage
	entered   map[string]string // by Control.key; replaced, never changed in place
}

// PlainText is what a reader sees of the view, in the form of [Message.PlainText].
func (v View) PlainText() string {
	if v.Title == nil {
		return plainText(v.Blocks)
	}
	return v.Title.String() + "\n" + plainText(v.Blocks)
}

// Control finds the button, menu or input with the action ID.
func (v View) Control(actionID string) (Control, bool) { return findControl(v.Blocks, actionID) }

// Controls lists the view's buttons, menus and inputs.
func (v View) Controls() []Control { return controls(v.Blocks) }

func (v *View) enter(c Control, value string) {
	entered := map[string]string{}
	maps.Copy(entered, v.entered)
	entered[c.key()] = value
	v.entered = entered
}

type trigger struct {
	user   string
	issued time.Time
	spent  bool
}

func (s *Server) newTrigger(user string) string {
	id := s.newID("trigger.")
	s.triggers[id] = &trigger{user: user, issued: time.Now()}
	return id
}

func (s *Server) spendTrigger(id string) (user string, refused *refusal) {
	switch t := s.triggers[id]; {
	case t == nil:
		return "", violation("invalid_trigger_id")
	case t.spent:
		return "", violation("exchanged_trigger_id")
	case time.Since(t.issued) > s.opts.AckDeadline:
		return "", violation("expired_trigger_id")
	default:
		t.spent = true
		return t.user, nil
	}
}

func (s *Server) readView(raw string, on surface) (*View, *refusal) {
	if len(raw) > mostViewBytes {
		return nil, violation("view_too_large")
	}
	var wire struct {
		View
		Blocks json.RawMessage `json:"blocks"`
	}
	err := json.Unmarshal([]byte(raw), &wire)
	v := &wire.View
	if err == nil {
		v.Blocks, err = parseBlocks(wire.Blocks)
	}
	if err != nil {
		return nil, violation("invalid_arguments", err.Error())
	}
	var check checker
	check.view(v, on)
	if len(check.problems) > 0 {
		return nil, violation("invalid_arguments", check.problems...)
	}
	if s.refuseCharts && hasBlock(v.Blocks, "data_visualization") {
		return nil, refuse("invalid_arguments")
	}
	var scan scanner
	scan.blocks(v.Blocks)
	s.live = append(s.live, scan.found...)
	v.ID, v.Hash, v.rawBlocks = s.newID("V"), s.newID("hash."), wire.Blocks
	return v, nil
}

func (c *checker) view(v *View, on surface) {
	if v.Type != string(on) {
		c.fail("type is %q, not %q", v.Type, on)
	}
	c.length("private_metadata", v.PrivateMetadata, 0, 3000)
	c.length("callback_id", v.CallbackID, 0, 255)
	if on == inModal {
		c.plain("title", v.Title, 24)
		c.optionalPlain("submit", v.Submit, 24)
		c.optionalPlain("close", v.Close, 24)
		if v.Submit == nil && hasBlock(v.Blocks, "input") {
			c.fail("a modal with an input block needs submit")
		}
	}
	c.blocks(v.Blocks, on)
}

func (s *Server) openView(a args) (object, *refusal) { return s.showModal(a, false) }
func (s *Server) pushView(a args) (object, *refusal) { return s.showModal(a, true) }

func (s *Server) showModal(a args, onTop bool) (object, *refusal) {
	v, refused := s.readView(a["view"], inModal)
	if refused != nil {
		return nil, refused
	}
	user, refused := s.spendTrigger(a["trigger_id"])
	if refused != nil {
		return nil, refused
	}
	if !onTop {
		s.modals[user] = nil
	}
	return object{"view": v.wire()}, s.push(user, v)
}

func (s *Server) push(user string, v *View) *refusal {
	if len(s.modals[user]) == mostModals {
		return violation("push_limit_reached")
	}
	s.modals[user] = append(s.modals[user], v)
	return nil
}

func (s *Server) updateView(a args) (object, *refusal) {
	v := s.view(a["view_id"], a["external_id"])
	if v == nil {
		return nil, refuse("not_found")
	}
	if a["hash"] != "" && a["hash"] != v.Hash {
		return nil, refuse("hash_conflict")
	}
	refused := s.replaceView(v, a["view"])
	return object{"view": v.wire()}, refused
}

// replaceView keeps what the user has entered in inputs whose IDs stay the same.
func (s *Server) replaceView(v *View, raw string) *refusal {
	next, refused := s.readView(raw, surface(v.Type))
	if refused == nil {
		next.ID, next.entered = v.ID, v.entered
		*v = *next
	}
	return refused
}

func (s *Server) publishView(a args) (object, *refusal) {
	user := a["user_id"]
	if user == "" {
		return nil, violation("invalid_arguments", "user_id is missing")
	}
	if home := s.homes[user]; home != nil {
		return s.updateView(args{"view_id": home.ID, "hash": a["hash"], "view": a["view"]})
	}
	v, refused := s.readView(a["view"], inHome)
	if refused != nil {
		return nil, refused
	}
	s.homes[user] = v
	return object{"view": v.wire()}, nil
}

func (s *Server) view(id, externalID string) *View {
	wanted := func(v *View) bool { return v.ID == id || externalID != "" && v.ExternalID == externalID }
	for _, stack := range s.modals {
		for _, v := range stack {
			if wanted(v) {
				return v
			}
		}
	}
	for _, v := range s.homes {
		if wanted(v) {
			return v
		}
	}
	return nil
}

func (v *View) wire() object {
	return object{
		"id": v.ID, "type": v.Type, "hash": v.Hash, "team_id": TeamID, "app_id": AppID, "bot_id": BotID,
		"title": v.Title, "submit": v.Submit, "close": v.Close, "blocks": v.rawBlocks,
		"callback_id": v.CallbackID, "private_metadata": v.PrivateMetadata, "external_id": v.ExternalID,
		"state": object{"values": v.state()},
	}
}

func (v *View) state() map[string]object {
	state := map[string]object{}
	for _, c := range v.Controls() {
		if c.Type == "button" || c.Type == "overflow" {
			continue
		}
		if state[c.Block.BlockID] == nil {
			state[c.Block.BlockID] = object{}
		}
		// A value that an update has made impossible reads as nothing chosen.
		state[c.Block.BlockID][c.ActionID], _ = c.wireValue(v.value(c))
	}
	return state
}
