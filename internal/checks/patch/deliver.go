package patch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// Fix words one edit of a pod that already has a node. It is not checked.
func Fix(s *kube.Snapshot, p *kube.Pod, edit Edit, o report.Options) []report.Fix {
	target := TargetOf(s, p)
	plan := Plan{Edits: []Edit{edit}, Ops: edit.Spec(target.Template.DeepCopy()), Replaced: target.Replaces()}
	plan.Unreachable = len(plan.Ops) == 0
	fix := report.Advice(report.WithNotes(report.Sentence(edit.Clause()), []string{edit.Caution}))
	fix.Kind, fix.GivesUp = cmp.Or(edit.Kind, report.FixCorrect), edit.GivesUp
	return []report.Fix{target.Complete(fix, plan, o)}
}

// Complete gives a worded fix the commands of a plan, its YAML, what it disturbs, and what would revert it.
func (t Target) Complete(fix report.Fix, plan Plan, o report.Options) report.Fix {
	var disturbs, reverters, manifests []string
	fix.Commands = []string{}
	for _, edit := range plan.Edits {
		fix.Commands = append(fix.Commands, edit.Commands...)
		disturbs, reverters, manifests = append(disturbs, edit.Disturbs), append(reverters, edit.RevertedBy), append(manifests, edit.YAML)
	}
	spec := t.deliver(plan, o)
	fix.Commands = append(fix.Commands, spec.Commands...)
	fix.Description = report.WithNotes(fix.Description, []string{spec.Description})
	fix.RevertedBy = strings.TrimSpace(report.WithNotes("", append(reverters, spec.RevertedBy)))
	fix.Disturbs = strings.TrimSpace(report.WithNotes("", append(disturbs, spec.Disturbs)))
	if fix.Disturbs == "" && len(fix.Commands) > 0 {
		fix.Disturbs = report.RestartsNothing
	}
	fix.YAML = Documents(append(manifests, spec.YAML)...)
	return fix
}

// Documents joins the YAML of several changes.
func Documents(manifests ...string) string {
	return strings.Join(slices.DeleteFunc(manifests, func(text string) bool { return text == "" }), "\n---\n")
}

// throughOperator reports whether the plan changes what an operator would change back.
func (t Target) throughOperator(plan Plan) bool {
	edits, live, podOnly := plan.editsSpec()
	changesTarget := len(plan.Ops) > 0 && plan.Replaced || edits && !plan.Replaced && (!live || !podOnly)
	return (changesTarget || plan.StrategyCommand != "") && t.operated()
}

