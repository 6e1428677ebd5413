// Package writes says what each write to an object did, and who made it. A Tracker
// diffs and classifies the writes to one object, from a watch or from audit events.
// A Journal keeps the recent ones of a cluster, and an Activity sums them up.
package writes

import (
	"time"

	"k8sdiag/internal/cluster/model"
)

// Removal is an audited request to delete or evict a pod.
type Removal struct {
	At  time.Time
	Pod model.Ref
	// Eviction tells the Eviction API from a plain delete.
	Eviction bool
	Writer   Writer
	// Code is the HTTP status: 429 is an eviction refused by a budget.
	Code int
}

// Write is one successful write to an object, seen by a watch, by audit or by both.
type Write struct {
	// Seq rises with each write of one cluster.
	Seq    uint64
	At     time.Time
	Object model.Ref
	// Verb is "create", "update" or "delete".
	Verb            string
	Subresource     string
	ResourceVersion string
	Class           WriteClass
	Changes         []Change
	GenerationMoved bool
	Writer          Writer
	// Manager is the field manager, also when Writer is an audited user.
	Manager string
	// Rival is the writer whose change a WriteFight undid; it may be unknown.
	Rival string
	// Inferred tells that the stored result was not seen, so that Class rests on the request or on who sent it.
	Inferred bool
}

// Change is one changed field. Lists are keyed, as in
// "status.conditions[Ready].status" and "spec.taints[key:NoSchedule]".
type Change struct {
	Path string
	// Old and New are shortened, and empty where the field was absent or its value is withheld.
	Old, New string
}

// Writer is who made a write, and how we know.
type Writer struct {
	// Name is a user, a field manager, or empty.
	Name string
	// Via is the caller who impersonated Name, if any.
	Via       string
	UserAgent string
	Evidence  WriterEvidence
}

// WriterEvidence is the source of a writer's name.
type WriterEvidence string

// Audit is proof, managedFields are a hint.
const (
	ByAudit         WriterEvidence = "audit"
	ByManagedFields WriterEvidence = "managedFields"
	ByUnknown       WriterEvidence = "unknown"
)

// WriteClass says what a write did.
type WriteClass string

// The classes of writes.
const (
	WriteHeartbeat      WriteClass = "heartbeat"
	WriteRegistration   WriteClass = "registration"
	WritePodCIDR        WriteClass = "pod-cidr"
	WriteReady          WriteClass = "ready-transition"
	WritePressure       WriteClass = "pressure-transition"
	WriteTaint          WriteClass = "taint"
	WriteCordon         WriteClass = "cordon"
	WriteCloud          WriteClass = "cloud"
	WriteImages         WriteClass = "images"
	WriteVolumes        WriteClass = "volumes"
	WriteReorder        WriteClass = "reorder"
	WriteTimestampChurn WriteClass = "timestamp-churn"
	WriteNoOp           WriteClass = "no-op"
	WriteFight          WriteClass = "writer-fight"
	WriteDeletion       WriteClass = "deletion"
	WriteOther          WriteClass = "other"
	// WriteEarlyHeartbeat is a heartbeat with no news that came long before one was due.
	WriteEarlyHeartbeat WriteClass = "early-heartbeat"
	// WriteOpaque is a write audited at level Metadata, whose content is not known.
	WriteOpaque WriteClass = "opaque"
)

// Transition is a change of a node's Ready condition.
type Transition struct {
	At time.Time
	// Status is "True", "False" (the kubelet said so) or "Unknown" (it fell silent).
	Status, Reason, Message string
	// Renewed is when the node's Lease had last been renewed by then, if that is known.
	Renewed time.Time
}
