package logs

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
)

// lineEnd is how much of each end of a long line is kept.
const lineEnd = 4 << 10

// noLog matches what a kubelet, with the status 200, or kubectl writes in place of a log.
var noLog = regexp.MustCompile(`^([Uu]nable to retrieve container logs for |failed to (try resolving symlinks in path|open log file) "|rpc error: code = \w+ desc = .*No such container|Request log error: )`)

// Collector keeps the end of the text that is written to it, in bounded memory. The zero value is ready.
type Collector struct {
	lines []string
	size  int
	// open is the line under way. With clipped, text is missing after its first lineEnd bytes.
	open    []byte
	clipped bool
}

func (c *Collector) Write(text []byte) (int, error) {
	for part := range bytes.Lines(text) {
		c.open = append(c.open, part...)
		if len(c.open) > 2*lineEnd {
			c.open, c.clipped = append(c.open[:lineEnd], c.open[len(c.open)-lineEnd:]...), true
		}
		if part[len(part)-1] == '\n' {
			c.endLine()
		}
	}
	return len(text), nil
}

func (c *Collector) endLine() {
	line := string(c.open)
	if c.clipped {
		// The word at each cut goes too: half of a credential could not be told for one.
		head, end := line[:lineEnd], line[lineEnd:]
		_, end, _ = strings.Cut(end, " ")
		line = head[:strings.LastIndexByte(head, ' ')+1] + "… " + end
	}
	line = strings.ToValidUTF8(strings.TrimRight(line, "\r\n"), "\ufffd")
	line = strings.Map(PlainSpace, line)
	c.open, c.clipped = c.open[:0], false
	c.lines, c.size = append(c.lines, line), c.size+len(line)
	for len(c.lines) > MaxLines || c.size > MaxBytes {
		c.size -= len(c.lines[0])
		c.lines[0], c.lines = "", c.lines[1:]
	}
}

// PlainSpace turns a non-breaking or wide space into the one that patterns and masks know.
func PlainSpace(r rune) rune {
	if r > unicode.MaxASCII && unicode.Is(unicode.Zs, r) {
		return ' '
	}
	return r
}

// Tail ends the text. An excuse in place of a log makes it Absent.
func (c *Collector) Tail() Tail {
	if len(c.open) > 0 {
		c.endLine()
	}
	if len(c.lines) == 1 && noLog.MatchString(c.lines[0]) {
		return Tail{State: Absent}
	}
	return Tail{State: Read, Lines: c.lines}
}

// TailOf keeps the end of a log's text.
func TailOf(text string) Tail {
	var c Collector
	_, _ = c.Write([]byte(text)) // it never fails
	return c.Tail()
}

// Size counts the bytes that the lines take.
func (t Tail) Size() (size int) {
	const header = 16
	for _, line := range t.Lines {
		size += header + len(line)
	}
	return size
}

// Within drops the first lines until the rest fit in size. It keeps the last in any case.
func (t Tail) Within(size int) Tail {
	first := 0
	for excess := t.Size() - size; excess > 0 && first < len(t.Lines)-1; first++ {
		excess -= Tail{Lines: t.Lines[first : first+1]}.Size()
	}
	t.Lines = append([]string(nil), t.Lines[first:]...)
	return t
}
