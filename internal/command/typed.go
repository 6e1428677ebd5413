package command

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	// slackToken is a link, a user, a channel or a group, with the label that Slack may add.
	slackToken  = regexp.MustCompile(`<([@#!][^<>|\s]+|[a-zA-Z][a-zA-Z0-9+.-]*:[^<>|\s]+)(?:\|([^<>]*))?>`)
	unescape    = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
	straightens = strings.NewReplacer(
		"“", `"`, "”", `"`, "„", `"`, "«", `"`, "»", `"`, "＂", `"`, "‘", "'", "’", "'", "‚", "'",
		"—", "--", "–", "-", "‐", "-", "‑", "-", "−", "-", "－", "-",
		"＝", "=", "！=", "!=", "！＝", "!=", "！~", "!~", "！～", "!~", "～", "~", "／", "/", "`", "",
	)
)

// asTyped undoes what Slack and keyboards do to text on its way to us.
func asTyped(text string) string {
	text = slackToken.ReplaceAllStringFunc(text, func(token string) string {
		parts := slackToken.FindStringSubmatch(token)
		target, label := parts[1], parts[2]
		switch {
		case label == "":
			return strings.TrimPrefix(target, "mailto:")
		case target[0] == '@' || target[0] == '#':
			return target[:1] + label
		}
		return label
	})
	return Straighten(unescape.Replace(text))
}

// Straighten is for text that has no markup, such as a form's.
func Straighten(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case r >= '０' && r <= '９':
			return r - '０' + '0'
		case unicode.IsControl(r) || unicode.Is(unicode.Cf, r):
			return -1
		}
		return r
	}, straightens.Replace(text))
}

// SplitWords splits at spaces outside quotes, and keeps the quotes. A quote
// counts only where a value may begin and if it is closed, so "don't" is a word.
func SplitWords(text string) []string {
	var all []string
	for text = strings.TrimLeft(text, " "); text != ""; text = strings.TrimLeft(text, " ") {
		end := 0
		for ; end < len(text) && text[end] != ' '; end++ {
			if quote := text[end]; (quote == '"' || quote == '\'') && (end == 0 || text[end-1] == '=' || text[end-1] == '~') {
				end += strings.IndexByte(text[end+1:], quote) + 1
			}
		}
		all, text = append(all, text[:end]), text[end:]
	}
	return all
}

// unwrap removes the quotes, or the bold or italics of pasted text, around a word.
func unwrap(word string) string {
	for len(word) >= 2 && word[0] == word[len(word)-1] && strings.IndexByte(`"'*_`, word[0]) >= 0 {
		word = word[1 : len(word)-1]
	}
	return word
}
