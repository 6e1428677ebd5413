// Package model is the compact form of a cluster's objects, the table of the kinds
// that are read, and the Compactor that reduces an API object to its form here.
// Package kube publishes the types.
package model

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Meta is what the model keeps of an object's metadata. Objects of the model,
// with their maps and slices, are shared and must never be changed.
type Meta struct {
	Namespace, Name string
	UID             string
	Labels          map[string]string
	// Annotations holds only the keys that an answer reads.
	Annotations map[string]string
	// Owner is the controlling owner, or nil.
	Owner      *Owner
	Generation int64
	Created    time.Time
	// Deleting is the deletionTimestamp: the end of the grace period, or zero.
	Deleting time.Time
	// Held is nil unless the object is being deleted.
	Held *Held `json:",omitempty"`
}

// GetNamespace returns the namespace, as API objects do.
func (m *Meta) GetNamespace() string { return m.Namespace }

// GetName returns the name, as API objects do.
func (m *Meta) GetName() string { return m.Name }

// Object is an object of the model or of the API.
type Object interface {
	GetNamespace() string
	GetName() string
}

// Owner is a controller reference. The owner is in the object's namespace.
type Owner struct {
	APIVersion string
	Kind       Kind
	Name, UID  string
}

// Condition is a status condition, without its heartbeat.
type Condition struct {
	Type, Status, Reason, Message string
	Since                         time.Time
}

// Conditions is an object's list of conditions.
type Conditions []Condition

// Get returns the condition of that type, or the zero Condition.
func (cs Conditions) Get(conditionType string) Condition {
	for _, c := range cs {
		if c.Type == conditionType {
			return c
		}
	}
	return Condition{}
}

// Resources holds amounts as the scheduler counts them: millicores for CPU,
// whole units for the rest.
type Resources struct {
	MilliCPU, Memory, EphemeralStorage, Pods int64
	// Scalar holds extended resources and hugepages.
	Scalar map[corev1.ResourceName]int64
}

// PodSpec is a pod's or template's spec, shared between replicas. It lacks env,
// commands, arguments, probe commands and headers, and the injected service
// account volume. NodeName is set in templates only: see Pod.NodeName.
type PodSpec struct {
	corev1.PodSpec
	// Requests is what the scheduler counts for the whole pod.
	Requests Resources
	// Addresses are the hosts and ports that its containers' settings name.
	Addresses []Address `json:",omitempty"`
	// Dropped tells, by container name, whether two specs differ in what was left out.
	Dropped map[string]Digests
}

// Digests are hashes of the parts of a container that may hold secrets.
type Digests struct {
	Env, Command uint64
	// EnvNames has the names in env, which are no secret, with a space between them.
	EnvNames string
	// EnvValues has a hash of each variable's value or source, in the same form and order.
	EnvValues string `json:"-"`
	// Probes covers the command or headers of the startup, liveness and readiness probe.
	Probes [3]uint64 `json:"-"`
}

// Pod is the compact form of a pod.
type Pod struct {
	Meta
	Spec     *PodSpec
	NodeName string
	// NodeNameGiven tells that the pod is known to have been created with its nodeName, and so passed no scheduler.
	NodeNameGiven bool
	NominatedNode string
	Phase         corev1.PodPhase
	// Reason and Message are those of the status, as a kubelet sets on eviction.
	Reason, Message string
	Started         time.Time
	Conditions      Conditions
	// InitContainers and Containers are the containers' statuses.
	InitContainers, Containers []ContainerStatus
	// DeletionGrace is the grace period of a deletion under way.
	DeletionGrace time.Duration
	// DeletionMoved is how far Deleting less DeletionGrace has been seen to move on from the start of the deletion.
	DeletionMoved time.Duration `json:",omitempty"`
	// ResourceClaims maps a spec's claim name to the ResourceClaim made for it.
	ResourceClaims []corev1.PodResourceClaimStatus
}

