package admission

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// setDefaults allows for a LimitRange from a manifest, in which the server has yet to derive the defaults from the bounds.
func setDefaults(spec *corev1.PodSpec, limitRange *corev1.LimitRange) {
	for _, item := range limitRange.Spec.Limits {
		if item.Type != corev1.LimitTypeContainer {
			continue
		}
		limits := withDefaults(item.Default, item.Max)
		requests := withDefaults(withDefaults(item.DefaultRequest, limits), item.Min)
		for _, c := range inspect.Containers(spec) {
			c.Resources.Limits, c.Resources.Requests = withDefaults(c.Resources.Limits, limits), withDefaults(c.Resources.Requests, requests)
		}
	}
}

func names(list corev1.ResourceList) []corev1.ResourceName { return slices.Sorted(maps.Keys(list)) }

func requestOverLimit(spec, template *corev1.PodSpec) *report.Explanation {
	for _, c := range inspect.Containers(spec) {
		for _, name := range names(c.Resources.Limits) {
			request, limit := c.Resources.Requests[name], c.Resources.Limits[name]
			if request.Cmp(limit) <= 0 {
				continue
			}
			whose := "its limit"
			if _, written := inspect.ContainerAt(template, c.Name); !has(written.Resources.Limits, name) {
				whose = "the LimitRange's default limit"
			}
			return refuse(report.DetailLimitRange, "container %s requests %s %s, which is above %s of %s", c.Name, name, &request, whose, &limit).
				Offer(report.Advice(fmt.Sprintf("Give container %s a %s limit of at least %s.", c.Name, name, &request)).As(report.FixCorrect))
		}
	}
	return nil
}

func has(list corev1.ResourceList, name corev1.ResourceName) bool {
	_, ok := list[name]
	return ok
}

func totals(spec *corev1.PodSpec) corev1.ResourceRequirements {
	pod := &corev1.Pod{Spec: *spec}
	return corev1.ResourceRequirements{
		Requests: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}), Limits: resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}),
	}
}

func outOfBounds(spec *corev1.PodSpec, ranges []*corev1.LimitRange, o report.Options) *report.Explanation {
	for _, limits := range ranges {
		for _, item := range limits.Spec.Limits {
			who, breach := "the pod", ""
			if item.Type == corev1.LimitTypePod {
				bare := *spec
				bare.Overhead = nil
				breach = breachOf(item, totals(&bare))
			}
			for _, c := range inspect.Containers(spec) {
				if item.Type == corev1.LimitTypeContainer && breach == "" {
					who, breach = "container "+c.Name, breachOf(item, c.Resources)
				}
			}
			if breach != "" {
				return refuse(report.DetailLimitRange, "under LimitRange %s, %s needs %s", limits.Name, who, breach).
					Advise("Bring the requests and limits within the LimitRange, or ask its owner to widen it.", o.Kubectl(limits.Namespace, "describe", "limitrange", limits.Name))
			}
		}
	}
	return nil
}

// Claim says in a clause why a LimitRange would refuse a claim, or is nil.
func Claim(s *kube.Snapshot, claim *corev1.PersistentVolumeClaim) *report.Explanation {
	size := claim.Spec.Resources.Requests
	for _, limits := range s.LimitRanges(claim.Namespace) {
		for _, item := range limits.Spec.Limits {
			if item.Type == corev1.LimitTypePersistentVolumeClaim && breachOf(item, corev1.ResourceRequirements{Requests: size, Limits: size}) != "" {
				return refuse(report.DetailLimitRange, "LimitRange %s does not allow the size of claim %s, %s", limits.Name, claim.Name, size.Storage()).
					Advise("Bring the size within the LimitRange, or ask its owner to widen it.")
			}
		}
	}
	return nil
}

// breachOf names the first bound that is not kept, or is empty.
func breachOf(item corev1.LimitRangeItem, r corev1.ResourceRequirements) string {
	stated := func(list corev1.ResourceList, name corev1.ResourceName) string {
		if amount, ok := list[name]; ok {
			return amount.String()
		}
		return "none"
	}
	for _, name := range names(item.Min) {
		if least, request := item.Min[name], r.Requests[name]; request.Cmp(least) < 0 {
			return fmt.Sprintf("a %s request of at least %s, and has %s", name, &least, stated(r.Requests, name))
		}
	}
	for _, name := range names(item.Max) {
		if most, limit := item.Max[name], r.Limits[name]; limit.Cmp(most) > 0 || !has(r.Limits, name) {
			return fmt.Sprintf("a %s limit of at most %s, and has %s", name, &most, stated(r.Limits, name))
		} else if request := r.Requests[name]; request.Cmp(most) > 0 {
			return fmt.Sprintf("a %s request of at most %s, and has %s", name, &most, &request)
		}
	}
	for _, name := range names(item.MaxLimitRequestRatio) {
		ratio, request, limit := item.MaxLimitRequestRatio[name], r.Requests[name], r.Limits[name]
		if request.IsZero() || limit.IsZero() || float64(limit.MilliValue())/float64(request.MilliValue())*1000 > float64(ratio.MilliValue()) {
			return fmt.Sprintf("a %s limit of at most %s times its request, and has %s and %s", name, &ratio, stated(r.Limits, name), stated(r.Requests, name))
		}
	}
	return ""
}
