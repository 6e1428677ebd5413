package delivery

import (
	"slices"
	"sync"
	"time"

	"k8sdiag/internal/access"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/config"
)

const (
	// longestDoubt is how long a first post waits to learn which entries of access.channels are its channel's.
	longestDoubt = time.Minute
	// roundEvery spaces the rounds through channels that are all unusable.
	roundEvery = time.Minute
)

// gate says what may be sent to which channel under one config. It serves one goroutine.
type gate struct {
	cfg       *config.Config
	audience  access.Survey
	fallbacks func() []string
}

func (d *Dispatcher) gate() *gate {
	cfg := d.Config()
	return &gate{cfg: cfg, audience: d.Channels.Survey(cfg.Access), fallbacks: sync.OnceValue(cfg.Fallbacks)}
}

func (g *gate) confines() bool { return len(g.cfg.Access.Channels) > 0 }

// pass returns an incident as it may be sent to a channel, or nil. Nothing is sent that has not come through here.
func (g *gate) pass(in *incident.Incident, channel string) *incident.Incident {
	if audience, certain := g.audience(channel); certain && channel != "" {
		return in.For(audience)
	}
	return nil
}

// channelsFor lists the channels that may see an incident, in the order in which they are tried. Those that see only some of it come last.
func (g *gate) channelsFor(in *incident.Incident) []string {
	var whole, some []string
	for i, channel := range slices.Concat([]string{in.Channel()}, g.fallbacks()) {
		switch audience, _ := g.audience(channel); {
		case i > 0 && access.SameChannel(channel, in.Channel()), g.pass(in, channel) == nil:
		case in.Hides(audience):
			some = append(some, channel)
		default:
			whole = append(whole, channel)
		}
	}
	return append(whole, some...)
}

// openChannel returns a channel that sees everything, or "".
func (g *gate) openChannel() string {
	for _, channel := range g.fallbacks() {
		if audience, certain := g.audience(channel); certain && audience == nil {
			return channel
		}
	}
	return ""
}

// withholding is why all or some of an incident cannot be sent.
type withholding struct {
	all, inDoubt, logged bool
}

// confine moves each incident out of a channel that may not see it, and notes those for which there is no other.
// It returns the incidents that have just become due in that state.
func (w *worker) confine(tx *incident.Tx, now time.Time) (unheard []string) {
	g, before := w.gate(), w.withheld
	w.withheld = map[string]withholding{}
	w.bringBack(tx, g)
	for _, s := range tx.Summaries {
		if s.Receiver == w.Name && g.confines() {
			w.confineSummary(tx, g, s)
		}
	}
	for id, in := range tx.Incidents {
		t := w.thread(in)
		if in.Quiet || !g.confines() && t.Audience == nil && w.channel(in) != "" {
			continue
		}
		shown := g.pass(in, w.channel(in)) != nil || w.relocate(tx, g, in, now)
		audience, certain := g.audience(w.channel(in))
		if !shown {
			audience = nil
		}
		if certain && !access.Same(audience, t.Audience) {
			t.Audience = audience
			tx.MarkUnsaved(in)
		}
		if shown && !in.Hides(audience) {
			continue
		}
		state := withholding{all: !shown, inDoubt: !certain, logged: before[id].logged}
		if !state.logged && in.Owed() && !in.Due.After(now) && (in.Open() || !w.shows(tx, in)) {
			state.logged, unheard = true, append(unheard, id)
		}
		w.withheld[id] = state
	}
	return unheard
}

// relocate starts an incident afresh in the first channel that may see it, and reports whether it did.
func (w *worker) relocate(tx *incident.Tx, g *gate, in *incident.Incident, now time.Time) bool {
	t := w.thread(in)
	_, certain := g.audience(w.channel(in))
	begun := w.shows(tx, in) || !t.Message.Tried.IsZero()
	waits := !certain && (begun || now.Sub(latest(in.Due, w.Started)) < longestDoubt)
	if waits || w.busy[in.ID] || !in.Owed() || begun && !in.Open() {
		return false
	}
	channels := g.channelsFor(in)
	if len(channels) == 0 {
		return false
	}
	w.moveTo(in, channels[0])
	if !certain {
		w.strayed[in.ID] = true
	}
	tx.MarkUnsaved(in)
	return true
}

