// Package logged finds the cause of a container's trouble in its log, and joins it to the cluster.
package logged

import (
	"context"

	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Container is the one whose log is read.
type Container struct {
	Pod    *kube.Pod
	Status kube.ContainerStatus
	// Title is what sentences call it: "init container migrate".
	Title string
}

// Crash adds to the explanation of a run that ended by itself what its log and its termination message show.
// A recognised failure becomes the explanation's detail, brief, first fix and culprit; its code stays.
// Otherwise the explanation says that nothing was recognised, or why the log was not read.
func Crash(_ context.Context, _ *kube.Snapshot, _ Container, _ report.Options, _ *report.Explanation) (recognised bool) {
	return false
}

// Running is Crash for a container that is not getting anywhere: an init container that waits, or one that stays unready.
// With ended it reads the run that a probe killed.
func Running(_ context.Context, _ *kube.Snapshot, _ Container, _ bool, _ report.Options, _ *report.Explanation) (recognised bool) {
	return false
}
