package startup

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const detailMemoryUnit report.Detail = "memory-unit"

// unitSlip is an amount of memory whose unit is wrong or missing.
type unitSlip struct {
	written, why, meant string
}

func slipIn(list corev1.ResourceList) (unitSlip, bool) {
	switch q := list[corev1.ResourceMemory]; {
	case q.Sign() <= 0:
	// This also catches 2000m, which the API server stores as 2.
	case q.Value() < 64:
		return unitSlip{fmt.Sprint(q.MilliValue(), "m"), "where m means thousandths of a byte", fmt.Sprint(q.MilliValue(), "Mi")}, true
	case q.Value() <= 1<<16 && q.Format != resource.BinarySI:
		return unitSlip{fmt.Sprint(q.Value()), "which without a unit means bytes", fmt.Sprint(q.Value(), "Mi")}, true
	}
	return unitSlip{}, false
}

// Warnings points out amounts of memory with a wrong unit. They never block
// scheduling, but the runtime cannot start a container within such a limit.
func Warnings(p *kube.Pod) []string {
	for _, container := range inspect.Containers(&p.Spec.PodSpec) {
		for _, list := range []corev1.ResourceList{container.Resources.Limits, container.Resources.Requests} {
			if slip, ok := slipIn(list); ok {
				return []string{fmt.Sprintf("Container %s has memory %s, %s: probably %s was meant.", container.Name, slip.written, slip.why, slip.meant)}
			}
		}
	}
	return nil
}

// blameMemoryUnit puts a fault down to such a limit, if the pod has one. Which step fails first is chance.
func (c *startCase) blameMemoryUnit(f *report.Explanation) bool {
	for _, container := range inspect.Containers(&c.subject.Spec.PodSpec) {
		if slip, ok := slipIn(container.Resources.Limits); ok {
			f.Message = fmt.Sprintf("the memory limit of %s is %s, %s, and nothing can start within that; probably %s was meant", c.title(container.Name), slip.written, slip.why, slip.meant)
			f.Detail, f.Culprit, f.Fixes = detailMemoryUnit, report.Culprit{}, c.fixMemoryUnits()
			return true
		}
	}
	return false
}

// fixMemoryUnits corrects every such amount in the pod's template.
func (c *startCase) fixMemoryUnits() []report.Fix {
	return patch.Fix(c.s, c.subject, patch.Edit{Verb: "write", What: "the memory in Mi", Spec: func(spec *corev1.PodSpec) (ops []patch.Op) {
		for path, container := range inspect.Containers(spec) {
			for i, list := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
				if slip, ok := slipIn(list); ok {
					ops = append(ops, patch.Add(path+"/resources/"+[]string{"requests", "limits"}[i]+"/memory", slip.meant)...)
				}
			}
		}
		return ops
	}}, c.o)
}

// podMemoryLimit is the limit under which the sandbox runs. There is none unless the pod, or each of its containers, has one.
func podMemoryLimit(p *kube.Pod) (resource.Quantity, bool) {
	if shared := p.Spec.Resources; shared != nil && !shared.Limits.Memory().IsZero() {
		return *shared.Limits.Memory(), true
	}
	for _, container := range inspect.Containers(&p.Spec.PodSpec) {
		if container.Resources.Limits.Memory().IsZero() {
			return resource.Quantity{}, false
		}
	}
	limit, ok := resourcehelper.PodLimits(&corev1.Pod{Spec: p.Spec.PodSpec}, resourcehelper.PodResourcesOptions{})[corev1.ResourceMemory]
	return limit, ok
}
