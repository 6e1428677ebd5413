// Package auditrelay passes audit events between replicas, through the store.
// The API server sends each batch to one replica, and any of them may lead or be asked.
package auditrelay

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8sdiag/internal/state/store"
	"k8sdiag/kube"
)

// Bucket belongs to running processes, and has no place in a backup.
const Bucket = "audit"

const (
	// Every is how often to call Exchange.
	Every = time.Second
	ttl   = 10 * time.Second
	// maxBytes bounds what one replica passes on in one exchange, and so what the store holds.
	maxBytes = 2 << 20
)

// batch holds events by cluster.
type batch map[string][]kube.AuditEvent

// Relay is safe for concurrent use, with one goroutine calling Exchange.
type Relay struct {
	table   *store.Table[batch]
	id      string
	receive func(cluster string, events []kube.AuditEvent)
	dropped func()
	sent    int
	seen    map[string]bool

	mu      sync.Mutex
	pending batch
	bytes   int
}

// New returns a relay that gives other replicas' events to receive, and calls dropped for each of its own that it cannot pass on.
func New(s store.Store, receive func(cluster string, events []kube.AuditEvent), dropped func()) *Relay {
	return &Relay{table: store.NewTable[batch](s, Bucket), id: rand.Text(), receive: receive, dropped: dropped, pending: batch{}}
}

// Send queues events for the other replicas.
func (r *Relay) Send(cluster string, events []kube.AuditEvent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range events {
		const fixedFields = 600
		size := len(e.Request) + len(e.Response.JSON) + fixedFields
		if r.bytes+size > maxBytes {
			r.dropped()
			continue
		}
		r.pending[cluster], r.bytes = append(r.pending[cluster], e), r.bytes+size
	}
}

// Exchange publishes what was queued, and takes in what the others have published.
func (r *Relay) Exchange(ctx context.Context) error {
	r.mu.Lock()
	outgoing := r.pending
	r.pending, r.bytes = batch{}, 0
	r.mu.Unlock()
	if len(outgoing) > 0 {
		r.sent++
		if err := r.table.Put(ctx, fmt.Sprintf("%s/%012d", r.id, r.sent), outgoing, time.Now().Add(ttl)); err != nil {
			for cluster, events := range outgoing {
				r.Send(cluster, events)
			}
			return err
		}
	}
	all, err := r.table.List(ctx)
	if all == nil {
		return err
	}
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if seen[key] = true; !r.seen[key] && !strings.HasPrefix(key, r.id) {
			for cluster, events := range all[key] {
				r.receive(cluster, events)
			}
		}
	}
	r.seen = seen
	return err
}
