package rules

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	noon       = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	threeInTen = &Rule{ID: "r", Count: 3, Window: 10 * time.Minute}
)

func TestACountIsReachedWithinItsWindow(t *testing.T) {
	for name, tc := range map[string]struct {
		minutes []time.Duration
		want    []bool
	}{
		"at the window's edge": {[]time.Duration{0, 5, 10}, []bool{false, false, true}},
		"the window slides":    {[]time.Duration{0, 5, 11, 12, 30}, []bool{false, false, false, true, false}},
		"one comes late":       {[]time.Duration{20, 25, 18}, []bool{false, false, true}},
		"one comes too late":   {[]time.Duration{20, 25, 1}, []bool{false, false, false}},
	} {
		var c Counter
		var got []bool
		for _, minute := range tc.minutes {
			got = append(got, c.Add(threeInTen, "n1", noon.Add(minute*time.Minute)))
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestCountsAreKeptByRuleIDAndKey(t *testing.T) {
	var c Counter
	c.Add(threeInTen, "n1", noon)
	c.Add(threeInTen, "n1", noon)
	reloaded, other := *threeInTen, *threeInTen
	other.ID = "other"
	got := []bool{c.Add(threeInTen, "n2", noon), c.Add(&other, "n1", noon), c.Add(&reloaded, "n1", noon), c.Add(&Rule{ID: "once"}, "n1", noon)}
	if diff := cmp.Diff([]bool{false, false, true, true}, got); diff != "" {
		t.Errorf("another key, another rule, the rule reloaded, a rule without a count: %s", diff)
	}
}

func TestOnlyIdleKeysExpire(t *testing.T) {
	var c Counter
	c.Add(threeInTen, "idle", noon)
	c.Add(threeInTen, "busy", noon.Add(time.Minute))
	c.Expire(noon.Add(11 * time.Minute))
	if len(c.series) != 1 || c.series[seriesKey{"r", "busy"}] == nil {
		t.Errorf("left %v", c.series)
	}
}
