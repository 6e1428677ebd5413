package model

import (
	"hash/maphash"
	"maps"
	"weak"

	corev1 "k8s.io/api/core/v1"
)

// poolGeneration is the number of values that a pool takes before it forgets the older half.
const poolGeneration = 8192

// pool remembers the values used lately, so that equal ones share memory.
// What was not asked for during a whole generation is released.
type pool[K comparable, V any] struct{ young, old map[K]V }

func (p *pool[K, V]) get(key K) (V, bool) {
	value, found := p.young[key]
	if !found {
		if value, found = p.old[key]; found {
			p.add(key, value)
		}
	}
	return value, found
}

func (p *pool[K, V]) add(key K, value V) {
	if p.young == nil || len(p.young) >= poolGeneration {
		p.old, p.young = p.young, map[K]V{}
	}
	p.young[key] = value
}

// Fingerprint stands for a value's content. At 128 bits, equal fingerprints are taken for equal values.
type Fingerprint [2]uint64

// The seeds differ in every process, so a digest of a secret cannot be looked up elsewhere.
var fingerprintSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// FingerprintOf hashes content.
func FingerprintOf(content []byte) Fingerprint {
	return Fingerprint{maphash.Bytes(fingerprintSeeds[0], content), maphash.Bytes(fingerprintSeeds[1], content)}
}

// WeakPool finds a value for as long as some object still uses it.
type WeakPool[T any] struct {
	values  map[Fingerprint]weak.Pointer[T]
	sweepAt int
}

// Get returns the value, or nil.
func (p *WeakPool[T]) Get(key Fingerprint) *T { return p.values[key].Value() }

// Add remembers a value without keeping it alive.
func (p *WeakPool[T]) Add(key Fingerprint, value *T) {
	if p.values == nil {
		p.values = map[Fingerprint]weak.Pointer[T]{}
	}
	if len(p.values) >= p.sweepAt {
		maps.DeleteFunc(p.values, func(_ Fingerprint, value weak.Pointer[T]) bool { return value.Value() == nil })
		p.sweepAt = 2*len(p.values) + 1024
	}
	p.values[key] = weak.Make(value)
}

// Compactor turns API objects into the model. It neither changes its input nor
// keeps any mutable part of it, and it is not safe for concurrent use.
type Compactor struct {
	strings pool[string, string]
	maps    pool[uint64, map[string]string]
	owners  pool[Owner, *Owner]
	lists   pool[Fingerprint, corev1.ResourceList]
	rests   WeakPool[keyed[corev1.PodSpec]]
	bodies  WeakPool[keyed[corev1.Container]]
	forms   WeakPool[containerForm]
	// bySpec is keyed by a whole spec, and the others by what is kept and what is dropped of its containers.
	bySpec, byContainers, bySettings WeakPool[PodSpec]
	buffer                           []byte
}

func (c *Compactor) text(s string) string {
	if s == "" {
		return ""
	}
	if shared, found := c.strings.get(s); found {
		return shared
	}
	c.strings.add(s, s)
	return s
}

// textMap returns a copy of m that equal maps share.
func (c *Compactor) textMap(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	var sum uint64
	for key, value := range m {
		sum += maphash.Comparable(fingerprintSeeds[0], [2]string{key, value})
	}
	if shared, found := c.maps.get(sum); found && maps.Equal(shared, m) {
		return shared
	}
	shared := make(map[string]string, len(m))
	for key, value := range m {
		shared[c.text(key)] = c.text(value)
	}
	c.maps.add(sum, shared)
	return shared
}
