package report

import (
	"slices"

	"k8sdiag/kube"
)

// Facts hold what rules, grouping and renderers need of a report, so that none of them reads its sentences.
type Facts struct {
	// Headline is the cause, worded to stand under a title that names the subject.
	// Empty means the first finding's message.
	Headline string  `json:"headline,omitempty"`
	Culprit  Culprit `json:"culprit,omitzero"`
	Impact   Impact  `json:"impact,omitzero"`
	// Gaps has one entry for each line of NotChecked, in the same order.
	Gaps []Gap `json:"gaps,omitempty"`
	// ProgressInSummary is set if the summary already has the text of Progress.
	ProgressInSummary bool `json:"progressInSummary,omitzero"`
	// WithAge lists the messages and lines of evidence that hold an age, and so change with the clock.
	WithAge []string `json:"withAge,omitempty"`
}

// Culprit is what is really at fault. It is zero if that is the subject itself,
// is not known, or is in a namespace that the reader may not see.
type Culprit struct {
	// Kind is a kind of Kubernetes, or one of the kinds below.
	Kind      kube.Kind `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
}

// Kinds of culprit that are not objects of Kubernetes.
const (
	KindRegistry kube.Kind = "Registry" // a registry's host
	KindWebhook  kube.Kind = "Webhook"  // an admission webhook's name
	KindWriter   kube.Kind = "Writer"   // a user or field manager
)

// Impact is the damage in numbers. A check leaves at zero what it does not count.
type Impact struct {
	// Ready and Desired count the pods of the subject's workload.
	Ready   int `json:"ready,omitzero"`
	Desired int `json:"desired,omitzero"`
	// Pods and Nodes count those that the problem affects.
	Pods     int `json:"pods,omitzero"`
	Nodes    int `json:"nodes,omitzero"`
	Restarts int `json:"restarts,omitzero"`
}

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
	SourceAudit   Source = "audit"  // the API server's audit log
	SourceWrites  Source = "writes" // an object's changes over time
)

// GapReason says why an input could not be seen.
type GapReason string

// The reasons for a gap.
const (
	Unread    GapReason = "unread"
	Forbidden GapReason = "forbidden" // RBAC is known to be the reason
	Stale     GapReason = "stale"     // read, but no longer current
	Partial   GapReason = "partial"   // read, with parts missing
)

// Published returns the report as it is printed in JSON: without its facts and its findings' flags.
func (r Report) Published() Report {
	r.Facts, r.Findings = Facts{}, slices.Clone(r.Findings)
	for i := range r.Findings {
		r.Findings[i].InSummary, r.Findings[i].InEvidence = false, false
	}
	return r
}
