package writes

import (
	"hash/maphash"
	"time"

	"k8sdiag/internal/cluster/model"
)

// AuditEvent is one completed request to write an object.
type AuditEvent struct {
	ID string `json:"id,omitempty"`
	// Received is when the request came, and At when it was answered, by the API server's clock.
	Received time.Time `json:"received,omitzero"`
	At       time.Time `json:"at"`
	// Level is "Metadata", "Request" or "RequestResponse".
	Level string `json:"level,omitempty"`
	// Verb is "create", "update", "patch" or "delete".
	Verb string `json:"verb"`
	// Object has the resource for its kind where the event does not tell the kind.
	Object      model.Ref `json:"object"`
	Resource    string    `json:"resource,omitempty"`
	Subresource string    `json:"subresource,omitempty"`
	Writer      Writer    `json:"writer"`
	Manager     string    `json:"manager,omitempty"`
	Code        int       `json:"code"`
	DryRun      bool      `json:"dryRun,omitempty"`
	// Precondition is the resourceVersion that the request expected to replace.
	Precondition string `json:"precondition,omitempty"`
	// Request is the object or merge patch that was sent, reduced like a form. A Secret's is never kept.
	Request  string     `json:"request,omitempty"`
	Response ObjectForm `json:"response,omitzero"`
	Gaps     AuditGaps  `json:"gaps,omitzero"`
}

// AuditGaps are the facts that were lost between the API server and the reader of its log.
type AuditGaps struct {
	// Bodies tells that a body is missing which the event's level promises.
	Bodies bool `json:"bodies,omitempty"`
	// Impersonation tells that the export does not say whether the caller acted as another user.
	Impersonation bool `json:"impersonation,omitempty"`
	// Order tells that writes to one object could not be put in order.
	Order bool `json:"order,omitempty"`
}

// Add notes the other's gaps too.
func (g *AuditGaps) Add(other AuditGaps) {
	*g = AuditGaps{g.Bodies || other.Bodies, g.Impersonation || other.Impersonation, g.Order || other.Order}
}

// Stored reports whether the request succeeded and was meant to take effect.
func (e *AuditEvent) Stored() bool { return e.Code/100 == 2 && !e.DryRun }

// Deduplicator remembers the latest audit events: a webhook retries batches, and log files overlap.
type Deduplicator struct{ now, before map[uint64]struct{} }

// Repeated notes an event, and reports whether it was seen before.
func (d *Deduplicator) Repeated(e *AuditEvent) bool {
	if e.ID == "" {
		return false
	}
	// A client may choose its own ID, so the time counts too, as far as every export keeps it.
	key := maphash.Comparable(formSeed, struct {
		id, name string
		at       int64
	}{e.ID, e.Object.Name, e.At.UnixMilli()})
	_, recent := d.now[key]
	if _, earlier := d.before[key]; recent || earlier {
		return true
	}
	if d.now == nil || len(d.now) >= 8192 {
		d.now, d.before = map[uint64]struct{}{}, d.now
	}
	d.now[key] = struct{}{}
	return false
}
