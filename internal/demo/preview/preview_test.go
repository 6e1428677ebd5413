package preview

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/demo/slackstandin"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.Local)

func newPage(t *testing.T) *Page {
	t.Helper()
	slack, err := slackstandin.Start(slackstandin.Options{NoRateLimits: true, AckDeadline: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(slack.Close)
	return &Page{Slack: slack, Source: "<b>a test", Now: func() time.Time { return noon }}
}

func request(p *Page, method, target, body string, header ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	w := httptest.NewRecorder()
	p.handler().ServeHTTP(w, r)
	return w
}

const home = "http://127.0.0.1:8420"

func TestOnlyThePageItselfIsAnswered(t *testing.T) {
	p := newPage(t)
	for name, c := range map[string]struct {
		got  *httptest.ResponseRecorder
		want int
	}{
		"the page":             {request(p, "GET", home+"/", ""), http.StatusOK},
		"through ssh -L":       {request(p, "GET", "http://localhost:9/panes", "", "Sec-Fetch-Site", "same-origin"), http.StatusOK},
		"by a link":            {request(p, "GET", home+"/", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"), http.StatusOK},
		"foreign host":         {request(p, "GET", "http://127.0.0.1.example:8420/panes", ""), http.StatusForbidden},
		"read by another site": {request(p, "GET", home+"/panes", "", "Sec-Fetch-Site", "cross-site"), http.StatusForbidden},
		"another local port":   {request(p, "POST", home+"/act", `{"do":"home"}`, "Sec-Fetch-Site", "same-site"), http.StatusForbidden},
		"an older browser":     {request(p, "POST", home+"/act", `{"do":"home"}`, "Origin", "https://other.example"), http.StatusForbidden},
		"oversized":            {request(p, "POST", home+"/act", `{"value":"`+strings.Repeat("x", mostActBytes)+`"}`), http.StatusBadRequest},
		"a message that left":  {request(p, "POST", home+"/act", `{"do":"choose","on":"1.2"}`), http.StatusUnprocessableEntity},
	} {
		if c.got.Code != c.want {
			t.Errorf("%s: got %d %.80s, want %d", name, c.got.Code, c.got.Body, c.want)
		}
	}
}

func TestListenRefusesOtherInterfaces(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0", "8420"} {
		if listener, err := Listen(addr); err == nil {
			_ = listener.Close()
			t.Errorf("%s was accepted", addr)
		}
	}
}

func TestAllTextIsEscaped(t *testing.T) {
	p := newPage(t)
	blocks := strings.NewReplacer("PLAIN", `{"type":"plain_text","text":X}`).Replace(`[
		{"type":"header","text":PLAIN},
		{"type":"section","text":{"type":"mrkdwn","text":"&lt;b&gt; <javascript:x|label>"},"fields":[PLAIN],
		 "accessory":{"type":"button","action_id":X,"text":PLAIN,"url":"javascript:x"}},
		{"type":"context","elements":[PLAIN]},
		{"type":"actions","elements":[{"type":"overflow","options":[{"text":PLAIN,"value":X}]},{"type":"checkboxes","options":[{"text":PLAIN,"value":X}]}]},
		{"type":"input","label":PLAIN,"hint":PLAIN,"element":{"type":"plain_text_input","initial_value":X}},
		{"type":"rich_text","elements":[{"type":"rich_text_preformatted","elements":[{"type":"text","text":X},{"type":"link","url":"javascript:x","text":X}]}]},
		{"type":"table","rows":[[{"type":"raw_text","text":X}]]},
		{"type":"data_visualization","title":X,"chart":{"type":"bar","axis_config":{"categories":[X]},"series":[{"name":X,"data":[{"label":X,"value":3}]}]}}]`)
	response, err := http.PostForm(p.Slack.APIURL()+"chat.postMessage", url.Values{
		"token": {slackstandin.BotToken}, "channel": {"k8s-alerts"}, "blocks": {strings.ReplaceAll(blocks, "X", `"\"><b>商店"`)},
	})
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()

	var got panes
	answer := request(p, "GET", home+"/panes", "")
	if err := json.Unmarshal(answer.Body.Bytes(), &got); err != nil {
		t.Fatal(answer.Body)
	}
	html := strings.Replace(got.HTML["messages"], "<b>k8sdiag</b>", "", 1)
	if strings.Contains(html, "<b>") || strings.Contains(html, "javascript:") || strings.Count(html, "&#34;&gt;&lt;b&gt;商店") != 17 {
		t.Errorf("violations %q, %d times in:\n%s", p.Slack.Violations(), strings.Count(html, "商店"), html)
	}
	if page := request(p, "GET", home+"/", "").Body.String(); !strings.Contains(page, "&lt;b&gt;a test") {
		t.Error(page)
	}
}

func TestMrkdwn(t *testing.T) {
	p := newPage(t)
	for text, want := range map[string][]span{
		"a_b_c 2*3*4 &amp;lt;":        {{Text: "a_b_c 2*3*4 &lt;"}},
		"*by <@UPREVIEW>* `*x*`":      {{Text: "by ", Class: "bold"}, {Text: "@you", Class: "mention bold"}, {Text: " "}, {Text: "*x*", Class: "code"}},
		"```\na\nb\n```":              {{Text: "a\nb", Class: "pre"}},
		"<https://a.example?a&amp;b>": {{Text: "https://a.example?a&b", URL: "https://a.example?a&b"}},
		"<#C0ALERTS00><!subteam^S1>":  {{Text: "#k8s-alerts", Class: "mention"}, {Text: "@S1", Class: "mention"}},

		"<http://127.0.0.1:1/archives/C1/p1700000000000100|thread>": {{Text: "thread", Channel: "C1", Thread: "1700000000.000100"}},
	} {
		if diff := cmp.Diff(want, p.mrkdwn(text)); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
	if got := p.date(noon.Add(-5*time.Minute).Unix(), "{date_short_pretty} {time}, {ago}"); got != "today 11:55, 5m ago" {
		t.Error(got)
	}
}

func TestRichText(t *testing.T) {
	p := newPage(t)
	for element, want := range map[string]span{
		`{"type":"text","text":"a","style":{"code":true,"bold":true}}`: {Text: "a", Class: "bold code"},
		`{"type":"user","user_id":"` + slackstandin.BotUserID + `"}`:   {Text: "@k8sdiag", Class: "mention"},
		`{"type":"broadcast","range":"here"}`:                          {Text: "@here", Class: "mention"},
		`{"type":"channel","channel_id":"CGONE"}`:                      {Text: "#CGONE", Class: "mention"},
		`{"type":"emoji","name":"fire"}`:                               {Text: ":fire:"},

		fmt.Sprintf(`{"type":"date","timestamp":%d,"format":"{ago}"}`, noon.Unix()):                                        {Text: "just now"},
		fmt.Sprintf(`{"type":"date","timestamp":%d,"format":"{date_short_pretty}, {ago}"}`, noon.Add(13*time.Hour).Unix()): {Text: "Mar 3, in 13h"},
	} {
		var e slackstandin.Element
		if err := json.Unmarshal([]byte(element), &e); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]span{want}, p.inline(e)); diff != "" {
			t.Errorf("%s: %s", element, diff)
		}
	}
}

func TestThePageIsServedUntilItsContextEnds(t *testing.T) {
	listener, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	p, served := newPage(t), make(chan error, 1)
	go func() { served <- p.Serve(ctx, listener) }()
	response, err := http.Get("http://" + listener.Addr().String() + "/page.js")
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	if policy := response.Header.Get("Content-Security-Policy"); response.StatusCode != http.StatusOK || !strings.Contains(policy, "default-src 'none'") {
		t.Errorf("%s, with the policy %q", response.Status, policy)
	}
	if _, err := Listen(listener.Addr().String()); err == nil {
		t.Error("a port in use was opened again")
	}
	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
}

func TestTypedTextReachesTheAppAsSlackWouldSendIt(t *testing.T) {
	p, received := newPage(t), make(chan string, 1)
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var mention struct{ Event struct{ Text string } }
		if strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") && json.NewDecoder(r.Body).Decode(&mention) == nil {
			received <- mention.Event.Text
		} else {
			received <- r.FormValue("command") + " " + r.FormValue("text")
		}
	}))
	defer app.Close()
	p.Slack.SetRequestURLs(app.URL)
	for typed, want := range map[string]string{
		"scan":              "/k8sdiag scan",
		" /k8sdiag why a&b": "/k8sdiag why a&amp;b",
		"@k8sdiag help":     "<@" + slackstandin.BotUserID + "> help",
	} {
		if answer := request(p, "POST", home+"/act", fmt.Sprintf(`{"do":"type","value":%q}`, typed)); answer.Code != http.StatusNoContent {
			t.Fatalf("%s: %d %s", typed, answer.Code, answer.Body)
		}
		if got := <-received; got != want {
			t.Errorf("%s arrives as %q, want %q", typed, got, want)
		}
	}
}

func TestABroadcastReplyShowsInTheChannelAndItsThread(t *testing.T) {
	p, parent := newPage(t), ""
	for _, text := range []string{"n1 is down", "Back again"} {
		response, err := http.PostForm(p.Slack.APIURL()+"chat.postMessage", url.Values{
			"token": {slackstandin.BotToken}, "channel": {"k8s-alerts"}, "text": {text}, "thread_ts": {parent}, "reply_broadcast": {fmt.Sprint(parent != "")},
		})
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		parent = p.Slack.AllMessages()[0].TS
	}
	got, err := p.render(p.screen("", parent))
	if err != nil || !strings.Contains(got.HTML["messages"], `replied to a thread: <a href="#" data-thread="`+parent+`">n1 is down</a>`) ||
		!strings.Contains(got.HTML["thread"], "Also sent to the channel") {
		t.Error(got, err)
	}
}
