package slackstandin

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Fault makes calls go wrong. The first group of fields chooses the calls; set
// one of the others to say how.
type Fault struct {
	Method  string // "" for every method
	Channel string // "" for every channel
	// Containing is text that one of the arguments must have. With InBlocks, only the blocks count.
	Containing string
	InBlocks   bool
	Times      int // 0 for every call until Heal

	RetryAfter time.Duration // answer 429, rounding up to seconds
	Status     int           // answer with this HTTP status
	Error      string        // answer ok: false with this error
	Hang       bool          // do nothing and never answer
	LoseReply  bool          // carry the call out, then cut the connection
	HoldReply  bool          // carry the call out, and answer only on Heal
}

// Injected is a fault in force.
type Injected struct {
	fault       Fault
	used        int // guarded by the server's lock
	hit, healed chan struct{}
	healOnce    sync.Once
}

// Inject puts a fault in force. The oldest one that matches a call applies.
func (s *Server) Inject(f Fault) *Injected {
	defer s.edit()()
	injected := &Injected{fault: f, hit: make(chan struct{}), healed: make(chan struct{})}
	s.faults = append(s.faults, injected)
	return injected
}

// Hit is closed once a call has met the fault. With LoseReply and HoldReply,
// the call has then taken effect, and its sender does not know.
func (i *Injected) Hit() <-chan struct{} { return i.hit }

// Heal ends the fault. Hung calls are cut, and held replies are sent.
func (i *Injected) Heal() { i.healOnce.Do(func() { close(i.healed) }) }

// SetDown makes Slack unreachable or reachable. While it is down, every
// connection is cut before it has an effect.
func (s *Server) SetDown(down bool) {
	done := s.edit()
	s.down = down
	done()
	if down {
		s.DropSockets()
	}
}

// RefuseCharts makes data_visualization blocks invalid, as in a workspace that lacks them.
func (s *Server) RefuseCharts(refuse bool) {
	defer s.edit()()
	s.refuseCharts = refuse
}

func (s *Server) faultFor(method string, a args) *Injected {
	for _, i := range s.faults {
		select {
		case <-i.healed:
			continue
		default:
		}
		f := i.fault
		if (f.Method == "" || f.Method == method) &&
			(f.Channel == "" || s.channelID(f.Channel) == s.channelID(a["channel"])) && f.fits(a) &&
			(f.Times == 0 || i.used < f.Times) {
			i.used++
			return i
		}
	}
	return nil
}

func (f Fault) fits(a args) bool {
	if f.InBlocks {
		return a["blocks"] != "" && strings.Contains(a["blocks"], f.Containing)
	}
	return f.Containing == "" || slices.ContainsFunc(slices.Collect(maps.Values(a)), func(value string) bool { return strings.Contains(value, f.Containing) })
}

// reply is what goes back to the app. With a zero status, the connection is cut.
type reply struct {
	status     int
	body       object
	retryAfter time.Duration
	notBefore  <-chan struct{}
}

// serveCall records a call and answers it through any fault. It runs carryOut under the lock.
func (s *Server) serveCall(w http.ResponseWriter, r *http.Request, method string, a args, carryOut func(*Call) reply) {
	done := s.edit()
	call := Call{Method: method, Time: time.Now(), Args: a}
	call.TooSoon = s.throttled[method].ignoredAt(call.Time)
	answer := s.underFaults(&call, carryOut)
	s.calls = append(s.calls, call)
	done()

	if answer.notBefore != nil {
		select {
		case <-answer.notBefore:
		case <-r.Context().Done():
		case <-s.ctx.Done():
		}
	}
	if answer.status == 0 {
		panic(http.ErrAbortHandler)
	}
	if answer.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(answer.retryAfter/time.Second)))
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(answer.status)
	_ = json.NewEncoder(w).Encode(answer.body) // The app may be gone.
}

func (s *Server) underFaults(call *Call, carryOut func(*Call) reply) reply {
	if s.down {
		call.Error = "down"
		return reply{}
	}
	injected := s.faultFor(call.Method, call.Args)
	if injected == nil {
		return carryOut(call)
	}
	if injected.used == 1 {
		defer close(injected.hit)
	}
	switch f := injected.fault; {
	case f.RetryAfter > 0:
		return s.throttle(call, f.RetryAfter)
	case f.Error != "":
		return s.refused(call, refuse(f.Error))
	case f.Hang:
		call.Error = "hang"
		return reply{notBefore: injected.healed}
	case f.LoseReply:
		carryOut(call)
		return reply{}
	case f.HoldReply:
		answer := carryOut(call)
		answer.notBefore = injected.healed
		return answer
	default:
		status := cmp.Or(f.Status, http.StatusInternalServerError)
		call.Error = "http " + strconv.Itoa(status)
		return reply{status: status}
	}
}

// throttle is a Retry-After in force for one method.
type throttle struct{ since, until time.Time }

// ignoredAt spares calls that were on their way when the 429 was sent.
func (t throttle) ignoredAt(now time.Time) bool {
	return now.After(t.since.Add(500*time.Millisecond)) && now.Before(t.until)
}

func (s *Server) throttle(call *Call, wait time.Duration) reply {
	call.Error = "ratelimited"
	if call.Time.After(s.throttled[call.Method].until) {
		s.throttled[call.Method] = throttle{since: call.Time, until: call.Time.Add(wait)}
	}
	return reply{
		status:     http.StatusTooManyRequests,
		body:       object{"ok": false, "error": call.Error},
		retryAfter: time.Duration(math.Ceil(wait.Seconds())) * time.Second,
	}
}

// Slack does not publish burst sizes. The stand-in allows a minute's calls at
// once, and this many posts to one channel.
const postBurst = 5

// overLimit takes one call from the method's budget, or says how long to wait.
func (s *Server) overLimit(method string, perMinute float64, channel string) time.Duration {
	if wait := time.Until(s.throttled[method].until); wait > 0 {
		return wait
	}
	if s.opts.NoRateLimits {
		return 0
	}
	if method == "chat.postMessage" {
		if wait := s.take(method+" "+s.channelID(channel), 1, postBurst); wait > 0 {
			return wait
		}
	}
	return s.take(method, perMinute/60, perMinute)
}

func (s *Server) take(budget string, perSecond, burst float64) time.Duration {
	limiter := s.limiters[budget]
	if limiter == nil {
		limiter = rate.NewLimiter(rate.Limit(perSecond*s.opts.RateFactor), max(1, int(burst*s.opts.RateFactor)))
		s.limiters[budget] = limiter
	}
	if limiter.Allow() {
		return 0
	}
	return max(time.Millisecond, time.Duration((1-limiter.Tokens())/float64(limiter.Limit())*float64(time.Second)))
}
