package admission

import (
	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/kube"
)

// DropUnknown removes and names the fields that an old API server leaves out of a template.
// A stored workload, which may be nil, shows where a feature gate says otherwise.
func DropUnknown(spec *corev1.PodSpec, v kube.Version, stored *kube.Workload) (dropped []string) {
	for _, field := range laterFields {
		if v.Major == 1 && v.Minor < field.minor && (stored == nil || !field.remove(stored.Template.Spec.DeepCopy())) && field.remove(spec) {
			dropped = append(dropped, field.name)
		}
	}
	return dropped
}

// laterFields are those that charts commonly set, with the version from which they are on by default. remove reports whether there was any.
var laterFields = []struct {
	name   string
	minor  int
	remove func(*corev1.PodSpec) bool
}{
	{"topologySpreadConstraints", 18, func(spec *corev1.PodSpec) (had bool) {
		had, spec.TopologySpreadConstraints = len(spec.TopologySpreadConstraints) > 0, nil
		return had
	}},
	{"startupProbe", 18, func(spec *corev1.PodSpec) (had bool) {
		for _, c := range inspect.Containers(spec) {
			had, c.StartupProbe = had || c.StartupProbe != nil, nil
		}
		return had
	}},
	{"seccompProfile", 19, func(spec *corev1.PodSpec) (had bool) {
		if pod := spec.SecurityContext; pod != nil {
			had, pod.SeccompProfile = pod.SeccompProfile != nil, nil
		}
		for _, c := range inspect.Containers(spec) {
			if own := c.SecurityContext; own != nil {
				had, own.SeccompProfile = had || own.SeccompProfile != nil, nil
			}
		}
		return had
	}},
}
