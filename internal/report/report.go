// Package report holds what a check returns: the Report with its codes and typed
// facts. It also has what checks share to make one: the options that say what a
// reader may see, explanations, wording and kubectl commands.
package report

import "k8sdiag/kube"

// Report is the answer to one question. Its JSON form is a promise: fields are
// added, never renamed. All of its text is plain, and may come from the cluster.
type Report struct {
	Subject Subject `json:"subject"`
	// Summary is one sentence that stands on its own and ends with the cause.
	Summary string `json:"summary"`
	// Answer is set by the questions about a change that has not been made.
	Answer Answer `json:"answer,omitempty"`
	// Findings start with the root cause.
	Findings []Finding `json:"findings"`
	// Nodes lists nodes one by one, for programs. People are shown Sections.
	Nodes []NodeResult `json:"nodes"`
	// Sections hold the evidence, grouped so that a report fits one screen.
	Sections []Section `json:"sections,omitempty"`
	// Fixes start with the recommended one.
	Fixes      []Fix    `json:"fixes"`
	NotChecked []string `json:"notChecked"`
	// Progress says what is already solving the problem, such as an autoscaler adding a node.
	Progress string `json:"progress,omitempty"`
	// Changes are what was changed just before the trouble and could have caused it, the likeliest first.
	Changes []Change `json:"changes,omitempty"`
	// Affected lists, in a scan, the workloads and nodes that this one cause explains.
	Affected []Subject `json:"affected,omitempty"`
	// Facts are for the program's own use, and are left out of printed JSON.
	Facts Facts `json:"facts,omitzero"`
}

// Subject is the object that a report is about.
type Subject struct {
	Cluster   string `json:"cluster"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Ref names the subject within its cluster.
func (s Subject) Ref() kube.Ref {
	return kube.Ref{Kind: kube.Kind(s.Kind), Namespace: s.Namespace, Name: s.Name}
}

// Answer says whether a change would work.
type Answer string

// A change depends on the order in which pods are placed, or on something that may or may not make room.
const (
	Yes     Answer = "yes"
	No      Answer = "no"
	Depends Answer = "depends"
)

// Code is the stable name of a kind of finding.
type Code string

// Detail is the stable name of a finer kind of cause, such as missing-variable for a crash.
type Detail string

// Confidence says how well the evidence supports a finding.
type Confidence string

// A finding is read off the cluster, concluded from circumstances, or not known.
const (
	Confirmed Confidence = "confirmed"
	Inferred  Confidence = "inferred"
	Unknown   Confidence = "unknown"
)

// Finding is one cause, in a sentence or two.
type Finding struct {
	Code       Code       `json:"code"`
	Message    string     `json:"message"`
	Confidence Confidence `json:"confidence"`
	// Detail is the finer kind of the cause, where one is known.
	Detail Detail `json:"detail,omitempty"`
	// InSummary and InEvidence are set if the summary, or a line of a section, already has the message.
	InSummary  bool `json:"inSummary,omitzero"`
	InEvidence bool `json:"inEvidence,omitzero"`
}

// NodeResult lists all that keeps a pod off one node, in the scheduler's filter order.
type NodeResult struct {
	Name     string    `json:"name"`
	Blockers []Blocker `json:"blockers"`
}

// Blocker is one reason why a pod does not fit a node.
type Blocker struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Reason is the scheduler's wording of it, as of Kubernetes 1.34.
	Reason string `json:"reason,omitempty"`
}

// Section is a titled group of lines of evidence.
type Section struct {
	Title string   `json:"title"`
	Lines []string `json:"lines,omitempty"`
}

// Cause returns the root cause, or an unknown finding if there is none.
func (r Report) Cause() Finding {
	if len(r.Findings) == 0 {
		return Finding{Code: CodeUnknown, Confidence: Unknown}
	}
	return r.Findings[0]
}
