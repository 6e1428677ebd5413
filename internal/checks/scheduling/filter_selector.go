package scheduling

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// requirement is one entry of a nodeSelector, or one requirement of a node affinity term.
type requirement struct {
	corev1.NodeSelectorRequirement
	// term is the index of the affinity term, or -1 in a nodeSelector.
	term int
	// field tells matchFields from matchExpressions.
	field   bool
	matcher *nodeaffinity.LazyErrorNodeSelector
	// met counts the nodes that meet it, once a node has failed it; until then it is -1.
	met int
	// keys and values are the label keys and this key's values that it may be a slip for.
	keys, values []string
	text         string
}

// nodeRequirements is what a pod asks of a node's labels and name.
type nodeRequirements struct {
	t        *trial
	selector []*requirement
	// terms are alternatives; all wishes of one must be met.
	terms [][]*requirement
	// scratch is the form of a node that the library's matchers take.
	scratch corev1.Node
	// last and lastUnmet save the work when several filters ask about one node.
	last      *kube.Node
	lastUnmet []*requirement
}

func newNodeRequirements(t *trial) *nodeRequirements {
	w := &nodeRequirements{t: t}
	spec := t.pod.Spec
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		in := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{spec.NodeSelector[key]}}
		w.selector = append(w.selector, w.compile(in, -1, false))
	}
	for i, term := range nodeTerms(&spec.PodSpec) {
		var wishes []*requirement
		for _, r := range term.MatchExpressions {
			wishes = append(wishes, w.compile(r, i, false))
		}
		for _, r := range term.MatchFields {
			wishes = append(wishes, w.compile(r, i, true))
		}
		if len(wishes) == 0 {
			empty := w.compile(corev1.NodeSelectorRequirement{}, i, false)
			empty.text = "an empty term, which matches no node"
			wishes = append(wishes, empty)
		}
		w.terms = append(w.terms, wishes)
	}
	return w
}

func nodeTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

func (w *nodeRequirements) compile(r corev1.NodeSelectorRequirement, term int, field bool) *requirement {
	alone := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{r}}
	text := w.t.requirementText(r.Key, string(r.Operator), r.Values)
	if field {
		alone = corev1.NodeSelectorTerm{MatchFields: alone.MatchExpressions}
		text = r.Key + " " + string(r.Operator) + " (" + words.List(r.Values, 3) + ")"
	}
	matcher := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{alone}})
	return &requirement{NodeSelectorRequirement: r, term: term, field: field, matcher: matcher, met: -1, text: text}
}

func (w *nodeRequirements) meets(n *kube.Node, wish *requirement) bool {
	w.scratch.Name, w.scratch.Labels = "", n.Labels
	if wish.field {
		w.scratch.Name = n.Name
	}
	// As in the scheduler, a requirement that does not parse matches nothing.
	ok, _ := wish.matcher.Match(&w.scratch)
	return ok
}

// unmet returns the wishes that n fails: of the terms, those of the one that it comes closest to.
func (w *nodeRequirements) unmet(n *kube.Node) []*requirement {
	if n == w.last {
		return w.lastUnmet
	}
	failing := func(wishes []*requirement) (unmet []*requirement) {
		for _, wish := range wishes {
			if !w.meets(n, wish) {
				unmet = append(unmet, wish)
			}
		}
		return unmet
	}
	var best []*requirement
	for i, term := range w.terms {
		if unmet := failing(term); i == 0 || len(unmet) < len(best) {
			best = unmet
		}
	}
	w.last, w.lastUnmet = n, append(failing(w.selector), best...)
	return w.lastUnmet
}

// survey counts the nodes that meet a wish and, if none does, looks for what was meant.
func (w *nodeRequirements) survey(wish *requirement) {
	if wish.met >= 0 {
		return
	}
	wish.met = 0
	values := map[string]bool{}
	for _, n := range w.t.nodes {
		if w.meets(n, wish) {
			wish.met++
		} else if value, ok := n.Labels[wish.Key]; ok {
			values[value] = true
		}
	}
	if wish.met > 0 || wish.field || wish.Operator != corev1.NodeSelectorOpIn && wish.Operator != corev1.NodeSelectorOpExists {
		return
	}
	for value := range values {
		slip := func(typed string) bool {
			return isTypo(typed, value) || strings.HasPrefix(wish.Key, inspect.RolePrefix)
		}
		if slices.ContainsFunc(wish.Values, slip) {
			wish.values = append(wish.values, value)
		}
	}
	if len(values) > 0 {
		return
	}
	for _, key := range w.t.labelKeys() {
		if isKeyVariant(wish.Key, key) {
			wish.keys = append(wish.keys, key)
		}
	}
}

// meant returns the label of n that a wish seems to be a slip for.
func (w *nodeRequirements) meant(n *kube.Node, wish *requirement) (key string, ok bool) {
	w.survey(wish)
	if value, ok := n.Labels[wish.Key]; ok {
		return wish.Key, slices.Contains(wish.values, value)
	}
	for _, key := range wish.keys {
		if value, ok := n.Labels[key]; ok && (len(wish.Values) == 0 || slices.Contains(wish.Values, value) || inspect.ControlPlaneKey(key)) {
			return key, true
		}
	}
	return "", false
}

// narrowing returns the wishes that single some nodes out. Asking for Linux, or
// for anything but some nodes, does not.
func (w *nodeRequirements) narrowing() []*requirement {
	var wishes []*requirement
	for _, group := range append([][]*requirement{w.selector}, w.terms...) {
		for _, wish := range group {
			generic := strings.HasSuffix(wish.Key, "kubernetes.io/os") && slices.Contains(wish.Values, "linux") ||
				strings.HasSuffix(wish.Key, "kubernetes.io/arch") && slices.Contains(wish.Values, "amd64")
			if !generic && wish.Operator != corev1.NodeSelectorOpNotIn && wish.Operator != corev1.NodeSelectorOpDoesNotExist {
				wishes = append(wishes, wish)
			}
		}
	}
	return wishes
}

// asksFor reports whether the pod asks for n in particular, by its labels or
// by a device that it has. A control-plane node must be asked for as such.
func (w *nodeRequirements) asksFor(n *kube.Node, controlPlane bool) bool {
	for _, wish := range w.unmet(n) {
		if _, slip := w.meant(n, wish); !slip {
			return false
		}
	}
	for _, wish := range w.narrowing() {
		if _, slip := w.meant(n, wish); !slip && !w.meets(n, wish) {
			continue
		}
		if !controlPlane || inspect.ControlPlaneKey(wish.Key) || w.t.onlyControlPlaneMatches() {
			return true
		}
	}
	return !controlPlane && wantsDevice(w.t.pod, n)
}
