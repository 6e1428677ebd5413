package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// placeTaintWrite is a write that added or removed one taint.
type placeTaintWrite struct {
	kube.Write
	taint corev1.Taint
	added bool
}

// taintWrites lists the journal's changes to the taints of the subject's node, the newest first.
func (c *schedCluster) taintWrites() (writes []placeTaintWrite) {
	for _, w := range slices.Backward(c.s.Journal.Writes(kube.Ref{Kind: kube.KindNode, Name: c.subject.NodeName})) {
		for _, change := range w.Changes {
			id, isTaint := strings.CutPrefix(change.Path, "spec.taints[")
			id, whole := strings.CutSuffix(id, "]")
			key, effect, _ := strings.Cut(id, ":")
			if isTaint && whole && (change.Old == "") != (change.New == "") {
				writes = append(writes, placeTaintWrite{w, corev1.Taint{Key: key, Effect: corev1.TaintEffect(effect)}, change.Old == ""})
			}
		}
	}
	return writes
}

func (c *schedCluster) writerText(w kube.Writer) string {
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
func (c *schedCluster) taintAdded(taint *corev1.Taint) (at time.Time, by string) {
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

func (c *schedCluster) placedAt() time.Time {
	return cmp.Or(c.subject.Conditions.Get("PodScheduled").Since, c.subject.Created)
}

func (c *schedCluster) knownLater(taint *corev1.Taint) bool {
	at, _ := c.taintAdded(taint)
	return !at.IsZero() && !at.Before(c.placedAt())
}

func (t *schedTrial) taintAddedLater(n *kube.Node, taint *corev1.Taint) *podCause {
	f := newPodCause(CodeTaintAddedLater, "the taint %s was added after the pod was placed", t.taintText(taint))
	at, by := t.taintAdded(taint)
	switch {
	case t.knownLater(taint):
		f.Message = fmt.Sprintf("the taint %s was added%s %s after the pod was placed", t.taintText(taint), by, words.Duration(at.Sub(t.placedAt())))
	case t.lastEvent("Scheduled") == nil:
		f.Confidence = Inferred
		f.evidence = []string{"The taint has no time. No scheduler would have passed it, so it came later, unless the pod was created with its nodeName."}
	}
	if by == "" && n.TaintManager != "" {
		f.evidence = append(f.evidence, "The node's taints were last written by the field manager "+n.TaintManager+".")
	}
	if taint.Effect == corev1.TaintEffectNoExecute {
		f.Message += ", and its eviction is due"
	} else {
		f.Message += ", and NoSchedule does not evict running pods"
	}
	f.fixes = t.moveAway()
	return f
}

// taintRemoved tells of a taint that would have kept the pod off n: one seen to go, or one that the node's peers have.
func (t *schedTrial) taintRemoved(n *kube.Node) *podCause {
	has := func(n *kube.Node, taint *corev1.Taint) bool {
		return slices.ContainsFunc(n.Taints, func(own corev1.Taint) bool { return own.Key == taint.Key })
	}
	for _, w := range t.taintWrites() {
		// The journal's path lacks the value, so any toleration of the key may have covered it.
		tolerated := slices.ContainsFunc(t.pod.Spec.Tolerations, func(toleration corev1.Toleration) bool { return toleration.Key == w.taint.Key })
		if w.added || !placeReserves(w.taint) || has(n, &w.taint) || tolerated || !schedKeepsOff(t.pod.Spec.Tolerations, &w.taint) || w.At.After(t.placedAt().Add(2*time.Second)) {
			continue
		}
		f := newPodCause(CodeTaintRemoved, "the taint %s was removed from the node%s %s before the pod was placed", t.taintText(&w.taint), t.writerText(w.Writer), words.Duration(max(t.placedAt().Sub(w.At), 0)))
		return f.advise("Put the taint back if it went by mistake, stop whatever removed it, and then delete the pod.")
	}
	if placeAsksFor(t.s, t.pod, n) {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		var peers []*kube.Node
		for _, other := range t.nodes {
			if value, ok := other.Labels[key]; ok && value == n.Labels[key] && other != n {
				peers = append(peers, other)
			}
		}
		for i := 0; len(peers) > 0 && i < len(peers[0].Taints); i++ {
			taint := &peers[0].Taints[i]
			if placeReserves(*taint) && placeNamesPool(key, n.Labels[key], taint) && !has(n, taint) && schedKeepsOff(t.pod.Spec.Tolerations, taint) &&
				!slices.ContainsFunc(peers, func(peer *kube.Node) bool { return !has(peer, taint) }) {
				return t.taintLacking(n, key, taint, peers)
			}
		}
	}
	return nil
}

// placeNamesPool reports whether a label marks the set of nodes that a taint would be put on.
func placeNamesPool(key, value string, taint *corev1.Taint) bool {
	lower := strings.ToLower(key)
	return key == taint.Key || value != "" && value != "true" && value == taint.Value || schedControlPlaneKey(key) && schedControlPlaneKey(taint.Key) ||
		strings.Contains(lower, "pool") || strings.Contains(lower, "nodegroup") || strings.Contains(lower, "node-group")
}

func (t *schedTrial) taintLacking(n *kube.Node, key string, taint *corev1.Taint, peers []*kube.Node) *podCause {
	var names []string
	for _, peer := range peers {
		names = append(names, peer.Name)
	}
	f := newPodCause(CodeTaintRemoved, "the node lacks the taint %s, which every other node with %s has (%s): it was removed or never set", t.taintText(taint), t.label(n, key), words.List(names, 3))
	f.Confidence = Inferred
	if n.TaintManager != "" {
		f.evidence = []string{"The node's taints were last written by the field manager " + n.TaintManager + "."}
	}
	const advice = "If the node should have the taint, add it and then delete the pod."
	if t.o.HideValues && taint.Value != "" {
		return f.advise(advice)
	}
	return f.advise(advice, t.o.Kubectl("", "taint", "node", n.Name, taint.ToString()))
}
