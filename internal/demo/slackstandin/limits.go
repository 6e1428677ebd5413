package slackstandin

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// surface is where blocks are shown. Each takes other blocks, and another number of them.
type surface string

const (
	inMessage surface = "message"
	inModal   surface = "modal"
	inHome    surface = "home"
)

// checker gathers every way in which blocks break Block Kit's limits.
type checker struct {
	at       string // the block being checked
	problems []string
}

func (c *checker) fail(format string, args ...any) {
	c.problems = append(c.problems, c.at+fmt.Sprintf(format, args...))
}

func (c *checker) count(what string, n, least, most int) {
	if n < least || n > most {
		c.fail("%s: %d, outside %d to %d", what, n, least, most)
	}
}

func (c *checker) length(what, text string, least, most int) {
	c.count("length of "+what, utf8.RuneCountInString(text), least, most)
}

// text checks a required text object of either type.
func (c *checker) text(what string, t *Text, most int) {
	switch {
	case t == nil:
		c.fail("%s is missing", what)
		return
	case t.Type == "plain_text" && t.Verbatim != nil:
		c.fail("%s: plain_text takes no verbatim", what)
	case t.Type == "mrkdwn" && t.Emoji != nil:
		c.fail("%s: mrkdwn takes no emoji", what)
	case t.Type != "plain_text" && t.Type != "mrkdwn":
		c.fail("%s is not a text object", what)
	}
	c.length(what, t.Text, 1, most)
}

func (c *checker) plain(what string, t *Text, most int) {
	if t != nil && t.Type == "mrkdwn" {
		c.fail("%s must be plain_text", what)
	}
	c.text(what, t, most)
}

func (c *checker) optionalPlain(what string, t *Text, most int) {
	if t != nil {
		c.plain(what, t, most)
	}
}

func (c *checker) unique(what string, seen map[string]bool, id string) {
	if id != "" && seen[id] {
		c.fail("%s %q is repeated", what, id)
	}
	seen[id] = true
}

func (c *checker) blocks(blocks []Element, on surface) {
	most := 100
	if on == inMessage {
		most = 50
	}
	c.count("blocks", len(blocks), 0, most)

	blockIDs, ofType, markdown := map[string]bool{}, map[string]int{}, 0
	for i, block := range blocks {
		c.at = fmt.Sprintf("blocks[%d] (%s): ", i, block.Type)
		c.length("block_id", block.BlockID, 0, 255)
		c.unique("block_id", blockIDs, block.BlockID)
		c.block(block, on)
		actionIDs := map[string]bool{}
		for _, control := range controls(blocks[i : i+1]) {
			c.unique("action_id", actionIDs, control.ActionID)
		}
		ofType[block.Type]++
		if block.Type == "markdown" {
			markdown += utf8.RuneCountInString(block.Text.String())
		}
	}
	c.at = ""
	c.count("charts", ofType["data_visualization"], 0, 2)
	c.count("tables", ofType["table"], 0, 1)
	c.count("length of all markdown", markdown, 0, 12000)
}

func (c *checker) block(b Element, on surface) {
	only := func(allowed ...surface) {
		if !slices.Contains(allowed, on) {
			c.fail("not allowed in a %s", on)
		}
	}
	switch b.Type {
	case "divider":
	case "header":
		c.plain("text", b.Text, 150)
	case "section":
		c.section(b)
	case "context":
		c.context(b)
	case "actions":
		c.count("elements", len(b.Elements), 1, 25)
		for _, e := range b.Elements {
			c.control(e, b.Type)
		}
	case "input":
		c.plain("label", b.Label, 2000)
		c.optionalPlain("hint", b.Hint, 2000)
		if b.Input == nil {
			c.fail("element is missing")
			return
		}
		c.control(*b.Input, b.Type)
	case "image":
		c.length("alt_text", b.AltText, 1, 2000)
	case "rich_text":
		c.richText(b)
	case "markdown":
		only(inMessage)
		c.length("text", b.Text.String(), 1, 12000)
	case "alert":
		only(inModal)
		c.text("text", b.Text, 3000)
	case "data_visualization":
		only(inMessage, inHome)
		c.chart(b)
	case "table":
		only(inMessage, inHome)
		c.table(b, 100, 10000)
	case "data_table":
		only(inMessage, inHome)
		c.table(b, 201, 20000)
	default:
		c.fail("unknown type of block")
	}
}

