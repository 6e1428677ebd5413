package logcause

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	secretKey = `(?:(?:password|passwd|passphrase|secret|token|credential)s?(?:[_.-]\w+|hash|value|string)*|pass|pwd|pw|key|auth|sig|signature|session(?:_?id)?|salt|密码)`
	// A quote that is never closed takes the rest.
	quoted = `\\".*?(?:\\"|$)|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?`
)

// secretForms find credentials. Whichever group matches is the secret.
var secretForms = []func() *regexp.Regexp{
	lazy(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|$)`),
	// A password may hold @ and /, so these go on to the last @.
	lazy(`://(\S+)@`),
	lazy(`(?:^|[\s"'=(])[\w.%-]+:([^\s/]\S*|/[^\s/]\S*)@[\w(\[/]`),
	// A client that cuts a URL at its first @ takes the rest of the password for a part of the host.
	lazy(`(?i)\b(?:host(?: ?name)?|ENOTFOUND|EAI_AGAIN|lookup|UnknownHostException|server (?:on|at)|connecting to)[:=]? ?{q?}(\S+)@`),
	// A shell that reads a file of variables repeats what it takes for a command.
	lazy(`\.env(?:\.\w+)?: (?:line )?\d+: (.+): (?:command )?not found`),
	// Go's parser of URLs repeats the start of a password that it takes for a port.
	lazy(`invalid port "(:[^"]*)"|://[\w.-]+:(\d*[^\d\s/"',;:)\]\\.][^\s@]*)(?:\s|$)`),
	lazy(`(?i)` + secretKey + `\\*["']?\]?\s*(?:=>|:=|[:=：])\s*(` + quoted + `|\[[^\]]*\]|\{[^}]*\}|\S+)`),
	lazy(`(?i);\s*(?:password|pwd)=(?:([^;]+);|([^;'"\n]+))`),
	// Lists of arguments and of variables keep a name and its value apart.
	lazy(`(?i)` + secretKey + `{q},\s*{q?}value{q?}:\s*(` + quoted + `)|{q}--?[\w-]*(?:password|secret|token|key){q},\s*(` + quoted + `)`),
	lazy(`(?i){q}auth{q},\s+(?:with )?args[\w ]*:\s*(\[[^\]]*\]|.+)|\b(?:requirepass|masterauth|sshpass -p|(?:key|token|password) provided:) ?(` + quoted + `|\S+)`),
	lazy(`(?i)(?:\s--?[\w-]*(?:password|secret|token|key)|\bidentified by|\b(?:with|using) (?:password|token|secret|(?:api )?key)|\b(?:password|secret|token) (?:is|was))\s+(` + quoted + `|\S+)`),
	lazy(`(?i)\b(?:password|secret|token|api key) (` + quoted + `|\S*\d\S*)|<(?:password|secret|token)>([^<]*)`),
	lazy(`\bmysql\w* .*?-p(\S+)|\bredis-cli .*?-a (\S+)|\s(?:-u|--user) \S+?:(\S+)`),
	lazy(`(?i)\b(?:authorization|cookie)\\*["']?\s*(?:=>|[:=])\s*(` + quoted + `|.+)`),
	lazy(`\b(?:[Bb]earer|Basic) +([\w.~+/=-]{6,})`),
	lazy(`(eyJ[\w-]{6,}\.[\w-]{6,}(?:\.[\w-]*)?)`),
	lazy(`\b((?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|[sr]k_(?:live|test)_|sk-|AIza|hv[sb]\.|npm_|SG\.|ya29\.)[\w.-]{12,})`),
	lazy(`hooks\.slack\.com/\w+/([\w/]+)|/bot\d+:([\w-]+)`),
}

var (
	// prose follows the name of a secret that is absent, and is not its value.
	prose    = lazy(`(?i)^(?:parameter (?:null or )?not set|unbound variable|no such file|permission denied|read-only file|(?:is )?(?:not set|required|missing|empty)(?:$|[ .,])|(?:YES|NO)\))`)
	longWord = lazy(`[A-Za-z0-9+/_-]{20,}=*`)
)

// span is a range of bytes.
type span struct{ start, end int }

func (s span) overlaps(other span) bool { return s.start < other.end && other.start < s.end }

// Mask replaces what looks like a credential with ***. It cannot know a password that stands alone among ordinary words.
func Mask(text string) string {
	var masked strings.Builder
	done := 0
	for i, s := range secrets(text) {
		if i == 0 || s.start > done {
			masked.WriteString(text[done:s.start] + "***")
		}
		done = max(done, s.end)
	}
	return masked.String() + text[done:]
}

// secrets returns the spans to hide, by their start. They may overlap.
func secrets(text string) (found []span) {
	for _, form := range secretForms {
		for _, at := range form().FindAllStringSubmatchIndex(text, -1) {
			for i := 2; i < len(at); i += 2 {
				if at[i] < at[i+1] && !prose().MatchString(text[at[i]:]) {
					found = append(found, span{at[i], at[i+1]})
				}
			}
		}
	}
	for _, at := range longWord().FindAllStringIndex(text, -1) {
		if looksRandom(text[at[0]:at[1]]) {
			found = append(found, span{at[0], at[1]})
		}
	}
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })
	return found
}

// looksRandom tells a key from a name or a path: it has a long stretch that keeps switching between digits, capitals and small letters.
func looksRandom(word string) bool {
	separators := "/_-"
	if word != strings.ToLower(word) && switches(word)*4 >= len(word) {
		// In base64 they are letters like any other.
		separators = ""
	}
	return slices.ContainsFunc(strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(separators, r) }), func(part string) bool {
		return len(part) >= 20 && switches(part)*5 >= len(part)
	})
}

func switches(word string) (n int) {
	for i := 1; i < len(word); i++ {
		a, b := rune(word[i-1]), rune(word[i])
		if unicode.IsDigit(a) && unicode.IsLetter(b) || unicode.IsLetter(a) && unicode.IsDigit(b) || unicode.IsLower(a) && unicode.IsUpper(b) {
			n++
		}
	}
	return n
}
