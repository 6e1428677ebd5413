package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// collectEvery spaces the sweeps for expired records in memory and in the file.
const collectEvery = time.Minute

// NewMemory returns a store that lasts as long as the process. It starts no goroutine.
func NewMemory() Store {
	return checked{&memory{records: map[string]map[string]Record{}}}
}

type memory struct {
	mu        sync.Mutex
	records   map[string]map[string]Record
	collected time.Time
}

// live returns a record's value, or nil if there is none.
func (m *memory) live(bucket, key string) []byte {
	if r := m.records[bucket][key]; !r.expired(time.Now()) {
		return r.Value
	}
	return nil
}

func (m *memory) get(_ context.Context, bucket, key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value := m.live(bucket, key); value != nil {
		return slices.Clone(value), nil
	}
	return nil, ErrNotFound
}

func (m *memory) list(_ context.Context, bucket string) ([]Record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var records []Record
	now := time.Now()
	for _, r := range m.records[bucket] {
		if !r.expired(now) {
			r.Value = slices.Clone(r.Value)
			records = append(records, r)
		}
	}
	return records, nil
}

func (m *memory) buckets(context.Context) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.records)), nil
}

func (m *memory) apply(_ context.Context, w write) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !w.allows(m.live(w.bucket, w.Key)) {
		return ErrConflict
	}
	m.collect(time.Now())
	if w.remove {
		delete(m.records[w.bucket], w.Key)
		return nil
	}
	if m.records[w.bucket] == nil {
		m.records[w.bucket] = map[string]Record{}
	}
	m.records[w.bucket][w.Key] = Record{w.Key, append([]byte{}, w.Value...), fromMillis(toMillis(w.Expires))}
	return nil
}

func (m *memory) collect(now time.Time) {
	if now.Sub(m.collected) < collectEvery {
		return
	}
	m.collected = now
	for _, bucket := range m.records {
		maps.DeleteFunc(bucket, func(_ string, r Record) bool { return r.expired(now) })
	}
}

func (m *memory) close() error { return nil }
