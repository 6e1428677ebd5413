package slackstandin

import "slices"

type controlType struct {
	blocks      []string // the blocks that may hold it
	mostOptions int      // 0 for a control without options
	multiple    bool
}

var controlTypes = map[string]controlType{
	"button":              {blocks: []string{"section", "actions"}},
	"overflow":            {blocks: []string{"section", "actions"}, mostOptions: 5},
	"static_select":       {blocks: []string{"section", "actions", "input"}, mostOptions: 100},
	"multi_static_select": {blocks: []string{"section", "input"}, mostOptions: 100, multiple: true},
	"radio_buttons":       {blocks: []string{"section", "actions", "input"}, mostOptions: 10},
	"checkboxes":          {blocks: []string{"section", "actions", "input"}, mostOptions: 10, multiple: true},
	"plain_text_input":    {blocks: []string{"input"}},
	"number_input":        {blocks: []string{"input"}},
}

func (c *checker) control(e Element, block string) {
	kind, known := controlTypes[e.Type]
	if !known {
		c.fail("the stand-in knows no control of type %q", e.Type)
		return
	}
	if !slices.Contains(kind.blocks, block) {
		c.fail("%s cannot stand in this block", e.Type)
	}
	c.length("action_id", e.ActionID, 0, 255)
	c.optionalPlain("placeholder", e.Placeholder, 150)
	if d := e.Confirm; d != nil {
		c.plain("confirm title", d.Title, 100)
		c.text("confirm text", d.Text, 300)
		c.plain("confirm button", d.Confirm, 30)
		c.plain("deny button", d.Deny, 30)
	}
	switch {
	case e.Type == "button":
		c.plain("button text", e.Text, 75)
		c.length("button value", e.Value, 0, 2000)
		c.length("button url", e.URL, 0, 3000)
		if !slices.Contains([]string{"", `"primary"`, `"danger"`}, string(e.Style)) {
			c.fail("button style %s", e.Style)
		}
	case kind.mostOptions > 0:
		c.options(e, kind.mostOptions)
	default:
		c.count("max_length", e.MaxLength, 0, 3000)
		c.length("initial_value", e.InitialValue, 0, e.longestInput())
	}
}

func (e Element) longestInput() int {
	if e.MaxLength > 0 {
		return e.MaxLength
	}
	return 3000
}

func (c *checker) options(e Element, most int) {
	if len(e.OptionGroups) == 0 {
		c.count("options", len(e.Options), 1, most)
	}
	for _, group := range e.OptionGroups {
		c.plain("group label", group.Label, 75)
		c.count("options", len(group.Options), 1, most)
	}
	all, values := e.allOptions(), map[string]bool{}
	for _, option := range all {
		if e.Type == "radio_buttons" || e.Type == "checkboxes" {
			c.text("option text", option.Text, 75)
		} else {
			c.plain("option text", option.Text, 75)
		}
		if option.Description != nil {
			c.text("option description", option.Description, 75)
		}
		c.length("option value", option.Value, 1, 75)
		c.unique("option value", values, option.Value)
	}
	for _, initial := range e.initialOptions() {
		same := func(o Option) bool { return o.Value == initial.Value && o.Text.String() == initial.Text.String() }
		if !slices.ContainsFunc(all, same) {
			c.fail("initial option %q is not among the options", initial.Value)
		}
	}
}

func (e Element) initialOptions() []Option {
	if e.InitialOption != nil {
		return []Option{*e.InitialOption}
	}
	return e.InitialOptions
}
