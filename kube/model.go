package kube

import (
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/cluster/model"
)

// The objects of the model. They are shared, with their maps and slices, and must never be changed.
type (
	// Kind is the kind of a Kubernetes object, as the API spells it.
	Kind = model.Kind
	// Ref names one object.
	Ref = model.Ref
	// Version is a Kubernetes release. The zero Version is an unknown one.
	Version = model.Version
	// Meta is what the model keeps of an object's metadata.
	Meta = model.Meta
	// Held is what keeps an object that is being deleted.
	Held = model.Held
	// Finalizer is one finalizer, and the field manager that added it.
	Finalizer = model.Finalizer
	// Edits says who last wrote the parts of a workload's spec.
	Edits = model.Edits
	// Edit is a field manager, and the time of its latest change.
	Edit = model.Edit
	// Owner is a controller reference.
	Owner = model.Owner
	// Condition is a status condition, without its heartbeat.
	Condition = model.Condition
	// Conditions is an object's list of conditions.
	Conditions = model.Conditions
	// Resources holds amounts as the scheduler counts them.
	Resources = model.Resources
	// PodSpec is a pod's or template's spec, shared between replicas.
	PodSpec = model.PodSpec
	// Digests are hashes of the parts of a container that may hold secrets.
	Digests = model.Digests
	// Address is a host or port that a container's settings name.
	Address = model.Address
	// Pod is the compact form of a pod.
	Pod = model.Pod
	// ContainerStatus is the state of one container.
	ContainerStatus = model.ContainerStatus
	// Waiting says why a container is not running.
	Waiting = model.Waiting
	// Termination is the end of one run of a container.
	Termination = model.Termination
	// Node is the compact form of a Node.
	Node = model.Node
	// Workload is a controller of pods.
	Workload = model.Workload
	// Template is a workload's pod template.
	Template = model.Template
	// WebhookConfiguration is a validating or a mutating one.
	WebhookConfiguration = model.WebhookConfiguration
	// Webhook is one admission webhook.
	Webhook = model.Webhook
	// Event is a Kubernetes event.
	Event = model.Event
	// State is a controller's spec and status.
	State[Spec, Status any] = model.State[Spec, Status]
)

// The kinds that a Snapshot can cover.
const (
	KindPod                 = model.KindPod
	KindNode                = model.KindNode
	KindEvent               = model.KindEvent
	KindNamespace           = model.KindNamespace
	KindDeployment          = model.KindDeployment
	KindReplicaSet          = model.KindReplicaSet
	KindStatefulSet         = model.KindStatefulSet
	KindDaemonSet           = model.KindDaemonSet
	KindJob                 = model.KindJob
	KindCronJob             = model.KindCronJob
	KindClaim               = model.KindClaim
	KindVolume              = model.KindVolume
	KindStorageClass        = model.KindStorageClass
	KindCSINode             = model.KindCSINode
	KindResourceClaim       = model.KindResourceClaim
	KindPodDisruptionBudget = model.KindPodDisruptionBudget
	KindService             = model.KindService
	KindValidatingWebhooks  = model.KindValidatingWebhooks
	KindMutatingWebhooks    = model.KindMutatingWebhooks
	KindIngress             = model.KindIngress
	KindIngressClass        = model.KindIngressClass
	KindAutoscaler          = model.KindAutoscaler
	KindQuota               = model.KindQuota
	KindLimitRange          = model.KindLimitRange
	KindPriorityClass       = model.KindPriorityClass
	KindRuntimeClass        = model.KindRuntimeClass
	KindLease               = model.KindLease // of kube-node-lease only
)

// NewPodSpec returns the compact form of a spec, with its requests computed
// anew. It shares nothing with its argument.
func NewPodSpec(spec *corev1.PodSpec) *PodSpec { return model.NewPodSpec(spec) }
