package decisions

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
	"k8sdiag/internal/notify"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/faultystore"
	"k8sdiag/silences"
)

var syncEntry = silences.Entry{Kind: "Node", Writer: "agent", Paths: []string{"metadata.annotations[sync]"}}

// replica is a ledger with a connection of its own to a shared store.
type replica struct {
	*Ledger
	t     *testing.T
	store *faultystore.Store
}

func onTwoReplicas(t *testing.T, test func(t *testing.T, a, b replica)) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		cfg := &config.Config{Whitelist: []silences.Entry{{ID: "config-1", Kind: "Node", Writer: "kubelet"}}}
		open := func() replica {
			s := faultystore.New(shared)
			return replica{New(s, func() *config.Config { return cfg }, time.Now), t, s}
		}
		test(t, open(), open())
	})
}

func (r replica) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func silenceOn(namespace string, length time.Duration) silences.Silence {
	return silences.Silence{Matchers: silences.Matchers{{Key: "namespace", Op: silences.Equal, Value: namespace}}, Start: time.Now(), End: time.Now().Add(length)}
}

func (r replica) silence(namespace string, length time.Duration) (silences.Silence, bool) {
	r.t.Helper()
	s, created, err := r.AddSilence(r.t.Context(), silenceOn(namespace, length))
	r.must(err)
	return s, created
}

// wantSilenced refreshes, and checks the silences in force.
func (r replica) wantSilenced(want string) {
	r.t.Helper()
	r.must(r.Refresh(r.t.Context()))
	var got []string
	for _, s := range r.Silences() {
		got = append(got, s.Matchers[0].Value)
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("silenced: %q, want %q", got, want)
	}
}

func TestSilencesReachEveryReplica(t *testing.T) {
	onTwoReplicas(t, func(t *testing.T, a, b replica) {
		b.wantSilenced("")
		<-b.Changed()
		shop, created := a.silence("shop", 2*time.Hour)
		if again, createdAgain := b.silence("shop", 2*time.Hour); !created || createdAgain || again.ID != shop.ID {
			t.Errorf("the same silence twice gives %s (%t) and %s (%t)", shop.ID, created, again.ID, createdAgain)
		}
		if len(b.Changed()) != 1 {
			t.Error("the engine is not woken")
		}
		a.silence("bank", time.Hour)
		b.wantSilenced("bank shop")
		time.Sleep(time.Hour)
		b.wantSilenced("shop")

		_, err := b.RemoveSilence(t.Context(), strings.ToUpper(shop.ID), "bob")
		b.must(err)
		a.wantSilenced("")
		if s, _ := a.Silence(shop.ID); s.RemovedBy != "bob" || !s.End.Equal(time.Now()) {
			t.Errorf("the removal is recorded as %+v", s)
		}
		if _, err := a.RemoveSilence(t.Context(), shop.ID, "ann"); !errors.Is(err, notify.ErrGone) {
			t.Errorf("a second removal: %v", err)
		}
		if _, err := a.RemoveSilence(t.Context(), "maintenance:patching", "ann"); err == nil || !strings.Contains(err.Error(), "change it in the config") {
			t.Errorf("removing a window: %v", err)
		}
		if next, created := a.silence("shop", time.Hour); !created || next.ID == shop.ID {
			t.Errorf("a new silence overwrote the record of the removed one, %s", next.ID)
		}
	})
}

func TestTheFirstOfTwoInsertsWins(t *testing.T) {
	table, known := store.NewTable[string](store.NewMemory(), "t"), map[string]string{}
	for _, by := range []string{"ann", "bob"} {
		clear(known)
		if stored, created, err := insert(t.Context(), table, known, "id", by, time.Time{}); stored != "ann" || known["id"] != "ann" || created != (by == "ann") || err != nil {
			t.Errorf("%s got %q, created %t, %v", by, stored, created, err)
		}
	}
}

func TestTheWhitelist(t *testing.T) {
	onTwoReplicas(t, func(t *testing.T, a, b replica) {
		entry, created, err := a.AddEntry(t.Context(), syncEntry)
		a.must(err)
		again, createdAgain, err := b.AddEntry(t.Context(), syncEntry)
		b.must(err)
		if got := b.Entries(); !created || createdAgain || again.ID != entry.ID || len(got) != 2 || got[0].ID != "config-1" {
			t.Fatalf("created %t, then %t; entries %+v", created, createdAgain, got)
		}
		if _, err := b.RemoveEntry(t.Context(), "CONFIG-1", "bob"); err == nil || !strings.Contains(err.Error(), "remove it there") {
			t.Errorf("removing the config's entry: %v", err)
		}
		if removed, err := b.RemoveEntry(t.Context(), entry.ID, "bob"); err != nil || removed.RemovedBy != "bob" {
			t.Errorf("removed %+v: %v", removed, err)
		}
		if _, err := a.RemoveEntry(t.Context(), entry.ID, "ann"); !errors.Is(err, notify.ErrGone) || len(a.Entries()) != 1 {
			t.Errorf("a second removal: %v, with entries %+v", err, a.Entries())
		}
	})
}

