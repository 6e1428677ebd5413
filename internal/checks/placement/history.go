package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/scheduling"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// taintWrite is a write that added or removed one taint.
type taintWrite struct {
	kube.Write
	taint corev1.Taint
	added bool
}

// taintWrites lists the journal's changes to the taints of the subject's node, the newest first.
func (c *placementCase) taintWrites() (writes []taintWrite) {
	for _, w := range slices.Backward(c.s.Journal.Writes(kube.Ref{Kind: kube.KindNode, Name: c.subject.NodeName})) {
		for _, change := range w.Changes {
			id, isTaint := strings.CutPrefix(change.Path, "spec.taints[")
			id, whole := strings.CutSuffix(id, "]")
			key, effect, _ := strings.Cut(id, ":")
			if isTaint && whole && (change.Old == "") != (change.New == "") {
				writes = append(writes, taintWrite{w, corev1.Taint{Key: key, Effect: corev1.TaintEffect(effect)}, change.Old == ""})
			}
		}
	}
	return writes
}

func (c *placementCase) writerText(w kube.Writer) string {
	if account, ok := strings.CutPrefix(w.Name, "system:serviceaccount:"); ok && !c.o.Sees(strings.Split(account, ":")[0]) {
		return " by a service account of another namespace"
	}
	switch {
	case w.Name == "":
		return ""
	case w.Evidence == kube.ByAudit:
		return " by " + w.Name
	}
	return " by the field manager " + w.Name
}

// taintAdded returns when and by whom a taint was added, as far as is known.
func (c *placementCase) taintAdded(taint *corev1.Taint) (at time.Time, by string) {
	for _, w := range c.taintWrites() {
		if w.added && w.taint.MatchTaint(taint) {
			return w.At, c.writerText(w.Writer)
		}
	}
	if taint.TimeAdded != nil {
		at = taint.TimeAdded.Time
	}
	return at, ""
}

func (c *placementCase) placedAt() time.Time {
	return cmp.Or(c.subject.Conditions.Get("PodScheduled").Since, c.subject.Created)
}

func (c *placementCase) knownLater(taint *corev1.Taint) bool {
	at, _ := c.taintAdded(taint)
	return !at.IsZero() && !at.Before(c.placedAt())
}

func (c *placementCase) taintAddedLater(n *kube.Node, taint *corev1.Taint) *report.Explanation {
	f := report.Because(report.CodeTaintAddedLater, "the taint %s was added after the pod was placed", c.o.Taint(taint))
	at, by := c.taintAdded(taint)
	switch {
	case c.knownLater(taint):
		f.Message = fmt.Sprintf("the taint %s was added%s %s after the pod was placed", c.o.Taint(taint), by, words.Duration(at.Sub(c.placedAt())))
	case inspect.LastEvent(c.s, c.subject, "Scheduled") == nil:
		f.Confidence = report.Inferred
		f.Evidence = []string{"The taint has no time. No scheduler would have passed it, so it came later, unless the pod was created with its nodeName."}
	}
	if by == "" && n.TaintManager != "" {
		f.Evidence = append(f.Evidence, "The node's taints were last written by the field manager "+n.TaintManager+".")
	}
	if taint.Effect == corev1.TaintEffectNoExecute {
		f.Message += ", and its eviction is due"
	} else {
		f.Message += ", and NoSchedule does not evict running pods"
	}
	f.Fixes, f.Culprit = c.moveAway(), report.BlameNode(n.Name)
	return f
}

// taintRemoved explains a taint that would have kept the pod off n: one seen to go, or one that the node's peers have.
func (c *placementCase) taintRemoved(n *kube.Node) *report.Explanation {
	has := func(n *kube.Node, taint *corev1.Taint) bool {
		return slices.ContainsFunc(n.Taints, func(own corev1.Taint) bool { return own.Key == taint.Key })
	}
	for _, w := range c.taintWrites() {
		// The journal's path lacks the value, so any toleration of the key may have covered it.
		tolerated := slices.ContainsFunc(c.subject.Spec.Tolerations, func(toleration corev1.Toleration) bool { return toleration.Key == w.taint.Key })
		if w.added || !reserves(w.taint) || has(n, &w.taint) || tolerated || !inspect.KeepsOff(c.subject.Spec.Tolerations, &w.taint) || w.At.After(c.placedAt().Add(2*time.Second)) {
			continue
		}
		f := report.Because(report.CodeTaintRemoved, "the taint %s was removed from the node%s %s before the pod was placed", c.o.Taint(&w.taint), c.writerText(w.Writer), words.Duration(max(c.placedAt().Sub(w.At), 0)))
		f.Culprit = report.BlameNode(n.Name)
		return f.Advise("Put the taint back if it went by mistake, stop whatever removed it, and then delete the pod.")
	}
	if scheduling.MatchNode(c.s, c.subject, n, report.Options{}).Requested {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		var peers []*kube.Node
		for _, other := range c.s.Nodes() {
			if value, ok := other.Labels[key]; ok && value == n.Labels[key] && other != n {
				peers = append(peers, other)
			}
		}
		for i := 0; len(peers) > 0 && i < len(peers[0].Taints); i++ {
			taint := &peers[0].Taints[i]
			if reserves(*taint) && namesPool(key, n.Labels[key], taint) && !has(n, taint) && inspect.KeepsOff(c.subject.Spec.Tolerations, taint) &&
				!slices.ContainsFunc(peers, func(peer *kube.Node) bool { return !has(peer, taint) }) {
				return c.taintLacking(n, key, taint, peers)
			}
		}
	}
	return nil
}

// namesPool reports whether a label marks the set of nodes that a taint would be put on.
func namesPool(key, value string, taint *corev1.Taint) bool {
	lower := strings.ToLower(key)
	return key == taint.Key || value != "" && value != "true" && value == taint.Value || inspect.ControlPlaneKey(key) && inspect.ControlPlaneKey(taint.Key) ||
		strings.Contains(lower, "pool") || strings.Contains(lower, "nodegroup") || strings.Contains(lower, "node-group")
}

func (c *placementCase) taintLacking(n *kube.Node, key string, taint *corev1.Taint, peers []*kube.Node) *report.Explanation {
	var names []string
	for _, peer := range peers {
		names = append(names, peer.Name)
	}
	f := report.Because(report.CodeTaintRemoved, "the node lacks the taint %s, which every other node with %s has (%s): it was removed or never set", c.o.Taint(taint), c.o.Label(n, key), words.List(names, 3))
	f.Confidence, f.Culprit = report.Inferred, report.BlameNode(n.Name)
	if n.TaintManager != "" {
		f.Evidence = []string{"The node's taints were last written by the field manager " + n.TaintManager + "."}
	}
	const advice = "If the node should have the taint, add it and then delete the pod."
	if c.o.HideValues && taint.Value != "" {
		return f.Advise(advice)
	}
	disturbs := report.RestartsNothing
	if taint.Effect == corev1.TaintEffectNoExecute {
		disturbs = "Evicts every pod on " + n.Name + " that does not tolerate the taint."
	}
	return f.Offer(report.Advice(advice, c.o.Kubectl("", "taint", "node", n.Name, taint.ToString())).As(report.FixRestore).Disturbing(disturbs))
}
