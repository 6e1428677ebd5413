// Package command reads what people type to the bot in Slack, whatever their client and keyboard did to it.
// It holds the table of verbs. Its errors are written for the user.
package command

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"k8sdiag/internal/notify"
	"k8sdiag/internal/question"
	"k8sdiag/internal/question/find"
	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/words"
	"k8sdiag/silences"
)

const (
	maxCommandLength = 4000
	longestWatch     = 10 * time.Minute
)

// Refusal is an error written for the user, in whole sentences.
type Refusal string

func (r Refusal) Error() string { return string(r) }

var errTooLong = Refusal(fmt.Sprintf("A command may have %d characters at most, and a text to explain %d.", maxCommandLength, find.MaxText))

// Command is what a user typed.
type Command struct {
	Query
	// IDs name silences, entries or incidents; for help, a verb.
	IDs []string
	// These are silence's. Without matchers it means the thread's incident.
	Matchers silences.Matchers
	Length   time.Duration
	Reason   string
	// Prose is set if the text was no command, and is taken as a thing to explain.
	Prose bool
}

// Parse reads the text of a slash command or a mention. Its errors are for the user.
func Parse(text string) (Command, error) {
	length := utf8.RuneCountInString(text)
	if length > find.MaxText {
		return Command{}, errTooLong
	}
	args := withTopicFirst(withoutProgram(SplitWords(asTyped(text))))
	if isProse(args) {
		return parseProse(args)
	}
	name, err := findVerb(args[0])
	if err != nil {
		return Command{}, err
	}
	if length > maxCommandLength && name != question.Explain {
		return Command{}, errTooLong
	}
	c, args := Command{Query: Query{Verb: name}}, args[1:]
	if len(args) == 1 && slices.Contains([]string{"-h", "--help", "-help"}, args[0]) {
		return Command{Query: Query{Verb: Help}, IDs: []string{name}}, nil
	}
	switch {
	case name == question.Explain:
		err = c.parseThing(args)
	case IsTopic(name):
		err = c.parseQuestion(args)
	case name == Silence:
		err = c.parseSilence(args)
	case name == Incidents:
		err = c.parseFilter(args)
	case name == Digest:
		err = c.parsePeriod(args)
	case name == Whitelist:
		err = c.parseWhitelist(args)
	case name == Silences && len(args) > 0 && args[0] != "-A" && !strings.EqualFold(args[0], "list"):
		err = UsageError(name, "silences takes no arguments; to create one, use silence.")
	case name != Silences:
		err = c.parseIDs(args)
	}
	return c, err
}

// withoutProgram drops the start of a line that was pasted from a terminal.
func withoutProgram(args []string) []string {
	for len(args) > 0 && slices.Contains([]string{"$", "k8sdiag", "/k8sdiag", "@k8sdiag", "kubectl", "diag"}, strings.ToLower(args[0])) {
		args = args[1:]
	}
	return args
}

// withTopicFirst reads "why is shop/web pending?" and "can I drain n1?" as those questions, and no words as help.
func withTopicFirst(args []string) []string {
	n := len(args)
	if n == 0 {
		return []string{Help}
	}
	if n >= 4 && verbWord(args[0]) == "can" && slices.Contains([]string{"i", "we"}, verbWord(args[1])) && verbWord(args[2]) == "drain" {
		return append([]string{question.CanDrain}, args[3:]...)
	}
	if n >= 4 && verbWord(args[0]) == question.Why && slices.Contains([]string{"is", "was"}, strings.ToLower(args[1])) && IsTopic(verbWord(args[n-1])) &&
		!slices.ContainsFunc(args[2:n-1], find.Ordinary) {
		return append([]string{args[n-1]}, args[2:n-1]...)
	}
	return args
}

var optionNames = map[string]string{
	"n": "namespace", "ns": "namespace", "namespace": "namespace", "cluster": "cluster", "context": "cluster",
	"a": "all", "all-namespaces": "all", "for": "for", "duration": "for", "also": "also", "reason": "reason", "comment": "reason",
}

// cutOption reads "--name value", "--name=value" or "name=value" off the front
// of args. Any number of dashes will do. name is "" if there is no option.
func cutOption(args []string) (name, value string, rest []string, err error) {
	bare := strings.TrimLeft(args[0], "-")
	dashed := bare != args[0] && bare != ""
	key, value, hasValue := strings.Cut(bare, "=")
	name, rest = optionNames[strings.ToLower(key)], args[1:]
	switch {
	case name == "" && dashed:
		return "", "", args, Refusal(fmt.Sprintf("There is no option %s in Slack. The options are -n NAMESPACE, -A and cluster=NAME.", clip.Line(args[0], 60)))
	case name == "" || !dashed && !hasValue:
		return "", "", args, nil
	case name == "all":
		return name, "", rest, nil
	case value == "" && len(rest) > 0 && !strings.HasPrefix(rest[0], "-"):
		value, rest = rest[0], rest[1:]
	}
	if value = unwrap(value); strings.TrimSpace(value) == "" {
		return "", "", args, Refusal(clip.Line(args[0], 60) + " needs a value.")
	}
	return name, value, rest, nil
}

