package incident

import (
	"time"

	"k8sdiag/internal/notify"
)

// Chat names the receiver in which people read and answer: Slack or, without it, the terminal.
// There always is one. Its state is Incident.Thread.
const Chat = "chat"

// Thread is what one receiver has been sent of an incident.
type Thread struct {
	// Channel is set when the incident is posted elsewhere than its route says.
	Channel string `json:"channel,omitempty"`
	// Audience is that of the channel that it is posted in. A part which that may not see gets a thread of its own.
	Audience []string `json:"audience,omitzero"`
	// Admitted is when it was given a thread or a place in a summary, out of its channel's budget.
	Admitted time.Time `json:"admitted,omitzero"`
	// Generation rises each time that the thread has to be posted anew.
	Generation int  `json:"generation,omitempty"`
	Message    Post `json:"message,omitzero"`
	Details    Post `json:"details,omitzero"`

	// Notified is the incident as of the last post or reply. Edits do not count, since they notify nobody.
	Notified Status `json:"told,omitzero"`
	// Replies counts the replies after Details.
	Replies      int           `json:"notices,omitempty"`
	PendingReply *PendingReply `json:"notice,omitempty"`

	// Summary is the ID of the summary that lists it in place of a thread.
	Summary string `json:"summary,omitempty"`
}

// ThreadOf returns a receiver's state, to read or to change.
func (in *Incident) ThreadOf(receiver string) *Thread {
	if receiver == Chat {
		return &in.Thread
	}
	if in.OtherThreads == nil {
		in.OtherThreads = map[string]*Thread{}
	}
	if in.OtherThreads[receiver] == nil {
		in.OtherThreads[receiver] = &Thread{}
	}
	return in.OtherThreads[receiver]
}

func cloneThreads(threads map[string]*Thread) map[string]*Thread {
	if threads == nil {
		return nil
	}
	clone := make(map[string]*Thread, len(threads))
	for receiver, t := range threads {
		if t != nil {
			clone[receiver] = new(*t)
		}
	}
	return clone
}

// AlertFor is Alert with that receiver's note on where it is posted. Its Message stays the chat's, to link to.
func (in *Incident) AlertFor(receiver string) notify.Alert {
	view := *in
	view.Thread.Channel = in.ThreadOf(receiver).Channel
	return view.Alert()
}

// Post is the state of one message.
type Post struct {
	Ref notify.MessageRef `json:"ref,omitzero"`
	// Tried is saved before a post is sent. With no Ref, it means that the post may
	// have arrived, and must be looked for before it is sent again.
	Tried  time.Time `json:"tried,omitzero"`
	Posted time.Time `json:"posted,omitzero"`
	Edited time.Time `json:"edited,omitzero"`
	// Revision is the incident's when the message was last checked. State and Content are
	// hashes of what it shows: a new State is edited in at once, and new Content can wait.
	Revision int    `json:"revision,omitempty"`
	State    string `json:"state,omitempty"`
	Content  string `json:"content,omitempty"`
}

// Sent reports whether the message is known to have arrived.
func (p Post) Sent() bool { return !p.Posted.IsZero() }

// Status holds the facts of an incident that call for a reply when they change.
type Status struct {
	At time.Time `json:"at,omitzero"`
	// Episode is when the incident opened or reopened.
	Episode  time.Time `json:"episode,omitzero"`
	Resolved bool      `json:"resolved,omitempty"`
	Severity string    `json:"severity,omitempty"`
	Muted    bool      `json:"muted,omitempty"`
	// Count is the most pods or nodes so far in the episode, and Causes all of its codes so far.
	Count  int      `json:"count,omitempty"`
	Causes []string `json:"causes,omitempty"`
	Parts  []string `json:"parts,omitempty"`
	Heard  Heard    `json:"heard,omitzero"`
}

// Heard is what a channel has seen of an incident: its first message, and the replies that were also sent to the channel.
type Heard struct {
	// At is the time of the latest of these, and Repeated that of the latest to say that it is back.
	At       time.Time `json:"at,omitzero"`
	Repeated time.Time `json:"repeated,omitzero"`
	// Severity was the incident's then, and Raised the latest of its parts'.
	Severity string    `json:"severity,omitempty"`
	Raised   time.Time `json:"raised,omitzero"`
}

// PendingReply is a reply that may have arrived. If it has, Status becomes the thread's Notified.
type PendingReply struct {
	Status Status    `json:"tells"`
	Tried  time.Time `json:"tried"`
}

// Summary is one receiver's channel message for the incidents that got no thread of their own.
type Summary struct {
	ID         string    `json:"id"`
	Receiver   string    `json:"receiver"`
	Channel    string    `json:"channel"`
	FirstStart bool      `json:"firstStart,omitempty"`
	Created    time.Time `json:"created"`
	Incidents  []string  `json:"incidents"`
	Generation int       `json:"generation,omitempty"`
	Message    Post      `json:"message,omitzero"`
	// Refused is set once its channel has turned out to be unusable. It is not stored.
	Refused bool `json:"-"`
	// Pages are the replies that list the incidents, in the order of Incidents.
	Pages []Post `json:"pages,omitempty"`
}
