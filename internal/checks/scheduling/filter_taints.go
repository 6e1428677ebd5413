package scheduling

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/kube"
)

// tainted is one taint that the pod does not tolerate.
type tainted struct {
	taint *corev1.Taint
	// near is a toleration that seems meant for the taint, and flaw what is wrong with it.
	near *corev1.Toleration
	flaw string
	// requested is set if the pod asks for this node, by its labels or its devices.
	requested bool
}

func (t *trial) taintFilter() filter {
	type identity struct{ key, value, effect string }
	nearMisses := map[identity]tainted{}
	return func(n *kube.Node, _ podDelta, out []failure) []failure {
		for i := range n.Taints {
			taint := &n.Taints[i]
			if !inspect.KeepsOff(t.pod.Spec.Tolerations, taint) || n.Unschedulable && taint.Key == corev1.TaintNodeUnschedulable && taint.Effect == corev1.TaintEffectNoSchedule {
				continue
			}
			id := identity{taint.Key, taint.Value, string(taint.Effect)}
			f, ok := nearMisses[id]
			if !ok {
				f.near, f.flaw = t.nearToleration(taint)
				nearMisses[id] = f
			}
			f.taint, f.requested = taint, t.wanted.asksFor(n, inspect.ControlPlaneKey(taint.Key))
			out = append(out, f)
		}
		return out
	}
}

// nearToleration finds a toleration that was probably written for the taint.
func (t *trial) nearToleration(taint *corev1.Taint) (*corev1.Toleration, string) {
	if inspect.TaintState(taint.Key) != "" {
		return nil, ""
	}
	for i := range t.pod.Spec.Tolerations {
		toleration := &t.pod.Spec.Tolerations[i]
		var flaws []string
		switch {
		case toleration.Key == taint.Key, toleration.Key == "":
		case strings.EqualFold(toleration.Key, taint.Key):
			flaws = append(flaws, "letter case in the key")
		case typo.OfKey(toleration.Key, taint.Key) && inspect.TaintState(toleration.Key) == "":
			flaws = append(flaws, "key")
		default:
			continue
		}
		if toleration.Operator != corev1.TolerationOpExists && toleration.Value != taint.Value {
			// A toleration that fits another pool's taint is not a typo.
			if t.toleratesSomeTaint(*toleration) {
				continue
			}
			if strings.EqualFold(toleration.Value, taint.Value) {
				flaws = append(flaws, "letter case in the value")
			} else {
				flaws = append(flaws, "value")
			}
		}
		if toleration.Effect != "" && toleration.Effect != taint.Effect {
			flaws = append(flaws, "effect")
		}
		if toleration.Key != "" && len(flaws) > 0 {
			return toleration, strings.Join(flaws, " and ")
		}
	}
	return nil, ""
}

func (t *trial) toleratesSomeTaint(toleration corev1.Toleration) bool {
	one := []corev1.Toleration{toleration}
	return slices.ContainsFunc(t.nodes, func(n *kube.Node) bool {
		return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return inspect.Tolerates(one, &taint) })
	})
}

func (tainted) reason() reason { return reasonTaint }

func (f tainted) alike() string {
	return f.taint.Key + "=" + f.taint.Value + ":" + string(f.taint.Effect)
}

func (f tainted) distance() int {
	switch {
	case inspect.TaintState(f.taint.Key) != "":
		// A node that is down has both of these taints, for one fault.
		if f.taint.Effect == corev1.TaintEffectNoExecute {
			return 0
		}
		return distanceCrowded
	case f.near != nil:
		return distanceTypo
	case f.requested:
		return distanceRequested
	case inspect.ControlPlaneKey(f.taint.Key):
		return distanceControlPlane
	}
	return distanceDedicated
}

func (f tainted) describe(t *trial, n *kube.Node) string {
	text := "taint " + t.o.Taint(f.taint) + " is not tolerated"
	if f.lacksNetwork(n) {
		return text + " (the node is NotReady, as its network plugin is not ready)"
	}
	if state := inspect.TaintState(f.taint.Key); state != "" {
		return text + " (" + state + ")"
	}
	if f.near != nil {
		return text + "; the pod's toleration " + t.o.Toleration(f.near) + " has the wrong " + f.flaw
	}
	return text
}

func (f tainted) lacksNetwork(n *kube.Node) bool {
	return f.taint.Key == corev1.TaintNodeNotReady && n != nil && inspect.MentionsAny(n.Conditions.Get("Ready").Message, "NetworkPluginNotReady")
}

func (f tainted) details(t *trial, n *kube.Node) []string {
	conditionType := map[string]string{
		corev1.TaintNodeNotReady: "Ready", corev1.TaintNodeUnreachable: "Ready",
		corev1.TaintNodeMemoryPressure: "MemoryPressure", corev1.TaintNodeDiskPressure: "DiskPressure",
		corev1.TaintNodePIDPressure: "PIDPressure", corev1.TaintNodeNetworkUnavailable: "NetworkUnavailable",
	}[f.taint.Key]
	if c := n.Conditions.Get(conditionType); c.Message != "" {
		return []string{fmt.Sprintf("%s reports %s=%s (%s): %s", n.Name, c.Type, c.Status, c.Reason, t.o.Quote(c.Message))}
	}
	return nil
}
