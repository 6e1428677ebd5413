// Package duration reads lengths of time as people type them.
package duration

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// Longest keeps sums of times far from overflowing.
	Longest = 3650 * day
)

var units = map[string]time.Duration{
	"ms": time.Millisecond,
	"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
	"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
}

var term = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-zA-Z]+) ?`)

// Parse reads "90s", "1h30m", "2d", "1w" or "2 hours". The result is never negative.
func Parse(text string) (time.Duration, error) {
	rest := strings.TrimSpace(text)
	if rest == "0" {
		return 0, nil
	}
	if rest != "" && strings.Trim(rest, "0123456789") == "" {
		return 0, fmt.Errorf("duration %.40q needs a unit, such as %.40ss or %.40sm", text, rest, rest)
	}
	var total float64
	for first := true; first || rest != ""; first = false {
		m := term.FindStringSubmatch(rest)
		if m == nil || units[strings.ToLower(m[2])] == 0 {
			return 0, fmt.Errorf("%.40q is not a duration such as 30s, 5m, 1h30m, 2d or 1w", text)
		}
		if m[2] == "M" {
			return 0, fmt.Errorf("duration %.40q could mean minutes or months: write m for minutes, or d for days", text)
		}
		n, _ := strconv.ParseFloat(m[1], 64) // too large a number becomes infinite, and is refused below
		total += n * float64(units[strings.ToLower(m[2])])
		rest = rest[len(m[0]):]
	}
	if total > float64(Longest) {
		return 0, fmt.Errorf("duration %.40q is longer than ten years", text)
	}
	return time.Duration(total + 0.5), nil
}
