package delivery

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8sdiag/internal/notify"
)

const (
	// A lane backs off up to longestBackoff, and a single message up to longestAside or, if it is vital, longestVital.
	firstBackoff, longestBackoff = time.Second, 15 * time.Second
	longestAside, longestVital   = 10 * time.Minute, time.Minute
	// asideAfter is the backoff of its own at which a message is reported as set aside.
	asideAfter = 8 * time.Second
	// lastStrike is how often a message may fail, each time after another has arrived, before it is given up.
	lastStrike = 15
	// evidenceTries is how often the evidence may fail before the replies stop waiting for it.
	evidenceTries = 4
)

// retries decides when failed jobs are tried again. A failure seldom says whether the message or the receiver
// is at fault. So the lane backs off and its failed messages take turns, until one that fails although
// another has arrived shows itself to be the cause. In an outage none does, and none is given up.
type retries struct {
	lanes    map[string]*laneTrouble
	messages map[messageID]*messageTrouble
	failures int
}

type messageID struct {
	lane, subject, message string
	kind                   jobKind
}

func (j job) id() messageID { return messageID{j.lane(), j.subject, j.message, j.kind} }

type backoff struct {
	length time.Duration
	until  time.Time
}

func (b *backoff) double(now time.Time, longest time.Duration) {
	b.length = min(max(2*b.length, firstBackoff), longest)
	b.until = now.Add(b.length)
}

// laneTrouble lasts until a message of the lane arrives.
type laneTrouble struct {
	// pause holds every job, and backoff those that have failed before.
	pause time.Time
	backoff
}

type messageTrouble struct {
	// turn is the number of its last failure, among all.
	turn int
	// overtaken is set if another message of its lane has arrived since. A failure after that is a strike.
	overtaken         bool
	failures, strikes int
	// backoff is zero until the message itself seems to be at fault.
	backoff
}

func (m *messageTrouble) aside() bool { return m.length >= asideAfter }

func newRetries() retries {
	return retries{lanes: map[string]*laneTrouble{}, messages: map[messageID]*messageTrouble{}}
}

// schedule takes all the planned jobs, the most urgent first. It puts off, reorders and leaves out as their failures call for.
func (r *retries) schedule(jobs []job, now time.Time) []job {
	planned, evidenceFirst := map[messageID]*messageTrouble{}, map[string]bool{}
	for _, j := range jobs {
		m := r.troubleOf(j)
		if m != nil {
			planned[j.id()] = m
		}
		// The evidence comes first in a thread, unless it cannot be posted.
		if j.kind == detailsPost && (m == nil || m.failures < evidenceTries) {
			evidenceFirst[j.subject] = true
		}
	}
	r.messages = planned
	maps.DeleteFunc(r.lanes, func(_ string, l *laneTrouble) bool { return now.Sub(latest(l.pause, l.until)) > time.Minute })

	var first, inTurn []job
	for _, j := range jobs {
		m, lane := r.troubleOf(j), r.lanes[j.lane()]
		if j.kind == replyPost && evidenceFirst[j.subject] || m != nil && m.strikes >= lastStrike && !j.vital {
			continue
		}
		if m != nil {
			j.due = latest(j.due, m.until)
		}
		if lane != nil {
			j.due = latest(j.due, lane.pause)
		}
		if m != nil && lane != nil {
			j.due = latest(j.due, lane.until)
			inTurn = append(inTurn, j)
		} else {
			first = append(first, j)
		}
	}
	slices.SortFunc(inTurn, func(a, b job) int { return cmp.Compare(r.troubleOf(a).turn, r.troubleOf(b).turn) })
	return append(first, inTurn...)
}

func (r *retries) troubleOf(j job) *messageTrouble {
	if len(r.messages) == 0 {
		return nil
	}
	return r.messages[j.id()]
}

func (r *retries) succeeded(j job) {
	id := j.id()
	_, recovered := r.messages[id]
	delete(r.messages, id)
	delete(r.lanes, id.lane)
	for other, m := range r.messages {
		if other.lane != id.lane {
			continue
		}
		m.overtaken = true
		if recovered { // what held up this one may have held up all
			m.until, m.strikes = time.Time{}, min(m.strikes, lastStrike-1)
		}
	}
}

type verdict int

const (
	tryAgain verdict = iota
	setAside
	giveUp
)

// failed returns how long the job waits at least, and what has become of it just now.
func (r *retries) failed(j job, failure notify.DeliveryError, now time.Time) (time.Duration, verdict) {
	id := j.id()
	lane := cmp.Or(r.lanes[id.lane], &laneTrouble{})
	if failure.Class == notify.Throttled && failure.RetryAfter > 0 {
		r.lanes[id.lane], lane.pause = lane, now.Add(failure.RetryAfter)
		return failure.RetryAfter, tryAgain
	}
	m, again := r.messages[id]
	if !again {
		m = &messageTrouble{}
		r.messages[id] = m
	}
	if failure.Class != notify.Payload {
		r.lanes[id.lane] = lane
		if !again {
			lane.pause = now.Add(firstBackoff)
		}
		if again || lane.length == 0 {
			lane.double(now, longestBackoff)
		}
	}
	if m.overtaken {
		m.strikes++
	}
	r.failures++
	m.failures++
	m.turn, m.overtaken = r.failures, false
	wasAside := m.aside()
	if m.strikes > 0 || failure.Class == notify.Payload {
		longest := longestAside
		if j.vital {
			longest = longestVital
		}
		m.double(now, longest)
	}
	wait := latest(m.until, lane.until).Sub(now)
	switch {
	case m.strikes >= lastStrike && !j.vital:
		return wait, giveUp
	case m.aside() && !wasAside:
		return wait, setAside
	}
	return wait, tryAgain
}
