package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// Placement says why a pod is on its node although it seems that it should not
// be, and why a change of its template has not reached it.
func Placement(s *kube.Snapshot, p *kube.Pod, o Options) Report {
	c := newSchedCluster(s, p, o)
	stale, decisive := c.staleTemplate()
	if p.NodeName == "" && stale == nil {
		return Pending(s, p, o)
	}
	r := c.report()
	var causes []*podCause
	n := s.Node(p.NodeName)
	if n != nil {
		causes = c.try(p, schedWhatIf{}).placementCauses(n)
	} else if p.NodeName != "" {
		r.NotChecked = append(r.NotChecked, "The taints and labels of "+p.NodeName+": that node was not among those read")
	}
	switch {
	case stale != nil && decisive:
		// A fix of the template would wait behind the same rollout.
		for _, cause := range causes {
			cause.fixes = nil
		}
		causes = slices.Insert(causes, 0, stale)
	case stale != nil:
		causes = append(causes, stale)
	case len(causes) > 0:
	case n == nil:
		causes = []*podCause{{Finding: Finding{Code: CodeUnknown, Message: "that node was not read, or no longer exists", Confidence: Unknown}}}
	default:
		causes = []*podCause{c.try(p, schedWhatIf{}).asIntended(n)}
	}
	if top := s.TopOwner(p); top.Kind != kube.KindPod && len(placeOwners(s, p)) == 0 {
		r.NotChecked = append(r.NotChecked, fmt.Sprintf("Whether the template has changed: %s %s was not read", top.Kind, top.Name))
	}
	addCauses(&r, causes)
	opening := " is on " + p.NodeName
	if p.NodeName == "" {
		opening = " has no node"
	}
	r.Summary = c.subjectName() + opening + ": " + causes[0].Message + "."
	return r
}

// Misplaced lists the running pods on nodes that a taint keeps for other work. It
// leaves out the pods of DaemonSets, static pods, and pods that ask for such a node.
func Misplaced(s *kube.Snapshot) []*kube.Pod {
	var pods []*kube.Pod
	for _, n := range s.Nodes() {
		if !slices.ContainsFunc(n.Taints, placeReserves) {
			continue
		}
		// Replicas share a spec, and so a verdict.
		verdicts := map[*kube.PodSpec]bool{}
		for _, p := range s.PodsOn(n.Name) {
			if p.Finished() || !p.Deleting.IsZero() || placeEverywhere(p) {
				continue
			}
			misplaced, known := verdicts[p.Spec]
			if !known {
				misplaced = placeTrespasses(s, p, n)
				verdicts[p.Spec] = misplaced
			}
			if misplaced {
				pods = append(pods, p)
			}
		}
	}
	return pods
}

// placeReserves tells a taint that keeps a node for some pods from one that reports its state.
func placeReserves(taint corev1.Taint) bool { return schedTaintState(taint.Key) == "" }

func placeEverywhere(p *kube.Pod) bool {
	return p.Owner != nil && p.Owner.Kind == kube.KindDaemonSet || placeStatic(p)
}

func placeStatic(p *kube.Pod) bool {
	return p.Owner != nil && p.Owner.Kind == kube.KindNode || p.Annotations[corev1.MirrorPodAnnotationKey] != ""
}

func placeTrespasses(s *kube.Snapshot, p *kube.Pod, n *kube.Node) bool {
	for i := range n.Taints {
		taint := &n.Taints[i]
		switch by := placeToleratedBy(p.Spec.Tolerations, taint); {
		case !placeReserves(*taint):
		case by == nil && taint.Effect != corev1.TaintEffectPreferNoSchedule:
			return true
		case by == nil || by.Key == "":
			if !placeAsksFor(s, p, n) {
				return true
			}
		default:
			chain := placeOwners(s, p)
			if len(chain) > 0 && placeStale(s, p, chain[0]) && schedKeepsOff(chain[len(chain)-1].Template.Spec.Tolerations, taint) {
				return true
			}
		}
	}
	return false
}

// placeAsksFor reports whether the pod singles n out, by its labels or its devices.
func placeAsksFor(s *kube.Snapshot, p *kube.Pod, n *kube.Node) bool {
	t := &schedTrial{schedCluster: &schedCluster{s: s, subject: p}, pod: p}
	t.wanted = newSchedNodeWishes(t)
	return len(t.wanted.unmet(n)) == 0 && (slices.ContainsFunc(t.wanted.narrowing(), func(w *schedWish) bool { return t.wanted.meets(n, w) }) || schedWantsDevice(p, n))
}

// placeToleratedBy returns the narrowest toleration that covers the taint, or nil.
func placeToleratedBy(tolerations []corev1.Toleration, taint *corev1.Taint) (narrowest *corev1.Toleration) {
	width := func(t *corev1.Toleration) int {
		return schedBit(t.Key == "") + schedBit(t.Operator == corev1.TolerationOpExists)
	}
	for i := range tolerations {
		if t := &tolerations[i]; schedTolerates(tolerations[i:i+1], taint) && (narrowest == nil || width(t) < width(narrowest)) {
			narrowest = t
		}
	}
	return narrowest
}

func (t *schedTrial) asIntended(n *kube.Node) *podCause {
	f := newPodCause(CodeAsIntended, "no taint keeps pods off that node")
	var tolerated []string
	for i := range n.Taints {
		if schedTolerates(t.pod.Spec.Tolerations, &n.Taints[i]) {
			tolerated = append(tolerated, t.taintText(&n.Taints[i]))
		} else {
			f.Message = "no taint reserves that node"
			f.evidence = append(f.evidence, fmt.Sprintf("Its taint %s reports a state (%s), and came after the pod.", t.taintText(&n.Taints[i]), schedTaintState(n.Taints[i].Key)))
		}
	}
	if len(tolerated) > 0 {
		f.Message = "it tolerates the node's taint " + words.List(tolerated, 3)
	}
	switch narrowed := len(t.wanted.narrowing()) > 0; {
	case placeEverywhere(t.pod):
		f.Message += ", and its DaemonSet runs a pod on every node that it may use"
	case narrowed:
		f.Message += ", and the node has the labels that it requires"
	default:
		f.Message += ", and the pod requires no particular node"
		t.notePreferences(f, n)
	}
	return f
}

// notePreferences explains the two things that are often taken for a requirement.
func (t *schedTrial) notePreferences(f *podCause, n *kube.Node) {
	if a := t.pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		f.evidence = append(f.evidence, "Its nodeAffinity is only preferred: the scheduler weighs it against other scores, and never moves a pod.")
	}
	for _, other := range t.nodes {
		for i := range other.Taints {
			taint := &other.Taints[i]
			by := placeToleratedBy(t.pod.Spec.Tolerations, taint)
			if by != nil && by.Key != "" && placeReserves(*taint) && !slices.ContainsFunc(n.Taints, func(own corev1.Taint) bool { return own.Key == taint.Key }) {
				f.evidence = append(f.evidence, fmt.Sprintf("It tolerates %s of %s, but a toleration only permits a node. To require it, add a nodeSelector.", t.taintText(taint), other.Name))
				return
			}
		}
	}
}
