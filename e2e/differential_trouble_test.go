//go:build e2e

package e2e

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	// emptyPool is the value of the label "pool", and of the taint "dedicated", that no node has.
	emptyPool = "reserved"
)

// addTrouble gives the cluster what tempts a fix to do harm: nodes that are down, a cordoned control plane, and a pool at zero.
func (c *schedulingCase) addTrouble(seed uint64) {
	if c.chance(25) {
		c.closeControlPlane(c.Nodes[0])
	}
	if c.chance(35) {
		for _, i := range c.Perm(len(c.Nodes))[:min(len(c.Nodes), oneOf(c, 1, 1, 2))] {
			c.takeDown(c.Nodes[i])
		}
	}
	if c.chance(15) {
		c.wantEmptyPool(fmt.Sprintf("n%d-pool", seed))
	}
	if c.chance(25) {
		for i := range oneOf(c, 1, 1, 2) {
			c.Nominees = append(c.Nominees, c.nominee(fmt.Sprint("nominee-", i)))
		}
	}
}

func (c *schedulingCase) closeControlPlane(n *corev1.Node) {
	n.Labels[controlPlaneRole], n.Spec.Unschedulable = "", true
	if c.chance(40) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule})
	}
	// A cordon's age decides whether it counts as maintenance.
	if c.chance(50) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.Now())})
	}
	if c.chance(20) {
		c.Subject.Spec.NodeSelector = map[string]string{controlPlaneRole: ""}
	}
}

func (c *schedulingCase) takeDown(n *corev1.Node) {
	well := n.DeepCopy()
	c.Recovered = append(c.Recovered, well)
	taint := func(key string, effects ...corev1.TaintEffect) {
		for _, effect := range effects {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: effect})
		}
	}
	switch ready := &n.Status.Conditions[0]; c.IntN(5) {
	case 0, 1:
		ready.Status = corev1.ConditionUnknown
		taint(corev1.TaintNodeUnreachable, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
		n.Spec.Unschedulable = n.Spec.Unschedulable || c.chance(40)
	case 2:
		ready.Status = corev1.ConditionFalse
		taint(corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule)
	case 3:
		// The taint has yet to come.
		ready.Status, n.Spec.Unschedulable = corev1.ConditionFalse, true
	default:
		taint(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule)
	}
	if _, controlPlane := n.Labels[controlPlaneRole]; !controlPlane {
		well.Spec.Unschedulable = false
	}
}

// wantEmptyPool has the pod select or tolerate a pool, whose one node is not made.
func (c *schedulingCase) wantEmptyPool(name string) {
	n, spec := c.node(name), &c.Subject.Spec
	n.Labels["pool"], n.Spec = emptyPool, corev1.NodeSpec{}
	c.Recovered = append(c.Recovered, n)
	how := c.IntN(4)
	if how >= 2 {
		n.Spec.Taints = []corev1.Taint{{Key: "dedicated", Value: emptyPool, Effect: corev1.TaintEffectNoSchedule}}
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: "dedicated", Value: emptyPool})
	}
	switch how {
	case 0, 2:
		spec.NodeSelector = map[string]string{"pool": emptyPool}
	case 1:
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
			{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "pool", Operator: "In", Values: []string{emptyPool}}}},
		}}}
	}
}

// nominee is a pod for which the scheduler keeps room. It stays so, since it lacks a claim and may not preempt.
func (c *schedulingCase) nominee(name string) *corev1.Pod {
	p := c.resident(name)
	p.Status = corev1.PodStatus{NominatedNodeName: p.Spec.NodeName}
	p.Spec.NodeName, p.Spec.Volumes, p.Spec.PriorityClassName = "", nil, oneOf(c, "higher", "equal", "lower")
	p.Spec.Containers[0].Resources.Requests["cpu"] = c.amount("500m", "1500m", "3800m")
	mount(&p.Spec, "never-made")
	return p
}

// restore brings back the nodes that are down, and fills the empty pool.
func (c *schedulingCase) restore() {
	for _, well := range c.Recovered {
		c.Nodes = append(slices.DeleteFunc(c.Nodes, func(n *corev1.Node) bool { return n.Name == well.Name }), well)
	}
}
