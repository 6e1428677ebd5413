package bot

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"k8sdiag/internal/link"
	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
	"k8sdiag/silences"
)

func resolved(a Alert) bool { return !a.Resolved.IsZero() }

func icon(a Alert) string {
	switch {
	case resolved(a):
		return a.Outcome.Icon()
	case a.SilencedBy != nil || a.WhitelistedBy != nil:
		return "🔕"
	case a.Severity == "critical":
		return "🔴"
	case a.Severity == "info":
		return "🔵"
	}
	return "🟠"
}

// headline says what happened to what, in one line.
func headline(a Alert, limit int) string {
	title := clip.Line(cmp.Or(a.Title, a.Report.Summary, "Incident "+a.ID), limit)
	if resolved(a) {
		return a.Outcome.Word() + ": " + title
	}
	return title
}

func lasted(a Alert) string { return words.Duration(a.Resolved.Sub(a.Since)) }

// alertMessage is an incident's channel message. It depends on nothing but the Alert.
func alertMessage(a Alert) message {
	lead := []span{normal(icon(a) + " "), bold(headline(a, 400))}
	if cause := clip.Middle(a.Cause, 1200); cause != "" {
		lead = append(lead, normal("\n"+cause))
	}
	blocks := []slack.Block{rich(line(lead...)), alertFacts(a, "")}
	if a.Note != "" {
		blocks = append(blocks, smallPrint(plain("⚠️ "+a.Note, 500)))
	}
	blocks = append(blocks, alertHandling(a)...)
	text := alertNotification(a)
	if who := mention(a.Mention); who != "" && !resolved(a) {
		blocks = append(blocks, markupParagraph("cc "+who))
		text += " " + string(who)
	}
	return message{text, slices.Concat(blocks, alertButtons(a), linkButtons(a))}
}

func alertNotification(a Alert) string {
	state := clip.Line(a.Severity, 20)
	if resolved(a) {
		state = a.Outcome.Word() + " after " + lasted(a)
	}
	if a.Cluster != "" {
		state = strings.TrimPrefix(state+", "+clip.Line(a.Cluster, 100), ", ")
	}
	text := clip.Line(cmp.Or(a.Title, a.Report.Summary), 400)
	if state != "" {
		text = "[" + state + "] " + text
	}
	if a.Cause != "" {
		text = strings.TrimSuffix(text, ".") + ". " + clip.Line(clip.Middle(a.Cause, 900), 900)
	}
	return notification(text)
}

// alertFacts is the small line of severity, cluster, rule and age.
func alertFacts(a Alert, threadURL string) slack.Block { return smallPrint(factTexts(a, threadURL)...) }

func factTexts(a Alert, threadURL string) []*slack.TextBlockObject {
	var facts []string
	for _, fact := range [][2]string{{"", a.Severity}, {"cluster ", a.Cluster}, {"rule ", a.Rule}, {"incident ", a.ID}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+clip.Line(fact[1], 100))
		}
	}
	age := "began " + ago(a.Since)
	if resolved(a) {
		age = markupf("%s %s after %s", escaped(strings.ToLower(a.Outcome.Word())), moment(a.Resolved), escaped(lasted(a)))
	}
	if threadURL != "" {
		age += markup(" · <" + entities.Replace(threadURL) + "|thread>")
	}
	return []*slack.TextBlockObject{plain(strings.Join(facts, " · "), 500), age.object()}
}

func acknowledgement(a Alert) *slack.TextBlockObject {
	return markupf("👀 Acknowledged by %s, %s", person(a.AckedBy), moment(a.AckedAt)).object()
}

// alertHandling says who did what, and until when.
func alertHandling(a Alert) []slack.Block {
	var blocks []slack.Block
	if a.AckedBy != "" {
		blocks = append(blocks, smallPrint(acknowledgement(a)))
	}
	if s := a.SilencedBy; s != nil {
		blocks = append(blocks, smallPrint(
			markupf("🔕 Silenced by %s until %s", person(s.Author), moment(s.End)).object(),
			plain(silenceText(*s), 700)))
	}
	if e := a.WhitelistedBy; e != nil {
		text := withReason(e.String(), e.Reason)
		if e.Kind == "" {
			text = "The entry reaches beyond this channel."
		}
		blocks = append(blocks, smallPrint(markupf("🔕 Whitelisted by %s", person(e.Author)).object(), plain(text, 700)))
	}
	return blocks
}

func silenceText(s silences.Silence) string {
	if len(s.Matchers) == 0 {
		return "The silence reaches beyond this channel."
	}
	return withReason(s.Matchers.String(), s.Reason)
}

func withReason(what, reason string) string {
	if what = clip.Line(what, 450); reason != "" {
		return what + " — " + clip.Line(reason, 240)
	}
	return what
}

func alertButtons(a Alert) []slack.Block {
	var buttons []*slack.ButtonBlockElement
	add := func(actionID, label, value string) { buttons = append(buttons, button(actionID, label, value)) }
	if !resolved(a) {
		if a.AckedBy == "" {
			add(actionAcknowledge, "Acknowledge", a.ID)
		} else {
			add(actionUndoAck, "Undo acknowledge", a.ID)
		}
		if a.SilencedBy == nil {
			add(actionSilenceHour, "Silence 1 h", a.ID)
			add(actionSilenceShift, "8 h", a.ID)
			add(actionSilenceDay, "1 d", a.ID)
		}
		add(actionSilenceForm, "Silence…", a.ID)
	}
	if s := a.SilencedBy; s != nil && s.ID != "" && !s.IsWindow() {
		add(actionUndoSilence, "Undo silence", s.ID)
	}
	if e := a.WhitelistedBy; e != nil && e.ID != "" && madeInSlack(*e) {
		add(actionUndoWhitelist, "Undo whitelist", e.ID)
	} else if e == nil && a.Proposal != nil {
		add(actionWhitelist, "Whitelist…", a.ID)
	}
	if a.Question.Topic != "" {
		add(actionDiagnoseAgain, "Diagnose again", a.ID)
	}
	if isWebURL(a.Runbook) {
		// A button, because an edit cannot forbid a link to unfurl.
		buttons = append(buttons, button(actionRunbook, "Runbook", "").WithURL(a.Runbook))
	}
	return buttonRow(buttons...)
}

func linkButtons(a Alert) []slack.Block {
	var buttons []*slack.ButtonBlockElement
	for _, l := range a.Links {
		if len(buttons) < maxButtonsInRow && isWebURLUpTo(l.URL, link.MaxURL) {
			buttons = append(buttons, button(actionLinkPrefix+strconv.Itoa(len(buttons)+1), l.Text, "").WithURL(l.URL))
		}
	}
	return buttonRow(buttons...)
}

func opensURL(actionID string) bool {
	return actionID == actionRunbook || strings.HasPrefix(actionID, actionLinkPrefix)
}

func noticeMessage(n Notice) message {
	m := message{notification(n.Text), []slack.Block{paragraph(n.Text)}}
	if who := mention(n.Mention); who != "" {
		m.text += " " + string(who)
		m.blocks = append(m.blocks, markupParagraph("cc "+who))
	}
	return m
}
