package diagnose

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/kube"
)

const fixTemplatePath = "/spec/template/spec"

// editsSpec reports whether the plan changes the spec; live and podOnly, whether all of those edits are so.
func (plan fixPlan) editsSpec() (edits, live, podOnly bool) {
	live, podOnly = true, true
	for _, e := range plan.edits {
		if e.spec != nil {
			edits, live, podOnly = true, live && e.live, podOnly && e.podOnly
		}
	}
	return edits, live, podOnly
}

// opsOn returns the plan's patch for another spec than the target's, or nil if some edit does not apply to it.
func (plan fixPlan) opsOn(spec *corev1.PodSpec) (ops []fixOp) {
	spec = spec.DeepCopy()
	for _, e := range plan.edits {
		if e.spec == nil {
			continue
		}
		more := e.spec(spec)
		if len(more) == 0 && !e.podOnly {
			return nil
		}
		ops = append(ops, more...)
	}
	return ops
}

// delivers reports whether the plan's commands are known to bring its spec to a pod.
func (t fixTarget) delivers(plan fixPlan) bool {
	edits, live, _ := plan.editsSpec()
	switch {
	case !plan.replaced && (!edits || live):
		return true
	case t.ref.Kind == kube.KindPod:
		return t.pod.Owner == nil
	// A webhook that gated this pod gates the next one too.
	case t.workload == nil, len(t.pod.Spec.SchedulingGates) > len(t.template.SchedulingGates):
		return false
	case t.workload.Deployment != nil:
		return len(plan.ops) > 0 || t.workload.Deployment.Spec.Paused
	}
	return t.top == t.ref && !placePartitioned(t.workload, t.pod)
}

// commands returns what brings the plan's spec to a pod, and what the reader should know about that.
func (t fixTarget) commands(plan fixPlan, o Options) (commands, notes []string) {
	edits, live, podOnly := plan.editsSpec()
	onPod := fixUnder("/spec", plan.opsOn(&t.pod.Spec.PodSpec))
	switch {
	case plan.unreachable:
		return nil, []string{"That part of the pod is not in the template of " + t.ref.String() + ": change it in the webhook or the policy that adds it."}
	case plan.replaced:
		commands, notes = t.rollOut(plan.ops, o)
	case !edits && plan.rollout == nil:
		return nil, nil
	case !edits:
	case live:
		commands = []string{patchCommand(o, t.pod.Ref(), onPod)}
		if podOnly {
			return commands, nil
		}
		if t.job != nil {
			notes = []string{"A Job's template cannot be edited, so this changes the pod."}
		} else if t.ref.Kind != kube.KindPod {
			return commands, []string{"This changes the one pod: make the same change in " + t.top.String() + "."}
		}
	case t.ref.Kind == kube.KindPod:
		commands = []string{recreateCommand(o, t.pod.Ref(), append(fixUnder("/spec", fixUnmerge(t.pod.Spec.DeepCopy())), onPod...))}
		notes = []string{"A pod's spec cannot be edited so, and the command creates the pod again."}
	case t.job != nil:
		commands = []string{recreateCommand(o, t.job.Ref(), append(fixJobReset(t.job), fixUnder(fixTemplatePath, plan.ops)...))}
		notes = []string{"A Job's template cannot be edited, so the command creates the Job again, which starts all of its pods over."}
	default:
		return nil, []string{"Make the change in " + t.top.String() + ", which creates the pod."}
	}
	if t.ref.Kind == kube.KindCronJob && t.workload != nil {
		if ops := plan.opsOn(&t.workload.Template.Spec.PodSpec); ops != nil {
			commands = append([]string{patchCommand(o, t.ref, fixUnder("/spec/jobTemplate"+fixTemplatePath, ops))}, commands...)
		}
	}
	if plan.rollout != nil {
		commands = append(commands, plan.rollout.command(o))
	}
	return commands, append(notes, t.reverter())
}

// rollOut patches the template, and gets the pod replaced where its controller would not do so.
func (t fixTarget) rollOut(ops []fixOp, o Options) (commands, notes []string) {
	if len(ops) > 0 {
		commands = []string{patchCommand(o, t.ref, fixUnder(fixTemplatePath, ops))}
	}
	switch w := t.workload; {
	case t.ref.Kind == kube.KindDeployment && w != nil && w.Deployment.Spec.Paused:
		return append(commands, o.Kubectl(t.ref.Namespace, "rollout", "resume", "deployment/"+t.ref.Name)), []string{"The rollout is paused, and resuming it applies all changes made since."}
	case t.ref.Kind == kube.KindDeployment && len(ops) == 0:
		return nil, []string{"The rollout does that once the new pods are ready: ask about those if it is stuck."}
	case t.ref.Kind == kube.KindDeployment:
		return commands, nil
	case t.ref.Kind == kube.KindDaemonSet && len(ops) > 0 && w != nil && w.DaemonSet.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType:
		return commands, nil
	case w != nil && placePartitioned(w, t.pod):
		return commands, []string{"The pod's ordinal is below the rollout's partition, so it keeps the old template until that is lowered."}
	}
	return append(commands, deletePodCommand(o, t.pod)), []string{fmt.Sprintf("The %s does not replace this pod by itself, so it is deleted.", t.ref.Kind)}
}

// fixJobReset removes what the API server generates for a Job, and refuses in a new one.
func fixJobReset(job *kube.Workload) (ops []fixOp) {
	if manual := job.Job.Spec.ManualSelector; manual != nil && *manual {
		return nil
	}
	for _, key := range []string{"controller-uid", batchv1.ControllerUidLabel} {
		if _, ok := job.Template.Labels[key]; ok {
			ops = append(ops, fixRemove("/spec/template/metadata/labels/"+fixEscape(key))...)
		}
	}
	return append(ops, fixRemove("/spec/selector")...)
}

// fixUnmerge drops the matchLabelKeys that the API server has merged into
// selectors, since it refuses a new pod that has a key in both.
func fixUnmerge(spec *corev1.PodSpec) (ops []fixOp) {
	drop := func(path string, selector *metav1.LabelSelector, keys []string) {
		if selector != nil && slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return slices.Contains(keys, e.Key) }) {
			ops = append(ops, fixRemove(path)...)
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
		if terms, ok := fixTermsOf(spec, anti); ok {
			for i, term := range *terms.required {
				dropBoth(fmt.Sprint(terms.path, fixRequired, "/", i), term)
			}
			for i, weighted := range *terms.preferred {
				dropBoth(fmt.Sprint(terms.path, fixPreferred, "/", i, "/podAffinityTerm"), weighted.PodAffinityTerm)
			}
		}
	}
	return ops
}
