package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/slack-go/slack"

	"k8sdiag/internal/notify"
	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
)

const (
	// A message is also tried as plain text from its plainAfter-th failure, and as a pointer from its pointerAfter-th.
	plainAfter, pointerAfter = 3, 5

	refusedNote = "\n(Slack refused the full form of this message.)"
)

// errUnsettled ends a try because it is not known whether the last form arrived.
var errUnsettled = errors.New("an earlier form may have arrived")

// simplifying sends m and, while Slack says that it refuses the form, simpler ones.
func (c *Client) simplifying(m message, send func(message) error) error {
	err := send(m)
	if failureOf(err).Class != Payload {
		return err
	}
	for _, form := range m.simpler() {
		c.log.Warn("Slack refused a message's blocks; sending a simpler form", "error", err)
		if err = send(form); failureOf(err).Class != Payload {
			break
		}
	}
	return err
}

// insisting sends full and, once that has kept failing for no stated reason, simpler forms. Every
// try begins with the full form, so that an outage, in which all of them fail, leaves no mark.
// It reports whether another form took the place of the full one.
func (c *Client) insisting(ctx context.Context, id callID, full, pointer message, send func(message) error) (replaced bool, err error) {
	err = send(full)
	for _, form := range c.formsAfter(id, failureOf(err), full, pointer) {
		formErr := send(form)
		if errors.Is(formErr, errUnsettled) {
			break
		}
		err, replaced = formErr, formErr == nil
		if failure := failureOf(err); !unexplained(failure) && failure.Class != Payload || ctx.Err() != nil {
			break
		}
	}
	if err == nil {
		c.setbacks.succeeded(id)
	}
	return replaced, err
}

// formsAfter notes a failure of the full form, and lists what to try in its place.
func (c *Client) formsAfter(id callID, failure *DeliveryError, full, pointer message) []message {
	if failure.Class == Payload {
		return []message{pointer} // simplifying has tried the others
	}
	if !unexplained(failure) {
		return nil
	}
	switch s := c.setbacks.add(id); {
	case s.count < plainAfter, failure.Unanswered && !s.overtaken:
		return nil
	case s.count < pointerAfter:
		return full.simpler()
	}
	return append(full.simpler(), pointer)
}

// simpler lists m without its chart, as plain text, and as its notification alone.
func (m message) simpler() (forms []message) {
	if len(m.blocks) == 0 {
		return nil
	}
	isChart := func(b slack.Block) bool { return b.BlockType() == slack.MBTDataVisualization }
	if slices.ContainsFunc(m.blocks, isChart) {
		forms = append(forms, message{m.text, slices.DeleteFunc(slices.Clone(m.blocks), isChart)})
	}
	forms = append(forms, m.spelledOut(), message{text: m.text + refusedNote})
	return slices.CompactFunc(forms, func(a, b message) bool { return a.text == b.text && len(a.blocks) == len(b.blocks) })
}

// spelledOut has no blocks. Its text goes on with what they say and the notification does not, but for small print and markup.
func (m message) spelledOut() message {
	var more []string
	for _, block := range m.blocks {
		for line := range strings.Lines(literalText(block)) {
			gist := strings.TrimFunc(line, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
			if gist != "" && !strings.Contains(m.text, notification(gist)) {
				more = append(more, strings.TrimRight(line, "\n"))
			}
		}
	}
	if len(more) == 0 {
		return message{text: m.text + refusedNote}
	}
	return message{text: m.text + "\n" + notification(strings.Join(more, "\n")) + refusedNote}
}

func literalText(block slack.Block) string {
	var text strings.Builder
	write := func(spans []span) {
		for _, s := range spans {
			switch s := s.(type) {
			case *slack.RichTextSectionTextElement:
				text.WriteString(s.Text)
			case *slack.RichTextSectionLinkElement:
				text.WriteString(s.Text)
			}
		}
		text.WriteString("\n")
	}
	switch block := block.(type) {
	case *slack.HeaderBlock:
		return block.Text.Text
	case *slack.SectionBlock:
		if block.Text != nil && block.Text.Type == slack.PlainTextType {
			return block.Text.Text
		}
	case *slack.RichTextBlock:
		for _, element := range block.Elements {
			switch element := element.(type) {
			case *slack.RichTextSection:
				write(element.Elements)
			case *slack.RichTextPreformatted:
				write(element.Elements)
			}
		}
	}
	return text.String()
}

// pointerTo stands for m with no text from a cluster's objects, which is what a filter on the way may object to.
func pointerTo(m notify.Message) message {
	what, who := "A message", ""
	switch m := m.(type) {
	case Alert:
		what = alertNotification(Alert{
			Severity: m.Severity, Cluster: m.Cluster, Since: m.Since, Resolved: m.Resolved, Outcome: m.Outcome,
			Title: fmt.Sprintf("Incident %s, of the rule %s", m.ID, clip.Line(m.Rule, 100)),
		})
		if !resolved(m) {
			who = m.Mention
		}
	case notify.Details:
		what = "The evidence"
	case Notice:
		what, who = "A notice", m.Mention
	case Overflow:
		critical := slices.DeleteFunc(slices.Clone(m.Alerts), func(a Alert) bool { return resolved(a) || a.Severity != "critical" })
		what = fmt.Sprintf("A summary of %s, with %d open and critical", words.Count(len(m.Alerts), "incident"), len(critical))
	case Digest:
		what = "A digest"
	}
	return message{text: strings.TrimSpace(what + ". Slack refused its text, which is in k8sdiag's log. " + string(mention(who)))}
}
