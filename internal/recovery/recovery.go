// Package recovery makes a bug in one diagnosis cost that one answer. Without
// it the same object would crash the leader, and then each replica that takes over.
package recovery

import (
	"fmt"
	"runtime/debug"
	"strings"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Handler is given each panic with its stack, to log and count. It may be nil.
type Handler func(error)

// Run calls work, and reports whether it returned without a panic.
func (handle Handler) Run(work func()) (ok bool) {
	defer func() {
		if value := recover(); value != nil && handle != nil {
			handle(fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
		}
	}()
	work()
	return true
}

// Report returns what check does or, if that panics, a report that says so.
func (handle Handler) Report(cluster string, about kube.Ref, check func() report.Report) (r report.Report) {
	if !handle.Run(func() { r = check() }) {
		return Unexplained(cluster, about, Bug)
	}
	return r
}

// Bug is the reason to give for a panic. Its value may hold anything, so only the log has it.
const Bug = "k8sdiag hit a bug, and its log has the details"

// Unexplained is the report of a diagnosis that gave no result.
func Unexplained(cluster string, about kube.Ref, reason string) report.Report {
	text := strings.TrimSpace(about.String()) + " could not be explained: " + reason + "."
	return report.Report{
		Subject:  report.Subject{Cluster: cluster, Kind: string(about.Kind), Namespace: about.Namespace, Name: about.Name},
		Summary:  text,
		Findings: []report.Finding{{Code: report.CodeUnknown, Message: text, Confidence: report.Unknown, InSummary: true}},
		Facts:    report.Facts{Unexplained: true},
	}
}
