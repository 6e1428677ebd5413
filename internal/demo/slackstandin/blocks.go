package slackstandin

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Element is any node of Block Kit: a block, a control, or a piece of rich
// text. Type says which fields apply.
type Element struct {
	Type     string `json:"type"`
	BlockID  string `json:"block_id,omitempty"`
	ActionID string `json:"action_id,omitempty"`

	Text      *Text       `json:"text,omitempty"`
	Verbatim  *bool       `json:"verbatim,omitempty"`
	Emoji     *bool       `json:"emoji,omitempty"`
	Fields    []Text      `json:"fields,omitempty"`
	Elements  []Element   `json:"elements,omitempty"`
	Accessory *Element    `json:"accessory,omitempty"`
	Rows      [][]Element `json:"rows,omitempty"`
	Title     *Text       `json:"title,omitempty"`
	Chart     *Chart      `json:"chart,omitempty"`
	AltText   string      `json:"alt_text,omitempty"`
	// Style is a word on buttons and lists, and an object of flags on rich text.
	Style json.RawMessage `json:"style,omitempty"`

	Label          *Text    `json:"label,omitempty"`
	Hint           *Text    `json:"hint,omitempty"`
	Input          *Element `json:"element,omitempty"`
	Optional       bool     `json:"optional,omitempty"`
	DispatchAction bool     `json:"dispatch_action,omitempty"`

	Value          string        `json:"value,omitempty"`
	URL            string        `json:"url,omitempty"`
	Confirm        *Confirm      `json:"confirm,omitempty"`
	Placeholder    *Text         `json:"placeholder,omitempty"`
	Options        []Option      `json:"options,omitempty"`
	OptionGroups   []OptionGroup `json:"option_groups,omitempty"`
	InitialOption  *Option       `json:"initial_option,omitempty"`
	InitialOptions []Option      `json:"initial_options,omitempty"`
	InitialValue   string        `json:"initial_value,omitempty"`
	Multiline      bool          `json:"multiline,omitempty"`
	MaxLength      int           `json:"max_length,omitempty"`

	UserID      string `json:"user_id,omitempty"`
	UsergroupID string `json:"usergroup_id,omitempty"`
	ChannelID   string `json:"channel_id,omitempty"`
	Range       string `json:"range,omitempty"`
	Name        string `json:"name,omitempty"`
	Timestamp   int64  `json:"timestamp,omitempty"`
	Format      string `json:"format,omitempty"`
	Fallback    string `json:"fallback,omitempty"`
}

// Text is a text object or, with an empty Type, a bare string.
type Text struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Verbatim *bool  `json:"verbatim,omitempty"`
	Emoji    *bool  `json:"emoji,omitempty"`
}

// UnmarshalJSON accepts both forms that the key "text" takes in Block Kit.
func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &t.Text)
	}
	type object Text
	return json.Unmarshal(data, (*object)(t))
}

// String is the text as a reader sees it, markup aside. It is empty for nil.
func (t *Text) String() string {
	switch {
	case t == nil:
		return ""
	case t.Type == "mrkdwn":
		return decodeEntities.Replace(t.Text)
	}
	return t.Text
}

// Option is one choice of a menu.
type Option struct {
	Text        *Text  `json:"text"`
	Value       string `json:"value"`
	Description *Text  `json:"description,omitempty"`
	URL         string `json:"url,omitempty"`
}

// OptionGroup is a titled part of a select menu.
type OptionGroup struct {
	Label   *Text    `json:"label"`
	Options []Option `json:"options"`
}

// Confirm is the dialog that a control shows before it acts.
type Confirm struct {
	Title   *Text `json:"title"`
	Text    *Text `json:"text"`
	Confirm *Text `json:"confirm"`
	Deny    *Text `json:"deny"`
}

