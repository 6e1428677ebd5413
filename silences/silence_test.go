package silences_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/schedule"
	"k8sdiag/silences"
)

var (
	noon   = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	inShop = silences.Matchers{{Key: "namespace", Op: silences.Equal, Value: "shop"}}
)

func TestASilenceNeedsAnAuthorAndAnEnd(t *testing.T) {
	for want, tc := range map[string]struct {
		author, reason string
		length         time.Duration
	}{
		"needs an author":      {"", "", time.Hour},
		"longer than 0s":       {"U1", "", 0},
		"366 days at most":     {"U1", "", silences.MaxLength + 1},
		"the reason is longer": {"U1", strings.Repeat("x", 3001), time.Hour},
	} {
		if _, err := silences.New(inShop, tc.author, tc.reason, noon, tc.length); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARemovedSilenceMutesNothingOnAClockThatIsBehind(t *testing.T) {
	s := silences.Silence{Matchers: inShop, Start: noon, End: noon.Add(time.Hour), RemovedBy: "U2"}
	if s.Mutes(labels, noon.Add(time.Minute)) {
		t.Error("it still mutes")
	}
}

func TestAWindowIsASilenceWhileItIsOpen(t *testing.T) {
	daily, err := schedule.Parse("0 12 * * *")
	if err != nil {
		t.Fatal(err)
	}
	w := silences.Window{Name: "patching", Schedule: daily, Duration: 2 * time.Hour, Match: inShop, Reason: "reboots"}
	open := silences.Silence{ID: "maintenance:patching", Matchers: inShop, Author: "config", Reason: "reboots", Start: noon, End: noon.Add(2 * time.Hour)}
	for since, want := range map[time.Duration]silences.Silence{-time.Second: {}, 0: open, 2*time.Hour - time.Second: open, 2 * time.Hour: {}} {
		got, ok := w.At(noon.Add(since))
		if diff := cmp.Diff(want, got); diff != "" || ok != (want.ID != "") {
			t.Errorf("%s after it opens: open is %v\n%s", since, ok, diff)
		}
	}
	if _, ok := (silences.Window{Duration: time.Hour}).At(noon); ok {
		t.Error("a window without a schedule is open")
	}
}
