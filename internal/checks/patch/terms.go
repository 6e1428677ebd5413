package patch

import (
	corev1 "k8s.io/api/core/v1"
)

// The lists of terms within an affinity or anti-affinity.
const (
	Required  = "/requiredDuringSchedulingIgnoredDuringExecution"
	Preferred = "/preferredDuringSchedulingIgnoredDuringExecution"
)

// PodTerms is a spec's pod affinity or anti-affinity.
type PodTerms struct {
	Path      string
	Required  *[]corev1.PodAffinityTerm
	Preferred *[]corev1.WeightedPodAffinityTerm
}

// TermsOf returns the affinity or anti-affinity of a spec, if it has that.
func TermsOf(spec *corev1.PodSpec, anti bool) (PodTerms, bool) {
	switch a := spec.Affinity; {
	case a != nil && anti && a.PodAntiAffinity != nil:
		return PodTerms{"/affinity/podAntiAffinity", &a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution}, true
	case a != nil && !anti && a.PodAffinity != nil:
		return PodTerms{"/affinity/podAffinity", &a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution}, true
	}
	return PodTerms{}, false
}