// Chart is the content of a data_visualization block.
type Chart struct {
	Type     string   `json:"type"`
	Segments []Point  `json:"segments,omitempty"`
	Series   []Series `json:"series,omitempty"`
	Axis     struct {
		Categories []string `json:"categories"`
		XLabel     string   `json:"x_label,omitempty"`
		YLabel     string   `json:"y_label,omitempty"`
	} `json:"axis_config"`
}

// Series is one named row of a chart's points.
type Series struct {
	Name string  `json:"name"`
	Data []Point `json:"data"`
}

// Point is a value in a series, or a slice of a pie.
type Point struct {
	Label string  `json:"label"`
	Value float64 `json:"value"`
}

// Control is a button, menu or input, with the block that holds it.
type Control struct {
	Element
	Block Element
}

var decodeEntities = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")

// parseBlocks also gives an ID to each block that has none, as Slack does.
func parseBlocks(raw json.RawMessage) ([]Element, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	var blocks []Element
	if err := json.Unmarshal(raw, &blocks); err != nil {
		return nil, err
	}
	for i := range blocks {
		if blocks[i].BlockID == "" {
			blocks[i].BlockID = fmt.Sprintf("=auto%d", i)
		}
	}
	return blocks, nil
}

// walk visits e and all that it holds, in reading order.
func (e Element) walk(visit func(Element)) {
	visit(e)
	for _, child := range e.Elements {
		child.walk(visit)
	}
	for _, row := range e.Rows {
		for _, cell := range row {
			cell.walk(visit)
		}
	}
	for _, child := range []*Element{e.Accessory, e.Input} {
		if child != nil {
			child.walk(visit)
		}
	}
}

// ownText returns e's text as a text object. In a context block, the element is itself one.
func (e Element) ownText() *Text {
	if e.Text != nil && (e.Type == "mrkdwn" || e.Type == "plain_text") {
		return &Text{Type: e.Type, Text: e.Text.Text, Verbatim: e.Verbatim, Emoji: e.Emoji}
	}
	return e.Text
}

func (e Element) allOptions() []Option {
	all := append([]Option(nil), e.Options...)
	for _, group := range e.OptionGroups {
		all = append(all, group.Options...)
	}
	return all
}

func controls(blocks []Element) []Control {
	var found []Control
	for _, block := range blocks {
		block.walk(func(e Element) {
			if _, interactive := controlTypes[e.Type]; interactive {
				found = append(found, Control{Element: e, Block: block})
			}
		})
	}
	return found
}

// findControl takes an action ID, or "block_id/action_id" where several blocks share one.
func findControl(blocks []Element, id string) (Control, bool) {
	for _, c := range controls(blocks) {
		if c.ActionID == id || c.key() == id {
			return c, true
		}
	}
	return Control{}, false
}

func (c Control) key() string { return c.Block.BlockID + "/" + c.ActionID }

func plainText(blocks []Element) string {
	var out strings.Builder
	line := func(text string) {
		if out.Len() > 0 && !strings.HasSuffix(out.String(), "\n") {
			out.WriteByte('\n')
		}
		out.WriteString(text)
	}
	for _, block := range blocks {
		block.walk(func(e Element) {
			switch e.Type {
			case "text", "link", "user", "usergroup", "channel", "broadcast", "emoji", "date":
				out.WriteString(e.inlineText())
			case "button":
				line("[" + e.Text.String() + "]")
			default:
				line(e.Title.String() + e.Label.String() + e.ownText().String())
				for _, field := range e.Fields {
					line(field.String())
				}
			}
		})
	}
	return strings.TrimSpace(out.String())
}

func (e Element) inlineText() string {
	switch e.Type {
	case "user":
		return "<@" + e.UserID + ">"
	case "usergroup":
		return "<!subteam^" + e.UsergroupID + ">"
	case "channel":
		return "<#" + e.ChannelID + ">"
	case "broadcast":
		return "<!" + e.Range + ">"
	case "emoji":
		return ":" + e.Name + ":"
	case "date":
		return e.Fallback
	}
	if e.Text.String() == "" {
		return e.URL
	}
	return e.Text.String()
}
