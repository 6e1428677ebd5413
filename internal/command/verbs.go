package command

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/notify"
	"k8sdiag/internal/question"
	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/suggest"
)

// The verbs other than questions.
const (
	Incidents   = "incidents"
	Ack         = "ack"
	Unack       = "unack"
	Silence     = "silence"
	Silences    = "silences"
	Unsilence   = "unsilence"
	Whitelist   = "whitelist"
	Unwhitelist = "unwhitelist"
	Digest      = "digest"
	Diagnose    = "diagnose"
	Help        = "help"
)

// Verb is a command, as help shows it.
type Verb struct {
	Name, Arguments, Does string
}

// Usage is the name with the arguments.
func (v Verb) Usage() string { return strings.TrimSpace(v.Name + " " + v.Arguments) }

var verbs = append(questionVerbs(), otherVerbs...)

func questionVerbs() (all []Verb) {
	for _, topic := range question.Topics {
		v := Verb{topic.Name, topic.Argument, topic.Asks}
		if topic.Name == question.Reconcile {
			v.Arguments += " [for=30s] [also=KIND,…]"
		}
		if !topic.Local {
			all = append(all, v)
		}
	}
	return all
}

var otherVerbs = []Verb{
	{Incidents, "[key=value…]", "Lists the open incidents."},
	{Diagnose, "[INCIDENT]", "Diagnoses an incident again."},
	{Ack, "[INCIDENT]", "Says that you are on it."},
	{Unack, "[INCIDENT]", "Takes that back."},
	{Silence, "DURATION key=value… [reason]", "Mutes incidents, as in: silence 2h namespace=shop upgrading. Also != and, for regular expressions, =~ and !~."},
	{Silences, "", "Lists the silences in force."},
	{Unsilence, "ID", "Ends a silence."},
	{Whitelist, "[remove ID]", "Lists the whitelist entries with their hits, or removes one."},
	{Digest, "[PERIOD]", "Sums up the last day, or a period such as 7d."},
	{Help, "[COMMAND]", "Shows this."},
}

var aliases = map[string]string{
	"": Help, "?": Help, "-h": Help, "--help": Help, "-help": Help, "帮助": Help,
	"mute": Silence, "unmute": Unsilence, "acknowledge": Ack, "unacknowledge": Unack,
	"alerts": Incidents, "status": Incidents, "again": Diagnose, "candrain": question.CanDrain, Unwhitelist: Unwhitelist,
}

func verbNamed(name string) (Verb, bool) {
	if i := slices.IndexFunc(verbs, func(v Verb) bool { return v.Name == name }); i >= 0 {
		return verbs[i], true
	}
	return Verb{}, false
}

// IsTopic reports whether a verb is a question about a cluster.
func IsTopic(name string) bool {
	topic, ok := question.Named(name)
	return ok && !topic.Local
}

// Describe returns the verb that help is asked about, or else all of them.
func Describe(about []string) []Verb {
	if len(about) > 0 {
		name, _ := findVerb(about[0])
		if v, ok := verbNamed(name); ok && name != Help {
			return []Verb{v}
		}
	}
	return verbs
}

// cliCommands have no place in Slack.
var cliCommands = []string{"run", "demo", "audit", "rules", "doctor", "state", "version", question.CanRun}

// verbWord takes the markup and punctuation off a word.
func verbWord(word string) string {
	name := strings.ToLower(unwrap(word))
	if name != "?" {
		name = strings.TrimRight(name, ":,.?!？：，。")
	}
	return clip.Line(name, 60)
}

func verbOrAlias(name string) (string, bool) {
	if alias, ok := aliases[name]; ok {
		return alias, true
	}
	v, ok := verbNamed(name)
	return v.Name, ok
}

func verbNames() (names []string) {
	for _, v := range verbs {
		names = append(names, v.Name)
	}
	return names
}

// findVerb reads a command's first word, and suggests the one that was meant.
func findVerb(word string) (string, error) {
	name := verbWord(word)
	if verb, ok := verbOrAlias(name); ok {
		return verb, nil
	}
	if slices.Contains(cliCommands, name) {
		return "", Refusal(name + " is a command of the k8sdiag CLI, not of Slack. Type help for the commands here.")
	}
	unknown := fmt.Sprintf("There is no command %q.", name)
	if meant, ok := suggest.Closest(name, verbNames()); ok {
		return "", Refusal(unknown + " Did you mean " + meant + "?")
	}
	return "", Refusal(unknown + " Type help for a list.")
}

// UsageError states a problem, and how the verb is used.
func UsageError(name, problem string) error {
	if name == Unwhitelist {
		name = Whitelist
	}
	v, _ := verbNamed(name)
	return Refusal(problem + " Usage: " + v.Usage())
}

// Query is a command that changes nothing, in the form that a button carries.
type Query struct {
	Verb     string          `json:"verb"`
	Question notify.Question `json:"question,omitzero"`
	// Filter is the matchers of incidents, and Period the span of digest.
	Filter string        `json:"filter,omitempty"`
	Period time.Duration `json:"period,omitempty"`
	// Thread is where a shared answer goes, if not where the button is.
	Thread string `json:"thread,omitempty"`
}

// QueryOf is the query that asks q.
func QueryOf(q notify.Question) Query { return Query{Verb: q.Topic, Question: q} }

// ReadOnly reports whether the verb changes nothing.
func (q Query) ReadOnly() bool {
	return IsTopic(q.Verb) || slices.Contains([]string{Incidents, Silences, Whitelist, Digest, Diagnose, Help}, q.Verb)
}

// ErrOldButton refuses a button or a form whose value cannot be read.
const ErrOldButton = Refusal("That button comes from another version of k8sdiag. Type the command instead.")

// DecodeQuery reads the value of a button.
func DecodeQuery(value string) (Query, error) {
	var q Query
	if json.Unmarshal([]byte(value), &q) != nil || !q.ReadOnly() || q.Question.For > longestWatch {
		return Query{}, ErrOldButton
	}
	return q, nil
}

// String is the query much as it was typed.
func (q Query) String() string {
	parts := []string{q.Verb, q.Question.Target, q.Filter}
	if q.Question.Selector != "" {
		parts = append(parts, "-l", q.Question.Selector)
	}
	if q.Question.Namespace != "" {
		parts = append(parts, "-n", q.Question.Namespace)
	}
	if q.Question.Cluster != "" {
		parts = append(parts, "cluster="+q.Question.Cluster)
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}
