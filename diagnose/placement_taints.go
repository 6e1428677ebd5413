package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// placementCauses lists what got the pod onto n against the node's taints or its own selector.
func (t *schedTrial) placementCauses(n *kube.Node) (causes []*podCause) {
	var ignored, soft []*corev1.Taint
	var broad []*podCause
	asked := placeEverywhere(t.pod) && len(t.pod.Spec.NodeSelector) > 0 || !placeEverywhere(t.pod) && placeAsksFor(t.s, t.pod, n)
	for i := range n.Taints {
		taint := &n.Taints[i]
		switch by := placeToleratedBy(t.pod.Spec.Tolerations, taint); {
		case by == nil && !placeReserves(*taint) && !t.bypassedScheduler(nil):
		case by == nil && taint.Effect == corev1.TaintEffectPreferNoSchedule:
			soft = append(soft, taint)
		case by == nil:
			ignored = append(ignored, taint)
		case by.Key == "", placeReserves(*taint) && !asked && by.Operator == corev1.TolerationOpExists && taint.Value != "":
			broad = append(broad, t.broadToleration(n, taint, *by))
		}
	}
	if t.bypassedScheduler(ignored) {
		return []*podCause{t.nodeNameSet(n, ignored)}
	}
	for _, taint := range ignored {
		causes = append(causes, t.taintAddedLater(n, taint))
	}
	if len(broad) > 0 {
		causes = append(causes, broad[0])
	}
	for _, taint := range soft {
		causes = append(causes, t.softTaint(n, taint))
	}
	if removed := t.taintRemoved(n); removed != nil {
		causes = append(causes, removed)
	}
	if unmet := t.wanted.unmet(n); len(unmet) > 0 {
		f := newPodCause(CodeNodeSelector, "its %s requires %s, which the node no longer meets (it has %s): labels count only when a pod is scheduled", unmet[0].source(), unmet[0].text, t.label(n, unmet[0].Key))
		f.fixes = t.moveAway()
		causes = append(causes, f)
	}
	return causes
}

// moveAway deletes a pod that its controller would then place elsewhere.
func (t *schedTrial) moveAway() []Fix {
	target := newFixTarget(t.s, t.subject)
	if target.ref.Kind == kube.KindPod {
		return []Fix{{Description: "Delete the pod and create it again from its manifest; nothing does that for a bare pod.", Commands: []string{}}}
	}
	fix := Fix{Description: "Delete the pod, so that its controller makes one elsewhere.", Commands: []string{deletePodCommand(t.o, t.subject)}}
	switch {
	case target.ref.Kind == kube.KindDaemonSet:
		fix.Description = "Delete the pod; its DaemonSet makes none there again."
	case target.workload != nil && !target.stale:
		t.checkMove(&fix, t.pod)
	}
	return []Fix{fix}
}

// checkMove marks a fix as checked if the pod that it leads to fits other nodes, and not its own.
func (t *schedTrial) checkMove(fix *Fix, next *kube.Pod) {
	after := t.try(next, schedWhatIf{})
	switch fitting := after.fitting(); {
	case len(fitting) == 0:
		fix.Description += " No other node fits it now, so the new pod would be Pending."
	case !slices.Contains(fitting, t.subject.NodeName) && len(after.unchecked) == 0 && t.s.AllNamespaces():
		fix.Description += " It then fits " + words.List(fitting, 3) + "."
		fix.Checked = true
	}
}

// moveByEdit is a change of the spec that gets the pod off its node.
func (t *schedTrial) moveByEdit(edit fixEdit) []Fix {
	fixes, target := t.fixSpec(edit), newFixTarget(t.s, t.subject)
	if len(fixes[0].Commands) > 0 && target.workload != nil && target.replaces() && !target.stale && !placeEverywhere(t.pod) && !placePartitioned(target.workload, t.pod) {
		next, spec := *t.pod, t.pod.Spec.DeepCopy()
		edit.spec(spec)
		next.Spec, next.Labels = kube.NewPodSpec(spec), target.nextLabels(next.Labels)
		t.checkMove(&fixes[0], &next)
	}
	return fixes
}

