package model

import (
	"hash/maphash"
	"maps"
	"weak"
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

// SpecPool finds a pod spec for as long as some object still uses it.
type SpecPool struct {
	specs   map[Fingerprint]weak.Pointer[PodSpec]
	sweepAt int
}

// Get returns the spec, or nil.
func (p *SpecPool) Get(key Fingerprint) *PodSpec { return p.specs[key].Value() }

// Add remembers a spec without keeping it alive.
func (p *SpecPool) Add(key Fingerprint, spec *PodSpec) {
	if p.specs == nil {
		p.specs = map[Fingerprint]weak.Pointer[PodSpec]{}
	}
	if len(p.specs) >= p.sweepAt {
		maps.DeleteFunc(p.specs, func(_ Fingerprint, spec weak.Pointer[PodSpec]) bool { return spec.Value() == nil })
		p.sweepAt = 2*len(p.specs) + 1024
	}
	p.specs[key] = weak.Make(spec)
}

// Compactor turns API objects into the model. It neither changes its input nor
// keeps any mutable part of it, and it is not safe for concurrent use.
type Compactor struct {
	strings pool[string, string]
	maps    pool[uint64, map[string]string]
	owners  pool[Owner, *Owner]
	// bySpec is keyed by a whole spec, byContainers by its containers alone.
	bySpec, byContainers SpecPool
	buffer               []byte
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
