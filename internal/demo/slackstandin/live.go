package slackstandin

import (
	"regexp"
	"slices"
	"strings"
)

// Effect is what a piece of text does besides being read.
type Effect string

// The effects. A link that also unfurls is listed once with each.
const (
	Ping   Effect = "ping"
	Link   Effect = "link"
	Unfurl Effect = "unfurl"
)

// Live is a piece of text that Slack would act on.
type Live struct {
	Effect Effect
	// Target is a URL, a channel ("#name"), or a mention: "@U123", "!here", "!subteam^S123".
	Target string
}

// Targets lists what has had the effect in any version of any message or view.
func (s *Server) Targets(effect Effect) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var targets []string
	for _, l := range s.live {
		if l.Effect == effect {
			targets = append(targets, l.Target)
		}
	}
	return targets
}

var (
	angleToken  = regexp.MustCompile(`<([^<>|\s]+)(?:\|[^<>]*)?>`)
	bareURL     = regexp.MustCompile(`\b(?:https?://|www\.)[^\s<>]+`)
	bareMention = regexp.MustCompile(`(?:^|[^\w&])([@#][\pL][\pL\d._-]*)`)
)

// scanner finds live text the way Slack's message parser does.
type scanner struct {
	unfurls bool
	found   []Live
}

func (sc *scanner) note(effect Effect, target string) {
	if l := (Live{effect, target}); !slices.Contains(sc.found, l) {
		sc.found = append(sc.found, l)
	}
}

func (sc *scanner) url(url string) {
	sc.note(Link, url)
	if sc.unfurls {
		sc.note(Unfurl, url)
	}
}

// mrkdwn scans text in which <…> is always live, and bare URLs and names may be.
func (sc *scanner) mrkdwn(text string, bareURLs, bareNames bool) {
	for _, match := range angleToken.FindAllStringSubmatch(text, -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "!date^"):
		case target[0] == '@', target[0] == '!':
			sc.note(Ping, target)
		case target[0] == '#':
			sc.note(Link, target)
		default:
			sc.url(decodeEntities.Replace(target))
		}
	}
	rest := angleToken.ReplaceAllString(text, " ")
	if bareURLs {
		for _, url := range bareURL.FindAllString(rest, -1) {
			sc.url(url)
		}
	}
	if !bareNames {
		return
	}
	for _, match := range bareMention.FindAllStringSubmatch(rest, -1) {
		switch name := match[1]; {
		case name == "@here", name == "@channel", name == "@everyone":
			sc.note(Ping, "!"+name[1:])
		case name[0] == '@':
			sc.note(Ping, name)
		default:
			sc.note(Link, name)
		}
	}
}

func (sc *scanner) text(t *Text) {
	if t != nil && t.Type == "mrkdwn" {
		parsed := t.Verbatim == nil || !*t.Verbatim
		sc.mrkdwn(t.Text, parsed, parsed)
	}
}

func (sc *scanner) blocks(blocks []Element) {
	for _, block := range blocks {
		block.walk(sc.element)
	}
}

func (sc *scanner) element(e Element) {
	switch e.Type {
	case "user", "usergroup", "broadcast":
		sc.note(Ping, strings.Trim(e.inlineText(), "<>"))
	case "channel":
		sc.note(Link, "#"+e.ChannelID)
	case "link":
		sc.url(e.URL)
	case "markdown":
		sc.mrkdwn(e.Text.String(), true, true)
	}
	sc.text(e.ownText())
	for _, field := range e.Fields {
		sc.text(&field)
	}
	for _, option := range e.Options {
		sc.text(option.Text)
		sc.text(option.Description)
	}
	if e.Confirm != nil {
		sc.text(e.Confirm.Text)
	}
}
