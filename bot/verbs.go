package bot

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8sdiag/internal/question"
	"k8sdiag/internal/text/suggest"
)

const (
	verbIncidents   = "incidents"
	verbAck         = "ack"
	verbUnack       = "unack"
	verbSilence     = "silence"
	verbSilences    = "silences"
	verbUnsilence   = "unsilence"
	verbWhitelist   = "whitelist"
	verbUnwhitelist = "unwhitelist"
	verbDigest      = "digest"
	verbDiagnose    = "diagnose"
	verbHelp        = "help"
)

// verb is a command, as help shows it.
type verb struct {
	name, arguments, does string
}

func (v verb) usage() string { return strings.TrimSpace(v.name + " " + v.arguments) }

var verbs = append(questionVerbs(), otherVerbs...)

func questionVerbs() (all []verb) {
	for _, topic := range question.Topics {
		v := verb{topic.Name, topic.Argument, topic.Asks}
		if topic.Name == question.Reconcile {
			v.arguments += " [for=30s] [also=KIND,…]"
		}
		all = append(all, v)
	}
	return all
}

var otherVerbs = []verb{
	{verbIncidents, "[key=value…]", "Lists the open incidents."},
	{verbDiagnose, "[INCIDENT]", "Diagnoses an incident again."},
	{verbAck, "[INCIDENT]", "Says that you are on it."},
	{verbUnack, "[INCIDENT]", "Takes that back."},
	{verbSilence, "DURATION key=value… [reason]", "Mutes incidents, as in: silence 2h namespace=shop upgrading. Also != and, for regular expressions, =~ and !~."},
	{verbSilences, "", "Lists the silences in force."},
	{verbUnsilence, "ID", "Ends a silence."},
	{verbWhitelist, "[remove ID]", "Lists the whitelist entries with their hits, or removes one."},
	{verbDigest, "[PERIOD]", "Sums up the last day, or a period such as 7d."},
	{verbHelp, "[COMMAND]", "Shows this."},
}

var aliases = map[string]string{
	"": verbHelp, "?": verbHelp, "-h": verbHelp, "--help": verbHelp, "-help": verbHelp, "帮助": verbHelp,
	"mute": verbSilence, "unmute": verbUnsilence, "acknowledge": verbAck, "unacknowledge": verbUnack,
	"alerts": verbIncidents, "status": verbIncidents, "again": verbDiagnose, verbUnwhitelist: verbUnwhitelist,
}

func verbNamed(name string) (verb, bool) {
	if i := slices.IndexFunc(verbs, func(v verb) bool { return v.name == name }); i >= 0 {
		return verbs[i], true
	}
	return verb{}, false
}

func isTopic(name string) bool {
	_, ok := question.Named(name)
	return ok
}

// findVerb reads a command's first word, and suggests the one that was meant.
func findVerb(word string) (string, error) {
	name := strings.ToLower(unwrap(word))
	if name != "?" {
		name = strings.TrimRight(name, ":,.?!？：，。")
	}
	if alias, ok := aliases[name]; ok {
		return alias, nil
	}
	if _, ok := verbNamed(name); ok {
		return name, nil
	}
	if slices.Contains([]string{"run", "demo", "audit", "rules", "doctor", "state", "version"}, name) {
		return "", refusal(name + " is a command of the k8sdiag CLI, not of Slack. Type help for the commands here.")
	}
	var names []string
	for _, v := range verbs {
		names = append(names, v.name)
	}
	unknown := fmt.Sprintf("There is no command %q.", clipLine(name, 60))
	if meant, ok := suggest.Closest(clipLine(name, 60), names); ok {
		return "", refusal(unknown + " Did you mean " + meant + "?")
	}
	return "", refusal(unknown + " Type help for a list.")
}

func usageError(name, problem string) error {
	if name == verbUnwhitelist {
		name = verbWhitelist
	}
	v, _ := verbNamed(name)
	return refusal(problem + " Usage: " + v.usage())
}

// query is a command that changes nothing, in the form that a button carries.
type query struct {
	Verb     string   `json:"verb"`
	Question Question `json:"question,omitzero"`
	// Filter is the matchers of incidents, and Period the span of digest.
	Filter string        `json:"filter,omitempty"`
	Period time.Duration `json:"period,omitempty"`
	// Thread is where a shared answer goes, if not where the button is.
	Thread string `json:"thread,omitempty"`
}

func queryOf(q Question) query { return query{Verb: q.Topic, Question: q} }

func (q query) readOnly() bool {
	return isTopic(q.Verb) || slices.Contains([]string{verbIncidents, verbSilences, verbWhitelist, verbDigest, verbDiagnose, verbHelp}, q.Verb)
}

const errOldButton = refusal("That button comes from another version of k8sdiag. Type the command instead.")

func decodeQuery(value string) (query, error) {
	var q query
	if json.Unmarshal([]byte(value), &q) != nil || !q.readOnly() || q.Question.For > longestWatch {
		return query{}, errOldButton
	}
	return q, nil
}

// String is the query much as it was typed.
func (q query) String() string {
	parts := []string{q.Verb, q.Question.Target, q.Filter}
	if q.Question.Namespace != "" {
		parts = append(parts, "-n", q.Question.Namespace)
	}
	if q.Question.Cluster != "" {
		parts = append(parts, "cluster="+q.Question.Cluster)
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}
