package diagnose

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// slips points out amounts of memory written in millibytes. They never block
// scheduling, but the runtime cannot start a container within such a limit.
func (c *schedCluster) slips() []string {
	for _, container := range schedContainers(&c.subject.Spec.PodSpec) {
		if written, meant, ok := schedMillibytes(container); ok {
			return []string{fmt.Sprintf("Container %s has memory %s, where m means thousandths of a byte: probably %s was meant.", container.Name, written, meant)}
		}
	}
	return nil
}

func schedMillibytes(c *corev1.Container) (written, meant string, ok bool) {
	for _, list := range []corev1.ResourceList{c.Resources.Limits, c.Resources.Requests} {
		if q := list[corev1.ResourceMemory]; schedTinyMemory(list) {
			return fmt.Sprint(q.MilliValue(), "m"), fmt.Sprint(q.MilliValue(), "Mi"), true
		}
	}
	return "", "", false
}

// schedTinyMemory also catches 2000m, which the API server stores as 2.
func schedTinyMemory(list corev1.ResourceList) bool {
	q := list[corev1.ResourceMemory]
	return q.Sign() > 0 && q.Value() < 64
}

// fixMillibytes corrects every such amount in the pod's template.
func (c *schedCluster) fixMillibytes() []Fix {
	return c.fixSpec(fixEdit{what: "write the memory in Mi", spec: func(spec *corev1.PodSpec) (ops []fixOp) {
		for path, container := range schedContainers(spec) {
			for i, list := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
				if q := list[corev1.ResourceMemory]; schedTinyMemory(list) {
					ops = append(ops, fixAdd(path+"/resources/"+[]string{"requests", "limits"}[i]+"/memory", fmt.Sprint(q.MilliValue(), "Mi"))...)
				}
			}
		}
		return ops
	}})
}

// fixSpec words one edit of a pod that already has a node. It is not checked.
func (c *schedCluster) fixSpec(edit fixEdit) []Fix {
	target := newFixTarget(c.s, c.subject)
	plan := fixPlan{edits: []fixEdit{edit}, ops: edit.spec(target.template.DeepCopy()), replaced: target.replaces()}
	plan.unreachable = len(plan.ops) == 0
	commands, notes := target.commands(plan, c.o)
	return []Fix{{Description: schedWithNotes(schedSentence(edit.what), append(notes, edit.caution)), Commands: append([]string{}, commands...)}}
}
