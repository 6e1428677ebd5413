package diagnose_test

import (
	"fmt"
	"testing"

	"k8sdiag/diagnose"
	"k8sdiag/internal/question"
)

func failedBy(reason, message string) string {
	return fmt.Sprintf(`spec: {nodeName: n1}, status: {phase: Failed, startTime: T-29m, reason: %s, message: %q}`, reason, message)
}

// deleted is a pod whose deletion began 65 s ago, with DisruptionTarget's reason if one is given.
func deleted(reason string) string {
	conditions := ""
	if reason != "" {
		conditions = fmt.Sprintf(`{type: DisruptionTarget, status: "True", reason: %s, lastTransitionTime: T-65s}`, reason)
	}
	return `metadata: {deletionTimestamp: T-35s, deletionGracePeriodSeconds: 30}, status: {phase: Running, conditions: [` + conditions + `]},
		spec: {nodeName: n1, tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]}`
}

const (
	unreachable = `spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute, timeAdded: T-365s}]}, status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: T-365s}]}`
	cordoned    = `spec: {unschedulable: true}`
	running     = `spec: {nodeName: n1}, status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, ready: true, state: {running: {startedAt: T-29m}}}]}`
)

func TestEvicted(t *testing.T) {
	marking := event("TaintManagerEviction", "Marking for deletion Pod shop/web")
	play(t, question.Evicted, []scene{
		{name: "a taint", pod: deleted("DeletionByTaintManager"), n1: unreachable, want: diagnose.CodeTaintEviction, says: []string{"unreachable:NoExecute", "300s", "confirmed"}},
		{name: "a taint, before DisruptionTarget", version: "1.17", pod: deleted(""), n1: unreachable, more: []string{marking}, want: diagnose.CodeTaintEviction},
		{name: "a cancelled taint eviction", pod: running, more: []string{event("TaintManagerEviction", "Cancelling deletion of Pod shop/web")}, want: diagnose.CodeNotEvicted},
		{name: "a drain", pod: deleted("EvictionByEvictionAPI"), n1: cordoned, want: diagnose.CodeEvictionAPI, says: []string{"drain"}},
		{name: "a drain, before DisruptionTarget", version: "1.17", pod: deleted(""), n1: cordoned, want: diagnose.CodeEvictionAPI, says: []string{"inferred"}},
		{name: "a delete on a cordoned node", pod: deleted(""), n1: cordoned, want: diagnose.CodeOrdinaryDelete},
		{name: "no proof either way", version: "1.17", pod: deleted(""), want: diagnose.CodeUnknown},
		{name: "the cluster autoscaler", pod: deleted("EvictionByEvictionAPI"), more: []string{event("ScaleDown", "deleting pod for node scale down")}, want: diagnose.CodeEvictionAPI, says: []string{"autoscaler"}},
		{name: "Karpenter", pod: deleted("EvictionByEvictionAPI"), more: []string{event("Evicted", "Evicted pod: Underutilized")}, want: diagnose.CodeEvictionAPI, says: []string{"Karpenter", "Underutilized"}},
		{name: "the descheduler", pod: deleted("EvictionByEvictionAPI"), want: diagnose.CodeEvictionAPI, says: []string{"descheduler"},
			more: []string{event("LowNodeUtilization", "pod evicted from n1 node by sigs.k8s.io/descheduler", "action: Descheduled")}},
		{name: "a preemption", pod: deleted("PreemptionByScheduler"), want: diagnose.CodePreemption, says: []string{"etl"},
			more: []string{event("Preempted", "Preempted by a pod on node n1", "related: {kind: Pod, namespace: data, name: etl}")}},
		{name: "a preemptor that the reader may not see", pod: deleted("PreemptionByScheduler"), options: diagnose.Options{Visible: func(ns string) bool { return ns == "shop" }},
			more: []string{event("Preempted", "Preempted by data/etl on node n1", "related: {kind: Pod, namespace: data, name: etl}")}, want: diagnose.CodePreemption, says: []string{"!etl"}},
		{name: "a deleted node", pod: deleted("DeletionByPodGC"), want: diagnose.CodeNodeDeleted},
		{name: "memory pressure", want: diagnose.CodeNodePressure, says: []string{"some time after", "900Mi against a request of 100Mi"},
			pod: failedBy("Evicted", "The node was low on resource: memory. Threshold quantity: 100Mi, available: 50Mi. Container main was using 921600Ki, request is 100Mi, has larger consumption of memory. ")},
		{name: "the pod's storage limit", pod: failedBy("Evicted", "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "), want: diagnose.CodeStorageLimit, says: []string{"1Gi"}},
		{name: "a container's storage limit", pod: failedBy("Evicted", `Container main exceeded its local ephemeral storage limit "2Gi". `), want: diagnose.CodeStorageLimit, says: []string{"2Gi"}},
		{name: "an emptyDir's limit", pod: failedBy("Evicted", `Usage of EmptyDir volume "tmp" exceeds the limit "64Mi". `), want: diagnose.CodeStorageLimit, says: []string{"tmp", "64Mi"}},
		{name: "refused under pressure", pod: failedBy("Evicted", "Pod was rejected: The node had condition: [DiskPressure]. "), want: diagnose.CodeAdmissionRejected, says: []string{"DiskPressure"}},
		{name: "refused for lack of room", pod: failedBy("OutOfcpu", "Pod Node didn't have enough resource: cpu, requested: 500, used: 3800, capacity: 4000"), want: diagnose.CodeAdmissionRejected, says: []string{"cpu"}},
		{name: "refused by a predicate", pod: failedBy("NodeAffinity", "Pod Predicate NodeAffinity failed"), want: diagnose.CodeAdmissionRejected},
		{name: "refused for a device", pod: failedBy("UnexpectedAdmissionError", "Pod was rejected: Allocate failed due to no healthy devices present"), want: diagnose.CodeAdmissionRejected},
		{name: "a shutdown", pod: failedBy("Terminated", "Pod was terminated in response to imminent node shutdown."), want: diagnose.CodeNodeShutdown},
		{name: "a shutdown, in the earliest words", pod: failedBy("Shutdown", "Node is shutting, evicting pods"), want: diagnose.CodeNodeShutdown},
		{name: "refused during a shutdown", pod: failedBy("NodeShutdown", "Pod was rejected: Pod was rejected as the node is shutting down."), want: diagnose.CodeNodeShutdown, says: []string{"never ran"}},
		{name: "room for a critical pod", pod: failedBy("Preempting", "Preempted in order to admit critical pod"), want: diagnose.CodePreemption, says: []string{"kubelet"}},
		{name: "out of memory", pod: looping("", 137, "OOMKilled", "T-5m"), want: diagnose.CodeOOMKilled},
	})
}