func (c *checker) section(b Element) {
	if b.Text != nil || len(b.Fields) == 0 {
		c.text("text", b.Text, 3000)
	}
	c.count("fields", len(b.Fields), 0, 10)
	for _, field := range b.Fields {
		c.text("field", &field, 2000)
	}
	switch {
	case b.Accessory == nil:
	case b.Accessory.Type == "image":
		c.length("alt_text", b.Accessory.AltText, 1, 2000)
	default:
		c.control(*b.Accessory, b.Type)
	}
}

func (c *checker) context(b Element) {
	c.count("elements", len(b.Elements), 1, 10)
	for _, e := range b.Elements {
		if e.Type == "image" {
			c.length("alt_text", e.AltText, 1, 2000)
		} else {
			c.text("element", e.ownText(), 3000)
		}
	}
}

func (c *checker) richText(b Element) {
	c.count("elements", len(b.Elements), 1, 10000)
	for _, part := range b.Elements {
		switch part.Type {
		case "rich_text_section", "rich_text_preformatted", "rich_text_quote":
			c.inlines(part)
		case "rich_text_list":
			if style := string(part.Style); style != `"bullet"` && style != `"ordered"` {
				c.fail("a list's style must be bullet or ordered")
			}
			c.count("list items", len(part.Elements), 1, 10000)
			for _, item := range part.Elements {
				if item.Type != "rich_text_section" {
					c.fail("a list holds %s, not rich_text_section", item.Type)
				}
				c.inlines(item)
			}
		default:
			c.fail("%s cannot stand directly in rich_text", part.Type)
		}
	}
}

func (c *checker) inlines(part Element) {
	c.count("elements of "+part.Type, len(part.Elements), 1, 10000)
	for _, e := range part.Elements {
		required, known := map[string]string{
			"text": e.Text.String(), "link": e.URL, "emoji": e.Name, "date": e.Format,
			"user": e.UserID, "usergroup": e.UsergroupID, "channel": e.ChannelID, "broadcast": e.Range,
		}[e.Type]
		switch {
		case !known, part.Type == "rich_text_preformatted" && e.Type != "text" && e.Type != "link":
			c.fail("%s cannot stand in %s", e.Type, part.Type)
		case required == "":
			c.fail("empty %s element", e.Type)
		}
	}
}

func (c *checker) table(b Element, mostRows, mostText int) {
	c.count("rows", len(b.Rows), 1, mostRows)
	for _, row := range b.Rows {
		c.count("cells", len(row), 1, 20)
		for _, cell := range row {
			if cell.Type == "rich_text" {
				c.richText(cell)
			}
		}
	}
	c.count("length of all cells", textLength([]Element{b}), 0, mostText)
}

func (c *checker) chart(b Element) {
	c.length("title", b.Title.String(), 1, 50)
	if b.Chart == nil {
		c.fail("chart is missing")
		return
	}
	switch b.Chart.Type {
	case "pie":
		c.count("segments", len(b.Chart.Segments), 1, 12)
		for _, segment := range b.Chart.Segments {
			c.length("label", segment.Label, 1, 20)
			if segment.Value <= 0 {
				c.fail("segment %q is not above 0", segment.Label)
			}
		}
	case "bar", "area", "line":
		c.series(b.Chart)
	default:
		c.fail("unknown type of chart %q", b.Chart.Type)
	}
}

func (c *checker) series(chart *Chart) {
	c.length("x_label", chart.Axis.XLabel, 0, 50)
	c.length("y_label", chart.Axis.YLabel, 0, 50)
	categories, names := map[string]bool{}, map[string]bool{}
	for _, category := range chart.Axis.Categories {
		c.length("category", category, 1, 20)
		c.unique("category", categories, category)
	}
	c.count("series", len(chart.Series), 1, 12)
	for _, series := range chart.Series {
		c.length("series name", series.Name, 1, 20)
		c.unique("series name", names, series.Name)
		c.count("points", len(series.Data), 1, 20)
		var labels []string
		for _, point := range series.Data {
			labels = append(labels, point.Label)
		}
		slices.Sort(labels)
		if !slices.Equal(labels, slices.Sorted(slices.Values(chart.Axis.Categories))) {
			c.fail("series %q needs one point for each category", series.Name)
		}
	}
}

// textLength counts the characters of text in the blocks, as sent.
func textLength(blocks []Element) int {
	n := 0
	for _, block := range blocks {
		block.walk(func(e Element) {
			if e.Text != nil {
				n += utf8.RuneCountInString(e.Text.Text)
			}
			for _, field := range e.Fields {
				n += utf8.RuneCountInString(field.Text)
			}
		})
	}
	return n
}
