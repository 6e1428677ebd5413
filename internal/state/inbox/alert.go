package inbox

import (
	"cmp"
	"time"

	"k8sdiag/internal/text/words"
)

const (
	// Unheard is how long a firing alert is believed without being sent again. It outlasts a repeat_interval of a day.
	Unheard = 25 * time.Hour
	// lateness is how long after its end an alert may still arrive as firing: a second Alertmanager can be a few group intervals behind.
	lateness      = 15 * time.Minute
	endRemembered = time.Hour
	// echo is how long the same notification again is not worth a write.
	echo = time.Minute
	// maxName keeps a name within what a silence can match.
	maxName = 200
)

// Alert is the last that was heard of one set of labels. Its JSON form is stored, and its maps are never changed.
type Alert struct {
	// ID is a hash of the labels.
	ID           string            `json:"id"`
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations,omitempty"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
	// Start and End are by the sender's clock. End is zero while it fires.
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
	// Heard is when it last arrived, and First when it first did since it last ended.
	Heard time.Time `json:"heard"`
	First time.Time `json:"first"`
	// Resumes is set if it was sent as firing after its end, and not as a new one. That is either
	// a late copy, which another end will follow, or an alert that was ended by mistake.
	Resumes time.Time `json:"resumes,omitzero"`
}

// Name is the label alertname, which Alertmanager does not require.
func (a Alert) Name() string {
	return words.Clip(words.Inert(cmp.Or(a.Labels["alertname"], "(no name)")), maxName)
}

// Firing is false for an alert that has ended, and for one that has not been heard of for too long.
func (a Alert) Firing(now time.Time) bool {
	resumed := !a.Resumes.IsZero() && !now.Before(a.Resumes)
	return (a.End.IsZero() || resumed) && now.Sub(a.Heard) < Unheard
}

// Resolved reports whether Alertmanager's last word is that it is over.
func (a Alert) Resolved(now time.Time) bool {
	return !a.End.IsZero() && (a.Resumes.IsZero() || now.Before(a.Resumes))
}

// Since is when it began, as far as the sender's clock can be believed.
func (a Alert) Since() time.Time {
	if a.Start.After(a.First) {
		return a.First
	}
	return a.Start
}

func (a Alert) expires() time.Time {
	if !a.End.IsZero() && a.Resumes.IsZero() {
		return a.Heard.Add(endRemembered)
	}
	return a.Heard.Add(Unheard + time.Hour)
}

// after returns what is known once next has arrived, and whether that is worth storing.
// Notifications may come twice, and in any order.
func (a Alert) after(next Alert) (Alert, bool) {
	firing, wasFiring := next.End.IsZero(), a.End.IsZero()
	older := next.Start.Before(a.Start)
	if older {
		// The latest start that any sender gave is what tells a new time from a late copy.
		next.Start = a.Start
	}
	switch {
	case firing && wasFiring:
		next.First = a.First
		return next, next.Heard.Sub(a.Heard) >= echo || !next.Start.Equal(a.Start)
	case firing && next.Start.After(a.Start):
		return next, true
	case firing:
		next.End, next.First, next.Resumes = a.End, a.First, a.Resumes
		if next.Resumes.IsZero() {
			next.Resumes = a.Heard.Add(lateness)
		}
		return next, true
	case older && !next.End.After(a.Start):
		// The end of an earlier time.
		return a, false
	}
	return next, wasFiring || !a.Resumes.IsZero() || next.End.After(a.End)
}
