package bot

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"k8sdiag/internal/text/clip"
)

var (
	entities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// Slack may take these for a mention or a link even without brackets.
	liveWhenBare = regexp.MustCompile(`(?i)(@)(here|channel|everyone|group)|(:)(//)|(www)(\.)`)
)

// notification is a message's top-level text, the one place where Slack reads markup in text that is not ours.
func notification(text string) string {
	// Escaping makes a character five at worst, and Slack takes 4,000.
	text = entities.Replace(clip.Text(text, 1500))
	text = liveWhenBare.ReplaceAllString(text, "$1$3$5\u200b$2$4$6")
	if strings.TrimSpace(text) == "" {
		return "k8sdiag"
	}
	return text
}

var (
	userIDForm  = regexp.MustCompile(`^[UW][A-Z0-9_]{1,30}$`)
	groupIDForm = regexp.MustCompile(`^S[A-Z0-9_]{1,30}$`)
)

// markup is mrkdwn of our own making. Other text joins it only through the functions below.
type markup string

func markupf(format string, parts ...markup) markup {
	args := make([]any, len(parts))
	for i, part := range parts {
		args[i] = part
	}
	return markup(fmt.Sprintf(format, args...))
}

// escaped is for short names. It cannot ping or link, though Slack may set it in bold or italics.
func escaped(text string) markup { return markup(notification(clip.Line(text, 100))) }

// person shows a user, or an author from the configuration by name.
func person(id string) markup {
	switch {
	case userIDForm.MatchString(id):
		return markup("<@" + id + ">")
	case id == "":
		return "the configuration"
	}
	return escaped(id)
}

// mention notifies whom the configuration names, and is empty if that is no ID.
func mention(id string) markup {
	switch name := strings.TrimPrefix(id, "@"); {
	case groupIDForm.MatchString(name):
		return markup("<!subteam^" + name + ">")
	case userIDForm.MatchString(name):
		return person(name)
	case name == "here" || name == "channel":
		return markup("<!" + name + ">")
	}
	return ""
}

// ago and moment are rendered by each reader's client, so they need no edits and no time zone.
func ago(t time.Time) markup    { return dateToken(t, "{ago}") }
func moment(t time.Time) markup { return dateToken(t, "{date_short_pretty} {time}") }

func dateToken(t time.Time, format string) markup {
	if t.Unix() <= 0 {
		return "an unknown time"
	}
	return markup(fmt.Sprintf("<!date^%d^%s|%s>", t.Unix(), format, utc(t)))
}

func utc(t time.Time) string { return t.UTC().Format("Jan 2 15:04 UTC") }

func isWebURL(text string) bool { return isWebURLUpTo(text, 2000) }

func isWebURLUpTo(text string, limit int) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" &&
		clip.Size(text) <= limit && !strings.ContainsAny(text, "<>| ")
}
