package patch

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// TemplatePath leads from a workload to its pod spec.
const TemplatePath = "/spec/template/spec"

// Plan is a list of edits, and what they come to for the pod's Target.
type Plan struct {
	Edits []Edit
	// Ops is the patch of the target's template.
	Ops []Op
	// Replaced is set if a controller makes a new pod, and unreachable if no command can make some edit.
	Replaced, Unreachable bool
	// StrategyCommand, if set, changes the rollout's strategy after the template.
	StrategyCommand string
}

// editsSpec reports whether the plan changes the spec; live and podOnly, whether all of those edits are so.
func (plan Plan) editsSpec() (edits, live, podOnly bool) {
	live, podOnly = true, true
	for _, e := range plan.Edits {
		if e.Spec != nil {
			edits, live, podOnly = true, live && e.Live, podOnly && e.PodOnly
		}
	}
	return edits, live, podOnly
}

// opsOn returns the plan's patch for another spec than the target's, or nil if some edit does not apply to it.
func (plan Plan) opsOn(spec *corev1.PodSpec) (ops []Op) {
	spec = spec.DeepCopy()
	for _, e := range plan.Edits {
		if e.Spec == nil {
			continue
		}
		more := e.Spec(spec)
		if len(more) == 0 && !e.PodOnly {
			return nil
		}
		ops = append(ops, more...)
	}
	return ops
}

// Delivers reports whether the plan's commands are known to bring its spec to a pod.
func (t Target) Delivers(plan Plan) bool {
	edits, live, _ := plan.editsSpec()
	switch {
	case !plan.Replaced && (!edits || live):
		return true
	case t.Ref.Kind == kube.KindPod:
		return t.Pod.Owner == nil
	// A webhook that gated this pod gates the next one too.
	case t.Workload == nil, len(t.Pod.Spec.SchedulingGates) > len(t.Template.SchedulingGates):
		return false
	case t.Workload.Deployment != nil:
		return len(plan.Ops) > 0 || t.Workload.Deployment.Spec.Paused
	}
	return t.Top == t.Ref && !inspect.BelowPartition(t.Workload, t.Pod)
}

// Commands returns what brings the plan's spec to a pod, and what the reader should know about that.
func (t Target) Commands(plan Plan, o report.Options) (commands, notes []string) {
	edits, live, podOnly := plan.editsSpec()
	onPod := under("/spec", plan.opsOn(&t.Pod.Spec.PodSpec))
	switch {
	case plan.Unreachable:
		return nil, []string{"That part of the pod is not in the template of " + t.Ref.String() + ": change it in the webhook or the policy that adds it."}
	case plan.Replaced:
		commands, notes = t.rollOut(plan.Ops, o)
	case !edits && plan.StrategyCommand == "":
		return nil, nil
	case !edits:
	case live:
		commands = []string{Command(o, t.Pod.Ref(), onPod)}
		if podOnly {
			return commands, nil
		}
		if t.job != nil {
			notes = []string{"A Job's template cannot be edited, so this changes the pod."}
		} else if t.Ref != t.Pod.Ref() {
			return commands, []string{"This changes the one pod: make the same change in " + t.Top.String() + "."}
		}
	case t.Ref == t.Pod.Ref():
		commands = []string{Recreate(o, t.Pod.Ref(), append(under("/spec", dropMergedKeys(t.Pod.Spec.DeepCopy())), onPod...))}
		notes = []string{"A pod's spec cannot be edited so, and the command creates the pod again."}
	case t.job != nil:
		commands = []string{Recreate(o, t.job.Ref(), append(resetJob(t.job), under(TemplatePath, plan.Ops)...))}
		notes = []string{"A Job's template cannot be edited, so the command creates the Job again, which starts all of its pods over."}
	default:
		return nil, []string{"Make the change in " + t.Top.String() + ", which creates the pod."}
	}
	if t.Ref.Kind == kube.KindCronJob && t.Workload != nil {
		if ops := plan.opsOn(&t.Workload.Template.Spec.PodSpec); ops != nil {
			commands = append([]string{Command(o, t.Ref, under("/spec/jobTemplate"+TemplatePath, ops))}, commands...)
		}
	}
	if plan.StrategyCommand != "" {
		commands = append(commands, plan.StrategyCommand)
	}
	return commands, append(notes, t.revertWarning())
}

