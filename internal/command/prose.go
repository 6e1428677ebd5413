package command

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8sdiag/internal/notify"
	"k8sdiag/internal/question"
	"k8sdiag/internal/question/find"
	"k8sdiag/internal/text/suggest"
)

// shortestSentence is how many words tell a sentence that starts with a word like a command from a mistyped command.
const shortestSentence = 4

// readyColumn is the second column of kubectl get pods.
var readyColumn = regexp.MustCompile(`^\d+/\d+$`)

// changes are the verbs that somebody might count on having been carried out.
var changes = []string{Silence, Unsilence, Ack, Unack, Whitelist, Unwhitelist}

// isProse tells a sentence or a paste from a command, and from a near miss of one.
func isProse(args []string) bool {
	word, rest := verbWord(args[0]), args[1:]
	verb, known := verbOrAlias(word)
	sentence := len(rest) > 1 && slices.ContainsFunc(rest, find.Ordinary) && !strings.Contains(strings.Join(rest, " "), "=")
	switch {
	case verb == question.Why:
		// In "why deploy/web", and in a pasted row, the name comes first.
		return sentence || find.Pasted(strings.Join(rest, " ")) || hasOtherScript(withoutOptions(rest))
	case verb == Help, verb == Diagnose, slices.Contains(cliCommands, word):
		return sentence
	case word == "status":
		return len(rest) > 0 && !strings.ContainsAny(strings.Join(rest, " "), "=~") && !strings.HasPrefix(rest[0], "-")
	case known && verb != question.Explain && verb != question.CanDrain && IsTopic(verb):
		return continuesInWords(withoutOptions(rest))
	case known:
		return false
	case find.Ordinary(word), find.Pasted(strings.Join(args, " ")):
		return true
	}
	meant, near := suggest.Closest(word, verbNames())
	return !near || sentence && len(args) >= shortestSentence && !slices.Contains(changes, meant)
}

// continuesInWords tells "node n1 is down" from "node NAME", and from a pasted row, whose states have capitals.
func continuesInWords(target string) bool {
	rest := strings.Fields(target)
	return len(rest) > 2 && !strings.Contains(target, "=") && !find.Pasted(target) &&
		slices.ContainsFunc(rest[1:], func(word string) bool { return word == strings.ToLower(word) && find.Ordinary(word) }) &&
		!slices.ContainsFunc(rest, readyColumn.MatchString)
}

func withoutOptions(args []string) string {
	c := Command{Prose: true}
	_ = c.parseThing(args) // the command's own parser reports a bad option
	return c.Question.Target
}

func hasOtherScript(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLetter(r) })
}

// parseProse makes a question of any text, but refuses one that asks for a change.
func parseProse(args []string) (Command, error) {
	c := Command{Query: Query{Verb: question.Explain}, Prose: true}
	if !find.Pasted(strings.Join(args, " ")) {
		for _, arg := range args {
			if verb, _ := verbOrAlias(verbWord(arg)); slices.Contains(changes, verb) {
				return Command{}, UsageError(verb, "Nothing was changed: a command starts with its name.")
			}
		}
	}
	return c, c.parseThing(args)
}

// parseThing takes the options that it knows out of explain's text. All else stays, since it may be pasted.
func (c *Command) parseThing(args []string) error {
	c.Question = notify.Question{Topic: question.Explain}
	var text []string
	for pasted := find.Pasted(strings.Join(args, " ")); len(args) > 0; {
		name, value, rest, err := cutOption(args)
		switch known := slices.Contains([]string{"namespace", "all", "cluster"}, name); {
		case err != nil && !pasted && !c.Prose && len(text) <= 1:
			return err
		case pasted || !known:
			text, rest = append(text, unwrap(args[0])), args[1:]
		default:
			if err := setOption(&c.Question, name, value); err != nil {
				return err
			}
		}
		args = rest
	}
	c.Question.Target = strings.Join(text, " ")
	return nil
}