// DeletionStart is when the pod's deletion began, or zero.
func (p *Pod) DeletionStart() time.Time {
	if p.Deleting.IsZero() {
		return time.Time{}
	}
	return p.Deleting.Add(-p.DeletionGrace - p.DeletionMoved)
}

// Ref names the pod.
func (p *Pod) Ref() Ref { return Ref{KindPod, p.Namespace, p.Name} }

// Finished reports whether the pod has ended, and so holds no resources.
func (p *Pod) Finished() bool {
	return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed
}

// Ready reports whether the pod's Ready condition is true.
func (p *Pod) Ready() bool { return p.Conditions.Get("Ready").Status == "True" }

// ContainerStatus is the state of one container.
type ContainerStatus struct {
	Name           string
	Ready, Started bool
	Restarts       int32
	// RunningSince is zero unless the container is running.
	RunningSince time.Time
	Waiting      *Waiting
	// Terminated is the present state, LastRun the end of the run before. Either may be nil.
	Terminated, LastRun *Termination
}

// Waiting says why a container is not running.
type Waiting struct {
	Reason, Message string
}

// Termination is the end of one run of a container.
type Termination struct {
	Reason, Message   string
	ExitCode          int32
	Started, Finished time.Time
}

// Node is the compact form of a Node.
type Node struct {
	Meta
	Taints                []corev1.Taint
	Unschedulable         bool
	Allocatable, Capacity Resources
	Conditions            Conditions
	// Heartbeat is the Ready condition's lastHeartbeatTime.
	Heartbeat                  time.Time
	KubeletVersion, ProviderID string
	// TaintManager is the field manager that owns spec.taints: a hint, and often empty.
	TaintManager string
}

// Ref names the node.
func (n *Node) Ref() Ref { return Ref{Kind: KindNode, Name: n.Name} }

// Ready reports whether the node's Ready condition is true.
func (n *Node) Ready() bool { return n.Conditions.Get("Ready").Status == "True" }

// Workload is a controller of pods. Of the pointers named for kinds, the one
// for Kind is set; the template inside it is empty, and stands in Template.
type Workload struct {
	Meta
	Kind     Kind
	Selector *metav1.LabelSelector
	Template Template
	// Edits is nil if managedFields do not tell, and for all but Deployments, StatefulSets and DaemonSets.
	Edits *Edits
	// ReplicasApplied tells that the last manifest is known to have had replicas, so that applying one without them resets them.
	ReplicasApplied bool `json:",omitempty"`

	Deployment  *State[appsv1.DeploymentSpec, appsv1.DeploymentStatus]
	ReplicaSet  *State[appsv1.ReplicaSetSpec, appsv1.ReplicaSetStatus]
	StatefulSet *State[appsv1.StatefulSetSpec, appsv1.StatefulSetStatus]
	DaemonSet   *State[appsv1.DaemonSetSpec, appsv1.DaemonSetStatus]
	Job         *State[batchv1.JobSpec, batchv1.JobStatus]
	CronJob     *State[batchv1.CronJobSpec, batchv1.CronJobStatus]
}

// Ref names the workload.
func (w *Workload) Ref() Ref { return Ref{w.Kind, w.Namespace, w.Name} }

// State is a controller's spec and status.
type State[Spec, Status any] struct {
	Spec   Spec
	Status Status
}

// Template is a workload's pod template.
type Template struct {
	Labels map[string]string
	// Annotations maps each key to a hash of its value.
	Annotations map[string]uint64
	Spec        *PodSpec
}

// Event is a Kubernetes event, whichever of its time and count fields it used.
type Event struct {
	Namespace, Name string
	About           Ref
	// AboutUID is empty in some events, such as the taint manager's.
	AboutUID string
	// FieldPath names the container, as in "spec.containers{app}".
	FieldPath             string
	Related               Ref
	RelatedUID            string
	Type, Reason, Message string
	Action, Component     string
	// Host is the node whose kubelet reported the event, or empty.
	Host        string
	Count       int32
	First, Last time.Time
}
