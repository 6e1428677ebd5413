// Package placement says why a pod is on a node that seems wrong for it.
package placement

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// placementCase is one question about where a pod is.
type placementCase struct {
	ctx     context.Context
	s       *kube.Snapshot
	o       report.Options
	subject *kube.Pod
}

// Placement says why a pod is on its node although it seems that it should not
// be, and why a change of its template has not reached it.
func Placement(ctx context.Context, s *kube.Snapshot, p *kube.Pod, o report.Options) report.Report {
	c := &placementCase{ctx, s, o, p}
	stale, decisive := c.staleTemplate()
	if p.NodeName == "" && stale == nil {
		return scheduling.Pending(ctx, s, p, o)
	}
	r := report.ForPod(s, p)
	var causes []*report.Explanation
	n := s.Node(p.NodeName)
	if n != nil {
		causes = c.placementCauses(n)
	} else if p.NodeName != "" {
		report.Admit(&r, report.KindGap(s, kube.KindNode), "The taints and labels of "+p.NodeName+": that node was not among those read")
	}
	switch {
	case stale != nil && decisive:
		// A fix of the template would wait behind the same rollout.
		for _, cause := range causes {
			cause.Fixes = nil
		}
		causes = slices.Insert(causes, 0, stale)
	case stale != nil:
		causes = append(causes, stale)
	case len(causes) > 0:
	case n == nil:
		causes = []*report.Explanation{{Finding: report.Finding{Code: report.CodeUnknown, Message: "that node was not read, or no longer exists", Confidence: report.Unknown}}}
	default:
		causes = []*report.Explanation{c.asIntended(n)}
	}
	if top := s.TopOwner(p); top.Kind != kube.KindPod && len(inspect.Owners(s, p)) == 0 {
		report.Admit(&r, report.KindGap(s, top.Kind), fmt.Sprintf("Whether the template has changed: %s %s was not read", top.Kind, top.Name))
	}
	opening := " is on " + p.NodeName
	if p.NodeName == "" {
		opening = " has no node"
	}
	report.Conclude(&r, report.PodAndOwner(p.Ref(), s.TopOwner(p))+opening, causes)
	return r
}

// Misplaced lists the running pods on nodes that a taint keeps for other work. It
// leaves out the pods of DaemonSets, static pods, and pods that ask for such a node.
func Misplaced(ctx context.Context, s *kube.Snapshot) []*kube.Pod {
	var pods []*kube.Pod
	for _, n := range s.Nodes() {
		if ctx.Err() != nil {
			break
		}
		if !slices.ContainsFunc(n.Taints, reserves) {
			continue
		}
		// Replicas share a spec, and so a verdict.
		verdicts := map[*kube.PodSpec]bool{}
		for _, p := range s.PodsOn(n.Name) {
			if p.Finished() || !p.Deleting.IsZero() || inspect.BelongsToNode(p) {
				continue
			}
			misplaced, known := verdicts[p.Spec]
			if !known {
				misplaced = misplacedOn(s, p, n)
				verdicts[p.Spec] = misplaced
			}
			if misplaced {
				pods = append(pods, p)
			}
		}
	}
	return pods
}

// reserves reports a taint that keeps a node for some pods, as against one that shows the node's state.
func reserves(taint corev1.Taint) bool { return inspect.TaintState(taint.Key) == "" }

func misplacedOn(s *kube.Snapshot, p *kube.Pod, n *kube.Node) bool {
	for i := range n.Taints {
		taint := &n.Taints[i]
		switch by := toleratedBy(p.Spec.Tolerations, taint); {
		case !reserves(*taint):
		case by == nil && taint.Effect != corev1.TaintEffectPreferNoSchedule:
			return true
		case by == nil || by.Key == "":
			if !scheduling.MatchNode(s, p, n, report.Options{}).Requested {
				return true
			}
		default:
			chain := inspect.Owners(s, p)
			if len(chain) > 0 && inspect.Outdated(s, p, chain[0]) && inspect.KeepsOff(chain[len(chain)-1].Template.Spec.Tolerations, taint) {
				return true
			}
		}
	}
	return false
}

// toleratedBy returns the narrowest toleration that covers the taint, or nil.
func toleratedBy(tolerations []corev1.Toleration, taint *corev1.Taint) (narrowest *corev1.Toleration) {
	width := func(t *corev1.Toleration) int {
		return inspect.OneIf(t.Key == "") + inspect.OneIf(t.Operator == corev1.TolerationOpExists)
	}
	for i := range tolerations {
		if t := &tolerations[i]; inspect.Tolerates(tolerations[i:i+1], taint) && (narrowest == nil || width(t) < width(narrowest)) {
			narrowest = t
		}
	}
	return narrowest
}

func (c *placementCase) asIntended(n *kube.Node) *report.Explanation {
	f := report.Because(report.CodeAsIntended, "no taint keeps pods off that node")
	var tolerated []string
	for i := range n.Taints {
		if inspect.Tolerates(c.subject.Spec.Tolerations, &n.Taints[i]) {
			tolerated = append(tolerated, c.o.Taint(&n.Taints[i]))
		} else {
			f.Message = "no taint reserves that node"
			f.Evidence = append(f.Evidence, fmt.Sprintf("Its taint %s reports a state (%s), and came after the pod.", c.o.Taint(&n.Taints[i]), inspect.TaintState(n.Taints[i].Key)))
		}
	}
	if len(tolerated) > 0 {
		f.Message = "it tolerates the node's taint " + words.List(tolerated, 3)
	}
	switch {
	case inspect.BelongsToNode(c.subject):
		f.Message += ", and its DaemonSet runs a pod on every node that it may use"
	case scheduling.MatchNode(c.s, c.subject, n, c.o).Selective:
		f.Message += ", and the node has the labels that it requires"
	default:
		f.Message += ", and the pod requires no particular node"
		c.notePreferences(f, n)
	}
	return f
}

// notePreferences explains the two things that are often taken for a requirement.
func (c *placementCase) notePreferences(f *report.Explanation, n *kube.Node) {
	if a := c.subject.Spec.Affinity; a != nil && a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		f.Evidence = append(f.Evidence, "Its nodeAffinity is only preferred: the scheduler weighs it against other scores, and never moves a pod.")
	}
	for _, other := range c.s.Nodes() {
		for i := range other.Taints {
			taint := &other.Taints[i]
			by := toleratedBy(c.subject.Spec.Tolerations, taint)
			if by != nil && by.Key != "" && reserves(*taint) && !slices.ContainsFunc(n.Taints, func(own corev1.Taint) bool { return own.Key == taint.Key }) {
				f.Evidence = append(f.Evidence, fmt.Sprintf("It tolerates %s of %s, but a toleration only permits a node. To require it, add a nodeSelector.", c.o.Taint(taint), other.Name))
				return
			}
		}
	}
}
