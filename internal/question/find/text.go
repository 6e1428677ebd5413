package find

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8sdiag/internal/cluster/model"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// MaxText is how many characters explain reads: those of Slack's longest message.
const MaxText = 40_000

var (
	// token takes the letters of names alone, so it finds them in scripts that put no spaces between words.
	token = regexp.MustCompile(`[a-z0-9][a-z0-9./-]*`)
	url   = regexp.MustCompile(`[a-z]+://([a-z0-9.-]+)\S*`)
	// described is the start of kubectl describe. A node has no namespace.
	described   = regexp.MustCompile(`(?:^|[\s` + "`" + `])Name:\s+(\S+)(?:\s+Namespace:\s+(\S+)|\s+(Roles):)?`)
	tableHeader = regexp.MustCompile(`\bNAME\s+[A-Z]{3,}`)
)

// ordinary words are those of a question, in English. They are never the start of a name, or a command mistyped.
var ordinary = strings.Fields(`a about again all an and any anything app are back bad broken but can cant check could crash crashing dead did
	do does doesn doesnt down error errors fail failed failing from get going gone happened happening has have hello hey hi how in is isnt issue it
	just keep keeps look me my no not now of ok okay on our out please problem ready restarting right running seems show slow something
	status still stuck tell thanks that the there this today unhealthy up was wasnt what whats when where which who why with wont work working wrong you`)

// Ordinary reports whether a word is one of those that questions are made of.
func Ordinary(word string) bool {
	return slices.Contains(ordinary, strings.ToLower(strings.Trim(strings.ReplaceAll(word, "'", ""), ",.:;!?？")))
}

// Pasted reports whether a text holds the output of kubectl get or describe.
func Pasted(text string) bool { return described.MatchString(text) || tableHeader.MatchString(text) }

// mention is a word that may be a name.
type mention struct {
	name string
	// qualifiers are joined to it by slashes. Each is its namespace or its kind.
	qualifiers []string
	// before is the word before it, which may be either.
	before string
	// exact is set if no other object may stand in.
	exact bool
}

func (m mention) fits(ref kube.Ref) bool {
	return !slices.ContainsFunc(m.qualifiers, func(q string) bool {
		// A pod stands for its workload, where it is gone or has replicas.
		return q != ref.Namespace && !namesKind(q, ref.Kind) && (m.exact || !namesKind(q, kube.KindPod) || !ownsPods(ref.Kind))
	})
}

// namesKind takes "svc", "rollout" and "clusters.postgresql.cnpg.io".
func namesKind(word string, kind kube.Kind) bool {
	name, _, _ := strings.Cut(word, ".")
	return name != "" && (report.KindNamed(word) == kind || strings.EqualFold(name, string(kind)) || name == model.ResourceOfKind(string(kind)))
}

// text is what a person gave to explain.
type text struct {
	mentions []mention
	// namespace, if set, is the only one to look in.
	namespace string
	// words is set for more than one word, and table for the output of kubectl get.
	words, table bool
}

func readText(target Target) (text, error) {
	t := text{namespace: strings.ToLower(target.Namespace), table: tableHeader.MatchString(target.Text)}
	if ref := target.Object; ref != (kube.Ref{}) {
		return text{mentions: []mention{{name: ref.Name, qualifiers: []string{strings.ToLower(string(ref.Kind))}, exact: true}}, namespace: ref.Namespace}, nil
	}
	if length := utf8.RuneCountInString(target.Text); length > MaxText {
		return t, fmt.Errorf("the text has %d characters, and the limit is %d", length, MaxText)
	}
	typed := strings.NewReplacer("\ufeff", "", "\u200b", "", "／", "/", "’", "'").Replace(target.Text)
	if names := describedIn(typed); len(names) > 0 {
		typed, t.table = strings.Join(names, " "), false
	}
	before := ""
	for _, word := range token.FindAllString(url.ReplaceAllString(strings.ToLower(typed), "$1"), -1) {
		parts := strings.FieldsFunc(strings.TrimRight(word, ".-"), func(r rune) bool { return r == '/' })
		last := len(parts) - 1
		t.mentions, before = append(t.mentions, mention{name: parts[last], qualifiers: parts[:last], before: before}), parts[last]
	}
	if t.words = len(t.mentions) > 1; t.words {
		// A kind before a name says what that is, even where an object is called "service".
		for i := len(t.mentions) - 2; i >= 0; i-- {
			if m := t.mentions[i]; len(m.qualifiers) == 0 && (report.KindNamed(m.name) != "" || Ordinary(m.name) && len(m.name) < 3) {
				t.mentions = slices.Delete(t.mentions, i, i+1)
			}
		}
	}
	return t, nil
}

// describedIn lists the objects in the output of kubectl describe. Further down, a "Name:" may also be that of a volume's source.
func describedIn(typed string) (names []string) {
	for i, m := range described.FindAllStringSubmatch(typed, -1) {
		if i == 0 || m[2] != "" || m[3] != "" {
			names = append(names, strings.TrimPrefix(m[2]+"/"+m[1], "/"))
		}
	}
	return names
}

func (t text) inScope(ref kube.Ref) bool {
	return t.namespace == "" || ref.Namespace == "" || ref.Namespace == t.namespace
}

func (t text) has(word string) bool {
	return slices.ContainsFunc(t.mentions, func(m mention) bool { return m.name == word })
}
