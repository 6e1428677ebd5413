package lab

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/demo/slackstandin"
)

// Slack is the strict stand-in, for a test: what the app does wrong fails that test at its end.
type Slack struct {
	*slackstandin.Server
	t        T
	lateAcks bool
}

// StartSlack starts a workspace. Unless options set a deadline, acks may take as long as a busy machine needs.
func StartSlack(t T, options slackstandin.Options) *Slack {
	t.Helper()
	if options.AckDeadline == 0 {
		options.AckDeadline = 20 * time.Second
	}
	server, err := slackstandin.Start(options)
	must(t, "starting the Slack stand-in", err)
	s := &Slack{Server: server, t: t}
	t.Cleanup(func() {
		server.Close()
		if t.Failed() {
			t.Logf("Slack shows:\n%s", s.Transcript())
		}
		violations := slices.DeleteFunc(server.Violations(), func(v string) bool { return s.lateAcks && strings.Contains(v, "no ack within") })
		if len(violations) > 0 {
			t.Fatalf("Slack refused:\n%s", strings.Join(violations, "\n"))
		}
	})
	return s
}

// AllowLateAcks is for a test that freezes the bot.
func (s *Slack) AllowLateAcks() { s.lateAcks = true }

// SocketEnv and HTTPEnv are the secrets that select each transport.
var (
	SocketEnv = []string{"SLACK_BOT_TOKEN=" + slackstandin.BotToken, "SLACK_APP_TOKEN=" + slackstandin.AppToken}
	HTTPEnv   = []string{"SLACK_BOT_TOKEN=" + slackstandin.BotToken, "SLACK_SIGNING_SECRET=" + slackstandin.SigningSecret}
)

// Config is the line of a config file that points a bot here.
func (s *Slack) Config() string { return fmt.Sprintf("slack: {apiURL: %q}\n", s.APIURL()) }

// Transcript has a line for each message.
func (s *Slack) Transcript() string {
	var text strings.Builder
	for _, m := range s.AllMessages() {
		indent := ""
		if m.ThreadTS != "" || m.VisibleTo != "" {
			indent = "    "
		}
		fmt.Fprintf(&text, "%s%s %s\n", indent, m.Channel, m.Text)
	}
	return text.String()
}

// Await waits until holds is true.
func (s *Slack) Await(what string, holds func() bool) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if s.Wait(ctx, holds) != nil {
		s.t.Fatalf("waited in vain for %s", what)
	}
}

// Matching keeps the messages whose notification or visible text matches a regular expression, in which . matches line ends too.
func Matching(messages []slackstandin.Message, pattern string) []slackstandin.Message {
	wanted := regexp.MustCompile("(?s)" + pattern)
	return slices.DeleteFunc(messages, func(m slackstandin.Message) bool { return !wanted.MatchString(m.Text + "\n" + m.PlainText()) })
}

// Alerts lists the messages in the default channel that match.
func (s *Slack) Alerts(pattern string) []slackstandin.Message {
	return Matching(s.Messages(slackstandin.AlertsChannel), pattern)
}

// AwaitAlert waits for a message in the default channel.
func (s *Slack) AwaitAlert(pattern string) slackstandin.Message {
	s.t.Helper()
	return s.awaitAmong(pattern, func() []slackstandin.Message { return s.Messages(slackstandin.AlertsChannel) })
}

// AwaitReply waits for a reply in a thread.
func (s *Slack) AwaitReply(parent slackstandin.Message, pattern string) slackstandin.Message {
	s.t.Helper()
	return s.awaitAmong(pattern, func() []slackstandin.Message { return s.Replies(parent) })
}

func (s *Slack) awaitAmong(pattern string, list func() []slackstandin.Message) slackstandin.Message {
	s.t.Helper()
	var found []slackstandin.Message
	s.Await(pattern, func() bool {
		found = Matching(list(), pattern)
		return len(found) > 0
	})
	return found[0]
}

// Private does something as a user, and returns the private answer to it.
func (s *Slack) Private(user string, act func(slackstandin.User) error) slackstandin.Message {
	s.t.Helper()
	u := s.User(user)
	before := len(u.Ephemerals())
	must(s.t, "acting as "+user, act(u))
	s.Await("an answer to "+user, func() bool { return len(u.Ephemerals()) > before })
	return u.Ephemerals()[before]
}

// Ask types a slash command in the default channel, and returns the text of the answer.
func (s *Slack) Ask(command string) string {
	s.t.Helper()
	return s.Private("UASKER", func(u slackstandin.User) error { return u.Command(slackstandin.AlertsChannel, command) }).PlainText()
}

// Click presses a button, and returns the text of the answer.
func (s *Slack) Click(user string, on slackstandin.Clickable, actionID string) string {
	s.t.Helper()
	return s.Private(user, func(u slackstandin.User) error { return u.Click(on, actionID) }).PlainText()
}

// OpenForm presses a button, and waits for the modal that it opens to be ready.
func (s *Slack) OpenForm(user string, on slackstandin.Clickable, actionID string) (view slackstandin.View) {
	s.t.Helper()
	must(s.t, "clicking "+actionID, s.User(user).Click(on, actionID))
	s.Await("a form", func() (open bool) {
		view, open = s.User(user).Modal()
		return open && view.Submit != nil
	})
	return view
}

// Submit fills in the user's modal, and returns the text of the answer.
func (s *Slack) Submit(user string, values map[string]string) string {
	s.t.Helper()
	return s.Private(user, func(u slackstandin.User) error { return u.Submit(values) }).PlainText()
}
