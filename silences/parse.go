package silences

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8sdiag/internal/text/duration"
)

const maxMatchersText = 256 << 10

var (
	keyAndOp = regexp.MustCompile(`^([\pL\pN_./-]+)\s*(=~|!~|!=|==|=|＝)`)
	// nextMatcher finds where a second matcher starts behind a bare value.
	nextMatcher  = regexp.MustCompile(`[,，][\pL\pN_./-]+(=|!~|!=)`)
	closingQuote = map[rune]string{'"': `"`, '\'': `'`, '`': "`", '“': `”“"`, '”': `”"`, '„': `“”`, '‘': `’'`}
)

// ParseMatchers reads words such as namespace=shop and workload=~"web-.*".
// Matchers may also share a word, be set apart by commas, or stand in braces.
// It does not refuse matching everything, which a route may do: see Validate.
func ParseMatchers(words []string) (Matchers, error) {
	var texts []string
	for _, word := range words {
		texts = append(texts, requote(word))
	}
	rest := strings.TrimSpace(strings.Join(texts, " "))
	if len(rest) > maxMatchersText {
		return nil, fmt.Errorf("the matchers are longer than %d KiB", maxMatchersText>>10)
	}
	if strings.HasPrefix(rest, "{") && strings.HasSuffix(rest, "}") {
		rest = rest[1 : len(rest)-1]
	}
	var ms Matchers
	for rest = strings.TrimLeftFunc(rest, isSeparator); rest != ""; rest = strings.TrimLeftFunc(rest, isSeparator) {
		m, after, err := cutMatcher(rest)
		if err == nil {
			err = m.validate()
		}
		if err == nil {
			err = canHold(m, ms)
		}
		if err != nil {
			return nil, err
		}
		if !slices.Contains(ms, m) {
			ms = append(ms, m)
		}
		if len(ms) > maxMatchers {
			return nil, fmt.Errorf("more than %d matchers", maxMatchers)
		}
		rest = after
	}
	return ms, nil
}

// ParseDuration reads a length such as 30m, 1h30m, 2d or 1w.
func ParseDuration(text string) (time.Duration, error) { return duration.Parse(text) }

func isSeparator(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == '，' }

// requote restores the quotes that a shell took from cluster="East 1".
func requote(word string) string {
	head := keyAndOp.FindString(word)
	value := strings.TrimSpace(word[len(head):])
	if head == "" || !strings.Contains(value, " ") || strings.ContainsAny(value, "=~\"'`“”„‘") {
		return word
	}
	return head + strconv.Quote(value)
}

func cutMatcher(text string) (m Matcher, rest string, err error) {
	head := keyAndOp.FindStringSubmatch(text)
	if head == nil {
		return m, "", fmt.Errorf("%.60q is not a matcher such as namespace=shop; the operators are =, !=, =~ and !~", strings.Fields(text)[0])
	}
	m = Matcher{Key: canonicalKey(head[1]), Op: Op(head[2])}
	if m.Op == "==" || m.Op == "＝" {
		m.Op = Equal
	}
	rest = strings.TrimLeftFunc(text[len(head[0]):], unicode.IsSpace)
	if spaced := len(rest) < len(text)-len(head[0]); rest == "" || rest[0] == ',' || spaced && keyAndOp.MatchString(rest) {
		return m, "", fmt.Errorf(`%.60s%s has no value; write "" for an empty one`, m.Key, m.Op)
	}
	if m.Value, rest, err = cutValue(rest); err != nil {
		return m, "", fmt.Errorf("the value of %.60s: %w", m.Key, err)
	}
	return m, rest, nil
}

func canonicalKey(key string) string {
	if prefix, label, ok := strings.Cut(key, "."); ok && slices.Contains([]string{"label", "labels"}, strings.ToLower(prefix)) {
		return LabelPrefix + label
	}
	if key = strings.ToLower(key); key == "ns" {
		return "namespace"
	}
	return key
}

func cutValue(text string) (value, rest string, err error) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil && text[0] == '"' {
		value, err = strconv.Unquote(quoted)
		return value, text[len(quoted):], err
	}
	for open, closers := range closingQuote {
		if inner, ok := strings.CutPrefix(text, string(open)); ok {
			end := strings.IndexAny(inner, closers)
			if end < 0 {
				return "", "", fmt.Errorf("the quote %c is not closed", open)
			}
			return inner[:end], strings.TrimLeft(inner[end:], closers), nil
		}
	}
	end := len(text)
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		end = i
	}
	if next := nextMatcher.FindStringIndex(text[:end]); next != nil {
		end = next[0]
	}
	return strings.TrimRight(text[:end], ",，"), text[end:], nil
}

// canHold catches slips that would quietly mute nothing.
func canHold(m Matcher, earlier Matchers) error {
	if m.Op == Regexp || m.Op == NotRegexp {
		return nil
	}
	isName := m.Key != "cluster" && m.Key != "writer"
	patternOp := map[Op]Op{Equal: Regexp, NotEqual: NotRegexp}[m.Op]
	switch {
	case isName && strings.ContainsAny(m.Value, "*,|"):
		pattern := strings.NewReplacer(".*", ".*", "*", ".*", ",", "|").Replace(m.Value)
		return fmt.Errorf("%s compares exactly; for a pattern or several values write %s", m, Matcher{m.Key, patternOp, pattern})
	case isName && strings.Contains(m.Value, " "):
		return fmt.Errorf("%s: a %s has no spaces", m, m.Key)
	case (m.Key == "workload" || m.Key == "node" || m.Key == "namespace") && strings.Contains(m.Value, "/"):
		return fmt.Errorf("%s: give the name alone, as in %s", m, Matcher{m.Key, m.Op, m.Value[strings.LastIndex(m.Value, "/")+1:]})
	}
	for _, other := range earlier {
		if m.Op == Equal && other.Op == Equal && other.Key == m.Key && !other.Match(Labels{m.Key: m.Value}) {
			return fmt.Errorf("%s and %s cannot both hold; for either write %s", other, m, Matcher{m.Key, Regexp, other.Value + "|" + m.Value})
		}
	}
	return nil
}
