package node

import (
	"slices"

	"k8sdiag/internal/checks/fleet"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// sharedCause returns the one cause that all of the nodes suffer from, or nil.
func (c *nodeCase) sharedCause(nodes ...*kube.Node) *fleet.Cause {
	if c.fromLog || !c.a.Deleted.IsZero() {
		return nil
	}
	survey := fleet.NewSurvey(c.ctx, c.s, c.o)
	cause := survey.CauseOf(nodes[0])
	if slices.ContainsFunc(nodes[1:], func(n *kube.Node) bool { return survey.CauseOf(n) != cause }) {
		return nil
	}
	return cause
}

// lookPast puts a cause, which may be nil, before what the nodes that were asked about show.
func lookPast(e *report.Explanation, cause *fleet.Cause, asked int) {
	// The outage has more to say of a plugin whose pods fail.
	if cause == nil || cause.Culprit.Kind == kube.KindDaemonSet && cause.Culprit == e.Culprit {
		return
	}
	if e.Brief = cause.Clause(); asked > 1 && asked == len(cause.Nodes) {
		e.Brief = cause.Fault
	}
	// The title of several nodes has the brief, and that of one node only its state.
	if asked == 1 {
		e.Message = report.Sentence(e.Brief) + " " + e.Message
	}
	e.Confidence, e.Culprit, e.Fault = cause.Confidence, cause.Culprit, cause.Fault
	// A group that is down says where, and the node's own detail still says how.
	if cause.Detail != fleet.DetailGroupDown || e.Detail == "" {
		e.Detail = cause.Detail
	}
	if cause.Detail == fleet.DetailCertificates || cause.Detail == fleet.DetailCloudController || len(e.Evidence) == 0 {
		e.Evidence = slices.Concat(cause.Evidence, e.Evidence)
	}
	e.Fixes = slices.Concat(cause.Fixes, e.Fixes[max(len(e.Fixes)-1, 0):])
}

// withSharedCause looks past the node's outage. A node that is Ready, or only joining, may be of no use all the same.
func (c *nodeCase) withSharedCause(outage []report.Explanation, down bool) []report.Explanation {
	cause := c.sharedCause(c.node)
	switch {
	case cause == nil:
	case down:
		lookPast(&outage[0], cause, 1)
	default:
		e := report.Explain(report.CodeNodeCondition, report.Confirmed, "", "Until that ends, ordinary pods are not scheduled to it.")
		lookPast(&e, cause, 1)
		return slices.Insert(outage, 0, e)
	}
	return outage
}
