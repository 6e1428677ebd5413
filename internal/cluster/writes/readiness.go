package writes

import (
	"strings"
	"time"

	"k8sdiag/internal/cluster/rawjson"
	"k8sdiag/internal/text/words"
)

const (
	// FlapWindow is the span in which a node's outages are counted as flaps.
	FlapWindow           = 30 * time.Minute
	maxLoggedTransitions = 24
)

// readiness follows a node's Ready condition through its writes.
type readiness struct {
	status string
	// joining tells that the node is new and has not been ready yet.
	joining     bool
	transitions []Transition
	// outages counts all losses of readiness, silent those to Unknown, and flaps the most within FlapWindow.
	outages, silent, flaps int
	recent                 []time.Time
	// inferred tells that a transition was concluded from who wrote.
	inferred bool
}

// read notes the Ready condition of a form, if it has changed.
func (r *readiness) read(at time.Time, form string, created time.Time) {
	for _, item := range rawjson.Items(rawjson.At(form, "status", "conditions")) {
		if rawjson.At(item, "type") != `"Ready"` {
			continue
		}
		field := func(name string) string {
			return strings.Clone(words.Clip(rawjson.Unquote(rawjson.At(item, name)), 200))
		}
		t := Transition{At: at, Status: field("status"), Reason: field("reason"), Message: field("message")}
		if t.Status == "" || t.Status == r.status {
			return
		}
		if r.status == "" {
			if since, err := time.Parse(time.RFC3339, field("lastTransitionTime")); err == nil {
				r.joining = r.joining || t.Status == "False" && since.Sub(created) <= time.Second
				if since.Before(at) || at.IsZero() {
					t.At = since
				}
			}
		}
		r.move(t)
	}
}

func (r *readiness) move(t Transition) {
	was := r.status
	r.status = t.Status
	if t.Status == "True" && (was == "" || r.joining) || t.Status == "False" && r.joining {
		r.joining = t.Status == "False"
		return
	}
	if t.Status != "True" && (was == "True" || was == "" || r.joining) {
		r.outages++
		if t.Status == "Unknown" {
			r.silent++
		}
		for len(r.recent) > 0 && (t.At.Sub(r.recent[0]) > FlapWindow || len(r.recent) >= 512) {
			r.recent = r.recent[1:]
		}
		r.recent = append(r.recent, t.At)
		r.flaps = max(r.flaps, len(r.recent))
	}
	r.joining = false
	r.transitions = append(r.transitions[max(0, len(r.transitions)-maxLoggedTransitions+1):], t)
}
