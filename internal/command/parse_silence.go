package command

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
	// startsLater is set for "tomorrow for 2h".
	startsLater bool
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
			rest = s.take(args)
		}
		args = rest
	}
	return s, nil
}

// take files the first of args, which is no option, and returns the words that are left.
func (s *silenceWords) take(args []string) []string {
	word := unwrap(args[0])
	if matcherStart.MatchString(word) && (len(s.reason) == 0 || isMatcher(word)) {
		s.matchers = append(s.matchers, word)
		return args[1:]
	}
	if s.duration == "" {
		isFor := strings.EqualFold(word, "for")
		length, rest := cutLength(args)
		// In "rollout takes two hours" the length may be meant, or not.
		if length != "" && (len(s.reason) == 0 || isFor || isDuration(word)) {
			s.duration, s.startsLater = length, len(s.reason) > 0 && clockTime.MatchString(s.reason[0])
			return rest
		}
		if len(s.reason) == 0 && startsAsNumber.MatchString(word) && !clockTime.MatchString(strings.Join(args[:min(len(args), 2)], " ")) {
			s.duration = word // and ParseLength says what is wrong with it
			return args[1:]
		}
	}
	s.reason = append(s.reason, word)
	return args[1:]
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
	c.Reason = strings.TrimLeft(strings.Join(s.reason, " "), "-:, ")
	if c.Matchers, err = silences.ParseMatchers(s.matchers); err == nil && len(c.Matchers) > 0 {
		err = c.Matchers.Validate()
	}
	if err != nil {
		return UsageError(Silence, Sentence(err))
	}
	switch {
	case s.startsLater:
		return UsageError(Silence, "A silence starts now, and cannot be set for a time of day. "+lengthsThatWork)
	case s.duration != "":
	case clockTime.MatchString(c.Reason):
		return UsageError(Silence, noClockTimes)
	case len(c.Matchers) > 0 || vagueLength.MatchString(strings.Join(lengthWords(c.Reason), " ")):
		// Whoever names a time must not get the default one.
		return UsageError(Silence, lengthsThatWork)
	default:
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
