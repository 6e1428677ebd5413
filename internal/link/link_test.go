package link

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, 3, 1, 20, 0, 0, 0, time.FixedZone("CST", 8*3600))

func fill(source string, s Subject) string {
	if links := Fill([]Template{{"Logs", source}}, s); len(links) > 0 {
		return links[0].URL
	}
	return "left out"
}

func TestFields(t *testing.T) {
	open := Subject{Cluster: "prod", Namespace: "shop", Workload: "web", Rule: "crash", Since: noon, Opened: noon.Add(3 * time.Minute)}
	resolved, chinese := open, open
	resolved.Resolved, chinese.Cluster = noon.Add(2*time.Hour), "上海 1"
	const times = "https://x/{{fromMillis}}/{{toMillis}}/{{toMillisOrNow}}/{{fromSeconds}}/{{toSeconds}}/{{fromRFC3339}}/{{toRFC3339}}/{{toRFC3339OrNow}}"
	for _, c := range []struct {
		source  string
		subject Subject
		want    string
	}{
		{times, open, "https://x/1772365500000/1772370180000/now/1772365500/1772370180/2026-03-01T11:45:00Z/2026-03-01T13:03:00Z/now"},
		{times, resolved, "https://x/1772365500000/1772373900000/1772373900000/1772365500/1772373900/2026-03-01T11:45:00Z/2026-03-01T14:05:00Z/2026-03-01T14:05:00Z"},
		{" https://{{cluster}}.x/{{ .Namespace }}?w={{ workload }}#{{rule}}\r\n", open, "https://prod.x/shop?w=web#crash"},
		{`https://x/?q={"a":{"b":"{{workload}} |= 错%20"}}`, open, "https://x/?q=%7B%22a%22:%7B%22b%22:%22web%20%7C=%20%E9%94%99%20%22%7D%7D"},
		{"https://x/?c={{cluster}}", chinese, "https://x/?c=%E4%B8%8A%E6%B5%B7%201"},
		{"https://{{cluster}}.x/", chinese, "left out"},
		{"https://x/{{pod}}", open, "left out"},
		{"https://x/a/{{node}}/b", Subject{Node: ".."}, "left out"},
		{"https://x/{{node}}", Subject{Node: strings.Repeat("n", MaxURL)}, "left out"},
	} {
		if got := fill(c.source, c.subject); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.source, got, c.want)
		}
	}
}

func TestANameStaysOneValue(t *testing.T) {
	for _, name := range []string{"a/b", "a&b=c", "a#b", "a?b", "a b+c", "100%", "a@b:c", "<a|b>", "a\nb", "{{rule}}", "网关"} {
		u, err := url.Parse(fill("https://x/{{pod}}/logs?pod={{pod}}#{{pod}}", Subject{Pod: name}))
		if err != nil || u.Host != "x" || u.Path != "/"+name+"/logs" || strings.Count(u.EscapedPath(), "/") != 2 ||
			len(u.Query()) != 1 || u.Query().Get("pod") != name || u.Fragment != name {
			t.Errorf("%q gives %v, %v", name, u, err)
		}
	}
}

func TestMistakesHaveAPlaceAndACause(t *testing.T) {
	for source, want := range map[string]string{
		"https://x/日志/{{ worklod }}/{{nod}}":           `{16 .*did you mean workload\?} {29 .*did you mean node\?}`,
		"https://x/{{ labels.app }}":                   `{13 .*the fields are cluster, fromMillis`,
		"https://x/{{pod":                              `{12 {{ is not closed`,
		"https://{{namespace}}.x/":                     `{10 namespace would choose the server`,
		"https://x{{pod}}":                             `{11 pod would choose the server`,
		"grafana/d/{{pod}}":                            `{0 .*starts with https://`,
		"javascript:alert(1)":                          `{0 .*starts with https://`,
		"":                                             `{0 .*starts with https://`,
		"https://ann:hunter2@x/":                       `{0 .*a user or a password`,
		"https://x/100%/":                              `{0 .*%25`,
		"https://x/\n?a=b":                             `{10 .*one line`,
		"https://x/" + strings.Repeat(`"`, MaxURL/2):   `{0 .*3000 characters`,
		"https://x/" + strings.Repeat("{{x}}", MaxURL): `^\[{0 [^{]*3000 characters}\]$`,
	} {
		if got := fmt.Sprint(Check(source)); !regexp.MustCompile(want).MatchString(got) || strings.Contains(got, "hunter2") {
			t.Errorf("%.60q gives %s, want %s", source, got, want)
		}
	}
}
