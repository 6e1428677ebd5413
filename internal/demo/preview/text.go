package preview

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/text/words"
)

// span is a run of text in one style. Both mrkdwn and rich text become spans.
type span struct {
	Text  string
	Class string
	URL   string
	// Channel and Thread are set in place of URL for a link to a message.
	Channel, Thread string
}

var (
	decodeEntities = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
	permalink      = regexp.MustCompile(`^http://127\.0\.0\.1:\d+/archives/(\w+)/p(\d{10})(\d{6})`)
	markup         = regexp.MustCompile("(?s:```\n?(.+?)\n?```)|`([^`\n]+)`|<([^<>\n]+)>|" +
		`\B\*([^*\n]+)\*\B|\b_([^_\n]+)_\b|\B~([^~\n]+)~\B`)
	markupClasses = []string{1: "pre", 2: "code", 3: "token", 4: "bold", 5: "italic", 6: "strike"}
)

func (p *Page) text(t *slackstandin.Text) []span {
	if t != nil && t.Type == "mrkdwn" {
		return p.mrkdwn(t.Text)
	}
	return []span{{Text: t.String()}}
}

func (p *Page) mrkdwn(text string) []span {
	var spans []span
	add := func(text, class string) {
		if text != "" {
			spans = append(spans, span{Text: decodeEntities.Replace(text), Class: class})
		}
	}
	done := 0
	for _, match := range markup.FindAllStringSubmatchIndex(text, -1) {
		add(text[done:match[0]], "")
		done = match[1]
		group := 1
		for match[2*group] < 0 {
			group++
		}
		switch inner, class := text[match[2*group]:match[2*group+1]], markupClasses[group]; class {
		case "pre", "code":
			add(inner, class)
		case "token":
			spans = append(spans, p.token(inner))
		default:
			for _, s := range p.mrkdwn(inner) {
				s.Class = strings.TrimSpace(s.Class + " " + class)
				spans = append(spans, s)
			}
		}
	}
	add(text[done:], "")
	return spans
}

// token reads what stands between < and >: a mention, a date or a link.
func (p *Page) token(inner string) span {
	target, label, _ := strings.Cut(decodeEntities.Replace(inner), "|")
	mention := func(text string) span { return span{Text: text, Class: "mention"} }
	switch parts := strings.Split(target, "^"); {
	case parts[0] == "!date" && len(parts) >= 3:
		if seconds, err := strconv.ParseInt(parts[1], 10, 64); err == nil {
			return span{Text: p.date(seconds, parts[2])}
		}
		return span{Text: label}
	case strings.HasPrefix(target, "@"):
		return mention("@" + userName(target[1:]))
	case strings.HasPrefix(target, "!"):
		return mention("@" + strings.TrimPrefix(parts[len(parts)-1], "!"))
	case strings.HasPrefix(target, "#"):
		for _, c := range p.Slack.Channels() {
			if c.ID == target[1:] {
				return mention("#" + c.Name)
			}
		}
		return mention(target)
	}
	return link(target, label)
}

func link(url, label string) span {
	s := span{Text: cmp.Or(label, url)}
	if match := permalink.FindStringSubmatch(url); match != nil {
		s.Channel, s.Thread = match[1], match[2]+"."+match[3]
	} else if isWebURL(url) {
		s.URL = url
	}
	return s
}

func isWebURL(url string) bool {
	return strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://")
}

func userName(id string) string {
	switch id {
	case You:
		return "you"
	case slackstandin.BotUserID:
		return "k8sdiag"
	}
	return id
}

var datePlaceholder = regexp.MustCompile(`\{\w+\}`)

func (p *Page) date(seconds int64, format string) string {
	t := time.Unix(seconds, 0)
	return datePlaceholder.ReplaceAllStringFunc(format, func(placeholder string) string {
		switch age := p.Now().Sub(t); {
		case placeholder == "{ago}" && age.Abs() < time.Minute:
			return "just now"
		case placeholder == "{ago}" && age < 0:
			return "in " + words.Duration(-age.Truncate(time.Minute))
		case placeholder == "{ago}":
			return words.Duration(age.Truncate(time.Minute)) + " ago"
		case strings.HasPrefix(placeholder, "{time"):
			return t.Format("15:04")
		case strings.HasSuffix(placeholder, "_pretty}") && t.Format(time.DateOnly) == p.Now().Local().Format(time.DateOnly):
			return "today"
		}
		return t.Format("Jan 2")
	})
}

// clock is the time of day in a message's TS.
func clock(ts string) string {
	seconds, _ := strconv.ParseFloat(ts, 64) // The stand-in made it.
	return time.Unix(int64(seconds), 0).Format("15:04")
}

// inline reads one element of rich text, or of a context block.
func (p *Page) inline(e slackstandin.Element) []span {
	var s span
	switch e.Type {
	case "mrkdwn":
		return p.mrkdwn(e.Text.String())
	case "link":
		s = link(e.URL, e.Text.String())
	case "user":
		s = p.token("@" + e.UserID)
	case "usergroup", "broadcast":
		s = p.token("!" + e.UsergroupID + e.Range)
	case "channel":
		s = p.token("#" + e.ChannelID)
	case "date":
		s.Text = p.date(e.Timestamp, e.Format)
	case "emoji":
		s.Text = ":" + e.Name + ":"
	default:
		s.Text = cmp.Or(e.Text.String(), e.AltText)
	}
	var style map[string]bool
	_ = json.Unmarshal(e.Style, &style) // Most elements have none.
	for _, class := range []string{"bold", "italic", "strike", "code"} {
		if style[class] {
			s.Class = strings.TrimSpace(s.Class + " " + class)
		}
	}
	return []span{s}
}