func TestTheFirstAcknowledgementHoldsUntilTheIncidentReopens(t *testing.T) {
	onTwoReplicas(t, func(t *testing.T, a, b replica) {
		in := &incident.Incident{ID: "i", Opened: time.Now()}
		acknowledge := func(r replica, by, want string) {
			t.Helper()
			time.Sleep(time.Minute)
			r.must(r.Acknowledge(t.Context(), in, by))
			if ack, _ := r.Ack("i"); ack.By != want {
				t.Errorf("after %q acknowledged, %q has it, want %q", by, ack.By, want)
			}
		}
		acknowledge(a, "ann", "ann")
		acknowledge(b, "bob", "ann")
		acknowledge(b, "", "")
		acknowledge(b, "bob", "bob")
		in.Opened = time.Now().Add(time.Second)
		acknowledge(a, "ann", "ann")
	})
}

func TestAFailingStoreRefusesChangesAndKeepsWhatIsKnown(t *testing.T) {
	onTwoReplicas(t, func(t *testing.T, a, _ replica) {
		ctx := t.Context()
		s, _ := a.silence("shop", time.Hour)
		entry, _, err := a.AddEntry(ctx, syncEntry)
		a.must(err)
		a.store.ReadOnly.Store(true)
		for _, down := range []bool{false, true} {
			a.store.Down.Store(down)
			_, _, addSilence := a.AddSilence(ctx, silenceOn("bank", time.Hour))
			_, removeSilence := a.RemoveSilence(ctx, s.ID, "ann")
			_, _, addEntry := a.AddEntry(ctx, silences.Entry{Kind: "Node", Writer: "other"})
			_, removeEntry := a.RemoveEntry(ctx, entry.ID, "ann")
			for i, err := range []error{addSilence, removeSilence, addEntry, removeEntry, a.Acknowledge(ctx, &incident.Incident{ID: "i"}, "ann")} {
				if !errors.Is(err, faultystore.ErrDown) || !strings.HasPrefix(err.Error(), "not saved") {
					t.Errorf("change %d, down %t: %v", i, down, err)
				}
			}
		}
		if err := a.Refresh(ctx); err == nil || len(a.Silences()) != 1 || len(a.Entries()) != 2 {
			t.Errorf("refreshing gives %v, %v and %v", err, a.Silences(), a.Entries())
		}
	})
}

func TestWhatTheStoreLostIsWrittenBack(t *testing.T) {
	onTwoReplicas(t, func(t *testing.T, a, b replica) {
		a.silence("shop", time.Hour)
		bank, _ := a.silence("bank", 2*time.Hour)
		b.wantSilenced("shop bank")
		_, err := a.RemoveSilence(t.Context(), bank.ID, "ann")
		a.must(err)

		// The replica that missed the removal writes first, and must not undo it.
		a.must(faultystore.Wipe(t.Context(), a.store))
		b.wantSilenced("shop bank")
		time.Sleep(rereadEvery)
		a.wantSilenced("shop")
		b.wantSilenced("shop")
	})
}

func TestLimits(t *testing.T) {
	onTwoReplicas(t, func(t *testing.T, a, _ replica) {
		for i := range maxRecords {
			id := fmt.Sprint(i)
			a.must(a.silences.Put(t.Context(), id, silenceOn(id, time.Hour), time.Time{}))
			a.must(a.entries.Put(t.Context(), id, silences.Entry{ID: id, Kind: "Node", Writer: id}, time.Time{}))
		}
		_, _, silenceErr := a.AddSilence(t.Context(), silenceOn("shop", time.Hour))
		_, _, entryErr := a.AddEntry(t.Context(), syncEntry)
		for _, err := range []error{silenceErr, entryErr} {
			if err == nil || !strings.Contains(err.Error(), "which is the limit") {
				t.Errorf("one more than %d: %v", maxRecords, err)
			}
		}
	})
}

func TestAChangedSilenceStaysOneSilence(t *testing.T) {
	onTwoReplicas(t, func(t *testing.T, a, b replica) {
		first, _ := a.silence("shop", time.Hour)
		for _, c := range []struct {
			exact              bool
			length, wantLength time.Duration
			reason, wantReason string
		}{
			{false, 4 * time.Hour, 4 * time.Hour, "", ""},
			{false, time.Hour, 4 * time.Hour, "moving", "moving"},
			{true, time.Hour, time.Hour, "", "moving"},
			{true, time.Hour, time.Hour, "new pool", "new pool"},
		} {
			s := silenceOn("shop", c.length)
			s.Reason = c.reason
			_, _, err := b.putSilence(t.Context(), s, c.exact)
			b.must(err)
			a.wantSilenced("shop")
			if got := a.Silences()[0]; time.Until(got.End) != c.wantLength || got.Reason != c.wantReason {
				t.Errorf("%+v gives %+v", c, got)
			}
		}
		_, err := a.RemoveSilence(t.Context(), first.ID, "ann")
		a.must(err)
		b.wantSilenced("")
	})
}
