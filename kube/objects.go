package kube

import (
	"iter"
	"reflect"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"

	"k8sdiag/internal/cluster/model"
)

// A kind that needs no index of its own takes a row in model.APIKinds, and a line here to read it.

// Namespace finds a namespace.
func (s *Snapshot) Namespace(name string) *Meta { return find[*Meta](s, KindNamespace, "", name) }

// Namespaces lists the Namespace objects.
func (s *Snapshot) Namespaces() []*Meta { return listAll[*Meta](s, KindNamespace) }

// Claim finds a PersistentVolumeClaim.
func (s *Snapshot) Claim(namespace, name string) *corev1.PersistentVolumeClaim {
	return find[*corev1.PersistentVolumeClaim](s, KindClaim, namespace, name)
}

// Claims lists a namespace's PersistentVolumeClaims.
func (s *Snapshot) Claims(namespace string) []*corev1.PersistentVolumeClaim {
	return listIn[*corev1.PersistentVolumeClaim](s, KindClaim, namespace)
}

// Volume finds a PersistentVolume. It lacks mount options and driver attributes.
func (s *Snapshot) Volume(name string) *corev1.PersistentVolume {
	return find[*corev1.PersistentVolume](s, KindVolume, "", name)
}

// Volumes lists the PersistentVolumes.
func (s *Snapshot) Volumes() []*corev1.PersistentVolume {
	return listAll[*corev1.PersistentVolume](s, KindVolume)
}

// StorageClass finds a StorageClass. It lacks parameters and mount options.
func (s *Snapshot) StorageClass(name string) *storagev1.StorageClass {
	return find[*storagev1.StorageClass](s, KindStorageClass, "", name)
}

// StorageClasses lists the StorageClasses.
func (s *Snapshot) StorageClasses() []*storagev1.StorageClass {
	return listAll[*storagev1.StorageClass](s, KindStorageClass)
}

// CSINode finds a node's CSI drivers and their attach limits.
func (s *Snapshot) CSINode(name string) *storagev1.CSINode {
	return find[*storagev1.CSINode](s, KindCSINode, "", name)
}

// ResourceClaim finds a claim for devices. It lacks the drivers' configuration.
func (s *Snapshot) ResourceClaim(namespace, name string) *resourcev1.ResourceClaim {
	return find[*resourcev1.ResourceClaim](s, KindResourceClaim, namespace, name)
}

// Budgets lists a namespace's PodDisruptionBudgets, whose selectors have the meaning of policy/v1.
func (s *Snapshot) Budgets(namespace string) []*policyv1.PodDisruptionBudget {
	return listIn[*policyv1.PodDisruptionBudget](s, KindPodDisruptionBudget, namespace)
}

// Services lists a namespace's Services, with their type, selector and ports.
func (s *Snapshot) Services(namespace string) []*corev1.Service {
	return listIn[*corev1.Service](s, KindService, namespace)
}

// Service finds a Service.
func (s *Snapshot) Service(namespace, name string) *corev1.Service {
	return find[*corev1.Service](s, KindService, namespace, name)
}

// Ingress finds an Ingress. It lacks its TLS settings.
func (s *Snapshot) Ingress(namespace, name string) *networkingv1.Ingress {
	return find[*networkingv1.Ingress](s, KindIngress, namespace, name)
}

// Ingresses lists a namespace's Ingresses.
func (s *Snapshot) Ingresses(namespace string) []*networkingv1.Ingress {
	return listIn[*networkingv1.Ingress](s, KindIngress, namespace)
}

// IngressClasses lists the IngressClasses, without their parameters.
func (s *Snapshot) IngressClasses() []*networkingv1.IngressClass {
	return listAll[*networkingv1.IngressClass](s, KindIngressClass)
}

// Autoscaler finds a HorizontalPodAutoscaler.
func (s *Snapshot) Autoscaler(namespace, name string) *autoscalingv2.HorizontalPodAutoscaler {
	return find[*autoscalingv2.HorizontalPodAutoscaler](s, KindAutoscaler, namespace, name)
}

// Autoscalers lists a namespace's HorizontalPodAutoscalers.
func (s *Snapshot) Autoscalers(namespace string) []*autoscalingv2.HorizontalPodAutoscaler {
	return listIn[*autoscalingv2.HorizontalPodAutoscaler](s, KindAutoscaler, namespace)
}

// Quota finds a ResourceQuota.
func (s *Snapshot) Quota(namespace, name string) *corev1.ResourceQuota {
	return find[*corev1.ResourceQuota](s, KindQuota, namespace, name)
}

