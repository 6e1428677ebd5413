package report

import (
	"slices"

	"k8sdiag/kube"
)

// Gap is something that a check needed and could not see.
type Gap struct {
	Source Source `json:"source"`
	// Kind is set if the source is the objects of one kind.
	Kind   kube.Kind `json:"kind,omitempty"`
	Reason GapReason `json:"reason"`
}

// Source is an input of the checks.
type Source string

// The inputs of the checks.
const (
	SourceObjects Source = "objects"
	SourceAudit   Source = "audit"   // the API server's audit log
	SourceWrites  Source = "writes"  // an object's changes over time
	SourceLogs    Source = "logs"    // a container's log
	SourceCluster Source = "cluster" // a whole cluster, of several
	SourceTraffic Source = "traffic" // requests, and what steers them beside Services and Ingresses
	SourceOrders  Source = "orders"  // the orders in which pods could be placed
	SourceBot     Source = "bot"     // what only the running bot knows
)

// GapReason says why an input could not be seen.
type GapReason string

// The reasons for a gap.
const (
	Unread    GapReason = "unread"
	Forbidden GapReason = "forbidden" // RBAC is known to be the reason
	Stale     GapReason = "stale"     // read, but no longer current
	Awaited   GapReason = "awaited"   // asked for, and about to arrive
	Partial   GapReason = "partial"   // read, with parts missing
)

// Admit adds a gap to the facts, and its wording to NotChecked.
func Admit(r *Report, gap Gap, text string) {
	r.Facts.Gaps, r.NotChecked = append(r.Facts.Gaps, gap), append(r.NotChecked, text)
}

// KindGap is the gap of a kind of which the snapshot lacks objects, or holds stale ones.
func KindGap(s *kube.Snapshot, kind kube.Kind) Gap {
	reason := Unread
	switch {
	case s.Fresh(kind):
		reason = Partial
	case s.Covers(kind):
		reason = Stale
	}
	return Gap{SourceObjects, kind, reason}
}

// AdmitGaps admits those of the kinds that the snapshot lacks or holds stale.
func AdmitGaps(r *Report, s *kube.Snapshot, kinds ...kube.Kind) {
	for _, kind := range kinds {
		if !s.Fresh(kind) && !slices.Contains(r.NotChecked, s.Gap(kind)) {
			Admit(r, KindGap(s, kind), s.Gap(kind))
		}
	}
}

// NoAudit is the gap of an answer that had no audit events.
var NoAudit = Gap{Source: SourceAudit, Reason: Unread}
