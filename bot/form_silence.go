package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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

// sharedCulprit is the culprit whose victims share the incident, or "".
func sharedCulprit(a Alert) string {
	if i := slices.IndexFunc(a.Scope, func(m silences.Matcher) bool { return m.Key == "culprit" && m.Op == silences.Equal }); i >= 0 {
		return a.Scope[i].Value
	}
	return ""
}

// labelsOf adds a shared culprit, which the labels lack where the culprit's own problem leads.
func labelsOf(a Alert) silences.Labels {
	labels := silences.Labels{}
	maps.Copy(labels, a.Labels)
	if culprit := sharedCulprit(a); culprit != "" {
		labels["culprit"] = culprit
	}
	return labels
}

// scopesOf offers an incident and what lies around it, narrowest first.
func scopesOf(a Alert) []scope {
	all, labels := []scope{{scopeIncident, "This incident", a.Scope}}, labelsOf(a)
	add := func(label string, keys ...string) {
		var m silences.Matchers
		for _, key := range append([]string{"cluster"}, keys...) {
			if value := labels[key]; value != "" {
				m = append(m, silences.Matcher{Key: key, Op: silences.Equal, Value: value})
			} else if key != "cluster" {
				return
			}
		}
		if !slices.ContainsFunc(all, func(s scope) bool { return s.matchers.Equal(m) }) {
			all = append(all, scope{keys[len(keys)-1], label, m})
		}
	}
	const anyVictim = "Anything with this culprit, in the whole cluster"
	if sharedCulprit(a) != "" {
		// The other labels are those of one victim among many.
		add(anyVictim, "culprit")
		return all
	}
	add("Anything about this workload", "namespace", "workload")
	add("Anything about this node", "node")
	add("Anything in this namespace", "namespace")
	add(anyVictim, "culprit")
	add("This rule, in the whole cluster", "rule")
	return all
}

// openSilenceForm opens the form for an incident or, without an ID, for any matchers.
func (x *exchange) openSilenceForm(ctx context.Context, id string) (answer, error) {
	return x.openModal(ctx, "Silence", func() (slack.ModalViewRequest, error) { return x.silenceForm(ctx, id, "", "") })
}

func (x *exchange) silenceScopes(ctx context.Context, id string) (a Alert, scopes []scope, err error) {
	if id == "" {
		return a, nil, nil
	}
	if a, err = x.incident(ctx, id); err != nil {
		return a, nil, err
	}
	return a, scopesOf(a), nil
}

// replacedBy is the silence that a form gives up for one with m: that with the same matchers, or the incident's own if m covers it.
func replacedBy(a Alert, m silences.Matchers) *silences.Silence {
	if s := a.SilencedBy; s != nil && !s.IsWindow() && (s.Matchers.Equal(m) || s.Matchers.Equal(a.Scope) && covers(m, a)) {
		return s
	}
	return nil
}

// covers reports whether m surely mutes all of an incident. Of a culprit's victims, the labels show only one.
func covers(m silences.Matchers, a Alert) bool {
	return m.Match(labelsOf(a)) && (sharedCulprit(a) == "" || !slices.ContainsFunc(m, func(one silences.Matcher) bool {
		return one.Key != "cluster" && one.Key != "culprit"
	}))
}

func (x *exchange) silenceForm(ctx context.Context, id, chosen, typed string) (slack.ModalViewRequest, error) {
	if err := x.maySilence(ctx); err != nil {
		return slack.ModalViewRequest{}, err
	}
	a, scopes, err := x.silenceScopes(ctx, id)
	if err != nil {
		return slack.ModalViewRequest{}, err
	}
	if s := a.SilencedBy; chosen == "" && s != nil && s.ID != "" && s.Author == x.User {
		// The form starts at the user's own silence, so that saving it changes that one.
		chosen, typed = scopeCustom, words.Clip(s.Matchers.String(), maxText)
		if i := slices.IndexFunc(scopes, func(offered scope) bool { return offered.matchers.Equal(s.Matchers) }); i >= 0 {
			chosen = scopes[i].value
		}
	}
	var blocks []slack.Block
	if len(scopes) > 0 {
		var options []*slack.OptionBlockObject
		for _, s := range scopes {
			options = append(options, option(s.value, s.label, s.matchers.String()))
		}
		input := scopeInput("What to silence", chosen, append(options, option(scopeCustom, "Other matchers", "")))
		input.DispatchAction = true
		blocks = append(blocks, paragraph(headline(a, 400)), input)
	}
	if len(scopes) == 0 || chosen == scopeCustom {
		if len(scopes) > 0 {
			typed = cmp.Or(typed, words.Clip(scopes[0].matchers.String(), maxText))
		}
		input := textInput(fieldMatchers, "Matchers", `Such as namespace=shop workload=~"web-.*". Press Enter to see what they match.`, typed, maxText)
		input.DispatchAction = true
		input.Element.(*slack.PlainTextInputBlockElement).DispatchActionConfig = &slack.DispatchActionConfig{TriggerActionsOn: []string{"on_enter_pressed"}}
		blocks = append(blocks, input)
	}
	blocks = append(blocks, x.silencePreview(ctx, scopes, chosen, typed))
	if m, err := chosenMatchers(scopes, chosen, typed); err == nil {
		if s := replacedBy(a, m); s != nil {
			blocks = append(blocks, smallPrint(markupf("This replaces the silence by %s that lasts until %s.", person(s.Author), moment(s.End)).object()))
		}
	}
	blocks = append(blocks,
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
	a, scopes, err := x.silenceScopes(ctx, id)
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
	store, reason := x.backend.Silence, view.field(fieldReason)
	if setter, ok := x.backend.(SilenceSetter); ok {
		store = setter.SetSilence
	}
	old := replacedBy(a, m)
	if old == nil || old.Matchers.Equal(m) {
		return x.silenceWith(ctx, store, m, length, reason)
	}
	// The new one comes first, so that the incident is not heard in between.
	result, err := x.silenceWith(ctx, store, m, length, cmp.Or(reason, old.Reason))
	if err != nil {
		return answer{}, err
	}
	if _, err := x.backend.Unsilence(ctx, x.caller, old.ID); err != nil && !errors.Is(err, ErrGone) {
		result.parts = append(result.parts, partOf(0, footnote("The earlier silence "+old.ID+" is still in force: "+err.Error())))
	}
	return result, nil
}
