// Package link fills in the templates of a route's links, such as those to a dashboard or to logs.
package link

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// MaxURL and MaxText are Slack's limits for a button. MaxPerRoute keeps the buttons to a row or two.
const (
	MaxURL      = 3000
	MaxText     = 75
	MaxPerRoute = 10
)

// The time range shows what led up to a problem, and that it stayed away.
const (
	before = 15 * time.Minute
	after  = 5 * time.Minute
	// whileOpen is fixed, since an end that followed the clock would have the message edited for ever.
	whileOpen = time.Hour
)

// Link is a text and an http or https address.
type Link struct {
	Text, URL string
}

// Template is a link whose URL has {{ fields }}. Its JSON form is stored.
type Template struct {
	Text string `yaml:"text" json:"text"`
	URL  string `yaml:"url" json:"url"`
}

// Subject is what a link is about. A name is empty if there is none, or more than one.
type Subject struct {
	Cluster, Namespace, Workload, Pod, Node, Rule string
	// Since is when the problem began, and Opened when it was noticed. Resolved is zero while it lasts.
	Since, Opened, Resolved time.Time
}

// Sample is a subject that has every field, to try a template on.
func Sample(cluster string, now time.Time) Subject {
	return Subject{
		Cluster: cluster, Namespace: "shop", Workload: "web", Pod: "web-1", Node: "worker-1", Rule: "pod-pending",
		Since: now, Opened: now,
	}
}

// fields gives each value as it stands in a URL, or "" if the subject lacks it.
var fields = map[string]func(Subject) string{
	"cluster":   func(s Subject) string { return escapeName(s.Cluster) },
	"namespace": func(s Subject) string { return escapeName(s.Namespace) },
	"workload":  func(s Subject) string { return escapeName(s.Workload) },
	"pod":       func(s Subject) string { return escapeName(s.Pod) },
	"node":      func(s Subject) string { return escapeName(s.Node) },
	"rule":      func(s Subject) string { return escapeName(s.Rule) },

	"fromMillis":     func(s Subject) string { return millis(s.from()) },
	"toMillis":       func(s Subject) string { return millis(s.to()) },
	"toMillisOrNow":  func(s Subject) string { return s.orNow(millis(s.to())) },
	"fromSeconds":    func(s Subject) string { return seconds(s.from()) },
	"toSeconds":      func(s Subject) string { return seconds(s.to()) },
	"fromRFC3339":    func(s Subject) string { return rfc3339(s.from()) },
	"toRFC3339":      func(s Subject) string { return rfc3339(s.to()) },
	"toRFC3339OrNow": func(s Subject) string { return s.orNow(rfc3339(s.to())) },
}

func (s Subject) from() time.Time {
	if s.Since.IsZero() || s.Since.After(s.Opened) {
		return s.Opened.Add(-before)
	}
	return s.Since.Add(-before)
}

func (s Subject) to() time.Time {
	if s.Resolved.IsZero() {
		return s.Opened.Add(whileOpen)
	}
	return s.Resolved.Add(after)
}

func (s Subject) orNow(end string) string {
	if s.Resolved.IsZero() {
		return "now"
	}
	return end
}

func millis(t time.Time) string  { return strconv.FormatInt(t.Unix()*1000, 10) }
func seconds(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }
func rfc3339(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// escapeName suits a path, a query and a fragment alike.
func escapeName(name string) string {
	if name == "." || name == ".." {
		return "" // a browser follows these in a path, even when they are escaped
	}
	return strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
}

// escapeText escapes what an address bar shows bare but a URL may not hold, such as the JSON of a query.
func escapeText(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || strings.IndexByte("\"<>\\^`{|}", c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// Fill returns the links that can be made for a subject. One that needs what the subject lacks, or that comes out too long, is left out.
func Fill(templates []Template, s Subject) []Link {
	var links []Link
	for _, t := range templates {
		pieces, flaws := parse(t.URL)
		if address, complete := join(pieces, s); complete && flaws == nil && checkAddress(address) == nil {
			links = append(links, Link{strings.TrimSpace(t.Text), address})
		}
	}
	return links
}

func join(pieces []piece, s Subject) (address string, complete bool) {
	var b strings.Builder
	for _, p := range pieces {
		b.WriteString(escapeText(p.text))
		if p.field != "" {
			value := fields[p.field](s)
			if value == "" {
				return "", false
			}
			b.WriteString(value)
		}
	}
	return b.String(), true
}
