// Package clip shortens text to a size in JSON, which is how Slack measures a message.
package clip

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"k8sdiag/internal/text/words"
)

// Inert replaces what could reorder or hide the text around it, and keeps line breaks.
func Inert(text string) string {
	lines := strings.Split(strings.ToValidUTF8(text, "\uFFFD"), "\n")
	for i, line := range lines {
		lines[i] = words.Inert(strings.TrimSuffix(line, "\r"))
	}
	return strings.Join(lines, "\n")
}

// Text makes text inert and shortens it to limit bytes of JSON, which is what
// counts towards a message's size and is never less than its characters.
func Text(text string, limit int) string {
	text = strings.TrimRight(Inert(words.Clip(text, limit+1)), " \n")
	if Size(text) <= limit {
		return text
	}
	used := len("…")
	for i, r := range text {
		if used += Size(string(r)); used > limit {
			return text[:i] + "…"
		}
	}
	return text
}

// Middle is Text for what may quote Kubernetes, whose messages end in their cause.
func Middle(text string, limit int) string {
	text = strings.TrimRight(Inert(words.ClipMiddle(text, limit)), " \n")
	for size := Size(text); size > limit; size = Size(text) {
		text = words.ClipMiddle(text, max(1, utf8.RuneCountInString(text)*limit/size))
	}
	return text
}

// Line is Text for text that must stay on one line.
func Line(text string, limit int) string {
	return Text(strings.TrimSpace(words.Inert(words.Clip(text, limit+1))), limit)
}

// Size is the length of text in JSON, without its quotes.
func Size(text string) int {
	encoded, _ := json.Marshal(text) // a string always encodes
	return len(encoded) - len(`""`)
}
