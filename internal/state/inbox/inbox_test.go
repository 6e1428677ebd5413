package inbox

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"k8sdiag/internal/state/store"
)

// noon is far ahead, since the store expires records by the real clock.
var noon = time.Date(2046, time.March, 5, 12, 0, 0, 0, time.UTC)

func at(minute int) time.Time { return noon.Add(time.Duration(minute) * time.Minute) }

func firing(start int) Alert { return Alert{ID: "a", Start: at(start)} }

func resolved(start, end int) Alert { return Alert{ID: "a", Start: at(start), End: at(end)} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNotificationsInAnyOrder(t *testing.T) {
	for name, c := range map[string]struct {
		sent []Alert
		// now and later are whether it fires after the last one, and an hour on.
		now, later bool
	}{
		"repeated":                      {[]Alert{firing(0), firing(0)}, true, true},
		"resolved":                      {[]Alert{firing(0), resolved(0, 5)}, false, false},
		"resolved with another start":   {[]Alert{firing(1), resolved(0, 5)}, false, false},
		"fires anew":                    {[]Alert{resolved(0, 5), firing(5)}, true, true},
		"fires anew, dated back":        {[]Alert{firing(0), resolved(0, 5), firing(2)}, true, true},
		"a pair's late copy":            {[]Alert{firing(0), firing(1), resolved(0, 5), firing(1)}, false, true},
		"a late end of the time before": {[]Alert{firing(0), firing(6), firing(0), resolved(0, 5)}, true, true},
		"a late copy and its end":       {[]Alert{resolved(0, 5), firing(1), resolved(1, 5)}, false, false},
		"ended by mistake":              {[]Alert{resolved(0, 5), firing(0)}, false, true},
	} {
		s, now := store.NewMemory(), at(10)
		clock := func() time.Time { return now }
		for _, a := range c.sent {
			// Each comes to another replica.
			must(t, New(s, clock).Take(t.Context(), []Alert{a}))
		}
		leader := New(s, clock)
		must(t, leader.Refresh(t.Context()))
		a := leader.Alerts()[0]
		if a.Firing(now) != c.now || a.Firing(at(70)) != c.later || a.Resolved(at(70)) == c.later || a.Firing(now.Add(Unheard)) {
			t.Errorf("%s: got %+v", name, a)
		}
	}
}

func TestAFullInboxStillTakesEnds(t *testing.T) {
	in := New(store.NewMemory(), func() time.Time { return noon })
	all := []Alert{firing(0)}
	for i := range MaxOpen - 1 {
		all = append(all, Alert{ID: strconv.Itoa(i), Start: noon})
	}
	must(t, in.Take(t.Context(), all))
	extra := Alert{ID: "extra", Start: noon}
	if err := in.Take(t.Context(), []Alert{extra, resolved(0, 1)}); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v", err)
	}
	must(t, in.Take(t.Context(), []Alert{extra}))
}

func TestWhatTheStoreLosesIsWrittenBackAndWhatEndedIsNot(t *testing.T) {
	s, now := store.NewMemory(), noon
	clock := func() time.Time { return now }
	first, second := New(s, clock), New(s, clock)
	must(t, first.Take(t.Context(), []Alert{firing(0)}))
	must(t, s.Delete(t.Context(), "received", "a"))
	now = at(1)
	must(t, first.Refresh(t.Context()))
	must(t, second.Refresh(t.Context()))
	if len(second.Alerts()) != 1 {
		t.Fatal("the alert is lost")
	}

	// The first is cut off while the alert ends, and until the store has forgotten that.
	must(t, second.Take(t.Context(), []Alert{resolved(0, 1)}))
	must(t, s.Delete(t.Context(), "received", "a"))
	now = at(120)
	must(t, first.Refresh(t.Context()))
	if got := first.Alerts(); len(got) != 0 {
		t.Errorf("got %+v", got)
	}
}
