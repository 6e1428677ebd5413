package bot

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
	"k8sdiag/silences"
)

// Every way to make or remove a silence or a whitelist entry ends here, where the permit is checked.

func (x *exchange) silence(ctx context.Context, m silences.Matchers, length time.Duration, reason string) (answer, error) {
	return x.silenceWith(ctx, x.backend.Silence, m, length, reason)
}

type silenceStore func(context.Context, Caller, silences.Matchers, time.Duration, string) (silences.Silence, bool, error)

func (x *exchange) silenceWith(ctx context.Context, store silenceStore, m silences.Matchers, length time.Duration, reason string) (answer, error) {
	if err := x.maySilence(ctx); err != nil {
		return answer{}, err
	}
	if err := m.Validate(); err != nil {
		return answer{}, err
	}
	s, created, err := store(ctx, x.caller, m, length, reason)
	if err != nil {
		return answer{}, err
	}
	lead := "Silenced"
	if !created {
		lead = "Already silenced"
	}
	undo := button(actionUndoSilence, "Undo", s.ID)
	if s.IsWindow() {
		undo = nil
	}
	blocks := []slack.Block{row(plain(withReason(s.Matchers.String(), s.Reason), 700), undo)}
	facts := "ID " + s.ID
	// The silence stands even if the count cannot be had.
	if matched, err := x.matchingUnlessMany(ctx, s.Matchers); err == nil && len(matched) == 0 {
		facts += " · matches no open incident at present"
	} else if err == nil {
		facts += " · matches " + words.Count(len(matched), "open incident")
	}
	a := sayMarkup(markupf("🔕 %s by %s until %s.", markup(lead), person(s.Author), moment(s.End)), append(blocks, footnote(facts))...)
	a.text = notification(lead + " " + clip.Line(s.Matchers.String(), 450) + " until " + utc(s.End) + ". ID " + s.ID)
	return a, nil
}

var errCrowded = errors.New("there are too many incidents to count")

// matchingUnlessMany is for an aside, which is not worth a wait during a storm.
func (x *exchange) matchingUnlessMany(ctx context.Context, m silences.Matchers) ([]Alert, error) {
	if b, ok := x.backend.(interface{ Crowded(context.Context) bool }); ok && b.Crowded(ctx) {
		return nil, errCrowded
	}
	return x.matchingIncidents(ctx, m)
}

// typedID allows for a phone's capital letter; the IDs that users make are in lower case.
func typedID(id string) string {
	if strings.Contains(id, ":") {
		return id
	}
	return strings.ToLower(id)
}

func (x *exchange) unsilence(ctx context.Context, id string) (answer, error) {
	if err := x.maySilence(ctx); err != nil {
		return answer{}, err
	}
	s, err := x.backend.Unsilence(ctx, x.caller, typedID(id))
	if errors.Is(err, ErrGone) {
		return say("No silence " + clip.Line(id, 100) + " is in force: it has ended or was removed already. The silences command lists those that are."), nil
	} else if err != nil {
		return answer{}, err
	}
	a := say("🔔 Removed silence " + s.ID + ": " + clip.Line(s.Matchers.String(), 700))
	a.parts = append(a.parts, x.stillMuting(ctx, s)...)
	return a, nil
}

// stillMuting shows another silence that keeps an incident of the removed one quiet.
func (x *exchange) stillMuting(ctx context.Context, removed silences.Silence) []part {
	matched, _ := x.matchingUnlessMany(ctx, removed.Matchers) // the removal stands without them
	for _, a := range matched {
		if other := a.SilencedBy; other != nil && other.ID != removed.ID {
			blocks := []slack.Block{paragraph("Another silence still mutes " + headline(a, 300))}
			if other.ID == "" {
				return []part{partOf(0, append(blocks, footnote(silenceText(*other)))...)}
			}
			return []part{partOf(0, append(blocks, silenceRow(*other)...)...)}
		}
	}
	return nil
}

func (x *exchange) whitelist(ctx context.Context, e silences.Entry) (answer, error) {
	if err := x.mayWhitelist(ctx); err != nil {
		return answer{}, err
	}
	stored, created, err := x.backend.Whitelist(ctx, x.caller, e)
	if err != nil {
		return answer{}, err
	}
	lead := "Whitelisted"
	if !created {
		lead = "Already whitelisted"
	}
	undo := button(actionUndoWhitelist, "Undo", stored.ID)
	if !madeInSlack(stored) {
		undo = nil
	}
	a := sayMarkup(markupf("🔕 %s by %s.", markup(lead), person(stored.Author)),
		row(plain(withReason(stored.String(), stored.Reason), 700), undo), footnote("ID "+stored.ID))
	a.text = notification(lead + ": " + stored.String())
	return a, nil
}

func madeInSlack(e silences.Entry) bool { return userIDForm.MatchString(e.Author) }

func (x *exchange) unwhitelist(ctx context.Context, id string) (answer, error) {
	if err := x.mayWhitelist(ctx); err != nil {
		return answer{}, err
	}
	e, err := x.backend.Unwhitelist(ctx, x.caller, typedID(id))
	if errors.Is(err, ErrGone) {
		return say("There is no whitelist entry " + clip.Line(id, 100) + ", or it was removed already. The whitelist command lists the entries."), nil
	} else if err != nil {
		return answer{}, err
	}
	return say("🔔 Removed whitelist entry " + e.ID + ": " + clip.Line(e.String(), 700)), nil
}
