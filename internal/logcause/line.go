package logcause

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// maxLine is how many bytes of a line are searched.
const maxLine = 4 << 10

type level int

const (
	levelNone level = iota
	levelInfo
	levelWarning
	levelError
	levelFatal
)

// levels has the names of the common loggers, klog's letters and pino's numbers.
var levels = map[string]level{
	"trace": levelInfo, "debug": levelInfo, "dbug": levelInfo, "dbg": levelInfo, "info": levelInfo, "inf": levelInfo, "information": levelInfo,
	"notice": levelInfo, "note": levelInfo, "i": levelInfo, "10": levelInfo, "20": levelInfo, "30": levelInfo,
	"warn": levelWarning, "warning": levelWarning, "wrn": levelWarning, "w": levelWarning, "40": levelWarning,
	"error": levelError, "err": levelError, "eror": levelError, "fail": levelError, "severe": levelError, "e": levelError, "50": levelError,
	"fatal": levelFatal, "ftl": levelFatal, "fata": levelFatal, "crit": levelFatal, "critical": levelFatal, "emerg": levelFatal,
	"panic": levelFatal, "f": levelFatal, "60": levelFatal,
}

// lazy compiles an expression at its first use, since most runs of the program read no log.
func lazy(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(placeholders.Replace(expr)) })
}

const levelNames = `trace|debug|dbug|dbg|info|inf|notice|note|warn|warning|wrn|error|err|eror|fail|severe|fatal|ftl|fata|crit|critical|emerg`

var (
	colour = lazy(`\x1b\[[0-9;?]*[A-Za-z]`)
	// stamp is one piece of what loggers put before a message. A group, if any, is the level.
	stamp = lazy(`^(?:` + strings.Join([]string{
		`\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d:\d\d[.,\d]*(?:Z| ?[+-]\d\d:?\d\d| UTC)?)?:?`,
		`\d\d:\d\d:\d\d[.,\d]*`,
		`([IWEF])\d{4} [\d:.]+ +\d+ \S+\]`,
		`\[(?:[\d:. ]+ )?(?i:(` + levelNames + `)) *\]:?`,
		`(` + strings.ToUpper(levelNames) + `)(?:\[\d+\]|:[\w.]+:|:|\b)`,
		`(?i:(` + levelNames + `))(?::|\t)`,
		`\[[\d:. -]+\]\[\d+\]\[(` + levelNames + `)\]\[\w+\]`,
		`\[[^\]]*\]:? `,
		`\d+#\d+:`,
		`\d+ --- (?:\[[^\]]*\] )+\S+ +:`,
		`[\w/.-]+\.go:\d+[:\t]`,
		`[|-] `,
	}, "|") + `)\s*`)
	// innerLevel finds a level behind a prefix that is not known.
	innerLevel = lazy(`^.{0,60}?(?:\b(DEBUG|INFO|WARN|WARNING|ERROR|FATAL|CRITICAL)\b|\[(?i:(` + levelNames + `))\]|: (?i:(warning|info)): )`)
	logfmtPair = lazy(`(?:^| )([\w.@-]+)=("(?:[^"\\]|\\.)*"|\S*)`)
	logfmtLine = lazy(`^[\w.@-]+=.*\b(?:msg|message|err|error)=`)
)

// line is one line of a log, or one record of a structured log, whose text may span several.
type line struct {
	// text is all but the colour codes, and body lacks the time, the level and the logger's name too.
	text, body string
	level      level
	structured bool
}

func (l line) stamped() bool { return l.structured || l.body != strings.TrimSpace(l.text) }

func parseLine(raw string) line {
	text := strings.TrimRight(strings.TrimPrefix(raw, "\ufeff"), " \t\r\n")
	if strings.Contains(text, "\x1b") {
		text = colour().ReplaceAllString(text, "")
	}
	l := line{text: clip(text), body: strings.TrimSpace(text)}
	for range 8 {
		m := stamp().FindStringSubmatch(l.body[:min(len(l.body), 200)])
		if m == nil {
			break
		}
		if l.body = l.body[len(m[0]):]; l.level == levelNone {
			l.level = levels[strings.ToLower(strings.Join(m[1:], ""))]
		}
	}
	if fields := fieldsOf(l.body); fields != nil {
		return record(fields, l)
	}
	if l.body = clip(l.body); l.level == levelNone {
		if m := innerLevel().FindStringSubmatch(l.body); m != nil {
			l.level = levels[strings.ToLower(strings.Join(m[1:], ""))]
		}
	}
	return l
}

// clip cuts at a space, since half a URL or half a quoted password would escape its mask.
func clip(text string) string {
	if len(text) <= maxLine {
		return text
	}
	return text[:max(0, strings.LastIndexAny(text[:maxLine], " \n"))]
}

// fieldsOf reads a line of JSON or logfmt, or returns nil. Nested keys are joined with dots.
func fieldsOf(text string) map[string]string {
	fields := map[string]string{}
	switch {
	case strings.HasPrefix(text, `{"`) || strings.HasPrefix(text, `{ "`):
		flatten(fields, "", json.RawMessage(text), 3)
	case strings.Contains(text, "=") && logfmtLine().MatchString(clip(text)):
		for _, m := range logfmtPair().FindAllStringSubmatch(text, -1) {
			value, err := strconv.Unquote(m[2])
			if err != nil {
				value = m[2]
			}
			fields[strings.ToLower(m[1])] = value
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return fields
}

func flatten(into map[string]string, prefix string, object json.RawMessage, depth int) {
	var members map[string]json.RawMessage
	if depth == 0 || json.Unmarshal(object, &members) != nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		value, name := members[key], prefix+strings.ToLower(key)
		var text string
		switch {
		case value[0] == '{':
			flatten(into, name+".", value, depth-1)
		case json.Unmarshal(value, &text) == nil:
			into[name] = text
		case value[0] != '[':
			into[name] = string(value)
		}
	}
}

// The fields of a record that are read. Any other may hold what a user sent.
var (
	levelFields   = []string{"level", "lvl", "severity", "levelname", "loglevel", "log.level", "@l"}
	messageFields = []string{"msg", "message", "event", "@m", "@mt", "err", "error", "err.message", "error.message", "reason", "cause"}
	factFields    = []string{"host", "port", "addr", "address", "url", "path", "file", "variable", "var", "env", "name"}
	traceFields   = []string{"stack", "stack_trace", "err.stack", "error.stack", "error.stack_trace", "exception", "exc_info", "traceback", "@x"}
)

// record words a structured line as a plain logger would have.
func record(fields map[string]string, l line) line {
	values := func(keys []string) (found []string) {
		for _, key := range keys {
			if value := strings.TrimSpace(fields[key]); value != "" && !slices.Contains(found, value) {
				found = append(found, value)
			}
		}
		return found
	}
	if names := values(levelFields); len(names) > 0 {
		l.level = levels[strings.ToLower(names[0])]
	}
	text := strings.Join(values(messageFields), ": ")
	for _, key := range factFields {
		if value := fields[key]; value != "" && !strings.ContainsAny(value, " \n") {
			text += " " + key + "=" + value
		}
	}
	text = strings.TrimSpace(strings.Join(append([]string{text}, values(traceFields)...), "\n"))
	// A record with no known field still is the program's last word.
	text = cmp.Or(text, l.body)
	return line{text: text, body: text, level: l.level, structured: true}
}
