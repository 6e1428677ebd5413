package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// The kinds in this file stay API objects. They lose their bulky metadata, and
// the free-form driver settings in which people put credentials.

func (c *Compactor) claim(in *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: *in.Spec.DeepCopy(), Status: *in.Status.DeepCopy()}
}

func (c *Compactor) volume(in *corev1.PersistentVolume) *corev1.PersistentVolume {
	out := &corev1.PersistentVolume{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: *in.Spec.DeepCopy(), Status: *in.Status.DeepCopy()}
	out.Spec.MountOptions = nil
	if out.Spec.CSI != nil {
		out.Spec.CSI.VolumeAttributes = nil
	}
	if out.Spec.FlexVolume != nil {
		out.Spec.FlexVolume.Options = nil
	}
	return out
}

func (c *Compactor) storageClass(in *storagev1.StorageClass) *storagev1.StorageClass {
	out := storagev1.StorageClass{
		Provisioner: in.Provisioner, ReclaimPolicy: in.ReclaimPolicy, AllowVolumeExpansion: in.AllowVolumeExpansion,
		VolumeBindingMode: in.VolumeBindingMode, AllowedTopologies: in.AllowedTopologies,
	}
	out.ObjectMeta = c.objectMeta(&in.ObjectMeta)
	return out.DeepCopy()
}

func (c *Compactor) csiNode(in *storagev1.CSINode) *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: *in.Spec.DeepCopy()}
}

func (c *Compactor) resourceClaim(in *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	out := &resourcev1.ResourceClaim{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: *in.Spec.DeepCopy(), Status: *in.Status.DeepCopy()}
	out.Spec.Devices.Config, out.Status.Devices = nil, nil
	if out.Status.Allocation != nil {
		out.Status.Allocation.Devices.Config = nil
	}
	return out
}

func (c *Compactor) budget(in *policyv1.PodDisruptionBudget) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: *in.Spec.DeepCopy(), Status: *in.Status.DeepCopy()}
}

func (c *Compactor) service(in *corev1.Service) *corev1.Service {
	return &corev1.Service{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: corev1.ServiceSpec{
		Type: in.Spec.Type, ClusterIP: in.Spec.ClusterIP, Selector: c.textMap(in.Spec.Selector),
		Ports: slices.Clone(in.Spec.Ports), PublishNotReadyAddresses: in.Spec.PublishNotReadyAddresses,
	}}
}

func (c *Compactor) quota(in *corev1.ResourceQuota) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: *in.Spec.DeepCopy(), Status: *in.Status.DeepCopy()}
}

func (c *Compactor) limitRange(in *corev1.LimitRange) *corev1.LimitRange {
	return &corev1.LimitRange{ObjectMeta: c.objectMeta(&in.ObjectMeta), Spec: *in.Spec.DeepCopy()}
}

func (c *Compactor) priorityClass(in *schedulingv1.PriorityClass) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{ObjectMeta: c.objectMeta(&in.ObjectMeta), Value: in.Value, GlobalDefault: in.GlobalDefault, PreemptionPolicy: in.PreemptionPolicy}
}

func (c *Compactor) runtimeClass(in *nodev1.RuntimeClass) *nodev1.RuntimeClass {
	return &nodev1.RuntimeClass{ObjectMeta: c.objectMeta(&in.ObjectMeta), Overhead: in.Overhead.DeepCopy(), Scheduling: in.Scheduling.DeepCopy()}
}
