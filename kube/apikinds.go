package kube

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// apiObject is a typed or unstructured object of the API.
type apiObject interface {
	runtime.Object
	metav1.Object
}

// apiKind says where the API serves a kind of the model.
type apiKind struct {
	kind            Kind
	group, resource string
	// versions are those that can be read, best first. goType is that of the first.
	versions   []string
	namespaced bool
	goType     reflect.Type
}

var (
	onlyV1   = []string{"v1"}
	v1OrBeta = []string{"v1", "v1beta1"}
)

// apiKinds is all that is ever read from a cluster, unless the user names more.
var apiKinds = []*apiKind{
	{KindPod, "", "pods", onlyV1, true, reflect.TypeFor[corev1.Pod]()},
	{KindNode, "", "nodes", onlyV1, false, reflect.TypeFor[corev1.Node]()},
	{KindEvent, "", "events", onlyV1, true, reflect.TypeFor[corev1.Event]()},
	{KindNamespace, "", "namespaces", onlyV1, false, reflect.TypeFor[corev1.Namespace]()},
	{KindDeployment, "apps", "deployments", onlyV1, true, reflect.TypeFor[appsv1.Deployment]()},
	{KindReplicaSet, "apps", "replicasets", onlyV1, true, reflect.TypeFor[appsv1.ReplicaSet]()},
	{KindStatefulSet, "apps", "statefulsets", onlyV1, true, reflect.TypeFor[appsv1.StatefulSet]()},
	{KindDaemonSet, "apps", "daemonsets", onlyV1, true, reflect.TypeFor[appsv1.DaemonSet]()},
	{KindJob, "batch", "jobs", onlyV1, true, reflect.TypeFor[batchv1.Job]()},
	{KindCronJob, "batch", "cronjobs", v1OrBeta, true, reflect.TypeFor[batchv1.CronJob]()},
	{KindClaim, "", "persistentvolumeclaims", onlyV1, true, reflect.TypeFor[corev1.PersistentVolumeClaim]()},
	{KindVolume, "", "persistentvolumes", onlyV1, false, reflect.TypeFor[corev1.PersistentVolume]()},
	{KindStorageClass, "storage.k8s.io", "storageclasses", onlyV1, false, reflect.TypeFor[storagev1.StorageClass]()},
	{KindCSINode, "storage.k8s.io", "csinodes", v1OrBeta, false, reflect.TypeFor[storagev1.CSINode]()},
	{KindResourceClaim, "resource.k8s.io", "resourceclaims", []string{"v1", "v1beta2", "v1beta1"}, true, reflect.TypeFor[resourcev1.ResourceClaim]()},
	{KindPodDisruptionBudget, "policy", "poddisruptionbudgets", v1OrBeta, true, reflect.TypeFor[policyv1.PodDisruptionBudget]()},
	{KindService, "", "services", onlyV1, true, reflect.TypeFor[corev1.Service]()},
	{KindLease, "coordination.k8s.io", "leases", onlyV1, true, reflect.TypeFor[coordinationv1.Lease]()},
}

func (k *apiKind) newObject() apiObject {
	obj, _ := reflect.TypeAssert[apiObject](reflect.New(k.goType))
	return obj
}

func apiKindNamed(kind Kind) *apiKind {
	for _, k := range apiKinds {
		if k.kind == kind {
			return k
		}
	}
	return nil
}

// apiKindOf tells our kinds from custom ones of the same name, such as Knative's Service or Longhorn's Node.
func apiKindOf(gvk schema.GroupVersionKind) *apiKind {
	k := apiKindNamed(Kind(gvk.Kind))
	switch {
	case k == nil:
		return nil
	case gvk.Group == k.group, gvk.GroupVersion().Empty(),
		gvk.Group == "extensions" && slices.Contains(workloadKinds, k.kind),
		gvk.Group == "events.k8s.io" && k.kind == KindEvent:
		return k
	}
	return nil
}
