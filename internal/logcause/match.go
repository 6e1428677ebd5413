package logcause

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// placeholders stand for facts in the patterns. What surrounds one must end it, so that no part of a longer word is taken.
var placeholders = strings.NewReplacer(
	"{host}", `(?P<host>(?-i:[a-z0-9][a-z0-9._-]*)|\[[0-9a-f:]+\]|::1)`,
	"{port}", `(?P<port>\d+)\b`,
	"{path}", `(?P<path>\.{0,2}/[\pL\d_./-]*|[\pL\d_./-]*\.[a-z]{2,10})`,
	"{name}", `(?P<name>[\w@.][\w@./+-]*)`,
	"{user}", `(?P<user>(?-i:[a-z_][a-z0-9_.-]*))`,
	"{VAR}", `(?P<name>(?-i:[A-Z][A-Z0-9_]{2,}))\b`,
	"{VAR_}", `(?P<name>(?-i:[A-Z][A-Z0-9]*_[A-Z0-9_]+))\b`,
	"{q}", "\\\\?[\"'`‘’]",
	"{q?}", "\\\\?[\"'`‘’]?",
	"{<}", "(?:^|[\\s\"'`‘(\\[=])",
	"{>}", "(?:$|[\\s\"'`’)\\],;\\\\]|[:.](?:$|\\s))",
)

// pattern is one way in which programs word a failure.
type pattern struct {
	kind   Kind
	reason Reason
	expr   func() *regexp.Regexp
	hints  func() []string
	needs  need
}

// need is what a pattern asks of an entry beside its words.
type need int

const (
	aPeer    need = 1 << iota // an address
	aTrace                    // stack frames
	theWhole                  // to be matched against all of its lines at once
)

// is makes a pattern that ignores case.
func is(kind Kind, expr string) pattern {
	return pattern{kind: kind, expr: lazy(`(?i)` + expr), hints: lazyHints(expr)}
}

func (p pattern) because(reason Reason) pattern { p.reason = reason; return p }
func (p pattern) with(needs need) pattern       { p.needs = needs; return p }

// maxMessages is how many of an entry's messages are searched, from each end.
const maxMessages = 6

// match returns what the entry shows, and the message that shows it. A deeper cause beats one that wraps it.
func (e *entry) match() (Cause, string) {
	messages := slices.Clone(e.messages)
	if len(messages) > 2*maxMessages {
		messages = slices.Delete(messages, maxMessages, len(messages)-maxMessages)
	}
	slices.Reverse(messages)
	for _, table := range [][]pattern{patterns, wrappers} {
		for i, text := range messages {
			lower := strings.ToLower(text)
			for _, p := range table {
				if whole := p.needs&theWhole != 0; whole && i > 0 || !whole && !slices.ContainsFunc(p.hints(), func(hint string) bool { return strings.Contains(lower, hint) }) {
					continue
				}
				if c, ok := p.match(e, text, messages); ok {
					return c, cmp.Or(c.Line, text)
				}
			}
		}
	}
	return Cause{}, ""
}

func (p pattern) match(e *entry, text string, messages []string) (Cause, bool) {
	if p.needs&aTrace != 0 && !e.traced {
		return Cause{}, false
	}
	if p.needs&theWhole != 0 {
		text = strings.Join(e.all[max(0, len(e.all)-2*maxMessages):], "\n")
	}
	c, ok := extract(p.expr(), text)
	if !ok {
		return c, false
	}
	if p.needs&theWhole != 0 {
		c.Line = p.expr().FindString(text)
	}
	c.Kind, c.Reason = p.kind, p.reason
	if c.Kind == MissingCommand && !strings.Contains(c.Name, "/") && c.Name != strings.ToLower(c.Name) {
		// A shell takes the rest of an unquoted password for a command.
		c.Name = ""
	}
	switch {
	case c.Address != Address{}:
	case c.Kind == PortInUse || c.Kind == PortDenied:
		c.Port = ownPort(messages)
	case c.Kind.retried() && c.Kind != Waiting && c.Kind != Forbidden:
		c.Address = peer(messages)
	}
	if c.Kind == NoDNS {
		// Any address in the line is the DNS server's.
		found, _ := extract(peerForms[0](), text)
		c.Address = found.Address
	}
	return c, p.needs&aPeer == 0 || c.Host != ""
}

// maxFact bounds the facts: a path or a host by the first, and any other by the second.
const maxPath, maxFact = 160, 80

// extract reads the facts that an expression names, and drops those that a mask would touch.
func extract(expr *regexp.Regexp, text string) (c Cause, ok bool) {
	if !expr.MatchString(text) {
		return c, false
	}
	at, hidden := expr.FindStringSubmatchIndex(text), secrets(text)
	fields := map[string]*string{
		"host": &c.Host, "path": &c.Path, "name": &c.Name, "user": &c.User, "verb": &c.Request.Verb,
		"resource": &c.Request.Resource, "group": &c.Request.Group, "namespace": &c.Request.Namespace, "object": &c.Request.Object,
	}
	for i, group := range expr.SubexpNames() {
		found, limit := span{at[2*i], at[2*i+1]}, maxFact
		if group == "path" || group == "host" || group == "user" {
			limit = maxPath
		}
		if group == "" || found.start < 0 || found.end-found.start > limit || slices.ContainsFunc(hidden, found.overlaps) {
			continue
		}
		if value := text[found.start:found.end]; group != "port" {
			*fields[group] = value
		} else if n, err := strconv.ParseUint(value, 10, 16); err == nil {
			c.Port = int32(n)
		}
	}
	c.Host, c.Path, c.Name = canonicalHost(c.Host), steadyPath(c.Path), strings.TrimRight(c.Name, ".")
	return c, true
}

func canonicalHost(host string) string {
	host = strings.Trim(host, "[].")
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
		return Localhost
	}
	if strings.Trim(host, "0123456789") == "" {
		return ""
	}
	return host
}

var generated = lazy(`\d{4}|^\.?tmp[\w.]{6,}$|\d[A-Za-z]+\d+[A-Za-z]+\d|^\d+$`)

// steadyPath hides the parts of a path that change from run to run.
func steadyPath(path string) string {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if generated().MatchString(part) {
			parts[i] = "*"
		}
	}
	return strings.Join(parts, "/")
}
