package patch

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/inspect"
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
	// StrategyYAML shows that change.
	StrategyYAML string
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
	case t.throughOperator(plan):
		return false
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

func decidesPlace(op Op) bool {
	return inspect.MentionsAny(op.Path, "/spec/tolerations", "/spec/nodeSelector", "/spec/affinity")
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
