package bot

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"k8sdiag/internal/text/clip"
)

// Slack's limits, in characters.
const (
	maxText        = 3000
	maxLabel       = 75
	maxButtonValue = 2000
	maxMetadata    = 3000
)

const maxButtonsInRow = 25

// message is a rendered message: text for notifications, and blocks for the screen.
type message struct {
	text   string
	blocks []slack.Block
}

// plain is literal text. Slack refuses it empty, and would otherwise find emoji in "a:b:c".
func plain(text string, limit int) *slack.TextBlockObject {
	if text = clip.Text(text, limit); strings.TrimSpace(text) == "" {
		text = "–"
	}
	return &slack.TextBlockObject{Type: slack.PlainTextType, Text: text, Emoji: new(false)}
}

func (m markup) object() *slack.TextBlockObject {
	return &slack.TextBlockObject{Type: slack.MarkdownType, Text: string(m), Verbatim: true}
}

func paragraph(text string) slack.Block {
	return slack.NewSectionBlock(plain(text, maxText), nil, nil)
}

func markupParagraph(m markup) slack.Block { return slack.NewSectionBlock(m.object(), nil, nil) }

func heading(text string) slack.Block { return slack.NewHeaderBlock(plain(text, 150)) }

// row is text with a button beside it, if there is one.
func row(text *slack.TextBlockObject, b *slack.ButtonBlockElement) slack.Block {
	if b == nil {
		return slack.NewSectionBlock(text, nil, nil)
	}
	return slack.NewSectionBlock(text, nil, slack.NewAccessory(b))
}

// smallPrint is a line of small text; empty parts are left out.
func smallPrint(parts ...*slack.TextBlockObject) slack.Block {
	var elements []slack.MixedElement
	for _, part := range parts {
		if part != nil && part.Text != "" {
			elements = append(elements, part)
		}
	}
	return slack.NewContextBlock("", elements...)
}

func footnote(text string) slack.Block { return smallPrint(plain(text, 1000)) }

// button is nil if its value is too long for Slack, since a cut value would mean something else.
func button(actionID, label, value string) *slack.ButtonBlockElement {
	if len(value) > maxButtonValue {
		return nil
	}
	return slack.NewButtonBlockElement(actionID, value, plain(label, maxLabel))
}

// buttonRow is no block if there is no button.
func buttonRow(buttons ...*slack.ButtonBlockElement) []slack.Block {
	var elements []slack.BlockElement
	for _, b := range buttons {
		if b != nil {
			elements = append(elements, b)
		}
	}
	if elements == nil {
		return nil
	}
	return []slack.Block{slack.NewActionBlock("", elements...)}
}

// span is a run of rich text, which Slack shows literally. Its text must have been through package clip.
type span = slack.RichTextSectionElement

func styled(text string, style *slack.RichTextSectionTextStyle) span {
	return slack.NewRichTextSectionTextElement(cmp.Or(text, " "), style)
}

func normal(text string) span { return styled(text, nil) }
func bold(text string) span   { return styled(text, &slack.RichTextSectionTextStyle{Bold: true}) }
func code(text string) span   { return styled(text, &slack.RichTextSectionTextStyle{Code: true}) }

// linked is plain if there is no URL.
func linked(url, text string) span {
	if url == "" {
		return normal(text)
	}
	return slack.NewRichTextSectionLinkElement(url, text, nil)
}

func line(spans ...span) slack.RichTextElement { return slack.NewRichTextSection(spans...) }

// preformatted keeps text exactly, in as many runs as Slack needs.
func preformatted(text string) slack.RichTextElement {
	block := &slack.RichTextPreformatted{Type: slack.RTEPreformatted}
	for run := range slices.Chunk([]rune(cmp.Or(text, " ")), maxText) {
		block.Elements = append(block.Elements, normal(string(run)))
	}
	return block
}

func rich(elements ...slack.RichTextElement) slack.Block {
	return slack.NewRichTextBlock("", elements...)
}
