package model

import (
	"reflect"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// APIObject is a typed or unstructured object of the API.
type APIObject interface {
	runtime.Object
	metav1.Object
}

// APIKind says where the API serves a kind of the model.
type APIKind struct {
	Kind            Kind
	Group, Resource string
	// Versions are those that can be read, best first. goType is that of the first.
	Versions   []string
	Namespaced bool
	goType     reflect.Type
	// compact is nil for the kinds that a Snapshot stores in a way of their own.
	compact func(*Compactor, APIObject) Object
}

var (
	onlyV1   = []string{"v1"}
	v1OrBeta = []string{"v1", "v1beta1"}
)

const namespaced, clusterWide = true, false

// APIKinds is all that is ever read from a cluster, unless the user names more.
// A row here gets a kind watched, read from dumps and stored.
var APIKinds = []*APIKind{
	newAPIKind[corev1.Pod](KindPod, "", "pods", onlyV1, namespaced),
	newAPIKind[corev1.Node](KindNode, "", "nodes", onlyV1, clusterWide),
	newAPIKind[corev1.Event](KindEvent, "", "events", onlyV1, namespaced),
	compacted(KindNamespace, "", "namespaces", onlyV1, clusterWide, (*Compactor).namespace),
	compacted(KindDeployment, "apps", "deployments", onlyV1, namespaced, (*Compactor).deployment),
	compacted(KindReplicaSet, "apps", "replicasets", onlyV1, namespaced, (*Compactor).replicaSetOrRetired),
	compacted(KindStatefulSet, "apps", "statefulsets", onlyV1, namespaced, (*Compactor).statefulSet),
	compacted(KindDaemonSet, "apps", "daemonsets", onlyV1, namespaced, (*Compactor).daemonSet),
	compacted(KindJob, "batch", "jobs", onlyV1, namespaced, (*Compactor).job),
	compacted(KindCronJob, "batch", "cronjobs", v1OrBeta, namespaced, (*Compactor).cronJob),
	compacted(KindClaim, "", "persistentvolumeclaims", onlyV1, namespaced, (*Compactor).claim),
	compacted(KindVolume, "", "persistentvolumes", onlyV1, clusterWide, (*Compactor).volume),
	compacted(KindStorageClass, "storage.k8s.io", "storageclasses", onlyV1, clusterWide, (*Compactor).storageClass),
	compacted(KindCSINode, "storage.k8s.io", "csinodes", v1OrBeta, clusterWide, (*Compactor).csiNode),
	compacted(KindResourceClaim, "resource.k8s.io", "resourceclaims", []string{"v1", "v1beta2", "v1beta1"}, namespaced, (*Compactor).resourceClaim),
	compacted(KindPodDisruptionBudget, "policy", "poddisruptionbudgets", v1OrBeta, namespaced, (*Compactor).budget),
	compacted(KindService, "", "services", onlyV1, namespaced, (*Compactor).service),
	compacted(KindValidatingWebhooks, "admissionregistration.k8s.io", "validatingwebhookconfigurations", onlyV1, clusterWide, (*Compactor).validatingWebhooks),
	compacted(KindMutatingWebhooks, "admissionregistration.k8s.io", "mutatingwebhookconfigurations", onlyV1, clusterWide, (*Compactor).mutatingWebhooks),
	compacted(KindIngress, "networking.k8s.io", "ingresses", v1OrBeta, namespaced, (*Compactor).ingress),
	compacted(KindIngressClass, "networking.k8s.io", "ingressclasses", v1OrBeta, clusterWide, (*Compactor).ingressClass),
	compacted(KindAutoscaler, "autoscaling", "horizontalpodautoscalers", []string{"v2", "v2beta2"}, namespaced, (*Compactor).autoscaler),
	compacted(KindQuota, "", "resourcequotas", onlyV1, namespaced, (*Compactor).quota),
	compacted(KindLimitRange, "", "limitranges", onlyV1, namespaced, (*Compactor).limitRange),
	compacted(KindPriorityClass, "scheduling.k8s.io", "priorityclasses", onlyV1, clusterWide, (*Compactor).priorityClass),
	compacted(KindRuntimeClass, "node.k8s.io", "runtimeclasses", v1OrBeta, clusterWide, (*Compactor).runtimeClass),
	newAPIKind[coordinationv1.Lease](KindLease, "coordination.k8s.io", "leases", onlyV1, namespaced),
}

func newAPIKind[T any](kind Kind, group, resource string, versions []string, namespaced bool) *APIKind {
	return &APIKind{Kind: kind, Group: group, Resource: resource, Versions: versions, Namespaced: namespaced, goType: reflect.TypeFor[T]()}
}

func compacted[T any, Out Object](kind Kind, group, resource string, versions []string, namespaced bool, compact func(*Compactor, *T) Out) *APIKind {
	k := newAPIKind[T](kind, group, resource, versions, namespaced)
	k.compact = func(c *Compactor, obj APIObject) Object { return compact(c, any(obj).(*T)) }
	return k
}

// Compact returns the compact form of any object but a Pod, Node, Event or Lease, and nil for those.
func (c *Compactor) Compact(obj APIObject) (Kind, Object) {
	if k := apiKindOfType(obj); k != nil && k.compact != nil {
		return k.Kind, k.compact(c, obj)
	}
	return "", nil
}

func apiKindOfType(obj APIObject) *APIKind {
	goType := reflect.TypeOf(obj).Elem()
	for _, k := range APIKinds {
		if k.goType == goType {
			return k
		}
	}
	return nil
}

// New returns an empty object in the kind's newest Go type.
func (k *APIKind) New() APIObject {
	obj, _ := reflect.TypeAssert[APIObject](reflect.New(k.goType))
	return obj
}

// APIKindNamed returns nil for a kind that the model lacks.
func APIKindNamed(kind Kind) *APIKind {
	for _, k := range APIKinds {
		if k.Kind == kind {
			return k
		}
	}
	return nil
}

// APIKindOf tells our kinds from custom ones of the same name, such as Knative's Service or Longhorn's Node.
func APIKindOf(gvk schema.GroupVersionKind) *APIKind {
	k := APIKindNamed(Kind(gvk.Kind))
	switch {
	case k == nil:
		return nil
	case gvk.Group == k.Group, gvk.GroupVersion().Empty(),
		gvk.Group == "extensions" && (slices.Contains(WorkloadKinds, k.Kind) || k.Kind == KindIngress),
		gvk.Group == "events.k8s.io" && k.Kind == KindEvent:
		return k
	}
	return nil
}

// ResourceOfKind guesses the name of a kind in URLs, such as "pods".
func ResourceOfKind(kind string) string {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return plural.Resource
}
