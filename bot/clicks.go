package bot

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/access"
	"k8sdiag/internal/command"
	"k8sdiag/internal/question"
)

// route picks the lane and the handler for a click.
func (b *Bot) route(action actionPayload) (*lane, handler) {
	value := action.value()
	on := func(do func(*exchange, context.Context, string) (answer, error)) handler {
		return func(ctx context.Context, x *exchange) (answer, error) { return do(x, ctx, value) }
	}
	silenceFor := func(length time.Duration) handler {
		return func(ctx context.Context, x *exchange) (answer, error) { return x.silenceIncident(ctx, value, length) }
	}
	switch action.ID {
	case actionAcknowledge:
		return b.changes, on((*exchange).acknowledge)
	case actionUndoAck:
		return b.changes, on((*exchange).unacknowledge)
	case actionSilenceHour:
		return b.changes, silenceFor(time.Hour)
	case actionSilenceShift:
		return b.changes, silenceFor(8 * time.Hour)
	case actionSilenceDay:
		return b.changes, silenceFor(24 * time.Hour)
	case actionSilenceForm:
		return b.changes, on((*exchange).openSilenceForm)
	case actionUndoSilence:
		return b.changes, on((*exchange).unsilence)
	case actionWhitelist:
		return b.changes, on((*exchange).openProposal)
	case actionWhitelistSuggested:
		return b.changes, on((*exchange).openSuggestion)
	case actionUndoWhitelist:
		return b.changes, on((*exchange).unwhitelist)
	case actionDetails:
		return b.changes, on((*exchange).details)
	case actionDiagnoseAgain:
		return b.questions, on((*exchange).diagnoseAgain)
	case actionRefreshHome:
		return b.questions, showHome
	case actionChoose, actionShare:
		if q, err := command.DecodeQuery(value); err == nil && action.ID == actionShare {
			return b.laneFor(q), func(ctx context.Context, x *exchange) (answer, error) { return x.share(ctx, q) }
		} else if err == nil {
			return b.laneFor(q), func(ctx context.Context, x *exchange) (answer, error) { return x.query(ctx, q) }
		}
	}
	return b.questions, func(context.Context, *exchange) (answer, error) { return answer{}, command.ErrOldButton }
}

// errNoIncident does not say which, so that it tells nothing about other namespaces.
const errNoIncident = refusal("I know no such incident: it ended long ago, or cannot be seen from here. The incidents command lists the open ones.")

// incident returns an incident, if it may be seen from where the request came.
func (x *exchange) incident(ctx context.Context, id string) (Alert, error) {
	find := x.backend.Incident
	viewer, confines := x.backend.(IncidentViewer)
	if confines {
		find = func(ctx context.Context, id string) (Alert, error) { return viewer.IncidentFor(ctx, x.caller, id) }
	}
	a, err := find(ctx, id)
	if errors.Is(err, ErrGone) && id != strings.ToLower(id) {
		a, err = find(ctx, strings.ToLower(id))
	}
	switch {
	case errors.Is(err, ErrGone):
		return Alert{}, errNoIncident
	case err != nil:
		return Alert{}, err
	case confines || x.caller.Namespaces == nil || x.Channel != "" && a.Message.Channel == x.Channel:
		return a, nil
	}
	// Its cause was worded for another channel, and may name other namespaces. The backend has one for this caller.
	open, err := x.backend.Incidents(ctx, x.caller)
	if err != nil {
		return Alert{}, err
	}
	if i := slices.IndexFunc(open, func(other Alert) bool { return other.ID == a.ID }); i >= 0 {
		return open[i], nil
	}
	if a.Cause = ""; access.Sees(x.caller.Namespaces, a.Labels["namespace"]) {
		return a, nil
	}
	return Alert{}, errNoIncident
}

func alreadyResolved(a Alert, consequence markup) answer {
	text := markupf("That incident was %s %s, so %s.", escaped(strings.ToLower(a.Outcome.Word())), moment(a.Resolved), consequence)
	if a.Outcome != "" && a.Note != "" {
		return sayMarkup(text, footnote(a.Note))
	}
	return sayMarkup(text)
}

func (x *exchange) acknowledge(ctx context.Context, id string) (answer, error) {
	a, err := x.incident(ctx, id)
	if err != nil {
		return answer{}, err
	}
	if resolved(a) {
		return alreadyResolved(a, "there is nothing to acknowledge"), nil
	}
	if a, err = x.backend.Acknowledge(ctx, x.caller, a.ID); err != nil {
		return answer{}, err
	}
	if a.AckedBy != x.User {
		return sayMarkup(markupf("%s has already acknowledged it.", person(a.AckedBy)), footnote(headline(a, 300))), nil
	}
	return sayMarkup(markupf("Acknowledged by %s.", person(x.User)), row(plain(headline(a, 300), 400), button(actionUndoAck, "Undo", a.ID))), nil
}

func (x *exchange) unacknowledge(ctx context.Context, id string) (answer, error) {
	a, err := x.incident(ctx, id)
	if err != nil {
		return answer{}, err
	}
	// The backend is asked even if nobody seems to have it: this replica's view may lag a click.
	if err := x.backend.Unacknowledge(ctx, x.caller, a.ID); err != nil && !errors.Is(err, ErrGone) {
		return answer{}, err
	}
	if a.AckedBy == "" {
		return say("It is not acknowledged by anybody now."), nil
	}
	return sayMarkup(markupf("It is no longer acknowledged by %s.", person(a.AckedBy)), footnote(headline(a, 300))), nil
}

func (x *exchange) silenceIncident(ctx context.Context, id string, length time.Duration) (answer, error) {
	a, err := x.incident(ctx, id)
	if err != nil {
		return answer{}, err
	}
	if resolved(a) {
		result := alreadyResolved(a, "nothing was silenced")
		result.parts = append(result.parts, partOf(0, row(plain("To keep it quiet if it returns:", 100), button(actionSilenceForm, "Silence…", a.ID))))
		return result, nil
	}
	return x.silence(ctx, a.Scope, length, "")
}

// diagnoseAgain asks the incident's question of the cluster as it is now.
func (x *exchange) diagnoseAgain(ctx context.Context, id string) (answer, error) {
	a, err := x.incident(ctx, id)
	if err != nil {
		return answer{}, err
	}
	if a.Question.Topic == "" {
		return x.details(ctx, a.ID)
	}
	q := command.QueryOf(a.Question)
	if a.Message.Channel == x.Channel {
		q.Thread = a.Message.TS
	}
	return x.query(ctx, q)
}

// details shows an incident that has no thread here as its thread would, with its buttons.
func (x *exchange) details(ctx context.Context, id string) (answer, error) {
	if x.Home {
		return x.openDetails(ctx, id)
	}
	a, err := x.incident(ctx, id)
	if err != nil {
		return answer{}, err
	}
	a.Mention = ""
	head := alertMessage(a)
	return answer{text: head.text, parts: append([]part{partOf(0, head.blocks...)}, x.evidence(ctx, a)...)}, nil
}

// evidence is an incident's report. The stored one may name other namespaces' objects, so a confined channel gets one of its own.
func (x *exchange) evidence(ctx context.Context, a Alert) []part {
	if x.caller.Namespaces == nil {
		return detailsParts(a)
	}
	if a.Question.Topic == "" || a.Question.Topic == question.Reconcile {
		return nil
	}
	result, err := x.ask(ctx, &a.Question)
	if err != nil {
		return []part{partOf(0, footnote("No evidence can be shown here: "+err.Error()))}
	}
	return result.parts
}
