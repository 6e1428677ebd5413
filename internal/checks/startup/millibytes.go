package startup

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Warnings points out amounts of memory written in millibytes. They never block
// scheduling, but the runtime cannot start a container within such a limit.
func Warnings(p *kube.Pod) []string {
	for _, container := range inspect.Containers(&p.Spec.PodSpec) {
		if written, meant, ok := millibytes(container); ok {
			return []string{fmt.Sprintf("Container %s has memory %s, where m means thousandths of a byte: probably %s was meant.", container.Name, written, meant)}
		}
	}
	return nil
}

func millibytes(c *corev1.Container) (written, meant string, ok bool) {
	for _, list := range []corev1.ResourceList{c.Resources.Limits, c.Resources.Requests} {
		if q := list[corev1.ResourceMemory]; tinyMemory(list) {
			return fmt.Sprint(q.MilliValue(), "m"), fmt.Sprint(q.MilliValue(), "Mi"), true
		}
	}
	return "", "", false
}

// tinyMemory also catches 2000m, which the API server stores as 2.
func tinyMemory(list corev1.ResourceList) bool {
	q := list[corev1.ResourceMemory]
	return q.Sign() > 0 && q.Value() < 64
}

// fixMillibytes corrects every such amount in the pod's template.
func (c *startCase) fixMillibytes() []report.Fix {
	return patch.Fix(c.s, c.subject, patch.Edit{Verb: "write", What: "the memory in Mi", Spec: func(spec *corev1.PodSpec) (ops []patch.Op) {
		for path, container := range inspect.Containers(spec) {
			for i, list := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
				if q := list[corev1.ResourceMemory]; tinyMemory(list) {
					ops = append(ops, patch.Add(path+"/resources/"+[]string{"requests", "limits"}[i]+"/memory", fmt.Sprint(q.MilliValue(), "Mi"))...)
				}
			}
		}
		return ops
	}}, c.o)
}
