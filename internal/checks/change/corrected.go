package change

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// ChangeUnapplied is a change of a StatefulSet's template that has not reached the failing pod.
const ChangeUnapplied report.ChangeKind = "unapplied"

// correction is a StatefulSet's template that has changed since its failing pod was made.
type correction struct {
	set *kube.Workload
	pod *kube.Pod
	// fields are the differences that bear on the failure. It is empty if none can be seen.
	fields []report.ChangedField
}

// examineCorrection finds a failing pod that only has to be made again. A StatefulSet does not replace one that is not ready.
func (t *trouble) examineCorrection(l *lineage, f failure) {
	if l.w == nil || l.w.StatefulSet == nil || f.current || len(f.pods) == 0 || f.cause.class() == outsideClass {
		return
	}
	p := f.pods[0]
	// A new template that fails too is no correction.
	if p.Ready() && f.cause.class() != memoryClass || !inspect.Outdated(t.s, p, l.w) || slices.ContainsFunc(l.current.pods, func(q *kube.Pod) bool { return q.Failing(t.s.Now) }) {
		return
	}
	if f.cause.class() == memoryClass && lowersMemory(p.Spec, l.w.Template.Spec) {
		return
	}
	fields := slices.DeleteFunc(templateDifferences(p, l.w, t.o), func(d report.ChangedField) bool { return !t.bears(f, reversed(d)) })
	// What is not kept of a pod, such as a checksum of its configuration, can mend only its program.
	unseen := f.cause.culprit.Name == "" && f.cause.class() == programClass && !inspect.BelowPartition(l.w, p)
	if len(fields) > 0 || unseen {
		t.corrected = &correction{l.w, p, fields}
	}
}

func lowersMemory(from, to *kube.PodSpec) bool {
	return slices.ContainsFunc(to.Containers, func(c corev1.Container) bool {
		old, limit := inspect.ContainerNamed(from, c.Name), c.Resources.Limits.Memory()
		return old != nil && !limit.IsZero() && limit.Cmp(*old.Resources.Limits.Memory()) < 0
	})
}

// reversed is the change from the template to the pod, which is what would have brought the failure about.
func reversed(d report.ChangedField) report.ChangedField {
	d.From, d.To = d.To, d.From
	return d
}

// templateDifferences leaves out what admission and the controller may have added to the pod.
func templateDifferences(p *kube.Pod, set *kube.Workload, o report.Options) []report.ChangedField {
	template := set.Template.Spec
	return slices.DeleteFunc(inspect.Differences(kube.Template{Spec: p.Spec}, kube.Template{Spec: template}, o), func(d report.ChangedField) bool {
		switch d.Field {
		case "image", "command", "envFrom", "nodeSelector", "affinity", "topologySpreadConstraints", "startupProbe", "livenessProbe", "readinessProbe", "ports":
			return false
		case "tolerations":
			return len(inspect.MissingTolerations(template.Tolerations, p.Spec.Tolerations)) == 0
		case "volumes":
			return containsAll(p.Spec.Volumes, template.Volumes)
		case "imagePullSecrets":
			return containsAll(p.Spec.ImagePullSecrets, template.ImagePullSecrets)
		case "resources", "env", "containers", "securityContext", "schedulerName", "serviceAccountName":
			return d.How == report.Removed
		}
		return true
	})
}

func containsAll[T any](list, wanted []T) bool {
	return !slices.ContainsFunc(wanted, func(a T) bool {
		return !slices.ContainsFunc(list, func(b T) bool { return equality.Semantic.DeepEqual(a, b) })
	})
}

// tellCorrection makes the pod's deletion the first fix, in place of those that would change the template again.
func (t *trouble) tellCorrection(r *report.Report) {
	c := t.corrected
	if c == nil {
		return
	}
	deletion := patch.DeletePod(t.o, c.pod)
	fix := report.Advice("Delete pod "+c.pod.Name+", so that it is made from the present template.", deletion).As(report.FixCorrect).
		Disturbing("The pod is made again, and keeps its claims.")
	if ordinal, _ := inspect.Ordinal(c.pod.Name); inspect.BelowPartition(c.set, c.pod) {
		fix = patch.LowerPartition(c.set, ordinal-inspect.FirstOrdinal(c.set), "Lower the partition, below which pod "+c.pod.Name+" would get its old template again, and delete the pod.", t.o)
		if len(fix.Commands) > 0 {
			fix.Commands = append(fix.Commands, deletion)
		}
	}
	if operator := patch.On(t.s, c.set.Ref(), t.o).Operator(); c.pod.Ready() && operator != "" {
		fix = report.Advice("Leave pod " + c.pod.Name + " to the operator, which replaces a primary last. If it does not, read the status of " + operator + ".").As(report.FixWait)
	} else if c.pod.Ready() {
		fix.Disturbs = "The pod is ready now, and stops serving. " + fix.Disturbs
	}
	// The search for a node has tried the present template, and knows better whether it helps.
	if i := slices.IndexFunc(r.Fixes, func(f report.Fix) bool { return f.Checked }); c.pod.NodeName == "" && i >= 0 {
		if !slices.Equal(r.Fixes[i].Commands, []string{deletion}) {
			return
		}
		fix = r.Fixes[i]
	}
	var clauses []string
	for _, d := range c.fields {
		if d.Field == "image" {
			d.From, d.To = shortImages(d.From, d.To)
		}
		clauses = append(clauses, d.Clause())
	}
	what := ""
	if len(clauses) > 0 {
		what = " (" + words.List(clauses, 3) + ")"
	}
	sentence := fmt.Sprintf("The StatefulSet's template has changed since%s, but pod %s gets that only once it is deleted.", what, c.pod.Name)
	r.Summary += " " + sentence
	r.Changes = slices.Insert(r.Changes, 0, report.Change{Kind: ChangeUnapplied, Object: report.New(t.s, c.set.Ref()).Subject, Fields: c.fields, Message: sentence})
	r.Fixes = append([]report.Fix{fix}, slices.DeleteFunc(slices.Clone(r.Fixes), func(f report.Fix) bool {
		return len(c.fields) > 0 || slices.Contains(f.Commands, deletion)
	})...)
}