// bringBack undoes a move that got nowhere, as when the doubt came from an outage of the chat.
func (w *worker) bringBack(tx *incident.Tx, g *gate) {
	for id := range w.strayed {
		switch in := tx.Incidents[id]; {
		case in == nil || w.shows(tx, in):
			delete(w.strayed, id)
		case !w.busy[id] && w.thread(in).Summary == "" && g.pass(in, in.Channel()) != nil:
			delete(w.strayed, id)
			w.moveTo(in, in.Channel())
			tx.MarkUnsaved(in)
		}
	}
}

func (w *worker) moveTo(in *incident.Incident, channel string) {
	t := w.thread(in)
	if channel == in.Channel() {
		channel = ""
	}
	*t = incident.Thread{Channel: channel, Generation: t.Generation + 1}
}

// fallBack moves an incident from an unusable channel to the next that may see it, and reports whether there is one.
func (w *worker) fallBack(g *gate, in *incident.Incident) bool {
	channels := g.channelsFor(in)
	next := 1 + slices.IndexFunc(channels, func(channel string) bool { return access.SameChannel(channel, w.channel(in)) })
	// The last of several is no more likely to be mended than the first.
	if g.confines() && next == len(channels) && next > 1 && w.Now().Sub(w.thread(in).Admitted) >= roundEvery {
		next = 0
	}
	if next == len(channels) {
		return false
	}
	w.moveTo(in, channels[next])
	return true
}

// confineSummary takes out of a summary the incidents that its channel may not see. Those that had no other place are admitted again.
func (w *worker) confineSummary(tx *incident.Tx, g *gate, s *incident.Summary) {
	if _, certain := g.audience(s.Channel); !certain {
		w.withheld[s.ID] = withholding{all: true, inDoubt: true}
		return
	}
	// A newcomer must not wait for the next try, which comes in turn with all that has nowhere else to go.
	if s.Refused && !s.Message.Sent() {
		w.scatter(tx, g, s)
		s.Refused = len(s.Incidents) > 0
	}
	w.unlist(tx, s, func(in *incident.Incident) bool {
		if g.pass(in, s.Channel) != nil {
			return false
		}
		if t := w.thread(in); t.Summary == s.ID && (in.Open() || !s.Message.Sent()) {
			w.moveTo(in, w.channel(in))
		}
		return true
	})
}

func (w *worker) unlist(tx *incident.Tx, s *incident.Summary, leaves func(*incident.Incident) bool) (left bool) {
	stay := slices.DeleteFunc(slices.Clone(s.Incidents), func(id string) bool {
		in := tx.Incidents[id]
		if in == nil || !leaves(in) {
			return false
		}
		tx.MarkUnsaved(in)
		return true
	})
	if left = len(stay) < len(s.Incidents); left {
		s.Incidents = stay
		tx.MarkSummaryUnsaved(s)
	}
	return left
}

// refuse notes that a summary's channel is unusable, and reports whether any of its incidents could go elsewhere.
func (w *worker) refuse(g *gate, id string) (moved bool) {
	w.Book.Edit(func(tx *incident.Tx) {
		if s := tx.Summaries[id]; s != nil {
			moved = w.scatter(tx, g, s)
			// An empty one is not tried again, so it would never learn that its channel is mended.
			s.Refused = len(s.Incidents) > 0
		}
	})
	return moved
}

// scatter lets each incident of a summary fall back by itself, since no one channel may see them all.
func (w *worker) scatter(tx *incident.Tx, g *gate, s *incident.Summary) (moved bool) {
	return w.unlist(tx, s, func(in *incident.Incident) bool {
		return w.thread(in).Summary != s.ID || (in.Open() || !s.Message.Sent()) && w.fallBack(g, in)
	})
}
