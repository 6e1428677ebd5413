// Package admission does to a pod that has not been created what the API server's built-in admission would:
// it adds defaults, priority and overhead, and holds the pod against LimitRanges and ResourceQuotas.
package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Pod returns the spec as it would be admitted or, in a clause, why it would not be. unread lists the kinds that this needed and lacked.
func Pod(s *kube.Snapshot, namespace string, template *corev1.PodSpec, o report.Options) (spec *corev1.PodSpec, refusal *report.Explanation, unread []kube.Kind) {
	spec = template.DeepCopy()
	for _, c := range inspect.Containers(spec) {
		c.Resources.Requests = withDefaults(c.Resources.Requests, c.Resources.Limits)
	}
	ranges := s.LimitRanges(namespace)
	for _, limits := range ranges {
		setDefaults(spec, limits)
	}
	for _, class := range []struct {
		kind  kube.Kind
		name  string
		found bool
	}{
		{kube.KindPriorityClass, spec.PriorityClassName, setPriority(s, spec)},
		{kube.KindRuntimeClass, runtimeClassName(spec), setRuntime(s, spec)},
	} {
		switch {
		case class.name == "" || class.found:
		case !s.Listed(class.kind):
			unread = append(unread, class.kind)
		default:
			refusal = refuse(report.DetailMissingObject, "%s %s does not exist", class.kind, class.name).
				Offer(report.Advice("Create " + string(class.kind) + " " + class.name + " first, or name one that exists.").As(report.FixRestore))
		}
	}
	for _, check := range []func() *report.Explanation{
		func() *report.Explanation { return malformed(spec) },
		func() *report.Explanation { return requestOverLimit(spec, template) },
		func() *report.Explanation { return outOfBounds(spec, ranges, o) },
		func() *report.Explanation { return unstated(spec, s.Quotas(namespace)) },
	} {
		if refusal == nil {
			refusal = check()
		}
	}
	return spec, refusal, unread
}

// malformed finds what would otherwise seem to need no room.
func malformed(spec *corev1.PodSpec) *report.Explanation {
	// Amounts above this would overflow as sums of millicores.
	const most = 1e15
	if len(spec.Containers) == 0 {
		return refuse("", "it has no containers").Advise("Check the indentation of the pod's spec.")
	}
	for _, c := range inspect.Containers(spec) {
		for _, name := range names(c.Resources.Requests) {
			if amount := c.Resources.Requests[name]; amount.Sign() < 0 || amount.CmpInt64(most) > 0 || name == corev1.ResourceCPU && amount.CmpInt64(most/1e6) > 0 {
				return refuse("", "container %s requests %s %s, which no node can give", c.Name, name, &amount).Advise("Correct the request.")
			}
		}
	}
	return nil
}

// builtInPriorities are those of the classes that every cluster has.
var builtInPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

func refuse(detail report.Detail, format string, args ...any) *report.Explanation {
	e := report.Because(report.CodeRolloutStuck, format, args...)
	e.Detail = detail
	return e
}

func withDefaults[M ~map[K]V, K comparable, V any](own, defaults M) M {
	if len(defaults) == 0 {
		return own
	}
	all := maps.Clone(defaults)
	maps.Copy(all, own)
	return all
}

func setPriority(s *kube.Snapshot, spec *corev1.PodSpec) bool {
	if value, builtIn := builtInPriorities[spec.PriorityClassName]; builtIn {
		spec.Priority = &value
	}
	if spec.Priority != nil {
		return true
	}
	classes := s.PriorityClasses()
	i := slices.IndexFunc(classes, func(c *schedulingv1.PriorityClass) bool {
		return c.Name == spec.PriorityClassName || spec.PriorityClassName == "" && c.GlobalDefault
	})
	if i >= 0 {
		spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = classes[i].Name, &classes[i].Value, classes[i].PreemptionPolicy
	}
	return i >= 0
}

func runtimeClassName(spec *corev1.PodSpec) string {
	if spec.RuntimeClassName == nil {
		return ""
	}
	return *spec.RuntimeClassName
}

func setRuntime(s *kube.Snapshot, spec *corev1.PodSpec) bool {
	class := s.RuntimeClass(runtimeClassName(spec))
	if class == nil {
		return false
	}
	if class.Overhead != nil {
		spec.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling != nil {
		spec.NodeSelector = withDefaults(spec.NodeSelector, class.Scheduling.NodeSelector)
		spec.Tolerations = append(spec.Tolerations, inspect.MissingTolerations(class.Scheduling.Tolerations, spec.Tolerations)...)
	}
	return true
}
