package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/slack-go/slack"

	"k8sdiag/internal/command"
	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
	"k8sdiag/silences"
)

const (
	scopeOneObject  = "this"
	scopeAllObjects = "all"
)

// openProposal opens the form for the entry that an incident proposes.
func (x *exchange) openProposal(ctx context.Context, id string) (answer, error) {
	return x.openModal(ctx, "Whitelist", func() (slack.ModalViewRequest, error) {
		a, err := x.incident(ctx, id)
		if err == nil && a.Proposal == nil {
			err = refusal("This incident has no writes that a whitelist entry may cover. A silence can mute it for a time.")
		}
		if err != nil {
			return slack.ModalViewRequest{}, err
		}
		return x.whitelistForm(ctx, *a.Proposal)
	})
}

// openSuggestion opens the form for an entry that a digest suggests.
func (x *exchange) openSuggestion(ctx context.Context, value string) (answer, error) {
	var e silences.Entry
	if json.Unmarshal([]byte(value), &e) != nil || e.Validate() != nil {
		return answer{}, command.ErrOldButton
	}
	return x.openModal(ctx, "Whitelist", func() (slack.ModalViewRequest, error) { return x.whitelistForm(ctx, e) })
}

// whitelistForm carries the entry itself, so that what is saved is what was shown, even if the proposal grows meanwhile.
func (x *exchange) whitelistForm(ctx context.Context, e silences.Entry) (slack.ModalViewRequest, error) {
	if err := x.mayWhitelist(ctx); err != nil {
		return slack.ModalViewRequest{}, err
	}
	writer := cmp.Or(e.Writer, "not known (the entry matches only writes whose writer is not known)")
	if e.Writer == silences.AnyWriter {
		writer = "any"
	}
	facts := []span{bold("Writer: "), normal(clip.Line(writer, 500)), bold("\nKind: "), normal(clip.Line(e.Kind, 200))}
	if e.Cluster != "" {
		facts = append(facts, bold("\nCluster: "), normal(clip.Line(e.Cluster, 200)))
	}
	fields := cmp.Or(clip.Inert(strings.Join(e.Paths, "\n")), "none: only writes that change nothing")
	blocks := []slack.Block{rich(line(append(facts, bold("\nFields:"))...), preformatted(words.Clip(fields, maxMetadata)))}

	everywhere := e
	everywhere.Name = ""
	kind := clip.Line(e.Kind, 30)
	if e.Name != "" {
		blocks = append(blocks,
			scopeInput("Where", "", []*slack.OptionBlockObject{option(scopeOneObject, "Only this "+kind, e.Name), option(scopeAllObjects, "Every "+kind, "")}),
			x.coverage(ctx, "On "+clip.Line(e.Name, 300), e))
	}
	blocks = append(blocks,
		x.coverage(ctx, "On every "+kind, everywhere),
		reasonInput("Why these writes are harmless. It is recorded with your name."),
		footnote("A write is covered only if it changes no other field. Outages, flaps and evictions still alert."))
	return form("Whitelist", formWhitelist, formState{From: x.origin, Entry: &e}, blocks)
}

// coverage says what an entry would have matched lately.
func (x *exchange) coverage(ctx context.Context, where string, e silences.Entry) slack.Block {
	c, err := x.backend.WouldMatch(ctx, e)
	if err != nil {
		return paragraph(where + ", I cannot tell what it would have matched: " + err.Error())
	}
	text := fmt.Sprintf("%s, it would have matched %d of %s", where, c.Matched, words.Count(c.Writes, "write"))
	if !c.Since.IsZero() {
		text += " since " + utc(c.Since)
	}
	if e.Name == "" && len(c.Objects) > 0 && x.caller.Namespaces == nil {
		text += ": " + words.List(c.Objects, 8)
	}
	return paragraph(text + ".")
}

func (x *exchange) submitWhitelist(ctx context.Context, e silences.Entry, view viewPayload) (answer, error) {
	if view.field(fieldScope) == scopeAllObjects {
		e.Name = ""
	}
	e.Reason = view.field(fieldReason)
	return x.whitelist(ctx, e)
}
