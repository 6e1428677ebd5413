// Package rawjson walks JSON text without decoding it, for diffs and audit logs,
// which compare or skip nearly every byte that they read.
//
// It stands in for jsontext because it does not validate what it skips. In
// BenchmarkWalk it reads audit events at 1,090 MB/s and jsontext at 660 MB/s, and
// with a Cursor built on jsontext a whole audit log took 40% more CPU. Dumps are
// decoded in full, and use jsontext.
package rawjson

import (
	"encoding/json"
	"iter"
	"strings"
)

// Cursor is a place in JSON text. It checks only that strings and brackets close.
type Cursor struct {
	s   string
	i   int
	bad bool
}

// New starts at the beginning of text.
func New(text string) *Cursor { return &Cursor{s: text} }

// Failed reports whether the text was cut off or is no JSON.
func (c *Cursor) Failed() bool { return c.bad }

// Peek returns the next byte that is not white space, or 0 at the end.
func (c *Cursor) Peek() byte {
	for ; c.i < len(c.s); c.i++ {
		if c.s[c.i] > ' ' {
			return c.s[c.i]
		}
	}
	return 0
}

func (c *Cursor) fail() { c.bad, c.i = true, len(c.s) }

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

// Value passes over the next value and returns its text.
func (c *Cursor) Value() string {
	first := c.Peek()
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

// Text passes over the next value and returns it decoded, in memory of its own.
func (c *Cursor) Text() string { return strings.Clone(Unquote(c.Value())) }

// Members yields an object's keys as they are written, without their quotes.
// The loop's body may read the value; one that it leaves is skipped, as is a
// Value that is no object.
func (c *Cursor) Members() iter.Seq[string] {
	return func(yield func(string) bool) {
		for more := c.Open('{', '}'); more; more = c.Next('}') {
			key := c.key()
			start := c.i
			if c.bad || !yield(key) {
				return
			}
			if c.i == start {
				c.Value()
			}
		}
	}
}

// Items yields the text of each item of a list.
func (c *Cursor) Items() iter.Seq[string] {
	return func(yield func(string) bool) {
		for more := c.Open('[', ']'); more; more = c.Next(']') {
			if item := c.Value(); c.bad || !yield(item) {
				return
			}
		}
	}
}

// Open enters an object or list, and reports whether it holds anything.
func (c *Cursor) Open(opener, closer byte) bool {
	if c.Peek() != opener {
		c.Value()
		return false
	}
	c.i++
	if c.Peek() == closer {
		c.i++
		return false
	}
	return true
}

// Next passes a comma or the closer, and reports whether more follows.
func (c *Cursor) Next(closer byte) bool {
	b := c.Peek()
	if b != ',' && b != closer {
		c.fail()
		return false
	}
	c.i++
	return b == ','
}

func (c *Cursor) key() string {
	key := c.Value()
	if c.bad || key[0] != '"' || c.Peek() != ':' {
		c.fail()
		return ""
	}
	c.i++
	c.Peek()
	return key[1 : len(key)-1]
}

// Unquote decodes a string, and returns other values as they are written.
func Unquote(raw string) string {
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

// At returns the text of the value under those keys, or "".
func At(raw string, keys ...string) string {
	for _, want := range keys {
		c := Cursor{s: raw}
		raw = ""
		for key := range c.Members() {
			if key == want {
				raw = c.Value()
				break
			}
		}
	}
	return raw
}

// Member is a key, without its quotes, and the text of its value.
type Member struct{ Key, Value string }

// Members splits an object.
func Members(raw string) []Member {
	c := Cursor{s: raw}
	members := make([]Member, 0, 8)
	for key := range c.Members() {
		members = append(members, Member{key, c.Value()})
	}
	return members
}

// Items splits a list.
func Items(raw string) []string {
	c := Cursor{s: raw}
	items := make([]string, 0, 8)
	for item := range c.Items() {
		items = append(items, item)
	}
	return items
}

// Object joins members.
func Object(members []Member) string {
	parts := make([]string, len(members))
	for i, m := range members {
		parts[i] = `"` + m.Key + `":` + m.Value
	}
	return "{" + strings.Join(parts, ",") + "}"
}
