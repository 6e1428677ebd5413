package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// placementCauses lists what got the pod onto n against the node's taints or its own selector.
func (c *placementCase) placementCauses(n *kube.Node) (causes []*report.Explanation) {
	var ignored, soft []*corev1.Taint
	var broad []*report.Explanation
	asked := inspect.BelongsToNode(c.subject) && len(c.subject.Spec.NodeSelector) > 0 || !inspect.BelongsToNode(c.subject) && scheduling.MatchNode(c.s, c.subject, n, report.Options{}).Requested
	for i := range n.Taints {
		taint := &n.Taints[i]
		switch by := toleratedBy(c.subject.Spec.Tolerations, taint); {
		case by == nil && !reserves(*taint) && !c.bypassedScheduler(nil):
		case by == nil && taint.Effect == corev1.TaintEffectPreferNoSchedule:
			soft = append(soft, taint)
		case by == nil:
			ignored = append(ignored, taint)
		case by.Key == "", reserves(*taint) && !asked && by.Operator == corev1.TolerationOpExists && taint.Value != "":
			broad = append(broad, c.broadToleration(n, taint, *by))
		}
	}
	if c.bypassedScheduler(ignored) {
		return []*report.Explanation{c.nodeNameSet(n, ignored)}
	}
	for _, taint := range ignored {
		causes = append(causes, c.taintAddedLater(n, taint))
	}
	if len(broad) > 0 {
		causes = append(causes, broad[0])
	}
	for _, taint := range soft {
		causes = append(causes, c.softTaint(n, taint))
	}
	if removed := c.taintRemoved(n); removed != nil {
		causes = append(causes, removed)
	}
	if unmet := scheduling.MatchNode(c.s, c.subject, n, c.o).Unmet; unmet != nil {
		f := report.Because(report.CodeNodeSelector, "its %s requires %s, which the node no longer meets (it has %s): labels count only when a pod is scheduled", unmet.Source, unmet.Text, c.o.Label(n, unmet.Key))
		f.Fixes = c.moveAway()
		causes = append(causes, f)
	}
	return causes
}

// moveAway deletes a pod that its controller would then place elsewhere.
func (c *placementCase) moveAway() []report.Fix {
	target := patch.TargetOf(c.s, c.subject)
	if target.Ref.Kind == kube.KindPod {
		return []report.Fix{report.Advice("Delete the pod and create it again from its manifest; nothing does that for a bare pod.")}
	}
	fix := patch.Replace("Delete the pod, so that its controller makes one elsewhere.", c.subject, c.o)
	switch {
	case target.Ref.Kind == kube.KindDaemonSet:
		fix.Description = "Delete the pod; its DaemonSet makes none there again."
	case target.Workload != nil && !target.Stale:
		c.checkMove(&fix, c.subject)
	}
	return []report.Fix{fix}
}

// checkMove marks a fix as checked if the pod that it leads to fits other nodes, and not its own.
func (c *placementCase) checkMove(fix *report.Fix, next *kube.Pod) {
	switch fitting, certain := scheduling.Fitting(c.ctx, c.s, next); {
	case len(fitting) == 0:
		fix.Description += " No other node fits it now, so the new pod would be Pending."
	case !slices.Contains(fitting, c.subject.NodeName) && certain && c.s.AllNamespaces():
		fix.Description += " It then fits " + words.List(fitting, 3) + "."
		fix.Checked = true
	}
}

// moveByEdit is a change of the spec that gets the pod off its node.
func (c *placementCase) moveByEdit(edit patch.Edit) []report.Fix {
	fixes, target := patch.Fix(c.s, c.subject, edit, c.o), patch.TargetOf(c.s, c.subject)
	if len(fixes[0].Commands) > 0 && target.Workload != nil && target.Replaces() && !target.Stale && !inspect.BelongsToNode(c.subject) && !inspect.BelowPartition(target.Workload, c.subject) {
		next, spec := *c.subject, c.subject.Spec.DeepCopy()
		edit.Spec(spec)
		next.Spec, next.Labels = kube.NewPodSpec(spec), target.NextLabels(next.Labels)
		c.checkMove(&fixes[0], &next)
	}
	return fixes
}

