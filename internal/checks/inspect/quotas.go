package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/kube"
)

// QuotaUse is how much of one resource a ResourceQuota allows, and how much of that is used.
type QuotaUse struct {
	Quota      kube.Ref
	Resource   corev1.ResourceName
	Used, Hard resource.Quantity
}

func (u QuotaUse) String() string {
	return fmt.Sprintf("%s has %s of %s used", u.Resource, &u.Used, &u.Hard)
}

// Left is what may still be added. It is zero for a quota that was lowered below its use.
func (u QuotaUse) Left() *resource.Quantity {
	left := u.Hard.DeepCopy()
	if left.Sub(u.Used); left.Sign() < 0 {
		left.Set(0)
	}
	return &left
}

// Fits reports whether so much more would be admitted.
func (u QuotaUse) Fits(more resource.Quantity) bool { return u.Left().Cmp(more) >= 0 }

// Full reports whether nothing more would be admitted.
func (u QuotaUse) Full() bool { return u.Left().IsZero() }

// QuotaUses lists the resources of a quota, which may be nil, by name. It leaves out those that are not counted yet.
func QuotaUses(q *corev1.ResourceQuota) (uses []QuotaUse) {
	if q == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(q.Status.Hard)) {
		if used, counted := q.Status.Used[name]; counted {
			uses = append(uses, QuotaUse{kube.Ref{Kind: kube.KindQuota, Namespace: q.Namespace, Name: q.Name}, name, used, q.Status.Hard[name]})
		}
	}
	return uses
}

// Counts reports whether the use is the number of objects of a core resource, such as services.
func (u QuotaUse) Counts(objects corev1.ResourceName) bool {
	return u.Resource == objects || u.Resource == "count/"+objects
}

// FullQuota returns the first quota of a namespace that admits no further object of a core resource.
func FullQuota(s *kube.Snapshot, namespace string, objects corev1.ResourceName) (QuotaUse, bool) {
	for _, q := range s.Quotas(namespace) {
		for _, use := range QuotaUses(q) {
			if use.Counts(objects) && use.Full() {
				return use, true
			}
		}
	}
	return QuotaUse{}, false
}

// ClaimLimit is a quota that a claim which does not exist would count against.
type ClaimLimit struct {
	QuotaUse
	// Needs is what the claim would add: one, or its size. It is zero if the size is not known.
	Needs resource.Quantity
}

// Refuses reports whether the quota leaves no room for the claim. One of unknown size is taken to be of at least 1Gi.
func (l ClaimLimit) Refuses() bool {
	if l.Needs.IsZero() {
		return l.Left().CmpInt64(1<<30) < 0
	}
	return !l.Fits(l.Needs)
}

// ClaimLimitOf returns the tightest quota on a missing claim. The spec is nil unless a template gives it.
func ClaimLimitOf(s *kube.Snapshot, namespace string, spec *corev1.PersistentVolumeClaimSpec) (tightest ClaimLimit, found bool) {
	for _, q := range s.Quotas(namespace) {
		for _, use := range QuotaUses(q) {
			limit, name := ClaimLimit{QuotaUse: use}, string(use.Resource)
			if class, counted, ofClass := strings.Cut(name, ".storageclass.storage.k8s.io/"); ofClass {
				// A limit of zero bars a class, and says nothing of a claim whose class is not known.
				if spec == nil && use.Hard.IsZero() || spec != nil && class != classOfSpec(s, spec) {
					continue
				}
				name = counted
			}
			switch corev1.ResourceName(strings.TrimPrefix(name, "count/")) {
			case corev1.ResourcePersistentVolumeClaims:
				if limit.Needs.Set(1); !limit.Refuses() {
					continue
				}
			case corev1.ResourceRequestsStorage:
				if spec != nil {
					limit.Needs = *spec.Resources.Requests.Storage()
				}
			default:
				continue
			}
			if !found || cmp.Or(OneIf(tightest.Refuses())-OneIf(limit.Refuses()), limit.Left().Cmp(*tightest.Left())) < 0 {
				tightest, found = limit, true
			}
		}
	}
	return tightest, found
}

func classOfSpec(s *kube.Snapshot, spec *corev1.PersistentVolumeClaimSpec) string {
	if class := DefaultClass(s); spec.StorageClassName == nil && class != nil {
		return class.Name
	}
	return volumehelpers.GetPersistentVolumeClaimClass(&corev1.PersistentVolumeClaim{Spec: *spec})
}

// DefaultClass returns the StorageClass of the claims that name none, or nil.
func DefaultClass(s *kube.Snapshot) *storagev1.StorageClass {
	for _, class := range s.StorageClasses() {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			return class
		}
	}
	return nil
}
