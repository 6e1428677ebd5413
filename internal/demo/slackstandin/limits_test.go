package slackstandin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/slack-go/slack"

	standin "k8sdiag/internal/demo/slackstandin"
)

// postRaw sends blocks that slack-go's types could not express, and returns Slack's error.
func postRaw(t *testing.T, s *standin.Server, blocks string) string {
	t.Helper()
	response, err := http.PostForm(s.APIURL()+"chat.postMessage", url.Values{
		"token": {standin.BotToken}, "channel": {alerts}, "blocks": {"[" + blocks + "]"},
	})
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	var answer struct{ Error string }
	must(t, json.NewDecoder(response.Body).Decode(&answer))
	return answer.Error
}

// several repeats a piece of JSON, with its number in place of #.
func several(n int, item string) string {
	var items []string
	for i := range n {
		items = append(items, strings.ReplaceAll(item, "#", fmt.Sprint(i)))
	}
	return strings.Join(items, ",")
}

const (
	label  = `{"type":"plain_text","text":"x"}`
	button = `{"type":"button","action_id":"a#","text":` + label + `}`
	option = `{"value":"v#","text":` + label + `}`
	pie    = `{"type":"data_visualization","title":"t","chart":{"type":"pie","segments":[{"label":"a","value":1}]}}`
)

func TestEachLimitHoldsExactly(t *testing.T) {
	long := func(format string) func(int) string {
		return func(n int) string { return fmt.Sprintf(format, strings.Repeat("界", n)) }
	}
	many := func(format, item string) func(int) string {
		return func(n int) string { return fmt.Sprintf(format, several(n, item)) }
	}
	s, _ := start(t, patient)
	for name, c := range map[string]struct {
		most   int
		blocks func(int) string
	}{
		"blocks":       {50, many("%s", `{"type":"divider"}`)},
		"section":      {3000, long(`{"type":"section","text":{"type":"mrkdwn","text":"%s"}}`)},
		"field":        {2000, long(`{"type":"section","fields":[{"type":"mrkdwn","text":"%s"}]}`)},
		"fields":       {10, many(`{"type":"section","fields":[%s]}`, label)},
		"header":       {150, long(`{"type":"header","text":{"type":"plain_text","text":"%s"}}`)},
		"context":      {10, many(`{"type":"context","elements":[%s]}`, label)},
		"block_id":     {255, long(`{"type":"divider","block_id":"%s"}`)},
		"buttons":      {25, many(`{"type":"actions","elements":[%s]}`, button)},
		"button text":  {75, long(`{"type":"actions","elements":[{"type":"button","text":{"type":"plain_text","text":"%s"}}]}`)},
		"button value": {2000, long(`{"type":"actions","elements":[{"type":"button","value":"%s","text":` + label + `}]}`)},
		"overflow":     {5, many(`{"type":"actions","elements":[{"type":"overflow","options":[%s]}]}`, option)},
		"select":       {100, many(`{"type":"actions","elements":[{"type":"static_select","options":[%s]}]}`, option)},
		"option value": {75, long(`{"type":"actions","elements":[{"type":"overflow","options":[{"value":"%s","text":` + label + `}]}]}`)},
		"charts":       {2, many("%s", pie)},
		"table rows":   {100, many(`{"type":"table","rows":[%s]}`, `[{"type":"raw_text","text":"x"}]`)},
		"whole text":   {11340, long(`{"type":"rich_text","elements":[{"type":"rich_text_preformatted","elements":[{"type":"text","text":"%s"}]}]}`)},
		"points": {20, func(n int) string {
			return fmt.Sprintf(`{"type":"data_visualization","title":"t","chart":{"type":"bar","axis_config":{"categories":[%s]},"series":[{"name":"s","data":[%s]}]}}`,
				several(n, `"c#"`), several(n, `{"label":"c#","value":0}`))
		}},
	} {
		if at, over := postRaw(t, s, c.blocks(c.most)), postRaw(t, s, c.blocks(c.most+1)); at != "" || over == "" {
			t.Errorf("%s: at the limit %q, over it %q", name, at, over)
		}
	}
}

