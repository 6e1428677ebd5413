package preview

import (
	"html/template"
	"slices"
	"strings"

	"k8sdiag/internal/demo/slackstandin"
)

func (p *Page) templates() *template.Template {
	p.parse.Do(func() {
		p.parsed = template.Must(template.New("").Funcs(template.FuncMap{
			"text": p.text, "mrkdwn": p.mrkdwn, "inline": p.inline,
			"clock": clock, "userName": userName, "isWebURL": isWebURL,
			"inMessage": inMessage, "inView": inView, "bars": bars,
		}).ParseFS(files, "page/*.html"))
	})
	return p.parsed
}

// block is a block with the view that holds its inputs' values. In a message that view is empty.
type block struct {
	slackstandin.Element
	view *slackstandin.View
}

func inMessage(blocks []slackstandin.Element) []block {
	return inView(&slackstandin.View{Blocks: blocks})
}

func inView(v *slackstandin.View) []block {
	blocks := make([]block, len(v.Blocks))
	for i, b := range v.Blocks {
		blocks[i] = block{Element: b, view: v}
	}
	return blocks
}

// Objection is the app's reason to refuse what this input block holds.
func (b block) Objection() string { return b.view.Errors[b.BlockID] }

// Control readies one of the block's elements for its template.
func (b block) Control(e slackstandin.Element) control {
	c := control{Element: e, Key: b.BlockID + "/" + e.ActionID, Look: strings.Trim(string(e.Style), `"`)}
	c.Dispatches = b.DispatchAction
	c.Holds = b.view.Value(c.Key)
	c.Choices = slices.Clone(e.Options)
	for _, group := range e.OptionGroups {
		c.Choices = append(c.Choices, group.Options...)
	}
	return c
}

type control struct {
	slackstandin.Element
	Key, Look, Holds string
	Choices          []slackstandin.Option
	// Dispatches is set for an input whose Enter goes to the app, and does not submit the form.
	Dispatches bool
}

// Chosen says whether the option with the value is selected.
func (c control) Chosen(value string) bool {
	return slices.Contains(strings.Split(c.Holds, "\n"), value)
}

// bar is one value of a chart. Every kind of chart is shown as bars.
type bar struct {
	Label      string
	Value, Top float64
}

func bars(chart *slackstandin.Chart) []bar {
	var all []bar
	for _, segment := range chart.Segments {
		all = append(all, bar{Label: segment.Label, Value: segment.Value})
	}
	for _, category := range chart.Axis.Categories {
		for _, series := range chart.Series {
			label := category
			if len(chart.Series) > 1 {
				label += ", " + series.Name
			}
			// The stand-in has checked that every category has its point.
			i := slices.IndexFunc(series.Data, func(p slackstandin.Point) bool { return p.Label == category })
			all = append(all, bar{Label: label, Value: series.Data[i].Value})
		}
	}
	top := 1.0
	for _, b := range all {
		top = max(top, b.Value)
	}
	for i := range all {
		all[i].Top = top
	}
	return all
}
