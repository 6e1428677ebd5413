package model

import (
	"github.com/go-json-experiment/json"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

func (c *Compactor) autoscaler(in *autoscalingv2.HorizontalPodAutoscaler) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: *in.Spec.DeepCopy(), Status: *in.Status.DeepCopy()}
}

// upgradeAutoscaler reads v1, which kubectl prints before 1.23. That has a field for CPU alone, and its conditions in an annotation.
func upgradeAutoscaler(hpa *autoscalingv2.HorizontalPodAutoscaler, text []byte) error {
	var old autoscalingv1.HorizontalPodAutoscaler
	if err := json.Unmarshal(text, &old, LenientJSON); err != nil {
		return err
	}
	if percent := old.Spec.TargetCPUUtilizationPercentage; percent != nil {
		target := autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: percent}
		hpa.Spec.Metrics = []autoscalingv2.MetricSpec{{
			Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU, Target: target},
		}}
	}
	if percent := old.Status.CurrentCPUUtilizationPercentage; percent != nil {
		current := autoscalingv2.MetricValueStatus{AverageUtilization: percent}
		hpa.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{
			Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricStatus{Name: corev1.ResourceCPU, Current: current},
		}}
	}
	if conditions := old.Annotations["autoscaling.alpha.kubernetes.io/conditions"]; conditions != "" {
		return json.Unmarshal([]byte(conditions), &hpa.Status.Conditions, LenientJSON)
	}
	return nil
}
