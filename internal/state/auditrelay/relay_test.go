package auditrelay

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8sdiag/internal/state/store"
	"k8sdiag/internal/testenv/faultystore"
	"k8sdiag/kube"
)

type replica struct {
	*Relay
	store    *faultystore.Store
	received []string
	dropped  int
}

func newReplica(shared store.Store) *replica {
	r := &replica{store: faultystore.New(shared)}
	r.Relay = New(r.store, func(cluster string, events []kube.AuditEvent) {
		for _, e := range events {
			r.received = append(r.received, cluster+"/"+e.ID)
		}
	}, func() { r.dropped++ })
	return r
}

// exchange checks what one exchange brings.
func (r *replica) exchange(t *testing.T, want ...string) {
	t.Helper()
	r.received = nil
	if err := r.Exchange(t.Context()); err != nil || !slices.Equal(r.received, want) {
		t.Errorf("received %q (%v), want %q", r.received, err, want)
	}
}

func TestOtherReplicasGetEachEventOnceAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		a, b := newReplica(shared), newReplica(shared)
		a.Send("prod", []kube.AuditEvent{{ID: "1"}, {ID: "2"}})
		a.exchange(t)
		a.Send("test", []kube.AuditEvent{{ID: "3"}})
		a.exchange(t)
		b.exchange(t, "prod/1", "prod/2", "test/3")
		b.exchange(t)
		time.Sleep(ttl)
		newReplica(shared).exchange(t)
	})
}

func TestEventsWaitForTheStoreUpToALimit(t *testing.T) {
	shared := store.NewMemory()
	a, b := newReplica(shared), newReplica(shared)
	a.store.Down.Store(true)
	large := strings.Repeat("x", maxBytes/2)
	for _, events := range [][]kube.AuditEvent{nil, {{ID: "1", Request: large}}, {{ID: "2", Request: large}, {ID: "3"}}} {
		a.Send("prod", events)
		if err := a.Exchange(t.Context()); !errors.Is(err, faultystore.ErrDown) {
			t.Errorf("exchanging: %v", err)
		}
	}
	a.store.Down.Store(false)
	a.exchange(t)
	b.exchange(t, "prod/1", "prod/3")
	if a.dropped != 1 {
		t.Errorf("%d events count as dropped, want 1", a.dropped)
	}
}
