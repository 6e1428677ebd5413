package app_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func waitingFor(reason string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
}

func TestTheGapsOfACrashLoopDoNotResolveIt(t *testing.T) {
	neverStarted := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "StartError", ExitCode: 128, StartedAt: metav1.Unix(0, 0), FinishedAt: metav1.NewTime(dawn)}}
	for name, gap := range map[string]corev1.ContainerStatus{
		"a start that failed":       {State: neverStarted, LastTerminationState: neverStarted},
		"the runtime's error":       {State: waitingFor("RunContainerError"), LastTerminationState: neverStarted},
		"a hook's error":            {State: waitingFor("PostStartHookError")},
		"the last run is forgotten": {State: waitingFor("ContainerCreating")},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "", func(w *world) {
				w.deploy("shop", "api", 1, "n1")
				w.crash("api", true)
				w.pass(time.Minute)
				pod := w.podsOf("api")[0]
				gap.Name, gap.RestartCount = "main", 1
				pod.Status.ContainerStatuses[0] = gap
				w.put(pod)
				w.pass(time.Minute)
				w.crash("api", true)
				w.pass(time.Minute)
				w.thread(w.only("shop/api.*crash-looping"))
			})
		})
	}
}

func TestReplicasThatFailDifferentlyKeepTheirOwnCauses(t *testing.T) {
	oneIsOOMKilled := func(w *world) {
		w.deploy("shop", "api", 5, "n1")
		w.crash("api", true)
		pod := w.podsOf("api")[4]
		end := pod.Status.ContainerStatuses[0].LastTerminationState.Terminated
		end.Reason, end.ExitCode = "OOMKilled", 137
		w.put(pod)
		w.pass(time.Minute)
	}
	t.Run("in one thread", func(t *testing.T) {
		inWorld(t, "", func(w *world) {
			oneIsOOMKilled(w)
			w.says(w.thread(w.only("exit code 1")), "fails differently", "OOMKilled")
		})
	})
	t.Run("for a rule", func(t *testing.T) {
		inWorld(t, "rules: [{id: oom, signal: pod-crashing, when: cause == 'oom-killed', verdict: alert}]\nroutes: [{match: rule=oom, channel: '#ops'}]\n", func(w *world) {
			oneIsOOMKilled(w)
			w.only("exit code 1")
			w.channel("ops", "OOMKilled")
		})
	})
}

func TestAPodThatItsKubeletRejectsIsNotResolvedByTime(t *testing.T) {
	inWorld(t, "", func(w *world) {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "tuned"},
			Spec:       corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{{Name: "main", Image: "tuned"}}},
			Status:     corev1.PodStatus{Phase: corev1.PodPending},
		}
		w.put(pod)
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "SysctlForbidden", Message: `Pod was rejected: forbidden sysctl: "net.core.somaxconn" not allowlisted`}
		w.put(pod)
		w.pass(time.Hour)
		alert := w.only("shop/tuned: rejected by the kubelet")
		w.thread(alert)
		w.remove(pod)
		w.pass(time.Minute)
		w.thread(alert, "Resolved")
	})
}
