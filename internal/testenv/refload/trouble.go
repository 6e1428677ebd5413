package refload

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LostZone has a third of the nodes.
const LostZone = "zone-0"

// InLostZone reports whether the i-th node is in LostZone.
func InLostZone(i int) bool { return i%3 == 0 }

// DeadNode returns the i-th node as the node controller leaves it when it falls silent.
func DeadNode(i int, since time.Time) *corev1.Node {
	n, at := Node(i), metav1.NewTime(since)
	for k := range n.Status.Conditions {
		c := &n.Status.Conditions[k]
		c.Status, c.Reason, c.Message, c.LastTransitionTime = corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status.", at
	}
	for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: effect, TimeAdded: &at})
	}
	return n
}

// Stranded returns the i-th pod as the taint manager leaves it, and a replacement that must run in the same zone.
// Both are nil unless the pod is in LostZone.
func (s Size) Stranded(i int, at time.Time) (evicted, replacement *corev1.Pod) {
	var node int
	evicted, when := s.Pod(i), metav1.NewTime(at)
	if _, _ = fmt.Sscanf(evicted.Spec.NodeName, "node-%d", &node); !InLostZone(node) {
		return nil, nil
	}
	replacement = s.Pod(i)
	replacement.Name, replacement.CreationTimestamp = replacement.Name+"b", when
	replacement.UID, replacement.Spec.NodeSelector = types.UID("uid-"+replacement.Name), map[string]string{corev1.LabelTopologyZone: LostZone}
	unschedule(replacement, at, fmt.Sprintf("0/%d nodes are available: %d node(s) had untolerated taint(s), %d node(s) didn't match Pod's node affinity/selector.",
		s.Nodes, s.Nodes*2/5, s.Nodes-s.Nodes*2/5))
	evicted.DeletionTimestamp, evicted.DeletionGracePeriodSeconds = new(metav1.NewTime(at.Add(30*time.Second))), new(int64(30))
	evicted.Status.Conditions[1] = corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: when}
	evicted.Status.Conditions = append(evicted.Status.Conditions,
		corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "DeletionByTaintManager", LastTransitionTime: when})
	return evicted, replacement
}

func unschedule(p *corev1.Pod, at time.Time, message string) {
	p.Spec.NodeName, p.Status = "", corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(at), Message: message,
	}}}
}

// ofItsOwn returns a pod that is the only one of its workload.
func (s Size) ofItsOwn(name string, i int, at time.Time) *corev1.Pod {
	p := s.Pod(i * Replicas % s.Pods)
	p.Name, p.UID, p.CreationTimestamp = name+"-"+hash+"-aaaaa", types.UID("uid-"+name), metav1.NewTime(at)
	p.Labels["app"], p.OwnerReferences[0].Name, p.Spec.Containers[0].Image = name, name+"-"+hash, "registry.example.com/team/"+name+":1.0"
	return p
}

// Crashing returns the pod of the i-th of many workloads that have been in a crash loop since a time.
func (s Size) Crashing(i int, since time.Time) *corev1.Pod {
	p, at := s.ofItsOwn(fmt.Sprint("crashing-", i), i, since), metav1.NewTime(since)
	p.Status.Conditions[1] = corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: at}
	status := &p.Status.ContainerStatuses[0]
	status.Ready, status.Started, status.RestartCount = false, new(false), 5
	status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off 2m40s restarting failed container=app"}}
	status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, StartedAt: at, FinishedAt: at}
	return p
}

// Choosy returns the pod of the i-th of many workloads with anti-affinity and spread, for which no node has enough CPU free.
func (s Size) Choosy(i int, since time.Time) *corev1.Pod {
	name := fmt.Sprint("choosy-", i)
	p, own := s.ofItsOwn(name, i, since), &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	p.Spec.Containers[0].Resources.Requests["cpu"] = *resource.NewMilliQuantity(int64(30_000+i%1000), resource.DecimalSI)
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: own}},
	}}
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelHostname} {
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints,
			corev1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own})
	}
	gpus := (s.Nodes + 9) / 10
	unschedule(p, since, fmt.Sprintf("0/%d nodes are available: %d node(s) had untolerated taint(s), %d Insufficient cpu.", s.Nodes, gpus, s.Nodes-gpus))
	return p
}
