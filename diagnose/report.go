package diagnose

import "k8sdiag/internal/report"

type (
	// Report is the answer to one question: a summary, findings that start with the root cause,
	// evidence, fixes that start with the recommended one, and what could not be checked.
	// Its JSON form is a promise: fields are added, never renamed.
	Report = report.Report
	// Subject is the object that a report is about.
	Subject = report.Subject
	// Answer says whether a change would work.
	Answer = report.Answer
	// Finding is one cause, in a sentence or two.
	Finding = report.Finding
	// Code is the stable name of a kind of finding.
	Code = report.Code
	// Detail is the stable name of a finer kind of cause.
	Detail = report.Detail
	// Confidence says how well the evidence supports a finding.
	Confidence = report.Confidence
	// NodeResult lists all that keeps a pod off one node, in the scheduler's filter order.
	NodeResult = report.NodeResult
	// Blocker is one reason why a pod does not fit a node.
	Blocker = report.Blocker
	// Section is a titled group of lines of evidence.
	Section = report.Section
	// Fix is a change, or a next step, and the shell commands for it.
	Fix = report.Fix
	// FixKind says how far a fix departs from what the cluster's people meant.
	FixKind = report.FixKind
	// Change is something that was changed just before the trouble, and that could have caused it.
	Change = report.Change
	// ChangedField is one difference that a change made.
	ChangedField = report.ChangedField
	// Options say what an answer may show. The zero value shows everything but lines of logs.
	Options = report.Options
	// ChoiceError says that a target matched several objects, or none.
	ChoiceError = report.ChoiceError
	// Choice is a target that names one object.
	Choice = report.Choice
)

// A finding is read off the cluster, concluded from circumstances, or not known.
const (
	Confirmed = report.Confirmed
	Inferred  = report.Inferred
	Unknown   = report.Unknown
)

// The answers of can-drain and can-run.
const (
	Yes     = report.Yes
	No      = report.No
	Depends = report.Depends
)

// The kinds of fix. A trade-off is never the recommendation while there is a fix of another kind.
const (
	FixWait     = report.FixWait
	FixRestore  = report.FixRestore
	FixCorrect  = report.FixCorrect
	FixTradeOff = report.FixTradeOff
)