func TestMalformedBlocksAreViolations(t *testing.T) {
	for want, blocks := range map[string]string{
		`block_id "b" is repeated`:   several(2, `{"type":"divider","block_id":"b"}`),
		`action_id "a#" is repeated`: `{"type":"actions","elements":[` + button + "," + button + `]}`,
		"length of text: 0":          `{"type":"section","text":{"type":"mrkdwn","text":""}}`,
		"must be plain_text":         `{"type":"header","text":{"type":"mrkdwn","text":"x"}}`,
		"takes no verbatim":          `{"type":"context","elements":[{"type":"plain_text","text":"x","verbatim":true}]}`,
		"empty text element":         `{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":""}]}]}`,
		"not among the options":      `{"type":"actions","elements":[{"type":"static_select","options":[` + several(1, option) + `],"initial_option":` + option + `}]}`,
		"not above 0":                strings.Replace(pie, `"value":1`, `"value":0`, 1),
		"not allowed in a message":   `{"type":"alert","text":` + label + `}`,
		"invalid_blocks_format":      `"text"`,
		"no_text":                    ``,
	} {
		s, _ := start(t, patient)
		if postRaw(t, s, blocks) == "" || !strings.Contains(strings.Join(s.Violations(), "\n"), want) {
			t.Errorf("want %q, got %q", want, s.Violations())
		}
	}
}

func TestRefusedChartsAreNoViolation(t *testing.T) {
	s, _ := start(t, patient)
	s.RefuseCharts(true)
	if got := postRaw(t, s, pie); got != "invalid_blocks" || s.Violations() != nil {
		t.Errorf("got %q and %q", got, s.Violations())
	}
}

func TestModalLimits(t *testing.T) {
	for want, spoil := range map[string]func(*slack.ModalViewRequest){
		"length of title: 25": func(v *slack.ModalViewRequest) { v.Title = plain(strings.Repeat("x", 25)) },
		"needs submit":        func(v *slack.ModalViewRequest) { v.Submit = nil },
		"private_metadata":    func(v *slack.ModalViewRequest) { v.PrivateMetadata = strings.Repeat("x", 3001) },
		"invalid_trigger_id":  func(*slack.ModalViewRequest) {},
	} {
		s, api := start(t, patient)
		view := silenceModal()
		spoil(&view)
		if _, err := api.OpenView("made-up", view); err == nil || !strings.Contains(s.Violations()[0], want) {
			t.Errorf("want %q, got %v and %q", want, err, s.Violations())
		}
	}
}

func TestLiveText(t *testing.T) {
	mrkdwn := func(text string, verbatim bool) slack.MsgOption {
		return slack.MsgOptionBlocks(slack.NewContextBlock("", &slack.TextBlockObject{Type: "mrkdwn", Text: text, Verbatim: verbatim}))
	}
	quiet := slack.MsgOptionCompose(slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl())
	rich := func(e slack.RichTextSectionElement) slack.MsgOption {
		return slack.MsgOptionBlocks(slack.NewRichTextBlock("", slack.NewRichTextSection(e)))
	}
	s, api := start(t, patient)
	for name, c := range map[string]struct {
		message slack.MsgOption
		want    string
	}{
		"token":             {mrkdwn("<!channel> <@U1|ann> <!date^1^{ago}|then>", true), "[{ping !channel} {ping @U1}]"},
		"escaped, verbatim": {mrkdwn("&lt;!channel&gt; @here http://a.example", true), "[]"},
		"escaped only":      {mrkdwn("@here http://a.example", false), "[{link http://a.example} {unfurl http://a.example} {ping !here}]"},
		"unfurls off":       {slack.MsgOptionCompose(mrkdwn("<http://a.example|a>", true), quiet), "[{link http://a.example}]"},
		"top level":         {text("@here <!subteam^S1>"), "[{ping !subteam^S1}]"},
		"parse none":        {slack.MsgOptionCompose(text("http://a.example"), slack.MsgOptionParse(false)), "[]"},
		"rich text":         {rich(slack.NewRichTextSectionTextElement("<!channel> @here", nil)), "[]"},
		"rich broadcast":    {rich(slack.NewRichTextSectionBroadcastElement("here")), "[{ping !here}]"},
	} {
		if diff := cmp.Diff(c.want, fmt.Sprint(post(t, s, api, c.message).Live)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if got := s.Targets(standin.Unfurl); len(got) != 1 {
		t.Errorf("unfurled: %q", got)
	}
}
