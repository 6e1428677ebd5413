package logcause

import "strings"

// entry is one thing that a program said: a line, with the stack trace or the explanation that belongs to it.
type entry struct {
	level level
	// messages are its lines that are no stack frames, the deepest cause last.
	messages []string
	// all has the frames too.
	all    []string
	traced bool
	// open says which lines that start at the margin still belong to it.
	open block
}

type block int

const (
	closed    block = iota
	traceback       // Python's frames, up to the exception
	chained         // between two of Python's tracebacks
	report          // any line without a time or a level
)

var (
	frame = lazy(`^\s*(?:at \S|from \S+:\d+|\.\.\. \d+ (?:more|common frames)|--- End of |#\d+ |\S+\.(?:go|s):\d+(?: \+0x.*)?$|\S+\.rb:\d+:in [^:]*$)` +
		`|^(?:goroutine \d+ .*:$|runtime stack:|\[signal |created by |stack backtrace:|----- Native stack trace)|^\s*\d+: (?:0x)?[0-9a-f]{6,} `)
	startsWithTime = lazy(`^\[?(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d)`)
	goFile         = lazy(`^\t\S+\.(?:go|s):\d+`)
	// aside is a line of a trace that is neither a frame nor a cause.
	aside = lazy(`^\s*(?:[\]}^~]+,?$|Suppressed: |Require stack:|File name: |- /|\(Background on this error|note: run with|(?:errno|code|syscall|address|port|path|hostname|requireStack): )`)
	// sequel is a line at the margin that goes on with the one before.
	sequel      = lazy(`^(?:Caused by: |---> |(?:DETAIL|HINT|LINE \d+|SQL State|Error Code|Message|Location|Line|Statement) *: |The last packet )`)
	reportStart = lazy(`^APPLICATION FAILED TO START|validation errors? for \w+$|Migration \S+ failed$|^thread 'main'.* panicked at \S+:$`)
	dying       = lazy(`^(?:panic: |fatal error: |Exception in thread "main"|Unhandled [Ee]xception|thread 'main'.* panicked|APPLICATION FAILED TO START)`)
)

// entries groups a log's lines.
func entries(raw []string) []*entry {
	var list []*entry
	for i, text := range raw {
		l := parseLine(text)
		if strings.Trim(l.body, "*=- \t") == "" {
			continue
		}
		if l.structured {
			list = append(list, recordEntry(l))
			continue
		}
		// In Go's traces, only the next line tells a function from a message.
		calls := i+1 < len(raw) && goFile().MatchString(raw[i+1]) && !l.stamped()
		if len(list) == 0 || !list[len(list)-1].take(l, calls) {
			list = append(list, newEntry(l))
		}
	}
	return list
}

func newEntry(l line) *entry {
	e := &entry{level: l.level, all: []string{l.text}}
	switch {
	case startsTraceback(l.body):
		e.open, e.traced, e.level = traceback, true, levelFatal
		return e
	case frame().MatchString(l.text):
		// The tail starts within a trace.
		e.traced = true
		return e
	case dying().MatchString(l.text):
		e.level = levelFatal
	}
	e.say(l)
	return e
}

func recordEntry(l line) *entry {
	e := &entry{level: l.level}
	for text := range strings.Lines(l.text) {
		text = clip(strings.TrimRight(text, "\r\n"))
		switch part := (line{text: text, body: strings.TrimSpace(text)}); {
		case part.body == "":
		case startsTraceback(part.body):
			e.open, e.traced = traceback, true
		case !e.take(part, false):
			e.all = append(e.all, text)
			e.say(part)
		}
	}
	return e
}

func startsTraceback(text string) bool {
	return strings.HasSuffix(text, "Traceback (most recent call last):")
}

func (e *entry) say(l line) {
	e.messages = append(e.messages, l.body)
	if reportStart().MatchString(l.body) {
		e.open = report
	}
}

// take adds a line if it belongs to the entry.
func (e *entry) take(l line, isFrame bool) bool {
	indented := l.text[0] == ' ' || l.text[0] == '\t'
	switch {
	case e.open == traceback && indented:
		// Python shows source code here, which may hold any message.
	case e.open == traceback:
		e.open = closed
		e.say(l)
	case e.open == chained && startsTraceback(l.body):
		e.open = traceback
	case strings.HasPrefix(l.body, "The above exception was the direct cause"):
		e.open = chained
	case isFrame || frame().MatchString(l.text):
		e.traced = true
	case aside().MatchString(l.text):
	case sequel().MatchString(l.text), indented && (e.traced || !l.stamped()), e.open == report && !l.stamped():
		e.say(l)
	default:
		return false
	}
	e.all = append(e.all, l.text)
	return true
}

// head is the entry's first message, or nothing if the tail starts after that.
func (e *entry) head() string {
	if len(e.messages) == 0 {
		return ""
	}
	return e.messages[0]
}

// dated reports an entry that starts with a date or a time.
func (e *entry) dated() bool { return len(e.all) > 0 && startsWithTime().MatchString(e.all[0]) }

// caughtBy reports a traceback of Python that may belong to the warning or the error before it, as one that was caught does.
func (e *entry) caughtBy(before *entry) bool {
	return len(e.all) > 0 && startsTraceback(e.all[0]) && (before.level == levelWarning || before.level == levelError)
}
