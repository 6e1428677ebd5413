package silences

import (
	"slices"
	"testing"
	"time"
)

// opensAt is a schedule with a single start.
type opensAt time.Time

func (o opensAt) Latest(after, now time.Time) (time.Time, bool) {
	start := time.Time(o)
	return start, start.After(after) && !start.After(now)
}

func TestASetOfSilences(t *testing.T) {
	now := time.Date(2046, time.March, 5, 6, 0, 0, 0, time.UTC)
	inShop, onNode := Matchers{{"namespace", Equal, "shop"}}, Matchers{{"node", Equal, "n1"}}
	lasting := func(id string, m Matchers, length time.Duration) Silence {
		return Silence{ID: id, Matchers: m, Start: now, End: now.Add(length)}
	}
	removed := lasting("removed", inShop, 24*time.Hour)
	removed.RemovedBy = "ann"
	set := InForce(map[string]Silence{
		"long": lasting("long", inShop, 8*time.Hour), "short": lasting("short", inShop, time.Hour),
		"over": lasting("over", onNode, 0), "removed": removed,
	}, []Window{
		{Name: "open", Schedule: opensAt(now.Add(-time.Hour)), Duration: 3 * time.Hour, Match: onNode},
		{Name: "closed", Schedule: opensAt(now.Add(-time.Hour)), Duration: time.Hour, Match: onNode},
	}, now)

	var ids []string
	for _, s := range set {
		ids = append(ids, s.ID)
		if s.IsWindow() != (s.Author == "config") {
			t.Errorf("IsWindow of %s is %t", s.ID, s.IsWindow())
		}
	}
	if want := []string{"short", "maintenance:open", "long"}; !slices.Equal(ids, want) {
		t.Fatalf("in force: %q, want %q", ids, want)
	}

	shop, node, bank := Labels{"namespace": "shop"}, Labels{"node": "n1"}, Labels{"namespace": "bank"}
	for _, c := range []struct {
		labelSets []Labels
		want      string
	}{{[]Labels{shop}, "long"}, {[]Labels{shop, node}, "maintenance:open"}, {[]Labels{shop, bank}, ""}, {nil, ""}} {
		got := ""
		if s := set.Muting(now, c.labelSets...); s != nil {
			got = s.ID
		}
		if got != c.want {
			t.Errorf("%v are muted by %q, want %q", c.labelSets, got, c.want)
		}
	}

	for length, want := range map[time.Duration]string{time.Hour + 5*time.Minute: "short", 2 * time.Hour: "long", 8*time.Hour + 11*time.Minute: ""} {
		if got, _ := set.Duplicate(lasting("", inShop, length)); got.ID != want {
			t.Errorf("a silence of %s duplicates %q, want %q", length, got.ID, want)
		}
	}
}

func TestMatchersWithinNamespaces(t *testing.T) {
	for matcher, want := range map[Matcher]bool{
		{"namespace", Equal, "Shop"}: true, {"namespace", Equal, "bank"}: false, {"namespace", Equal, ""}: false,
		{"namespace", NotEqual, "shop"}: false, {"namespace", Regexp, "shop"}: false, {"workload", Equal, "shop"}: false,
	} {
		ms := Matchers{matcher}
		if got := ms.Within(func(namespace string) bool { return namespace == "shop" || namespace == "" }); got != want || !ms.Within(nil) {
			t.Errorf("%s: within shop is %t, want %t; within everything is %t", matcher, got, want, ms.Within(nil))
		}
	}
}
