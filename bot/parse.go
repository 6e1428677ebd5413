package bot

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"k8sdiag/internal/question"
	"k8sdiag/internal/text/words"
	"k8sdiag/silences"
)

const (
	maxCommandLength = 4000
	defaultWatch     = 30 * time.Second
	longestWatch     = 10 * time.Minute
)

// command is what a user typed.
type command struct {
	query
	// ids name silences, entries or incidents; for help, a verb.
	ids []string
	// These are silence's. Without matchers it means the thread's incident.
	matchers silences.Matchers
	length   time.Duration
	reason   string
}

// parseCommand reads the text of a slash command or a mention. Its errors are for the user.
func parseCommand(text string) (command, error) {
	if len(text) > 4*maxCommandLength || utf8.RuneCountInString(text) > maxCommandLength {
		return command{}, refusal(fmt.Sprintf("A command may have %d characters at most.", maxCommandLength))
	}
	args := withoutProgram(splitWords(asTyped(text)))
	if len(args) == 0 {
		args = []string{verbHelp}
	}
	name, err := findVerb(args[0])
	if err != nil {
		return command{}, err
	}
	c, args := command{query: query{Verb: name}}, args[1:]
	if len(args) == 1 && slices.Contains([]string{"-h", "--help", "-help"}, args[0]) {
		return command{query: query{Verb: verbHelp}, ids: []string{name}}, nil
	}
	switch {
	case isTopic(name):
		err = c.parseQuestion(args)
	case name == verbSilence:
		err = c.parseSilence(args)
	case name == verbIncidents:
		err = c.parseFilter(args)
	case name == verbDigest:
		err = c.parsePeriod(args)
	case name == verbWhitelist:
		err = c.parseWhitelist(args)
	case name == verbSilences && len(args) > 0 && args[0] != "-A" && !strings.EqualFold(args[0], "list"):
		err = usageError(name, "silences takes no arguments; to create one, use silence.")
	case name != verbSilences:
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
		return "", "", args, refusal(fmt.Sprintf("There is no option %s in Slack. The options are -n NAMESPACE, -A and cluster=NAME.", clipLine(args[0], 60)))
	case name == "" || !dashed && !hasValue:
		return "", "", args, nil
	case name == "all":
		return name, "", rest, nil
	case value == "" && len(rest) > 0 && !strings.HasPrefix(rest[0], "-"):
		value, rest = rest[0], rest[1:]
	}
	if value = unwrap(value); strings.TrimSpace(value) == "" {
		return "", "", args, refusal(clipLine(args[0], 60) + " needs a value.")
	}
	return name, value, rest, nil
}

func (c *command) parseQuestion(args []string) error {
	// "why is shop/web pending?" asks about the pod, not about our rules.
	if n := len(args); c.Verb == question.Why && n >= 3 && slices.Contains([]string{"is", "was"}, strings.ToLower(args[0])) {
		if topic, err := findVerb(args[n-1]); err == nil && isTopic(topic) {
			c.Verb, args = topic, args[1:n-1]
		}
	}
	q := Question{Topic: c.Verb}
	var target []string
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
			return usageError(question.Scan, "scan takes no object, only -n NAMESPACE or cluster=NAME.")
		}
		q.Namespace, q.Target = strings.ToLower(q.Target), ""
	}
	c.Question = q
	return nil
}

func setOption(q *Question, option, value string) error {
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
			return usageError(q.Topic, sentence(err))
		}
		if length < time.Second || length > longestWatch {
			return usageError(q.Topic, "It can watch for 1s to "+words.Duration(longestWatch)+".")
		}
		q.For = length
	default:
		return usageError(q.Topic, q.Topic+" has no option "+option+".")
	}
	return nil
}

// sentence lets another package's error stand among sentences.
func sentence(err error) string {
	if text := err.Error(); strings.HasSuffix(text, "?") || strings.HasSuffix(text, ".") {
		return text
	}
	return err.Error() + "."
}

func (c *command) parsePeriod(args []string) error {
	text := strings.TrimPrefix(strings.ToLower(unwrap(strings.Join(args, " "))), "last ")
	const day = 24 * time.Hour
	if c.Period = map[string]time.Duration{"": day, "now": day, "day": day, "daily": day, "week": 7 * day, "weekly": 7 * day}[text]; c.Period > 0 {
		return nil
	}
	period, err := silences.ParseDuration(text)
	if err != nil {
		return usageError(verbDigest, sentence(err))
	}
	if period <= 0 {
		return usageError(verbDigest, "The period must be longer than 0s.")
	}
	c.Period = period
	return nil
}

func (c *command) parseWhitelist(args []string) error {
	if len(args) == 0 || len(args) == 1 && strings.EqualFold(args[0], "list") {
		return nil
	}
	if !slices.Contains([]string{"remove", "rm", "delete", "del"}, strings.ToLower(args[0])) {
		return usageError(verbWhitelist, "Entries are added with the Whitelist button of an alert or a digest, or in the configuration.")
	}
	c.Verb = verbUnwhitelist
	return c.parseIDs(args[1:])
}

func (c *command) parseIDs(args []string) error {
	const most = 20
	for _, arg := range args {
		for id := range strings.SplitSeq(arg, ",") {
			if id = unwrap(strings.TrimRight(id, ".")); id != "" && !slices.Contains(c.ids, id) {
				c.ids = append(c.ids, id)
			}
		}
	}
	if len(c.ids) > most {
		return usageError(c.Verb, fmt.Sprintf("Give %d IDs at most.", most))
	}
	return nil
}