func (c *Command) parseQuestion(args []string) error {
	q := notify.Question{Topic: c.Verb}
	var target []string
	if c.Verb == question.CanDrain {
		q.Selector, args = cutSelector(args)
	}
	for len(args) > 0 {
		name, value, rest, err := cutOption(args)
		if err == nil && name != "" {
			err = setOption(&q, name, value)
		} else if err == nil {
			target, rest = append(target, unwrap(args[0])), args[1:]
		}
		if err != nil {
			return err
		}
		args = rest
	}
	q.Target = unwrap(strings.Trim(strings.Join(target, " "), " ?？。,"))
	if q.Topic == question.Scan && q.Target != "" {
		if q.Namespace != "" || strings.ContainsAny(q.Target, " /") {
			return UsageError(question.Scan, "scan takes no object, only -n NAMESPACE or cluster=NAME.")
		}
		q.Namespace, q.Target = strings.ToLower(q.Target), ""
	}
	c.Question = q
	return nil
}

// cutSelector takes kubectl's -l SELECTOR out of the arguments, before a label in it can pass for an option.
func cutSelector(args []string) (selector string, rest []string) {
	for i, arg := range args {
		flag, value, joined := strings.Cut(arg, "=")
		if name := strings.TrimLeft(flag, "-"); name == flag || name != "l" && name != "selector" {
			continue
		} else if joined || i+1 == len(args) {
			return unwrap(value), slices.Concat(args[:i], args[i+1:])
		}
		return unwrap(args[i+1]), slices.Concat(args[:i], args[i+2:])
	}
	return "", args
}

func setOption(q *notify.Question, option, value string) error {
	switch {
	case option == "namespace":
		q.Namespace = strings.ToLower(value)
	case option == "all":
		q.Namespace = ""
	case option == "cluster":
		q.Cluster = value
	case option == "also" && q.Topic == question.Reconcile:
		q.Also = append(q.Also, strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == '，' || r == ' ' })...)
	case option == "for" && q.Topic == question.Reconcile:
		length, err := silences.ParseDuration(value)
		if err != nil {
			return UsageError(q.Topic, Sentence(err))
		}
		if length < time.Second || length > longestWatch {
			return UsageError(q.Topic, "It can watch for 1s to "+words.Duration(longestWatch)+".")
		}
		q.For = length
	default:
		return UsageError(q.Topic, q.Topic+" has no option "+option+".")
	}
	return nil
}

// Sentence lets another package's error stand among sentences.
func Sentence(err error) string {
	if text := err.Error(); strings.HasSuffix(text, "?") || strings.HasSuffix(text, ".") {
		return text
	}
	return err.Error() + "."
}

func (c *Command) parsePeriod(args []string) error {
	text := strings.TrimPrefix(strings.ToLower(unwrap(strings.Join(args, " "))), "last ")
	const day = 24 * time.Hour
	if c.Period = map[string]time.Duration{"": day, "now": day, "day": day, "daily": day, "week": 7 * day, "weekly": 7 * day}[text]; c.Period > 0 {
		return nil
	}
	period, err := readLength(text)
	if err != nil {
		return UsageError(Digest, Sentence(err))
	}
	if period <= 0 {
		return UsageError(Digest, "The period must be longer than 0s.")
	}
	c.Period = period
	return nil
}

func (c *Command) parseWhitelist(args []string) error {
	if len(args) == 0 || len(args) == 1 && strings.EqualFold(args[0], "list") {
		return nil
	}
	if !slices.Contains([]string{"remove", "rm", "delete", "del"}, strings.ToLower(args[0])) {
		return UsageError(Whitelist, "Entries are added with the Whitelist button of an alert or a digest, or in the configuration.")
	}
	c.Verb = Unwhitelist
	return c.parseIDs(args[1:])
}

func (c *Command) parseIDs(args []string) error {
	const most = 20
	for _, arg := range args {
		for id := range strings.SplitSeq(arg, ",") {
			if id = unwrap(strings.TrimRight(id, ".")); id != "" && !slices.Contains(c.IDs, id) {
				c.IDs = append(c.IDs, id)
			}
		}
	}
	if len(c.IDs) > most {
		return UsageError(c.Verb, fmt.Sprintf("Give %d IDs at most.", most))
	}
	return nil
}
