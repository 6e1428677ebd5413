package bot

import (
	"sync"
	"time"
)

// recentEvents holds the IDs of the last events, because Slack sends one again when it misses the ack.
type recentEvents struct {
	mu              sync.Mutex
	current, former map[string]bool
}

// once calls take unless it has already succeeded for that ID, and reports whether the event is now taken.
func (r *recentEvents) once(id string, take func() bool) bool {
	const generation = 4096
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current[id] || r.former[id] {
		return true
	}
	if !take() {
		return false
	}
	if r.current == nil || len(r.current) == generation {
		r.current, r.former = map[string]bool{}, r.current
	}
	if id != "" {
		r.current[id] = true
	}
	return true
}

// expiring caches answers for a minute, which keeps access checks within Slack's rate limits.
type expiring[V any] struct {
	mu     sync.Mutex
	since  time.Time
	values map[string]V
}

func (e *expiring[V]) get(key string, fetch func() (V, error)) (V, error) {
	e.mu.Lock()
	if time.Since(e.since) > time.Minute {
		e.since, e.values = time.Now(), map[string]V{}
	}
	values := e.values
	value, ok := values[key]
	e.mu.Unlock()
	if ok {
		return value, nil
	}
	value, err := fetch()
	if err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		values[key] = value
	}
	return value, err
}
