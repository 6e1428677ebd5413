package model

import "strings"

// Kind is the kind of a Kubernetes object, as the API spells it.
type Kind string

// The kinds that a Snapshot can cover.
const (
	KindPod                 Kind = "Pod"
	KindNode                Kind = "Node"
	KindEvent               Kind = "Event"
	KindNamespace           Kind = "Namespace"
	KindDeployment          Kind = "Deployment"
	KindReplicaSet          Kind = "ReplicaSet"
	KindStatefulSet         Kind = "StatefulSet"
	KindDaemonSet           Kind = "DaemonSet"
	KindJob                 Kind = "Job"
	KindCronJob             Kind = "CronJob"
	KindClaim               Kind = "PersistentVolumeClaim"
	KindVolume              Kind = "PersistentVolume"
	KindStorageClass        Kind = "StorageClass"
	KindCSINode             Kind = "CSINode"
	KindResourceClaim       Kind = "ResourceClaim"
	KindPodDisruptionBudget Kind = "PodDisruptionBudget"
	KindService             Kind = "Service"
	KindValidatingWebhooks  Kind = "ValidatingWebhookConfiguration"
	KindMutatingWebhooks    Kind = "MutatingWebhookConfiguration"
	KindIngress             Kind = "Ingress"
	KindIngressClass        Kind = "IngressClass"
	KindAutoscaler          Kind = "HorizontalPodAutoscaler"
	KindQuota               Kind = "ResourceQuota"
	KindLimitRange          Kind = "LimitRange"
	KindPriorityClass       Kind = "PriorityClass"
	KindRuntimeClass        Kind = "RuntimeClass"
	KindLease               Kind = "Lease" // of kube-node-lease only
)

// Plural gives "Pods", or "StorageClasses".
func (k Kind) Plural() string {
	if strings.HasSuffix(string(k), "s") {
		return string(k) + "es"
	}
	return string(k) + "s"
}

// Ref names one object.
type Ref struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String gives "Deployment shop/web", or "Node worker-1".
func (r Ref) String() string {
	if r.Namespace == "" {
		return string(r.Kind) + " " + r.Name
	}
	return string(r.Kind) + " " + r.Namespace + "/" + r.Name
}

// WorkloadKinds is the order in which workloads are listed.
var WorkloadKinds = []Kind{KindDeployment, KindReplicaSet, KindStatefulSet, KindDaemonSet, KindCronJob, KindJob}
