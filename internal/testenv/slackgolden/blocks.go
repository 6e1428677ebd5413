package slackgolden

import (
	"fmt"
	"strings"

	"k8sdiag/internal/demo/slackstandin"
)

// content is the text of a block or an element, with its styles, links and controls.
func content(e slackstandin.Element) string {
	switch e.Type {
	case "rich_text":
		return join(e.Elements, "\n")
	case "rich_text_section":
		return join(e.Elements, "")
	case "rich_text_preformatted":
		return "```\n" + join(e.Elements, "") + "\n```"
	case "text":
		mark := map[string]string{`{"bold":true}`: "**", `{"code":true}`: "`"}[string(e.Style)]
		return mark + e.Text.Text + mark
	case "link":
		return "[" + e.Text.Text + "](" + e.URL + ")"
	case "plain_text", "mrkdwn":
		return textOf(&slackstandin.Text{Type: e.Type, Text: e.Text.Text})
	case "context", "actions":
		return join(e.Elements, "  ")
	case "header", "section":
		if e.Accessory != nil {
			return textOf(e.Text) + "  " + content(*e.Accessory)
		}
		return textOf(e.Text)
	case "button":
		return "[" + e.Text.Text + " → " + strings.TrimSpace(e.ActionID+" "+e.Value+e.URL) + "]"
	case "input":
		return fmt.Sprintf("%s (optional: %t, hint: %q)\n%s", e.Label, e.Optional, e.Hint, content(*e.Input))
	case "plain_text_input":
		return fmt.Sprintf("%s = %q", e.ActionID, e.InitialValue)
	case "radio_buttons":
		text := e.ActionID + " = " + e.InitialOption.Value
		for _, o := range e.Options {
			text += fmt.Sprintf("\n( ) %s: %s %q", o.Value, o.Text, o.Description)
		}
		return text
	case "data_visualization":
		return fmt.Sprintf("%s, %s %v", e.Title, e.Chart.Type, e.Chart.Series)
	}
	panic("no golden form for an element of type " + e.Type)
}

func textOf(t *slackstandin.Text) string {
	if t.Type == "mrkdwn" {
		return "mrkdwn(" + t.Text + ")"
	}
	return t.Text
}

func join(elements []slackstandin.Element, separator string) string {
	texts := make([]string, len(elements))
	for i, e := range elements {
		texts[i] = content(e)
	}
	return strings.Join(texts, separator)
}
