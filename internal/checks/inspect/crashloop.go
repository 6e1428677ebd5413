package inspect

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

// KubeletForgets is how long a container must run for the kubelet to reset its back-off.
const KubeletForgets = 10 * time.Minute

// Crashing returns a container that is in a crash loop. A loop has gaps in which a status shows
// no sign of it, so one that is known lasts until the container has run well past its last run.
func Crashing(pod *kube.Pod, now time.Time, known bool) (kube.ContainerStatus, bool) {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if c.Waiting != nil && c.Waiting.Reason == "CrashLoopBackOff" {
			return c, true
		}
		end := cmp.Or(c.LastRun, c.Terminated)
		repeated := c.Restarts >= 2 && end != nil || known && (c.Restarts > 0 || end != nil)
		// An init container that has finished well is done; any other is about to be restarted.
		done := c.Terminated != nil && c.Terminated.ExitCode == 0 && (c.Ready || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways)
		switch lastRun := RunLength(end); {
		case !repeated || done || lastRun >= KubeletForgets && !known:
		case c.Waiting != nil && !known && !failedToRun(c.Waiting.Reason):
		case c.RunningSince.IsZero(), now.Sub(c.RunningSince) < steadyAfter(lastRun):
			return c, true
		}
	}
	return kube.ContainerStatus{}, false
}

func failedToRun(reason string) bool {
	return reason == "RunContainerError" || reason == "PostStartHookError"
}

// RunLength is zero for a run that never started, whose start is given as 1970.
func RunLength(end *kube.Termination) time.Duration {
	if end == nil || end.Started.Unix() <= 0 {
		return 0
	}
	return end.Finished.Sub(end.Started)
}

// steadyAfter is how long a container must run for its loop to be over.
func steadyAfter(lastRun time.Duration) time.Duration {
	if lastRun < 4*time.Minute {
		return min(max(2*lastRun, 2*time.Minute), 5*time.Minute)
	}
	return min(lastRun+time.Minute, KubeletForgets)
}
