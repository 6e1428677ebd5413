package command

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8sdiag/internal/text/words"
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

func (c *Command) parseSilence(args []string) error {
	s, err := sortWords(args)
	if err != nil {
		return err
	}
	c.Reason = strings.Join(s.reason, " ")
	if c.Matchers, err = silences.ParseMatchers(s.matchers); err == nil && len(c.Matchers) > 0 {
		err = c.Matchers.Validate()
	}
	if err != nil {
		return UsageError(Silence, Sentence(err))
	}
	if s.duration == "" {
		if len(c.Matchers) > 0 {
			return UsageError(Silence, "Say for how long, with a duration such as 30m, 2h or 1d.")
		}
		return nil
	}
	if c.Length, err = ParseLength(s.duration); err != nil {
		return UsageError(Silence, Sentence(err))
	}
	return nil
}

func (c *Command) parseFilter(args []string) error {
	s, err := sortWords(args)
	if err != nil {
		return err
	}
	if s.duration != "" || len(s.reason) > 0 {
		return UsageError(Incidents, "incidents takes only matchers, such as namespace=shop.")
	}
	filter, err := silences.ParseMatchers(s.matchers)
	if err != nil {
		return UsageError(Incidents, Sentence(err))
	}
	c.Filter = filter.String()
	return nil
}

// ParseLength reads how long a silence is to last.
func ParseLength(text string) (time.Duration, error) {
	length, err := silences.ParseDuration(text)
	switch {
	case err != nil:
		return 0, err
	case length <= 0:
		return 0, Refusal("A silence must last longer than 0s.")
	case length > silences.MaxLength:
		return 0, Refusal("A silence may last " + words.Duration(silences.MaxLength) + " at most. To mute for good, change the rule.")
	}
	return length, nil
}
