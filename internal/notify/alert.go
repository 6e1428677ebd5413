// Package notify is what every receiver is given, and how it reports a failure.
// It knows nothing of Slack, nor of how incidents come about.
package notify

import (
	"cmp"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/link"
	"k8sdiag/kube"
	"k8sdiag/silences"
)

// MessageRef locates a message by channel ID and timestamp.
type MessageRef struct {
	Channel string `json:"channel"`
	TS      string `json:"ts"`
}

// Alert is an incident as people see it.
type Alert struct {
	// ID is short, and names the cluster's incident for good.
	ID       string
	Cluster  string
	Rule     string
	Severity string // critical, warning or info
	// Title names the subject and its state: "Deployment shop/web: 3 pods Pending".
	Title string
	// Cause is a sentence or two for the channel; Report is the evidence for the thread.
	Cause  string
	Report diagnose.Report
	// CauseIsFinding is set if Cause has the message of the report's first finding.
	CauseIsFinding bool `json:"-"`
	// DeadNodes names the nodes that are down, if that is what it is about.
	DeadNodes []string
	// Logs are the last lines of a crashed container, where that is switched on.
	Logs []string
	// Since is when the problem began. Resolved is zero while it lasts.
	Since, Resolved time.Time
	// Outcome is set if it ended though the problem may not have.
	Outcome Outcome `json:",omitempty"`
	// Note is a remark on the incident's state, such as that its data is old.
	Note string

	// Labels are what silences match, and Scope the matchers that mute just this incident.
	Labels silences.Labels
	Scope  silences.Matchers
	// Question diagnoses it again, and is the subject of commands in its thread.
	Question Question
	// Proposal is the narrowest whitelist entry for update noise, else nil.
	Proposal *silences.Entry

	AckedBy string
	AckedAt time.Time
	// SilencedBy and WhitelistedBy are what quiets it now, or nil. One that the reader may not see has only its author and times.
	SilencedBy    *silences.Silence
	WhitelistedBy *silences.Entry

	// Mention is the ID of a user group to notify, and Runbook a URL. Both come from config.
	Mention, Runbook string
	// Links are its route's, filled in. They do not change as time passes.
	Links []link.Link `json:",omitempty"`
	// Message is its channel message, and zero while it has none.
	Message MessageRef
}

// Outcome says how an incident ended, if not because the problem is gone. It is stored.
type Outcome string

// The outcomes.
const (
	Moved  Outcome = "Moved"  // it goes on in another incident
	Closed Outcome = "Closed" // the bot has stopped following it
)

// Word is "Resolved", or else the outcome.
func (o Outcome) Word() string { return cmp.Or(string(o), "Resolved") }

// Icon stands before the word.
func (o Outcome) Icon() string {
	switch o {
	case Moved:
		return "➡️"
	case Closed:
		return "⚪"
	}
	return "✅"
}

// Question is a typed command that asks about a cluster.
type Question struct {
	// Topic is explain, pending, placement, evicted, probes, workload, node, reconcile, can-drain, scan or why.
	Topic string
	// Target is the rest of the text, cleaned of markup and of the options below.
	Target             string
	Cluster, Namespace string
	// Object, if set, is what Target names. The answer is then about that very object, and never one with a similar name.
	Object kube.Ref `json:",omitzero"`
	// Selector is what follows can-drain's -l.
	Selector string `json:",omitempty"`
	// Also and For are reconcile's further kinds and its time to watch.
	Also []string
	For  time.Duration
}

// Notice is plain text: a reply in a thread, or an announcement in a channel.
type Notice struct {
	Text string
	// Mention is the ID of a user group to notify.
	Mention string
	// Broadcast shows a reply in the channel too.
	Broadcast bool
}

// OverflowPageSize is how many incidents one page in a summary's thread lists.
const OverflowPageSize = 20

// Overflow stands for the incidents that got no thread of their own.
type Overflow struct {
	// FirstStart tells problems found on start from a storm that passed the channel's budget.
	FirstStart bool
	// Alerts are worst first; the resolved ones are included.
	Alerts []Alert
}
