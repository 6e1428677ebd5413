package bot

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// pacer spaces calls so that Slack need not, and remembers when it did anyway.
type pacer struct {
	unpaced bool

	mu       sync.Mutex
	limiters map[paceKey]*rate.Limiter
	held     map[string]time.Time
}

type paceKey struct{ method, channel string }

func newPacer(unpaced bool) *pacer {
	return &pacer{unpaced: unpaced, limiters: map[paceKey]*rate.Limiter{}, held: map[string]time.Time{}}
}

// wait blocks until a call's turn. While Slack's Retry-After runs it fails at once instead.
func (p *pacer) wait(ctx context.Context, method, channel string) error {
	if limiter := p.limiter(method, channel); limiter != nil && p.heldFor(method) <= 0 {
		if err := limiter.Wait(ctx); err != nil {
			return &DeliveryError{Class: Transient, Code: "no turn within the time allowed", Method: method}
		}
	}
	if left := p.heldFor(method); left > 0 {
		return &DeliveryError{Class: Throttled, Code: "ratelimited", RetryAfter: left, Method: method}
	}
	return nil
}

func (p *pacer) limiter(method, channel string) *rate.Limiter {
	limit := methods[method]
	if p.unpaced || limit.perMinute == 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := paceKey{method, channel}
	if p.limiters[key] == nil {
		p.limiters[key] = rate.NewLimiter(rate.Limit(limit.perMinute)/60, limit.burst)
	}
	return p.limiters[key]
}

// alias makes the posts to a channel's name count against its ID.
func (p *pacer) alias(name, id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	from, to := paceKey{postMessage, name}, paceKey{postMessage, id}
	if p.limiters[to] == nil {
		p.limiters[to] = p.limiters[from]
	}
	p.limiters[from] = p.limiters[to]
}

func (p *pacer) hold(method string, d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(d); until.After(p.held[method]) {
		p.held[method] = until
	}
}

func (p *pacer) heldFor(method string) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.held[method])
}