// deliver returns what brings the plan's spec to a pod. Its description is what the reader should know about that.
func (t Target) deliver(plan Plan, o report.Options) (fix report.Fix) {
	edits, live, podOnly := plan.editsSpec()
	onPod := plan.opsOn(&t.Pod.Spec.PodSpec)
	podYAML := func() string { return YAML(t.Pod.Ref(), "/spec", &t.Pod.Spec.PodSpec, onPod) }
	switch x := t.object(o); {
	case plan.Unreachable:
		return report.Advice("That part of the pod is not in the template of " + t.Ref.String() + ": change it in the webhook or the policy that adds it.")
	case t.throughOperator(plan) && t.Workload != nil:
		return report.Fix{Description: "Make the change in " + x.Operator() + ".", RevertedBy: x.RevertedBy()}
	case t.throughOperator(plan):
		return report.Advice("Make the change in " + cmp.Or(t.above(), x.Operator()) + ", which creates the pod.")
	case plan.Replaced:
		fix = t.rollOut(plan.Ops, o)
	case !edits && plan.StrategyCommand == "":
		return fix
	case !edits:
	case live:
		fix = report.Fix{Commands: []string{Command(o, t.Pod.Ref(), under("/spec", onPod))}, YAML: podYAML()}
		if podOnly {
			return fix
		}
		if t.job != nil {
			fix.Description = "A Job's template cannot be edited, so this changes the pod."
		} else if t.Ref != t.Pod.Ref() {
			fix.Description = "This changes the one pod: make the same change in " + t.Top.String() + "."
			return fix
		}
	case t.Ref == t.Pod.Ref():
		ops := under("/spec", append(dropMergedKeys(t.Pod.Spec.DeepCopy()), onPod...))
		// The node that the scheduler chose would hold the new pod there, whatever its spec says.
		if t.Pod.NodeName != "" && !t.Pod.NodeNameGiven && slices.ContainsFunc(under("/spec", onPod), decidesPlace) {
			ops = append(ops, Remove("/spec/nodeName")...)
		}
		fix = report.Fix{
			Commands: []string{recreate(o, t.server, t.Pod.Ref(), ops)},
			Disturbs: "Deletes the pod and creates it again, since a pod's spec cannot be edited so.", YAML: podYAML(),
		}
	case t.job != nil:
		fix = report.Fix{
			Commands: []string{recreate(o, t.server, t.job.Ref(), append(resetJob(t.job), under(TemplatePath, plan.Ops)...))},
			Disturbs: "Creates the Job again, which starts all of its pods over, since a Job's template cannot be edited.",
			YAML:     YAML(t.job.Ref(), TemplatePath, t.Template, plan.Ops),
		}
	default:
		return report.Advice("Make the change in " + t.Top.String() + ", which creates the pod.")
	}
	if t.Ref.Kind == kube.KindCronJob && t.Workload != nil {
		base := specPath(t.Workload)
		if spec := &t.Workload.Template.Spec.PodSpec; plan.opsOn(spec) != nil {
			fix.Commands = append([]string{Command(o, t.Ref, under(base, plan.opsOn(spec)))}, fix.Commands...)
			fix.YAML = YAML(t.Ref, base, spec, plan.opsOn(spec))
		}
	}
	if plan.StrategyCommand != "" {
		fix.Commands, fix.YAML = append(fix.Commands, plan.StrategyCommand), Documents(fix.YAML, plan.StrategyYAML)
		fix.Disturbs = cmp.Or(fix.Disturbs, "The rollout goes on, and stops old pods before their replacements are ready.")
	}
	if fix.YAML != "" {
		fix.RevertedBy = t.object(o).RevertedBy()
	}
	return fix
}

// above names the pod's top owner, or is empty for a bare pod.
func (t Target) above() string {
	if t.Top == t.Pod.Ref() {
		return ""
	}
	return t.Top.String()
}

// rollOut patches the template, and gets the pod replaced where its controller would not do so.
func (t Target) rollOut(ops []Op, o report.Options) (fix report.Fix) {
	w := t.Workload
	if len(ops) > 0 {
		fix = report.Fix{Commands: []string{Command(o, t.Ref, under(TemplatePath, ops))}, YAML: YAML(t.Ref, TemplatePath, t.Template, ops), Disturbs: RollsOut(w)}
	}
	switch {
	case t.Ref.Kind == kube.KindDeployment && w != nil && w.Deployment.Spec.Paused:
		fix.Commands, fix.Disturbs = append(fix.Commands, o.Kubectl(t.Ref.Namespace, "rollout", "resume", "deployment/"+t.Ref.Name)), RollsOut(w)
		fix.Description = "The rollout is paused, and resuming it applies all changes made since."
	case t.Ref.Kind == kube.KindDeployment && len(ops) == 0:
		fix.Description = "The rollout does that once the new pods are ready: ask about those if it is stuck."
	case t.Ref.Kind == kube.KindDeployment, t.Ref.Kind == kube.KindDaemonSet && len(ops) > 0 && w != nil && replacesPods(w):
	case t.Pod.UID == Unmade:
	case w != nil && inspect.BelowPartition(w, t.Pod):
		fix.Description = "The pod's ordinal is below the rollout's partition, so it keeps the old template until that is lowered."
	default:
		fix.Commands = append(fix.Commands, DeletePod(o, t.Pod))
		fix.Description = fmt.Sprintf("The %s does not replace this pod by itself, so it is deleted.", t.Ref.Kind)
		if len(ops) == 0 || w != nil && !replacesPods(w) {
			fix.Disturbs = Deletes(t.Pod)
		}
	}
	return fix
}
