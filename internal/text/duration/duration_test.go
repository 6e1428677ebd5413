package duration

import (
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, " 90s ": 90 * time.Second, "250ms": 250 * time.Millisecond, "1h30m": 90 * time.Minute, "1.5H": 90 * time.Minute,
		"2 hours 5 mins": 125 * time.Minute, "2d": 48 * time.Hour, "1w": 168 * time.Hour, "3650d": Longest,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %s, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "is not a duration", "-5m": "is not a duration", "5 parsecs": "is not a duration", "1h30": "is not a duration",
		"15": "such as 15s or 15m", "1M": "minutes or months", "3651d": "ten years", strings.Repeat("9", 400) + "s": "ten years",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.20q) gives %v, want %q", text, err, want)
		}
	}
}
