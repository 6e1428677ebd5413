package notify

import (
	"fmt"
	"time"

	"k8sdiag/silences"
)

// Digest sums up a period.
type Digest struct {
	Name string
	// From and To are in the digest's time zone.
	From, To time.Time
	// Fired and Resolved count the period's incidents, Open those that remain, and FiredBefore those of the period before.
	Fired, Resolved, Open, FiredBefore int
	// Closed counts those that ended unresolved: the bot stopped following them, or they moved out of what the digest covers.
	Closed int `json:",omitempty"`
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

// Outcomes says what became of the incidents, as in "2 resolved, 1 still open".
func (d Digest) Outcomes() string {
	if d.Closed > 0 {
		return fmt.Sprintf("%d resolved, %d closed or moved, %d still open", d.Resolved, d.Closed, d.Open)
	}
	return fmt.Sprintf("%d resolved, %d still open", d.Resolved, d.Open)
}