// Quotas lists a namespace's ResourceQuotas.
func (s *Snapshot) Quotas(namespace string) []*corev1.ResourceQuota {
	return listIn[*corev1.ResourceQuota](s, KindQuota, namespace)
}

// LimitRanges lists a namespace's LimitRanges.
func (s *Snapshot) LimitRanges(namespace string) []*corev1.LimitRange {
	return listIn[*corev1.LimitRange](s, KindLimitRange, namespace)
}

// PriorityClasses lists the PriorityClasses.
func (s *Snapshot) PriorityClasses() []*schedulingv1.PriorityClass {
	return listAll[*schedulingv1.PriorityClass](s, KindPriorityClass)
}

// RuntimeClass finds a RuntimeClass, with its overhead and scheduling.
func (s *Snapshot) RuntimeClass(name string) *nodev1.RuntimeClass {
	return find[*nodev1.RuntimeClass](s, KindRuntimeClass, "", name)
}

// Has reports whether the snapshot holds an object. It knows no Events or Leases.
func (s *Snapshot) Has(ref Ref) bool {
	switch ref.Kind {
	case KindPod:
		return s.Pod(ref.Namespace, ref.Name) != nil
	case KindNode:
		return s.Node(ref.Name) != nil
	}
	return find[model.Object](s, ref.Kind, ref.Namespace, ref.Name) != nil
}

// Refs walks the names of the objects of a kind. Those of Events and Leases come in no particular order.
func (s *Snapshot) Refs(kind Kind) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		for _, key := range s.keys(kind) {
			if !yield(Ref{Kind: kind, Namespace: key.namespace, Name: key.name}) {
				return
			}
		}
	}
}

// WebhookConfigurations lists the validating ones, and then the mutating ones.
func (s *Snapshot) WebhookConfigurations() []*WebhookConfiguration {
	return append(listAll[*WebhookConfiguration](s, KindValidatingWebhooks), listAll[*WebhookConfiguration](s, KindMutatingWebhooks)...)
}

// objectKey names an object within its kind.
type objectKey struct{ namespace, name string }

func keyOfObject(obj model.Object) objectKey { return objectKey{obj.GetNamespace(), obj.GetName()} }

// compare orders by namespace and name, which gives every answer the same order for free.
func (k objectKey) compare(namespace, name string) int {
	if namespace != k.namespace {
		return strings.Compare(namespace, k.namespace)
	}
	return strings.Compare(name, k.name)
}

// These are a key's cow.Position in the lists of each type.
func (k objectKey) amongObjects(o model.Object) int { return k.compare(o.GetNamespace(), o.GetName()) }
func (k objectKey) amongPods(p *Pod) int            { return k.compare(p.Namespace, p.Name) }
func (k objectKey) amongNodes(n *Node) int          { return k.compare(n.Namespace, n.Name) }

func find[T model.Object](s *Snapshot, kind Kind, namespace, name string) T {
	obj, _ := s.objects.Get(kind).Get(objectKey{namespace, name}.amongObjects).(T)
	return obj
}

func listAll[T model.Object](s *Snapshot, kind Kind) (found []T) {
	for obj := range s.objects.Get(kind).All() {
		found = append(found, obj.(T))
	}
	return found
}

func listIn[T model.Object](s *Snapshot, kind Kind, namespace string) (found []T) {
	for obj := range s.objects.Get(kind).From(objectKey{namespace: namespace}.amongObjects) {
		if obj.GetNamespace() != namespace {
			break
		}
		found = append(found, obj.(T))
	}
	return found
}

// putObject reports whether anything changed.
func (s *Snapshot) putObject(kind Kind, obj model.Object) bool {
	key := keyOfObject(obj)
	old := s.objects.Get(kind).Get(key.amongObjects)
	if same(old, obj) {
		return false
	}
	s.objects.Put(s.generation, kind, key.amongObjects, obj)
	s.indexChild(old, obj)
	return true
}

func same(old, obj model.Object) bool {
	if was, retired := old.(*model.Retired); retired {
		is, retired := obj.(*model.Retired)
		return retired && was.Same(is)
	}
	return reflect.DeepEqual(old, obj)
}

func (s *Snapshot) removeObject(kind Kind, key objectKey) bool {
	s.indexChild(s.objects.Get(kind).Get(key.amongObjects), nil)
	return s.objects.Remove(s.generation, kind, key.amongObjects)
}
