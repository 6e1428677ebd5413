package bot

import (
	"errors"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/silences"
)

// ErrGone says that an incident, silence or entry does not exist, or no longer.
var ErrGone = errors.New("it no longer exists")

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
	// DeadNodes names the nodes that are down, if that is what it is about.
	DeadNodes []string
	// Logs are the last lines of a crashed container, where that is switched on.
	Logs []string
	// Since is when the problem began. Resolved is zero while it lasts.
	Since, Resolved time.Time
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
	// SilencedBy and WhitelistedBy are what quiets it now, or nil.
	SilencedBy    *silences.Silence
	WhitelistedBy *silences.Entry

	// Mention is the ID of a user group to notify, and Runbook a URL. Both come from config.
	Mention, Runbook string
	// Message is its channel message, and zero while it has none.
	Message MessageRef
}

// Overflow stands for the incidents that got no thread of their own.
type Overflow struct {
	// FirstStart tells problems found on start from a storm that passed the channel's budget.
	FirstStart bool
	// Alerts are worst first; the resolved ones are included.
	Alerts []Alert
}

// Digest sums up a period.
type Digest struct {
	Name string
	// From and To are in the digest's time zone.
	From, To time.Time
	// Fired and Resolved count the period's incidents, Open those that remain, and FiredBefore those of the period before.
	Fired, Resolved, Open, FiredBefore int
	// MedianToResolve is zero if none resolved.
	MedianToResolve time.Duration
	Causes          []CauseCount
	// Quiet holds what rules sent to the digest only, such as planned drains.
	Quiet []CauseCount
	// Nodes and Writers are the noisiest, by writes other than heartbeats.
	Nodes, Writers []Tally
	// Silenced and Whitelisted count what each silence and entry suppressed.
	Silenced, Whitelisted []Tally
	Expiring              []silences.Silence
	Suggestions           []Suggestion
}

// CauseCount groups a period's incidents by cause.
type CauseCount struct {
	Cause         string
	Count, Before int
	// Examples are the worst few.
	Examples []Alert
}

// Tally is a count with a name.
type Tally struct {
	Name  string
	Count int
}

// Suggestion is a whitelist entry that would have covered many writes.
type Suggestion struct {
	Entry  silences.Entry
	Writes int
}
