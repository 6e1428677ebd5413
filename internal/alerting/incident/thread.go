package incident

import (
	"time"

	"k8sdiag/internal/notify"
)

// Thread is how far Slack has been told of an incident.
type Thread struct {
	// Channel is set when the incident is told elsewhere than its route says.
	Channel string `json:"channel,omitempty"`
	// Admitted is when it was given a thread or a place in a summary, out of its channel's budget.
	Admitted time.Time `json:"admitted,omitzero"`
	// Generation rises each time that the thread has to be posted anew.
	Generation int  `json:"generation,omitempty"`
	Message    Post `json:"message,omitzero"`
	Details    Post `json:"details,omitzero"`

	// Told is the state that the thread's readers were last notified of.
	Told    Told    `json:"told,omitzero"`
	Notices int     `json:"notices,omitempty"`
	Notice  *Notice `json:"notice,omitempty"`

	// Summary is the ID of the summary that lists it in place of a thread.
	Summary string `json:"summary,omitempty"`
}

// Post is one message.
type Post struct {
	Ref notify.MessageRef `json:"ref,omitzero"`
	// Tried is saved before a post is sent. With no Ref, it means that the post may
	// have arrived, and must be looked for before it is sent again.
	Tried  time.Time `json:"tried,omitzero"`
	Posted time.Time `json:"posted,omitzero"`
	Edited time.Time `json:"edited,omitzero"`
	// Revision, State and Content stand for what the message shows.
	Revision int    `json:"revision,omitempty"`
	State    string `json:"state,omitempty"`
	Content  string `json:"content,omitempty"`
}

// Told is what of an incident's state calls for a reply when it changes.
type Told struct {
	At time.Time `json:"at,omitzero"`
	// Episode is when the incident opened or reopened.
	Episode  time.Time `json:"episode,omitzero"`
	Resolved bool      `json:"resolved,omitempty"`
	Severity string    `json:"severity,omitempty"`
	Muted    bool      `json:"muted,omitempty"`
	Count    int       `json:"count,omitempty"`
	Causes   []string  `json:"causes,omitempty"`
	Parts    []string  `json:"parts,omitempty"`
}

// Notice is a reply on its way, and the state that it tells of.
type Notice struct {
	Tells Told      `json:"tells"`
	Tried time.Time `json:"tried"`
}

// Summary is one channel message for the incidents that got no thread of their own.
type Summary struct {
	ID         string    `json:"id"`
	Channel    string    `json:"channel"`
	FirstStart bool      `json:"firstStart,omitempty"`
	Created    time.Time `json:"created"`
	Incidents  []string  `json:"incidents"`
	Generation int       `json:"generation,omitempty"`
	Message    Post      `json:"message,omitzero"`
	// Pages are the replies that list the incidents, in the order of Incidents.
	Pages []Post `json:"pages,omitempty"`
}
