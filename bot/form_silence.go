package bot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"k8sdiag/internal/command"
	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
	"k8sdiag/silences"
)

const (
	scopeIncident = "incident"
	scopeCustom   = "custom"
)

// scope is a ready-made choice of what to silence.
type scope struct {
	value, label string
	matchers     silences.Matchers
}

// scopesOf offers an incident and what lies around it, narrowest first.
func scopesOf(a Alert) []scope {
	all := []scope{{scopeIncident, "This incident", a.Scope}}
	add := func(label string, keys ...string) {
		var m silences.Matchers
		for _, key := range append([]string{"cluster"}, keys...) {
			if value := a.Labels[key]; value != "" {
				m = append(m, silences.Matcher{Key: key, Op: silences.Equal, Value: value})
			} else if key != "cluster" {
				return
			}
		}
		if !slices.ContainsFunc(all, func(s scope) bool { return s.matchers.Equal(m) }) {
			all = append(all, scope{keys[len(keys)-1], label, m})
		}
	}
	add("Anything about this workload", "namespace", "workload")
	add("Anything about this node", "node")
	add("Anything in this namespace", "namespace")
	add("This rule, in the whole cluster", "rule")
	return all
}

// openSilenceForm opens the form for an incident or, without an ID, for any matchers.
func (x *exchange) openSilenceForm(ctx context.Context, id string) (answer, error) {
	return x.openModal(ctx, "Silence", func() (slack.ModalViewRequest, error) { return x.silenceForm(ctx, id, "", "") })
}

func (x *exchange) silenceScopes(ctx context.Context, id string) (title string, scopes []scope, err error) {
	if id == "" {
		return "", nil, nil
	}
	a, err := x.incident(ctx, id)
	if err != nil {
		return "", nil, err
	}
	return headline(a, 400), scopesOf(a), nil
}

func (x *exchange) silenceForm(ctx context.Context, id, chosen, typed string) (slack.ModalViewRequest, error) {
	if err := x.maySilence(ctx); err != nil {
		return slack.ModalViewRequest{}, err
	}
	title, scopes, err := x.silenceScopes(ctx, id)
	if err != nil {
		return slack.ModalViewRequest{}, err
	}
	var blocks []slack.Block
	if len(scopes) > 0 {
		var options []*slack.OptionBlockObject
		for _, s := range scopes {
			options = append(options, option(s.value, s.label, s.matchers.String()))
		}
		input := scopeInput("What to silence", chosen, append(options, option(scopeCustom, "Other matchers", "")))
		input.DispatchAction = true
		blocks = append(blocks, paragraph(title), input)
	}
	if len(scopes) == 0 || chosen == scopeCustom {
		if len(scopes) > 0 {
			typed = cmp.Or(typed, words.Clip(scopes[0].matchers.String(), maxText))
		}
		input := textInput(fieldMatchers, "Matchers", `Such as namespace=shop workload=~"web-.*". Press Enter to see what they match.`, typed, maxText)
		input.DispatchAction = true
		blocks = append(blocks, input)
	}
	blocks = append(blocks,
		x.silencePreview(ctx, scopes, chosen, typed),
		textInput(fieldDuration, "Duration", "Such as 30m, 4h, 2d or 1w.", "4h", 50),
		reasonInput("Shown on the alert and in the list of silences."))
	return form("Silence", formSilence, formState{From: x.origin, Incident: id}, blocks)
}

// chosenMatchers reads what the form stands at.
func chosenMatchers(scopes []scope, chosen, typed string) (silences.Matchers, error) {
	if len(scopes) > 0 && chosen != scopeCustom {
		if i := slices.IndexFunc(scopes, func(s scope) bool { return s.value == cmp.Or(chosen, scopeIncident) }); i >= 0 {
			return scopes[i].matchers, nil
		}
		return nil, fieldError{fieldScope, "That no longer applies to this incident. Choose another."}
	}
	m, err := silences.ParseMatchers(command.SplitWords(command.Straighten(typed)))
	if err == nil {
		err = m.Validate()
	}
	if err != nil {
		return nil, fieldError{fieldMatchers, command.Sentence(err)}
	}
	return m, nil
}

func (x *exchange) silencePreview(ctx context.Context, scopes []scope, chosen, typed string) slack.Block {
	if len(scopes) == 0 && typed == "" {
		return footnote("The open incidents that it would match are listed here.")
	}
	m, err := chosenMatchers(scopes, chosen, typed)
	if err != nil {
		return paragraph("⚠️ " + err.Error())
	}
	matched, err := x.matchingIncidents(ctx, m)
	if err != nil {
		return paragraph("⚠️ I cannot tell what it would match: " + err.Error())
	}
	lines := []string{"Would match " + words.Count(len(matched), "open incident") + ", and later ones with " + clip.Line(m.String(), 500)}
	shown := matched[:min(len(matched), 8)]
	for _, a := range shown {
		lines = append(lines, icon(a)+" "+headline(a, 200))
	}
	if more := len(matched) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return paragraph(strings.Join(lines, "\n"))
}

func (x *exchange) submitSilence(ctx context.Context, id string, view viewPayload) (answer, error) {
	_, scopes, err := x.silenceScopes(ctx, id)
	if err != nil {
		return answer{}, err
	}
	chosen := view.field(fieldScope)
	if _, drawn := view.State.Values[fieldMatchers]; chosen == scopeCustom && !drawn {
		// Slack shows nothing for an objection to a field that is not there yet.
		return answer{}, fieldError{fieldScope, "Fill in the matchers first; their field is about to appear."}
	}
	m, err := chosenMatchers(scopes, chosen, view.field(fieldMatchers))
	if err != nil {
		return answer{}, err
	}
	length, err := command.ParseLength(strings.TrimSpace(command.Straighten(view.field(fieldDuration))))
	if err != nil {
		return answer{}, fieldError{fieldDuration, command.Sentence(err)}
	}
	return x.silence(ctx, m, length, view.field(fieldReason))
}
