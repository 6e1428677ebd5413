package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/schedule"
)

func parse(t *testing.T, spec string) schedule.Schedule {
	t.Helper()
	s, err := schedule.Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func at(t *testing.T, text string) time.Time {
	t.Helper()
	instant, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return instant
}

func TestEachSlotComesOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		spec, from string
		want       []string
	}{
		"UTC without a zone":  {"0 9 * * *", "2026-03-02T17:00:00+08:00", []string{"2026-03-03T09:00:00Z", "2026-03-04T09:00:00Z"}},
		"weekdays":            {"CRON_TZ=Asia/Shanghai 0 9 * * MON-FRI", "2026-03-06T00:00:00Z", []string{"2026-03-06T09:00:00+08:00", "2026-03-09T09:00:00+08:00"}},
		"a name":              {"tz=Asia/Kolkata @Daily", "2026-03-02T12:00:00Z", []string{"2026-03-03T00:00:00+05:30", "2026-03-04T00:00:00+05:30"}},
		"fixed multiples":     {"@every 6h", "2026-03-02T07:13:00Z", []string{"2026-03-02T12:00:00Z", "2026-03-02T18:00:00Z"}},
		"the skipped hour":    {"CRON_TZ=Europe/Berlin 30 2 * * *", "2026-03-28T12:00:00Z", []string{"2026-03-29T03:00:00+02:00", "2026-03-30T02:30:00+02:00"}},
		"the repeated hour":   {"CRON_TZ=Europe/Berlin 30 2 * * *", "2026-10-24T12:00:00Z", []string{"2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"}},
		"once in a leap year": {"0 0 29 2 *", "2026-03-02T12:00:00Z", []string{"2028-02-29T00:00:00Z", "2032-02-29T00:00:00Z"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := parse(t, tc.spec)
			first := s.Next(at(t, tc.from))
			second := s.Next(first)
			if diff := cmp.Diff(tc.want, []string{first.Format(time.RFC3339), second.Format(time.RFC3339)}); diff != "" {
				t.Error(diff)
			}
			if previous := s.Previous(second); !previous.Equal(first) {
				t.Errorf("before %s comes %s, want %s", second, previous, first)
			}
		})
	}
}

func TestLatestLeavesOutItsStartAndIncludesItsEnd(t *testing.T) {
	s, nine := parse(t, "0 9 * * *"), at(t, "2026-03-02T09:00:00Z")
	for name, tc := range map[string]struct{ after, now, want time.Time }{
		"at the slot":            {nine.Add(-time.Second), nine, nine},
		"just before it":         {nine.Add(-time.Hour), nine.Add(-time.Second), time.Time{}},
		"since the slot":         {nine, nine.Add(time.Hour), time.Time{}},
		"the newest of the week": {nine.AddDate(0, 0, -7), nine.Add(time.Hour), nine},
	} {
		if got, ok := s.Latest(tc.after, tc.now); !got.Equal(tc.want) || ok == tc.want.IsZero() {
			t.Errorf("%s: got %s, %v; want %s", name, got, ok, tc.want)
		}
	}
}

func TestTheZeroScheduleHasNoSlots(t *testing.T) {
	var s schedule.Schedule
	now := at(t, "2026-03-02T09:00:00Z")
	if !s.Next(now).IsZero() || !s.Previous(now).IsZero() || s.Location() != time.UTC {
		t.Errorf("next %s, previous %s, in %s", s.Next(now), s.Previous(now), s.Location())
	}
}

func TestAScheduleKeepsItsTextAndZone(t *testing.T) {
	s := parse(t, " CRON_TZ=Asia/Shanghai  0 9 * * * ")
	if s.String() != "CRON_TZ=Asia/Shanghai 0 9 * * *" || s.Location().String() != "Asia/Shanghai" {
		t.Errorf("%q in %s", s, s.Location())
	}
}

func TestMistakesAreExplained(t *testing.T) {
	for spec, want := range map[string]string{
		"":                            "gives no times",
		"CRON_TZ=UTC":                 "gives no times",
		"0 0 9 * * *":                 "it has 6 fields and needs five",
		"0 9 * * 7":                   "weekdays run from 0 (Sunday) to 6",
		"0 25 * * *":                  "above maximum (23)",
		"0 0 30 2 *":                  "never comes",
		"0 9 * * * CRON_TZ=UTC":       "the time zone must come first",
		"CRON_TZ=Mars/Base 0 9 * * *": `unknown time zone "Mars/Base"`,
		"CRON_TZ= 0 9 * * *":          "unknown time zone",
		"ZONE=UTC 0 9 * * *":          `unknown prefix "ZONE"`,
		"@every 1s":                   "the shortest interval is 5s",
		"@every day":                  "is not a duration",
		strings.Repeat("0", 501):      "longer than 500 bytes",
	} {
		if _, err := schedule.Parse(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", spec, err, want)
		}
	}
}
