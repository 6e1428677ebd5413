// Package cow has a map and a sorted list that are copied by assignment, and
// share their memory until they are written.
//
// Every write names a Generation. It changes in place the parts that the same
// generation made, and copies any other part first. So once both holders of an
// assigned value have moved to new generations, neither sees the other's writes.
// Reads need no generation, and any number of goroutines may read what none writes.
package cow

import (
	"hash/maphash"
	"iter"
	"maps"
	"sync/atomic"
)

// Generation identifies one writer between two copies.
type Generation uint64

var generations atomic.Uint64

// NewGeneration returns a generation that owns nothing yet.
func NewGeneration() Generation { return Generation(generations.Add(1)) }

const shardCount = 256

var seed = maphash.MakeSeed()

// Map is a hash map in shards, of which a write copies at most one. The zero Map is empty.
type Map[K comparable, V any] struct {
	owner  Generation
	shards *[shardCount]shard[K, V]
	length int
}

type shard[K comparable, V any] struct {
	owner   Generation
	entries map[K]V
}

func shardOf[K comparable](key K) uint64 { return maphash.Comparable(seed, key) % shardCount }

// Len is the number of keys.
func (m *Map[K, V]) Len() int { return m.length }

// Lookup returns a key's value, and whether it has one.
func (m *Map[K, V]) Lookup(key K) (value V, found bool) {
	if m.length > 0 {
		value, found = m.shards[shardOf(key)].entries[key]
	}
	return value, found
}

// Get returns a key's value, or the zero value.
func (m *Map[K, V]) Get(key K) V {
	value, _ := m.Lookup(key)
	return value
}

// All walks the entries in no particular order.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for i := 0; m.length > 0 && i < shardCount; i++ {
			for key, value := range m.shards[i].entries {
				if !yield(key, value) {
					return
				}
			}
		}
	}
}

// Keys lists the keys in no particular order.
func (m *Map[K, V]) Keys() []K {
	keys := make([]K, 0, m.length)
	for key := range m.All() {
		keys = append(keys, key)
	}
	return keys
}

// Set adds or replaces a key's value.
func (m *Map[K, V]) Set(g Generation, key K, value V) {
	entries := m.writable(g, key)
	m.length -= len(entries)
	entries[key] = value
	m.length += len(entries)
}

// Delete reports whether the key was there.
func (m *Map[K, V]) Delete(g Generation, key K) bool {
	_, found := m.Lookup(key)
	if found {
		delete(m.writable(g, key), key)
		m.length--
	}
	return found
}

func (m *Map[K, V]) writable(g Generation, key K) map[K]V {
	if m.shards == nil {
		m.owner, m.shards = g, new([shardCount]shard[K, V])
	} else if m.owner != g {
		m.owner, m.shards = g, new(*m.shards)
	}
	s := &m.shards[shardOf(key)]
	if s.entries == nil {
		*s = shard[K, V]{g, map[K]V{}}
	} else if s.owner != g {
		*s = shard[K, V]{g, maps.Clone(s.entries)}
	}
	return s.entries
}
