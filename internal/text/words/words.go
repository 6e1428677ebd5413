// Package words writes numbers, durations and lists the way all messages do.
package words

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// Duration gives the two largest units of d: "45s", "5m30s", "2h5m", "3d4h".
// From ten minutes on it drops the seconds.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	pair := func(big time.Duration, bigUnit string, small time.Duration, smallUnit string) string {
		if d%big < small {
			return fmt.Sprintf("%d%s", d/big, bigUnit)
		}
		return fmt.Sprintf("%d%s%d%s", d/big, bigUnit, d%big/small, smallUnit)
	}
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < 10*time.Minute:
		return pair(time.Minute, "m", time.Second, "s")
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < day:
		return pair(time.Hour, "h", time.Minute, "m")
	}
	return pair(day, "d", time.Hour, "h")
}

// Count gives "1 pod" or "3 pods", for nouns whose plural adds an s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List gives "a, b and c", or "a, b and 5 more" past limit names.
func List(names []string, limit int) string {
	switch n := len(names); {
	case n > limit:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), n-limit)
	case n > 1:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
	return strings.Join(names, "")
}

// Clip shortens text to at most limit characters, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// ClipMiddle is Clip that keeps the start and more of the end, where runtimes and controllers put the cause.
func ClipMiddle(text string, limit int) string {
	runes := []rune(text)
	if len(runes) <= limit {
		return text
	}
	start := limit / 3
	return string(runes[:start]) + "…" + string(runes[len(runes)-(limit-start-1):])
}

// Inert makes text one line that cannot steer a terminal or reorder what is around it.
func Inert(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\r' || r == '\t':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

var login = regexp.MustCompile(`://[^\s/?#]*@`)

// WithoutLogin takes the user and the password out of each URL in a text.
func WithoutLogin(text string) string { return login.ReplaceAllLiteralString(text, "://") }
