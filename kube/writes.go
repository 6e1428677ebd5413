package kube

import (
	"io"

	"k8sdiag/internal/cluster/audit"
	"k8sdiag/internal/cluster/writes"
)

// What is known of the writes to objects.
type (
	// Journal is the recent history of writes to Nodes and to other watched kinds. It is bounded, and safe for concurrent use.
	Journal = writes.Journal
	// Write is one successful write to an object, seen by a watch, by audit or by both.
	Write = writes.Write
	// WriteClass says what a write did.
	WriteClass = writes.WriteClass
	// Change is one changed field.
	Change = writes.Change
	// Writer is who made a write, and how we know.
	Writer = writes.Writer
	// WriterEvidence is the source of a writer's name.
	WriterEvidence = writes.WriterEvidence
	// Removal is an audited request to delete or evict a pod.
	Removal = writes.Removal
	// Transition is a change of a node's Ready condition.
	Transition = writes.Transition
	// Activity sums up the writes to one object.
	Activity = writes.Activity
	// Readiness is what the writes tell of a node's Ready condition.
	Readiness = writes.Readiness
	// FieldManager is one entry of managedFields.
	FieldManager = writes.FieldManager
	// WriteGroup counts one writer's writes of one class to one object.
	WriteGroup = writes.WriteGroup
	// PathCount is how many writes changed a field.
	PathCount = writes.PathCount
	// ObjectForm is an object reduced to what a diff needs.
	ObjectForm = writes.ObjectForm
	// AuditEvent is one completed request to write an object.
	AuditEvent = writes.AuditEvent
	// AuditGaps are the facts that were lost between the API server and the reader of its log.
	AuditGaps = writes.AuditGaps
	// AuditLog sums up audit events object by object, in bounded memory.
	AuditLog = audit.Log
	// AuditFile is one source of an audit log.
	AuditFile = audit.File
)

// The classes of writes.
const (
	WriteHeartbeat      = writes.WriteHeartbeat
	WriteEarlyHeartbeat = writes.WriteEarlyHeartbeat
	WriteRegistration   = writes.WriteRegistration
	WritePodCIDR        = writes.WritePodCIDR
	WriteReady          = writes.WriteReady
	WritePressure       = writes.WritePressure
	WriteTaint          = writes.WriteTaint
	WriteCordon         = writes.WriteCordon
	WriteCloud          = writes.WriteCloud
	WriteImages         = writes.WriteImages
	WriteVolumes        = writes.WriteVolumes
	WriteReorder        = writes.WriteReorder
	WriteTimestampChurn = writes.WriteTimestampChurn
	WriteNoOp           = writes.WriteNoOp
	WriteFight          = writes.WriteFight
	WriteDeletion       = writes.WriteDeletion
	WriteOther          = writes.WriteOther
	WriteOpaque         = writes.WriteOpaque
)

// Audit is proof, managedFields are a hint.
const (
	ByAudit         = writes.ByAudit
	ByManagedFields = writes.ByManagedFields
	ByUnknown       = writes.ByUnknown
)

const (
	// FlapWindow is the time within which a node's outages are counted as flaps.
	FlapWindow = writes.FlapWindow
	// OtherWriters names the group of the writers past an object's first few.
	OtherWriters = writes.OtherWriters
)

// NewJournal returns an empty journal.
func NewJournal() *Journal { return writes.NewJournal() }

// Editor returns the audited user who made an alteration, or the zero Writer.
func (s *Snapshot) Editor(ref Ref, a Alteration) Writer {
	if ref.Kind != KindNode {
		return writes.Editor(s.Journal, ref, a.At, a.Manager)
	}
	for _, w := range s.Journal.Writes(ref) {
		if w.At.Equal(a.At) && w.Writer.Evidence == ByAudit && !w.Class.Routine() {
			return w.Writer
		}
	}
	return Writer{}
}

// NewAuditLog returns an empty log.
func NewAuditLog() *AuditLog { return audit.NewLog() }

// ReadAuditEvents calls emit for each completed write in an EventList, as an API
// server's webhook backend sends it. It fails if any of it cannot be read.
func ReadAuditEvents(r io.Reader, emit func(AuditEvent)) error { return audit.ReadEvents(r, emit) }
