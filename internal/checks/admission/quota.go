package admission

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
)

var one = *resource.NewQuantity(1, resource.DecimalSI)

// podUsage is what a pod counts for, under every name that a quota may use.
func podUsage(spec *corev1.PodSpec) corev1.ResourceList {
	usage, total := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}, totals(spec)
	for name, amount := range total.Requests {
		if usage["requests."+name] = amount; !strings.Contains(string(name), "/") {
			usage[name] = amount
		}
	}
	for name, amount := range total.Limits {
		if slices.Contains([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}, name) {
			usage["limits."+name] = amount
		}
	}
	return usage
}

// ClaimUsage is what a claim counts for.
func ClaimUsage(claim *corev1.PersistentVolumeClaim) corev1.ResourceList {
	class, size := corev1.ResourceName(volumehelpers.GetPersistentVolumeClaimClass(claim)+".storageclass.storage.k8s.io/"), *claim.Spec.Resources.Requests.Storage()
	return corev1.ResourceList{
		corev1.ResourcePersistentVolumeClaims: one, "count/persistentvolumeclaims": one, corev1.ResourceRequestsStorage: size,
		class + corev1.ResourcePersistentVolumeClaims: one, class + corev1.ResourceRequestsStorage: size,
	}
}

// ObjectUsage is what one object counts for. The group is empty for a core resource.
func ObjectUsage(resource, group string) corev1.ResourceList {
	if group == "" {
		return corev1.ResourceList{corev1.ResourceName(resource): one, corev1.ResourceName("count/" + resource): one}
	}
	return corev1.ResourceList{corev1.ResourceName("count/" + resource + "." + group): one}
}

// scopes lists those of a quota in the form of its selector.
func scopes(q *corev1.ResourceQuota) (all []corev1.ScopedResourceSelectorRequirement) {
	for _, scope := range q.Spec.Scopes {
		all = append(all, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if q.Spec.ScopeSelector != nil {
		all = append(all, q.Spec.ScopeSelector.MatchExpressions...)
	}
	return all
}

// covers reports whether a pod is in all the quota's scopes.
func covers(q *corev1.ResourceQuota, spec *corev1.PodSpec) bool {
	return !slices.ContainsFunc(scopes(q), func(scope corev1.ScopedResourceSelectorRequirement) bool { return !inScope(scope, spec) })
}

func inScope(scope corev1.ScopedResourceSelectorRequirement, spec *corev1.PodSpec) bool {
	switch name := scope.ScopeName; name {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return spec.ActiveDeadlineSeconds != nil == (name == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		total := totals(spec)
		return (total.Requests.Cpu().IsZero() && total.Requests.Memory().IsZero()) == (name == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		listed := spec.PriorityClassName != "" && (len(scope.Values) == 0 || slices.Contains(scope.Values, spec.PriorityClassName))
		return listed == (scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpExists)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return looksAtOtherNamespaces(spec.Affinity)
	}
	return false
}

func looksAtOtherNamespaces(a *corev1.Affinity) bool {
	if a == nil {
		return false
	}
	crosses := func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	}
	return slices.ContainsFunc([]*corev1.PodAffinity{a.PodAffinity, (*corev1.PodAffinity)(a.PodAntiAffinity)}, func(terms *corev1.PodAffinity) bool {
		return terms != nil && (slices.ContainsFunc(terms.RequiredDuringSchedulingIgnoredDuringExecution, crosses) ||
			slices.ContainsFunc(terms.PreferredDuringSchedulingIgnoredDuringExecution, func(w corev1.WeightedPodAffinityTerm) bool { return crosses(w.PodAffinityTerm) }))
	})
}

// unstated finds a container that lacks an amount of CPU or memory which a quota counts.
func unstated(spec *corev1.PodSpec, quotas []*corev1.ResourceQuota) *report.Explanation {
	for _, q := range quotas {
		for _, counted := range names(q.Spec.Hard) {
			bare, isLimit := strings.CutPrefix(strings.TrimPrefix(string(counted), "requests."), "limits.")
			if name := corev1.ResourceName(bare); name != corev1.ResourceCPU && name != corev1.ResourceMemory || spec.Resources != nil || !covers(q, spec) {
				continue
			}
			for _, c := range inspect.Containers(spec) {
				stated, noun := c.Resources.Requests, "request"
				if isLimit {
					stated, noun = c.Resources.Limits, "limit"
				}
				if !has(stated, corev1.ResourceName(bare)) {
					return report.Because(report.CodeQuota, "ResourceQuota %s counts %s, and container %s has no %s %s", q.Name, counted, c.Name, bare, noun).
						Offer(report.Advice(fmt.Sprintf("Give every container a %s %s, or give the namespace a LimitRange with defaults.", bare, noun)).As(report.FixCorrect))
				}
			}
		}
	}
	return nil
}
