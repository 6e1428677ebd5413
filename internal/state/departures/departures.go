// Package departures remembers why pods left, so that `evicted` can answer after the
// events have expired or the bot has restarted.
//
// Records are spread by pod name over a fixed number of slots, which bounds the
// store without any sweep, and makes a lookup one read.
package departures

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/report"
	"k8sdiag/internal/state/store"
)

const (
	// The name of the bucket is part of the stored format.
	bucket         = "exits"
	slots, perSlot = 512, 8
	maxUnsaved     = 2000
	savesPerCall   = 50
	// An ordinary deletion is kept only long enough to say that it was no eviction.
	evictionTTL, ordinaryTTL = 7 * 24 * time.Hour, 6 * time.Hour
)

// Record is the answer that was worked out when a pod left. Its JSON form is stored.
type Record struct {
	At       time.Time       `json:"at"`
	Eviction bool            `json:"eviction,omitempty"`
	Report   diagnose.Report `json:"report"`
	// Confined names nothing from other namespaces. It is made only while some channel is confined.
	Confined *diagnose.Report `json:"confined,omitempty"`
}

func (r Record) expired(now time.Time) bool {
	return now.Sub(r.At) > evictionTTL || !r.Eviction && now.Sub(r.At) > ordinaryTTL
}

// Log is safe for concurrent use, with one goroutine calling Save.
type Log struct {
	table   *store.Table[[]Record]
	now     func() time.Time
	mu      sync.Mutex
	unsaved []Record
}

// New returns the log kept in s.
func New(s store.Store, now func() time.Time) *Log {
	return &Log{table: store.NewTable[[]Record](s, bucket), now: now}
}

func slotOf(pod string) string { return strconv.Itoa(int(crc32.ChecksumIEEE([]byte(pod)) % slots)) }

// Add queues a record, and reports false if there is no room. Half of the room is for evictions alone.
func (l *Log) Add(r Record) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unsaved) >= maxUnsaved || !r.Eviction && len(l.unsaved) >= maxUnsaved/2 {
		return false
	}
	l.unsaved = append(l.unsaved, r)
	return true
}

// Save writes some of the queued records.
func (l *Log) Save(ctx context.Context) error {
	l.mu.Lock()
	batch := slices.Clone(l.unsaved[:min(len(l.unsaved), savesPerCall)])
	l.mu.Unlock()
	for _, r := range batch {
		now := l.now()
		err := l.table.Update(ctx, slotOf(r.Report.Subject.Name), now.Add(evictionTTL), func(slot *[]Record, _ bool) error {
			*slot = put(*slot, r, now)
			return nil
		})
		if err != nil {
			return err
		}
		l.mu.Lock()
		l.unsaved = slices.Delete(l.unsaved, 0, 1)
		l.mu.Unlock()
	}
	return nil
}

// put makes room at the cost of the oldest ordinary deletion or, if there is none, the oldest eviction.
func put(slot []Record, r Record, now time.Time) []Record {
	slot = slices.DeleteFunc(slot, func(old Record) bool { return old.expired(now) || old.Report.Subject == r.Report.Subject })
	if slot = append(slot, r); len(slot) > perSlot {
		i := max(0, slices.IndexFunc(slot, func(old Record) bool { return !old.Eviction }))
		slot = slices.Delete(slot, i, i+1)
	}
	return slot
}

// Find returns the records of the pods with that name, in any namespace and cluster.
func (l *Log) Find(ctx context.Context, pod string) ([]Record, error) {
	slot, err := l.table.Get(ctx, slotOf(pod))
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	for i := range slot {
		report.Upgrade(&slot[i].Report)
		report.Upgrade(slot[i].Confined)
	}
	return slices.DeleteFunc(slot, func(r Record) bool { return r.Report.Subject.Name != pod || r.expired(l.now()) }), err
}

// Table is where the records are kept.
func (l *Log) Table() store.AnyTable { return l.table }