// rollOut patches the template, and gets the pod replaced where its controller would not do so.
func (t Target) rollOut(ops []Op, o report.Options) (commands, notes []string) {
	if len(ops) > 0 {
		commands = []string{Command(o, t.Ref, under(TemplatePath, ops))}
	}
	switch w := t.Workload; {
	case t.Ref.Kind == kube.KindDeployment && w != nil && w.Deployment.Spec.Paused:
		return append(commands, o.Kubectl(t.Ref.Namespace, "rollout", "resume", "deployment/"+t.Ref.Name)), []string{"The rollout is paused, and resuming it applies all changes made since."}
	case t.Ref.Kind == kube.KindDeployment && len(ops) == 0:
		return nil, []string{"The rollout does that once the new pods are ready: ask about those if it is stuck."}
	case t.Ref.Kind == kube.KindDeployment:
		return commands, nil
	case t.Ref.Kind == kube.KindDaemonSet && len(ops) > 0 && w != nil && w.DaemonSet.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType:
		return commands, nil
	case w != nil && inspect.BelowPartition(w, t.Pod):
		return commands, []string{"The pod's ordinal is below the rollout's partition, so it keeps the old template until that is lowered."}
	}
	return append(commands, DeletePod(o, t.Pod)), []string{fmt.Sprintf("The %s does not replace this pod by itself, so it is deleted.", t.Ref.Kind)}
}

// resetJob removes what the API server generates for a Job, and refuses in a new one.
func resetJob(job *kube.Workload) (ops []Op) {
	if manual := job.Job.Spec.ManualSelector; manual != nil && *manual {
		return nil
	}
	for _, key := range []string{"controller-uid", batchv1.ControllerUidLabel} {
		if _, ok := job.Template.Labels[key]; ok {
			ops = append(ops, Remove("/spec/template/metadata/labels/"+Escape(key))...)
		}
	}
	return append(ops, Remove("/spec/selector")...)
}

// dropMergedKeys drops the matchLabelKeys that the API server has merged into
// selectors, since it refuses a new pod that has a key in both.
func dropMergedKeys(spec *corev1.PodSpec) (ops []Op) {
	drop := func(path string, selector *metav1.LabelSelector, keys []string) {
		if selector != nil && slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return slices.Contains(keys, e.Key) }) {
			ops = append(ops, Remove(path)...)
		}
	}
	dropBoth := func(path string, term corev1.PodAffinityTerm) {
		drop(path+"/matchLabelKeys", term.LabelSelector, term.MatchLabelKeys)
		drop(path+"/mismatchLabelKeys", term.LabelSelector, term.MismatchLabelKeys)
	}
	for i, c := range spec.TopologySpreadConstraints {
		drop(fmt.Sprint("/topologySpreadConstraints/", i, "/matchLabelKeys"), c.LabelSelector, c.MatchLabelKeys)
	}
	for _, anti := range []bool{false, true} {
		if terms, ok := TermsOf(spec, anti); ok {
			for i, term := range *terms.Required {
				dropBoth(fmt.Sprint(terms.Path, Required, "/", i), term)
			}
			for i, weighted := range *terms.Preferred {
				dropBoth(fmt.Sprint(terms.Path, Preferred, "/", i, "/podAffinityTerm"), weighted.PodAffinityTerm)
			}
		}
	}
	return ops
}

// Fix words one edit of a pod that already has a node. It is not checked.
func Fix(s *kube.Snapshot, p *kube.Pod, edit Edit, o report.Options) []report.Fix {
	target := TargetOf(s, p)
	plan := Plan{Edits: []Edit{edit}, Ops: edit.Spec(target.Template.DeepCopy()), Replaced: target.Replaces()}
	plan.Unreachable = len(plan.Ops) == 0
	commands, notes := target.Commands(plan, o)
	return []report.Fix{report.Advice(report.WithNotes(report.Sentence(edit.Clause()), append(notes, edit.Caution)), commands...)}
}
