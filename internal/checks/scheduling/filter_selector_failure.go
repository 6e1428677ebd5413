package scheduling

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// unmatched is one requirement of the pod that a node does not meet.
type unmatched struct {
	required *requirement
	// meant is the key of the node's label that the requirement is a typo of, if any.
	meant string
	// has is the node's value, where it tells nodes apart.
	has string
}

func (t *trial) selectorFilter() filter {
	if len(t.wanted.selector)+len(t.wanted.terms) == 0 {
		return nil
	}
	pins, pinned := pinnedNodes(&t.pod.Spec.PodSpec)
	return func(n *kube.Node, _ podDelta, out []failure) []failure {
		for _, required := range t.wanted.unmet(n) {
			if required.field && pinned && !slices.Contains(pins, n.Name) {
				continue
			}
			f := unmatched{required: required}
			if key, ok := t.wanted.meant(n, required); ok {
				f.meant = key
			}
			if required.Key != corev1.LabelHostname {
				f.has = n.Labels[required.Key]
			}
			out = append(out, f)
		}
		return out
	}
}

func (unmatched) reason() reason { return reasonSelector }

func (f unmatched) alike() string { return f.required.text + " " + f.meant + " " + f.has }

func (f unmatched) distance() int {
	if f.meant != "" {
		return distanceTypo
	}
	return distanceUnwanted
}

func (required *requirement) source() string {
	if required.term < 0 {
		return "nodeSelector"
	}
	return "nodeAffinity"
}

func (f unmatched) describe(t *trial, n *kube.Node) string {
	text := f.required.source() + " requires " + f.required.text
	switch {
	case f.required.field || f.required.Key == "":
		return text
	case f.meant != "":
		return text + ", which no node has; " + n.Name + " has " + t.o.Label(n, f.meant) + ", probably what was meant"
	case f.required.met == 0:
		return text + ", which no node meets; " + n.Name + " has " + t.o.Label(n, f.required.Key)
	}
	return text + ", but " + n.Name + " has " + t.o.Label(n, f.required.Key)
}

func (f unmatched) details(t *trial, _ *kube.Node) []string {
	var lines []string
	values := map[string]bool{}
	for _, n := range t.nodes {
		if value, ok := n.Labels[f.required.Key]; ok {
			values[value] = true
		}
	}
	if len(values) > 1 && f.required.met == 0 && !t.o.HideValues {
		lines = append(lines, fmt.Sprintf("Nodes have these values of %s: %s.", f.required.Key, t.values(slices.Sorted(maps.Keys(values)))))
	}
	if f.required.term >= 0 && len(t.wanted.terms) > 1 {
		lines = append(lines, fmt.Sprintf("One of %d nodeSelectorTerms must match; term %d comes closest.", len(t.wanted.terms), f.required.term+1))
	}
	if f.required.met > 0 && f.meant == "" {
		lines = append(lines, fmt.Sprintf("%s is met by %s, but all of the pod's requirements must hold on one node.", f.required.text, words.Count(f.required.met, "node")))
	}
	return lines
}

func wantsDevice(p *kube.Pod, n *kube.Node) bool {
	for name, amount := range p.Spec.Requests.Scalar {
		if amount > 0 && n.Allocatable.Scalar[name] > 0 && !strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			return true
		}
	}
	return false
}

func (t *trial) onlyControlPlaneMatches() bool {
	if t.controlPlaneOnly == nil {
		only := !slices.ContainsFunc(t.nodes, func(n *kube.Node) bool {
			return len(t.wanted.unmet(n)) == 0 && !slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return inspect.ControlPlaneKey(taint.Key) })
		})
		t.controlPlaneOnly = &only
	}
	return *t.controlPlaneOnly
}

// labelKeys returns the keys of all nodes' labels, in order.
func (c *cluster) labelKeys() []string {
	if c.keys == nil {
		keys := map[string]bool{}
		for _, n := range c.s.Nodes() {
			for key := range n.Labels {
				keys[key] = true
			}
		}
		c.keys = slices.Sorted(maps.Keys(keys))
	}
	return c.keys
}

// pinnedNodes returns the only nodes that a pod may use, if each of its terms names some.
func pinnedNodes(spec *corev1.PodSpec) (names []string, pinned bool) {
	terms := nodeTerms(spec)
	for _, term := range terms {
		i := slices.IndexFunc(term.MatchFields, func(r corev1.NodeSelectorRequirement) bool { return r.Operator == corev1.NodeSelectorOpIn })
		if i < 0 {
			return nil, false
		}
		names = append(names, term.MatchFields[i].Values...)
	}
	return names, len(terms) > 0
}

// pinnedElsewhere is a node other than the one that the pod is tied to by name.
type pinnedElsewhere struct {
	to     []string
	direct bool
}

func (t *trial) pinFilter() filter {
	pins, pinned := pinnedNodes(&t.pod.Spec.PodSpec)
	f := pinnedElsewhere{to: pins}
	if name := t.pod.Spec.NodeName; name != "" {
		f = pinnedElsewhere{[]string{name}, true}
	} else if !pinned {
		return nil
	}
	return func(n *kube.Node, _ podDelta, out []failure) []failure {
		if slices.Contains(f.to, n.Name) {
			return out
		}
		return append(out, f)
	}
}

func (f pinnedElsewhere) reason() reason {
	if f.direct {
		return reasonNodeName
	}
	return reasonPinned
}

func (pinnedElsewhere) alike() string { return "pinned" }

func (pinnedElsewhere) distance() int { return distancePinned }

func (pinnedElsewhere) remedies(*trial, *kube.Node) []patch.Edit { return nil }

func (f pinnedElsewhere) describe(t *trial, _ *kube.Node) string {
	text := "nodeAffinity ties the pod by name to " + words.List(f.to, 3)
	if f.direct {
		text = "nodeName ties the pod to " + f.to[0]
	}
	if len(f.to) == 1 && t.s.Node(f.to[0]) == nil {
		text += ", which does not exist"
	}
	return text
}
