package bot

import (
	"context"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/silences"
)

// Backend does what users ask. Any replica's backend can serve any request.
// Access is checked before it is called, but for Caller.Namespaces, which it
// applies itself. The text of its errors is shown to the user.
type Backend interface {
	// Ask answers a question. It may take as long as Question.For.
	// A *diagnose.ChoiceError offers targets to ask about instead.
	// In a scan, a report with gaps and no findings says what could not be read.
	Ask(ctx context.Context, by Caller, q Question) ([]diagnose.Report, error)

	// Incident returns the present state of an incident, or ErrGone.
	Incident(ctx context.Context, id string) (Alert, error)
	// IncidentAt returns the incident whose thread that is, or ErrGone.
	IncidentAt(ctx context.Context, thread MessageRef) (Alert, error)
	// Incidents lists the open incidents, worst first.
	Incidents(ctx context.Context, by Caller) ([]Alert, error)
	// Acknowledge marks an incident as taken. The first caller keeps it; the result says who has it.
	Acknowledge(ctx context.Context, by Caller, id string) (Alert, error)
	Unacknowledge(ctx context.Context, by Caller, id string) error

	// Silence stores a silence, or gives the one with the same matchers a later end or a new reason.
	// If that one lasts about as long already and has no reason to gain, it is returned and created is false.
	Silence(ctx context.Context, by Caller, m silences.Matchers, length time.Duration, reason string) (s silences.Silence, created bool, err error)
	// Unsilence ends a silence, or returns ErrGone.
	Unsilence(ctx context.Context, by Caller, id string) (silences.Silence, error)
	// Silences lists those in force, maintenance windows included.
	Silences(ctx context.Context, by Caller) ([]silences.Silence, error)

	// Whitelist stores an entry. If an equal one exists, it returns that and created is false.
	Whitelist(ctx context.Context, by Caller, e silences.Entry) (stored silences.Entry, created bool, err error)
	// Unwhitelist removes an entry, or returns ErrGone.
	Unwhitelist(ctx context.Context, by Caller, id string) (silences.Entry, error)
	Entries(ctx context.Context, by Caller) ([]EntryUse, error)
	// WouldMatch tells how many recent writes an entry would have covered.
	WouldMatch(ctx context.Context, e silences.Entry) (Coverage, error)

	// Digest sums up the last period.
	Digest(ctx context.Context, by Caller, period time.Duration) (Digest, error)
}

// SilenceSetter is a Backend that can also shorten a silence. The Silence form uses it if it is there.
type SilenceSetter interface {
	// SetSilence is like Silence, but that the silence ends after length, also if that is sooner than before.
	SetSilence(ctx context.Context, by Caller, m silences.Matchers, length time.Duration, reason string) (s silences.Silence, created bool, err error)
}

// IncidentViewer is a Backend that can show an incident to a confined channel. Without it, such a channel gets
// the incidents that were posted there as they are, and the others as Incidents lists them.
type IncidentViewer interface {
	// IncidentFor is like Incident, but names nothing that the caller may not see. It returns ErrGone if that is the incident itself.
	IncidentFor(ctx context.Context, by Caller, id string) (Alert, error)
}

// Caller is who asks, and from where.
type Caller struct {
	// User is a Slack user ID.
	User string
	// Namespaces, if not nil, holds path.Match patterns for all that the channel may learn about.
	Namespaces []string
}

// EntryUse is a whitelist entry and how often it has matched.
type EntryUse struct {
	Entry silences.Entry
	Hits  int
	// InConfig entries cannot be removed from Slack.
	InConfig bool
}

// Coverage counts the writes since a time that an entry matches.
type Coverage struct {
	Since           time.Time
	Matched, Writes int
	Objects         []string
}