func (c *placementCase) broadToleration(n *kube.Node, taint *corev1.Taint, by corev1.Toleration) *report.Explanation {
	f := report.Because(report.CodeBroadToleration, "its toleration with operator Exists and no key covers every taint, so %s does not keep it off", c.o.Taint(taint))
	switch {
	case by.Key != "":
		f.Message = fmt.Sprintf("its toleration of %s has operator Exists, which covers every value, so %s does not keep it off", by.Key, c.o.Taint(taint))
		f.Confidence = report.Inferred
	case by.Effect != "":
		f.Message = fmt.Sprintf("its toleration with operator Exists and no key covers every %s taint, so %s does not keep it off", by.Effect, c.o.Taint(taint))
	}
	if inspect.BelongsToNode(c.subject) {
		f.Evidence = []string{"That is usual for a DaemonSet that must run on every node."}
	} else if by.Key == "" && by.Effect == "" {
		f.Evidence = []string{"It also lets the pod onto cordoned nodes, and keeps it on a node that has died."}
	}
	covers := func(toleration corev1.Toleration) bool {
		return inspect.Tolerates([]corev1.Toleration{toleration}, taint)
	}
	f.Fixes = c.moveByEdit(patch.Edit{
		Verb: "remove", What: "the toleration that lets the pod onto " + n.Name,
		Caution: "Add narrow ones for the taints that it does need.",
		Spec: func(spec *corev1.PodSpec) (ops []patch.Op) {
			for i, toleration := range slices.Backward(spec.Tolerations) {
				if covers(toleration) {
					ops = append(ops, patch.Remove(fmt.Sprint("/tolerations/", i))...)
				}
			}
			spec.Tolerations = slices.DeleteFunc(spec.Tolerations, covers)
			return ops
		},
	})
	return f
}

func (c *placementCase) softTaint(n *kube.Node, taint *corev1.Taint) *report.Explanation {
	f := report.Because(report.CodeSoftTaint, "the taint %s only asks the scheduler to prefer other nodes, and keeps no pod off", c.o.Taint(taint))
	f.Culprit = report.BlameNode(n.Name)
	if c.o.HideValues && taint.Value != "" {
		return f.Advise("Give the taint the effect NoSchedule, and then delete the pod.")
	}
	hard := corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffectNoSchedule}
	return f.Offer(report.Advice("Give the taint the effect NoSchedule, and then delete the pod, which stays where it is otherwise.",
		c.o.Kubectl("", "taint", "node", n.Name, hard.ToString(), taint.Key+":"+string(taint.Effect)+"-")).As(report.FixCorrect).Disturbing("Restarts nothing, but no pod without the toleration is placed there again."))
}

// bypassedScheduler reports whether the pod came with its nodeName set.
func (c *placementCase) bypassedScheduler(ignored []*corev1.Taint) bool {
	p := c.subject
	if inspect.LastEvent(c.s, c.subject, "Scheduled") != nil {
		return false
	}
	if chain := inspect.Owners(c.s, p); p.NodeNameGiven || inspect.Static(p) || len(chain) > 0 && chain[0].Template.Spec.NodeName == p.NodeName {
		return true
	} else if len(chain) > 0 || len(ignored) == 0 {
		return false
	}
	// No scheduler would have passed a taint that was already there, and its event outlives the kubelet's first.
	started := inspect.PodEvents(c.s, c.subject, "Pulled", "Pulling", "Created", "Started")
	return len(started) > 0 && started[0].First.Sub(p.Created).Minutes() < 1 && !slices.ContainsFunc(ignored, c.knownLater) ||
		slices.ContainsFunc(ignored, func(taint *corev1.Taint) bool {
			at, _ := c.taintAdded(taint)
			return !at.IsZero() && at.Before(p.Created)
		})
}

func (c *placementCase) nodeNameSet(n *kube.Node, ignored []*corev1.Taint) *report.Explanation {
	f := report.Because(report.CodeNodeNameSet, "it was created with spec.nodeName set to %s, which bypasses the scheduler", n.Name)
	chain := inspect.Owners(c.s, c.subject)
	switch {
	case inspect.Static(c.subject):
		f.Message = "it is a static pod, which the kubelet of " + n.Name + " runs from a file without asking the scheduler"
	case len(chain) > 0 && chain[0].Template.Spec.NodeName != "":
		f.Fixes = c.moveByEdit(patch.Edit{Verb: "remove", What: "nodeName from the template", Spec: func(spec *corev1.PodSpec) []patch.Op {
			if spec.NodeName == "" {
				return nil
			}
			spec.NodeName = ""
			return patch.Remove("/nodeName")
		}})
	default:
		if !c.subject.NodeNameGiven {
			f.Confidence = report.Inferred
		}
		f.Advise("Remove nodeName where the pod is declared, and create it again. A nodeSelector picks a node and still respects taints.")
	}
	if len(ignored) > 0 {
		f.Message += ", so the taint " + c.o.Taint(ignored[0]) + " was never checked"
	}
	return f
}
