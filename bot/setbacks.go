package bot

import (
	"maps"
	"sync"
	"time"
)

// forgetSetback is longer than a caller waits between two tries.
const forgetSetback = 30 * time.Minute

// callID tells a call that is tried again from the others of its method.
type callID struct{ method, about string }

type setback struct {
	count       int
	first, last time.Time
	// overtaken says that another call of the method has worked between the last two failures.
	overtaken bool
}

// setbacks remembers the calls that keep failing.
type setbacks struct {
	mu     sync.Mutex
	failed map[callID]setback
	worked map[string]time.Time // by method
}

func newSetbacks() *setbacks {
	return &setbacks{failed: map[callID]setback{}, worked: map[string]time.Time{}}
}

func (s *setbacks) add(id callID) setback {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(s.failed, func(_ callID, old setback) bool { return now.Sub(old.last) > forgetSetback })
	this, known := s.failed[id]
	if !known {
		this.first = now
	}
	this.count, this.overtaken, this.last = this.count+1, known && s.worked[id.method].After(this.last), now
	s.failed[id] = this
	return this
}

// lasted says for how long a call has been failing.
func (s *setbacks) lasted(id callID) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if this, known := s.failed[id]; known {
		return time.Since(this.first)
	}
	return 0
}

func (s *setbacks) succeeded(id callID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.failed, id)
	s.worked[id.method] = time.Now()
}
