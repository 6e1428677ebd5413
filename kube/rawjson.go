package kube

import (
	"encoding/json"
	"iter"
	"strings"
)

// rawJSON walks JSON text without decoding it. Diffs and audit logs compare or
// skip nearly every byte they read, and this does so several times faster than
// a decoder. It checks only that strings and brackets close; bad is set if not.
type rawJSON struct {
	s   string
	i   int
	bad bool
}

// peek returns the next byte that is not white space, or 0 at the end.
func (c *rawJSON) peek() byte {
	for ; c.i < len(c.s); c.i++ {
		if c.s[c.i] > ' ' {
			return c.s[c.i]
		}
	}
	return 0
}

func (c *rawJSON) fail() { c.bad, c.i = true, len(c.s) }

// endOfString returns the index after the string that opens at s[i], or -1.
func endOfString(s string, i int) int {
	for {
		n := strings.IndexByte(s[i+1:], '"')
		if n < 0 {
			return -1
		}
		i += n + 1
		escaped := false
		for j := i - 1; s[j] == '\\'; j-- {
			escaped = !escaped
		}
		if !escaped {
			return i + 1
		}
	}
}

// endOfBrackets returns the index after the object or list that opens at s[i], or -1.
func endOfBrackets(s string, i int) int {
	for depth := 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			if i = endOfString(s, i) - 1; i < 0 {
				return -1
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// value passes over the next value and returns its text.
func (c *rawJSON) value() string {
	first := c.peek()
	start, end := c.i, c.i
	switch first {
	case '"':
		end = endOfString(c.s, start)
	case '{', '[':
		end = endOfBrackets(c.s, start)
	default:
		for end < len(c.s) && c.s[end] > ' ' && c.s[end] != ',' && c.s[end] != '}' && c.s[end] != ']' {
			end++
		}
	}
	if end <= start {
		c.fail()
		return ""
	}
	c.i = end
	return c.s[start:end]
}

// text passes over the next value and returns it decoded, in memory of its own.
func (c *rawJSON) text() string { return strings.Clone(jsonText(c.value())) }

// members yields an object's keys as they are written, without their quotes.
// The loop's body may read the value; one that it leaves is skipped, as is a
// value that is no object.
func (c *rawJSON) members() iter.Seq[string] {
	return func(yield func(string) bool) {
		for more := c.open('{', '}'); more; more = c.next('}') {
			key := c.key()
			start := c.i
			if c.bad || !yield(key) {
				return
			}
			if c.i == start {
				c.value()
			}
		}
	}
}

// items yields the text of each item of a list.
func (c *rawJSON) items() iter.Seq[string] {
	return func(yield func(string) bool) {
		for more := c.open('[', ']'); more; more = c.next(']') {
			if item := c.value(); c.bad || !yield(item) {
				return
			}
		}
	}
}

// open enters an object or list, and reports whether it holds anything.
func (c *rawJSON) open(opener, closer byte) bool {
	if c.peek() != opener {
		c.value()
		return false
	}
	c.i++
	if c.peek() == closer {
		c.i++
		return false
	}
	return true
}

func (c *rawJSON) next(closer byte) bool {
	b := c.peek()
	if b != ',' && b != closer {
		c.fail()
		return false
	}
	c.i++
	return b == ','
}

func (c *rawJSON) key() string {
	key := c.value()
	if c.bad || key[0] != '"' || c.peek() != ':' {
		c.fail()
		return ""
	}
	c.i++
	c.peek()
	return key[1 : len(key)-1]
}

// jsonText decodes a string, and returns other values as they are written.
func jsonText(raw string) string {
	if len(raw) < 2 || raw[0] != '"' {
		return raw
	}
	if strings.IndexByte(raw, '\\') >= 0 {
		var decoded string
		if json.Unmarshal([]byte(raw), &decoded) == nil {
			return decoded
		}
	}
	return raw[1 : len(raw)-1]
}

// jsonAt returns the text of the value under those keys, or "".
func jsonAt(raw string, keys ...string) string {
	for _, want := range keys {
		c := rawJSON{s: raw}
		raw = ""
		for key := range c.members() {
			if key == want {
				raw = c.value()
				break
			}
		}
	}
	return raw
}

type jsonMember struct{ key, value string }

func jsonMembers(raw string) []jsonMember {
	c := rawJSON{s: raw}
	members := make([]jsonMember, 0, 8)
	for key := range c.members() {
		members = append(members, jsonMember{key, c.value()})
	}
	return members
}

func jsonItems(raw string) []string {
	c := rawJSON{s: raw}
	items := make([]string, 0, 8)
	for item := range c.items() {
		items = append(items, item)
	}
	return items
}

func jsonObject(members []jsonMember) string {
	parts := make([]string, len(members))
	for i, m := range members {
		parts[i] = `"` + m.key + `":` + m.value
	}
	return "{" + strings.Join(parts, ",") + "}"
}
