package departures

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/faultystore"
)

func left(namespace, pod string, evicted bool) Record {
	return Record{At: time.Now(), Eviction: evicted, Report: diagnose.Report{Subject: diagnose.Subject{Kind: "Pod", Namespace: namespace, Name: pod}}}
}

func wantNamespaces(t *testing.T, l *Log, pod string, want ...string) {
	t.Helper()
	if err := l.Save(t.Context()); err != nil {
		t.Fatal(err)
	}
	records, err := l.Find(t.Context(), pod)
	var got []string
	for _, r := range records {
		got = append(got, r.Report.Subject.Namespace)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s left in %q (%v), want %q", pod, got, err, want)
	}
}

func TestEvictionsAreKeptLongerThanDeletions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(store.NewMemory(), time.Now)
		l.Add(left("shop", "web", false))
		l.Add(left("bank", "web", false))
		l.Add(left("shop", "web", true))
		wantNamespaces(t, l, "web", "bank", "shop")
		wantNamespaces(t, l, "cart")
		time.Sleep(6*time.Hour + time.Second)
		wantNamespaces(t, l, "web", "shop")
		time.Sleep(7 * 24 * time.Hour)
		wantNamespaces(t, l, "web")
	})
}

func TestAFullSlotDropsDeletionsFirst(t *testing.T) {
	l := New(store.NewMemory(), time.Now)
	for i := range perSlot + 1 {
		l.Add(left(fmt.Sprint(i), "web", i != 3))
	}
	wantNamespaces(t, l, "web", "0", "1", "2", "4", "5", "6", "7", "8")
	l.Add(left("9", "web", true))
	l.Add(left("deleted", "web", false))
	wantNamespaces(t, l, "web", "1", "2", "4", "5", "6", "7", "8", "9")
}

func TestTheQueueOutlastsAnOutageAndKeepsRoomForEvictions(t *testing.T) {
	s := faultystore.New(store.NewMemory())
	l := New(s, time.Now)
	s.Down.Store(true)
	for _, evicted := range []bool{false, true} {
		taken := 0
		for i := range maxUnsaved {
			if l.Add(left("shop", fmt.Sprint("web-", i), evicted)) {
				taken++
			}
		}
		if taken != maxUnsaved/2 {
			t.Errorf("evicted %t: %d records were queued, want %d", evicted, taken, maxUnsaved/2)
		}
	}
	if err := l.Save(t.Context()); !errors.Is(err, faultystore.ErrDown) {
		t.Errorf("saving: %v", err)
	}
	s.Down.Store(false)
	wantNamespaces(t, l, "web-0", "shop")
}