func (t *schedTrial) broadToleration(n *kube.Node, taint *corev1.Taint, by corev1.Toleration) *podCause {
	f := newPodCause(CodeBroadToleration, "its toleration with operator Exists and no key covers every taint, so %s does not keep it off", t.taintText(taint))
	switch {
	case by.Key != "":
		f.Message = fmt.Sprintf("its toleration of %s has operator Exists, which covers every value, so %s does not keep it off", by.Key, t.taintText(taint))
		f.Confidence = Inferred
	case by.Effect != "":
		f.Message = fmt.Sprintf("its toleration with operator Exists and no key covers every %s taint, so %s does not keep it off", by.Effect, t.taintText(taint))
	}
	if placeEverywhere(t.pod) {
		f.evidence = []string{"That is usual for a DaemonSet that must run on every node."}
	} else if by.Key == "" && by.Effect == "" {
		f.evidence = []string{"It also lets the pod onto cordoned nodes, and keeps it on a node that has died."}
	}
	covers := func(toleration corev1.Toleration) bool { return schedTolerates([]corev1.Toleration{toleration}, taint) }
	f.fixes = t.moveByEdit(fixEdit{
		what:    "remove the toleration that lets the pod onto " + n.Name,
		caution: "Add narrow ones for the taints that it does need.",
		spec: func(spec *corev1.PodSpec) (ops []fixOp) {
			for i, toleration := range slices.Backward(spec.Tolerations) {
				if covers(toleration) {
					ops = append(ops, fixRemove(fmt.Sprint("/tolerations/", i))...)
				}
			}
			spec.Tolerations = slices.DeleteFunc(spec.Tolerations, covers)
			return ops
		},
	})
	return f
}

func (t *schedTrial) softTaint(n *kube.Node, taint *corev1.Taint) *podCause {
	f := newPodCause(CodeSoftTaint, "the taint %s only asks the scheduler to prefer other nodes, and keeps no pod off", t.taintText(taint))
	if t.o.HideValues && taint.Value != "" {
		return f.advise("Give the taint the effect NoSchedule, and then delete the pod.")
	}
	hard := corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffectNoSchedule}
	return f.advise("Give the taint the effect NoSchedule, and then delete the pod, which stays where it is otherwise.",
		t.o.Kubectl("", "taint", "node", n.Name, hard.ToString(), taint.Key+":"+string(taint.Effect)+"-"))
}

// bypassedScheduler reports whether the pod came with its nodeName set.
func (t *schedTrial) bypassedScheduler(ignored []*corev1.Taint) bool {
	p := t.subject
	if t.lastEvent("Scheduled") != nil {
		return false
	}
	if chain := placeOwners(t.s, p); p.NodeNameGiven || placeStatic(p) || len(chain) > 0 && chain[0].Template.Spec.NodeName == p.NodeName {
		return true
	} else if len(chain) > 0 || len(ignored) == 0 {
		return false
	}
	// No scheduler would have passed a taint that was already there, and its event outlives the kubelet's first.
	started := t.events("Pulled", "Pulling", "Created", "Started")
	return len(started) > 0 && started[0].First.Sub(p.Created).Minutes() < 1 && !slices.ContainsFunc(ignored, t.knownLater) ||
		slices.ContainsFunc(ignored, func(taint *corev1.Taint) bool {
			at, _ := t.taintAdded(taint)
			return !at.IsZero() && at.Before(p.Created)
		})
}

func (t *schedTrial) nodeNameSet(n *kube.Node, ignored []*corev1.Taint) *podCause {
	f := newPodCause(CodeNodeNameSet, "it was created with spec.nodeName set to %s, which bypasses the scheduler", n.Name)
	chain := placeOwners(t.s, t.subject)
	switch {
	case placeStatic(t.subject):
		f.Message = "it is a static pod, which the kubelet of " + n.Name + " runs from a file without asking the scheduler"
	case len(chain) > 0 && chain[0].Template.Spec.NodeName != "":
		f.fixes = t.moveByEdit(fixEdit{what: "remove nodeName from the template", spec: func(spec *corev1.PodSpec) []fixOp {
			if spec.NodeName == "" {
				return nil
			}
			spec.NodeName = ""
			return fixRemove("/nodeName")
		}})
	default:
		if !t.subject.NodeNameGiven {
			f.Confidence = Inferred
		}
		f.advise("Remove nodeName where the pod is declared, and create it again. A nodeSelector picks a node and still respects taints.")
	}
	if len(ignored) > 0 {
		f.Message += ", so the taint " + t.taintText(ignored[0]) + " was never checked"
	}
	return f
}
