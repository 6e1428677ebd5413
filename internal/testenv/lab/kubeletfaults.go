package lab

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// These are for a PodHook, and act on a pod's first container.

// KeepRunning keeps a Job's pod from finishing.
func KeepRunning(pod *corev1.Pod) { setHealthyStatus(pod, false, *pod.Status.StartTime) }

// FailReadiness keeps it running and never ready. A TCP readiness probe is refused.
func FailReadiness(pod *corev1.Pod) {
	KeepRunning(pod)
	pod.Status.ContainerStatuses[0].Ready = false
	setConditions(pod)
}

// Fail ends a pod that is never restarted.
func Fail(pod *corev1.Pod, exitCode int32) {
	c := stopContainer(pod)
	pod.Status.Phase, c.State = corev1.PodFailed, failedRun(pod, exitCode)
	setConditions(pod)
}

// CrashLoop has it wait out the back-off that follows so many restarts.
func CrashLoop(pod *corev1.Pod, exitCode, restarts int32) {
	c, backOff := stopContainer(pod), min(5*time.Second<<min(restarts, 6), 5*time.Minute)
	c.RestartCount, c.LastTerminationState = restarts, failedRun(pod, exitCode)
	c.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{
		Reason: "CrashLoopBackOff", Message: fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", backOff, c.Name, fullName(pod)),
	}}
	setConditions(pod)
}

func stopContainer(pod *corev1.Pod) *corev1.ContainerStatus {
	KeepRunning(pod)
	c := &pod.Status.ContainerStatuses[0]
	c.Ready, c.Started = false, new(false)
	return c
}

func failedRun(pod *corev1.Pod, exitCode int32) corev1.ContainerState {
	at := *pod.Status.StartTime
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: exitCode, StartedAt: at, FinishedAt: at}}
}

func fullName(pod *corev1.Pod) string {
	return fmt.Sprintf("%s_%s(%s)", pod.Name, pod.Namespace, pod.UID)
}

// A warning is an event that a kubelet repeats for as long as a status lasts.
type warning struct{ FieldPath, Reason, Message string }

func warningsOf(pod *corev1.Pod) (warnings []warning) {
	for i, c := range pod.Status.ContainerStatuses {
		fieldPath, probe := "spec.containers{"+c.Name+"}", pod.Spec.Containers[i].ReadinessProbe
		switch {
		case c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff":
			warnings = append(warnings, warning{fieldPath, "BackOff", fmt.Sprintf("Back-off restarting failed container %s in pod %s", c.Name, fullName(pod))})
		case c.State.Running != nil && !c.Ready && probe != nil && probe.TCPSocket != nil:
			warnings = append(warnings, warning{fieldPath, "Unhealthy",
				fmt.Sprintf("Readiness probe failed: dial tcp %s:%s: connect: connection refused", pod.Status.PodIP, &probe.TCPSocket.Port)})
		}
	}
	return warnings
}
