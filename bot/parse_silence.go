package bot

import (
	"regexp"
	"strconv"
	"strings"

	"k8sdiag/silences"
)

var (
	matcherStart   = regexp.MustCompile(`^[{,]?[\pL\pN_./-]+(=|!=|!~)|^[{}]$`)
	operatorStart  = regexp.MustCompile(`^(=|!=|!~)`)
	operatorAtEnd  = regexp.MustCompile(`^[{,]?[\pL\pN_./-]+(=|==|!=|=~|!~)$`)
	startsAsNumber = regexp.MustCompile(`^-?\.?\d`)
)

// joinOperators makes one word of "namespace = shop".
func joinOperators(args []string) []string {
	var joined []string
	for _, arg := range args {
		last := len(joined) - 1
		if last >= 0 && (operatorStart.MatchString(arg) || operatorAtEnd.MatchString(joined[last]) && !matcherStart.MatchString(arg)) {
			joined[last] += arg
		} else {
			joined = append(joined, arg)
		}
	}
	return joined
}

// silenceWords sorts the words of a silence command.
type silenceWords struct {
	matchers, reason []string
	duration         string
}

// sortWords takes the duration and the matchers in any order; what is neither is the reason.
func sortWords(args []string) (silenceWords, error) {
	var s silenceWords
	for args = joinOperators(args); len(args) > 0; {
		word, inReason := unwrap(args[0]), len(s.reason) > 0
		name, value, rest, err := cutOption(args)
		switch isFlag := strings.HasPrefix(word, "-") && !startsAsNumber.MatchString(word); {
		case err != nil && isFlag && !inReason:
			return s, err
		case name == "reason":
			s.reason = append(s.reason, value)
		case name == "for":
			s.duration = value
		case isFlag && name == "all":
		case isFlag && (name == "namespace" || name == "cluster"):
			s.matchers = append(s.matchers, name+"="+strconv.Quote(value))
		default:
			rest = s.take(word, args[1:])
		}
		args = rest
	}
	return s, nil
}

// take files a word that is no option, and returns the words that are left.
func (s *silenceWords) take(word string, rest []string) []string {
	wantsDuration := s.duration == "" && len(s.reason) == 0
	switch {
	case matcherStart.MatchString(word) && (len(s.reason) == 0 || isMatcher(word)):
		s.matchers = append(s.matchers, word)
	case s.duration == "" && strings.EqualFold(word, "for") && len(rest) > 0 && startsAsNumber.MatchString(rest[0]):
		return s.takeDuration(rest[0], rest[1:])
	case wantsDuration && startsAsNumber.MatchString(word), s.duration == "" && isDuration(word):
		return s.takeDuration(word, rest)
	default:
		s.reason = append(s.reason, word)
	}
	return rest
}

// takeDuration also reads "2 hours" and "1h 30m".
func (s *silenceWords) takeDuration(word string, rest []string) []string {
	for s.duration = word; len(rest) > 0 && isDuration(s.duration+rest[0]); rest = rest[1:] {
		s.duration += rest[0]
	}
	return rest
}

func isMatcher(word string) bool {
	_, err := silences.ParseMatchers([]string{word})
	return err == nil
}

func isDuration(word string) bool {
	_, err := silences.ParseDuration(word)
	return err == nil
}

func (c *command) parseSilence(args []string) error {
	s, err := sortWords(args)
	if err != nil {
		return err
	}
	c.reason = strings.Join(s.reason, " ")
	if c.matchers, err = silences.ParseMatchers(s.matchers); err == nil && len(c.matchers) > 0 {
		err = c.matchers.Validate()
	}
	if err != nil {
		return usageError(verbSilence, sentence(err))
	}
	if s.duration == "" {
		if len(c.matchers) > 0 {
			return usageError(verbSilence, "Say for how long, with a duration such as 30m, 2h or 1d.")
		}
		return nil
	}
	if c.length, err = parseLength(s.duration); err != nil {
		return usageError(verbSilence, sentence(err))
	}
	return nil
}

func (c *command) parseFilter(args []string) error {
	s, err := sortWords(args)
	if err != nil {
		return err
	}
	if s.duration != "" || len(s.reason) > 0 {
		return usageError(verbIncidents, "incidents takes only matchers, such as namespace=shop.")
	}
	filter, err := silences.ParseMatchers(s.matchers)
	if err != nil {
		return usageError(verbIncidents, sentence(err))
	}
	c.Filter = filter.String()
	return nil
}
