package model

import (
	"bytes"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Node returns the compact form of a node.
func (c *Compactor) Node(in *corev1.Node) *Node {
	node := &Node{
		Meta:           c.meta(&in.ObjectMeta),
		Unschedulable:  in.Spec.Unschedulable,
		Allocatable:    resourcesOf(in.Status.Allocatable),
		Capacity:       resourcesOf(in.Status.Capacity),
		KubeletVersion: c.text(in.Status.NodeInfo.KubeletVersion),
		ProviderID:     in.Spec.ProviderID,
		TaintManager:   c.text(managerOfTaints(in.ManagedFields)),
	}
	if in.Status.Allocatable == nil {
		node.Allocatable = node.Capacity // as the API server defaults it
	}
	for i := range in.Spec.Taints {
		node.Taints = append(node.Taints, *in.Spec.Taints[i].DeepCopy())
	}
	for i := range in.Status.Conditions {
		from := &in.Status.Conditions[i]
		node.Conditions = append(node.Conditions, c.condition(string(from.Type), from.Status, from.Reason, from.Message, from.LastTransitionTime))
		if from.Type == corev1.NodeReady {
			node.Heartbeat = from.LastHeartbeatTime.UTC()
		}
	}
	return node
}

// managerOfTaints relies on spec.taints being an atomic list, which its last writer owns whole.
func managerOfTaints(entries []metav1.ManagedFieldsEntry) string {
	for _, entry := range entries {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:taints"`)) {
			return entry.Manager
		}
	}
	return ""
}
