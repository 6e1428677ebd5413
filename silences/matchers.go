package silences

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8sdiag/internal/text/suggest"
)

// LabelPrefix starts a key that names one of the object's own labels, as in label.team.
const LabelPrefix = "label."

const (
	maxMatchers    = 32
	maxValueLength = 1000
)

var keys = []string{"cluster", "namespace", "workload", "node", "rule", "severity", "kind", "name", "cause", "detail", "culprit", "writer", "zone", "alertname"}

// Match tells whether the matcher holds. = and != ignore letter case, except in an object's own labels.
// A matcher that is not valid never holds.
func (m Matcher) Match(labels Labels) bool {
	value := labels[m.Key]
	switch m.Op {
	case Equal, NotEqual:
		same := value == m.Value || !strings.HasPrefix(m.Key, LabelPrefix) && strings.EqualFold(value, m.Value)
		return same == (m.Op == Equal)
	case Regexp, NotRegexp:
		pattern, err := compile(m.Value)
		return err == nil && pattern.MatchString(value) == (m.Op == Regexp)
	}
	return false
}

var bareValue = regexp.MustCompile(`^[\pL\pN_.(\[^][\pL\pN_.:/@|*+?()\[\]^$-]*$`)

// String gives the matcher as ParseMatchers reads it.
func (m Matcher) String() string {
	if bareValue.MatchString(m.Value) {
		return m.Key + string(m.Op) + m.Value
	}
	return m.Key + string(m.Op) + strconv.Quote(m.Value)
}

func (m Matcher) validate() error {
	if !slices.Contains(keys, m.Key) && (!strings.HasPrefix(m.Key, LabelPrefix) || m.Key == LabelPrefix) {
		if meant, ok := suggest.Closest(m.Key, keys); ok {
			return fmt.Errorf("unknown key %.60q; did you mean %s?", m.Key, meant)
		}
		return fmt.Errorf("unknown key %.60q; the keys are %s and label.KEY", m.Key, strings.Join(keys, ", "))
	}
	if len(m.Value) > maxValueLength {
		return fmt.Errorf("the value of %s is longer than %d bytes", m.Key, maxValueLength)
	}
	switch m.Op {
	case Equal, NotEqual:
		return nil
	case Regexp, NotRegexp:
		if _, err := compile(m.Value); err != nil {
			return fmt.Errorf("%s: %w", m, err)
		}
		return nil
	}
	return fmt.Errorf("unknown operator %.10q; use =, !=, =~ or !~", m.Op)
}

// selects tells whether the matcher picks some values out, rather than all or all but a few.
func (m Matcher) selects() bool {
	if m.Op == Equal || m.Op == Regexp {
		matches := func(values ...string) bool {
			return !slices.ContainsFunc(values, func(v string) bool { return !m.Match(Labels{m.Key: v}) })
		}
		return !matches("") && !matches("qzx", "k7-vw") && (m.Key != "severity" || !matches("critical", "warning", "info"))
	}
	return false
}

// Match tells whether every matcher holds, which is so when there are none.
func (ms Matchers) Match(labels Labels) bool {
	for _, m := range ms {
		if !m.Match(labels) {
			return false
		}
	}
	return true
}

// String gives the matchers as ParseMatchers reads them.
func (ms Matchers) String() string {
	texts := make([]string, len(ms))
	for i, m := range ms {
		texts[i] = m.String()
	}
	return strings.Join(texts, " ")
}

// Equal tells whether both hold the same matchers, in any order.
func (ms Matchers) Equal(other Matchers) bool { return sameSet(ms, other) }

// Validate refuses matchers that are malformed or that would mute everything:
// at least one must name what to mute, not just what to spare.
func (ms Matchers) Validate() error {
	if len(ms) > maxMatchers {
		return fmt.Errorf("more than %d matchers", maxMatchers)
	}
	for _, m := range ms {
		if err := m.validate(); err != nil {
			return err
		}
	}
	if len(ms) == 0 {
		return errors.New("a silence without matchers would match everything; name what to mute, such as namespace=shop")
	}
	if !slices.ContainsFunc(ms, Matcher.selects) {
		return fmt.Errorf("%s would match everything, or nearly; name what to mute, such as namespace=shop", ms)
	}
	return nil
}

// patterns spares compiling on every match while Matcher stays a plain value.
var patterns = struct {
	sync.Mutex
	compiled map[string]*regexp.Regexp
}{compiled: map[string]*regexp.Regexp{}}

func compile(pattern string) (*regexp.Regexp, error) {
	patterns.Lock()
	defer patterns.Unlock()
	if re, ok := patterns.compiled[pattern]; ok {
		return re, nil
	}
	// Alone first: "a)|(b" would compile inside the group, and escape the anchors.
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	re, err := regexp.Compile(`^(?s:` + pattern + `)$`)
	if err != nil {
		return nil, err
	}
	if len(patterns.compiled) >= 4096 {
		clear(patterns.compiled)
	}
	patterns.compiled[pattern] = re
	return re, nil
}

func sameSet[T comparable](a, b []T) bool {
	within := func(some, all []T) bool {
		return !slices.ContainsFunc(some, func(x T) bool { return !slices.Contains(all, x) })
	}
	return within(a, b) && within(b, a)
}
