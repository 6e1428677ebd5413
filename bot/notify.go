package bot

import "k8sdiag/internal/notify"

// What Slack shares with other receivers is declared in package notify.
type (
	// MessageRef locates a message by channel ID and timestamp.
	MessageRef = notify.MessageRef
	// Alert is an incident as people see it.
	Alert = notify.Alert
	// Question is a typed command that asks about a cluster.
	Question = notify.Question
	// Notice is a plain reply in a thread.
	Notice = notify.Notice
	// Overflow stands for the incidents that got no thread of their own.
	Overflow = notify.Overflow
	// Digest sums up a period.
	Digest = notify.Digest
	// CauseCount groups a period's incidents by cause.
	CauseCount = notify.CauseCount
	// Tally is a count with a name.
	Tally = notify.Tally
	// Suggestion is a whitelist entry that would have covered many writes.
	Suggestion = notify.Suggestion
	// DeliveryError is a failed call to Slack. Its text holds no token and no URL.
	DeliveryError = notify.DeliveryError
	// Class says what to do about a failed call.
	Class = notify.Class
)

// The classes of failure.
const (
	Throttled       = notify.Throttled
	OutcomeUnknown  = notify.OutcomeUnknown
	Transient       = notify.Transient
	Credentials     = notify.Credentials
	ChannelUnusable = notify.ChannelUnusable
	MessageGone     = notify.MessageGone
	Payload         = notify.Payload
)

// OverflowPageSize is how many incidents one page in a summary's thread lists.
const OverflowPageSize = notify.OverflowPageSize

// ErrGone says that an incident, silence or entry does not exist, or no longer.
var ErrGone = notify.ErrGone
