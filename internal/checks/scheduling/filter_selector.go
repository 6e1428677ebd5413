package scheduling

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// requirement is one entry of a nodeSelector, or one requirement of a node affinity term.
type requirement struct {
	corev1.NodeSelectorRequirement
	// term is the index of the affinity term, or -1 in a nodeSelector.
	term int
	// field is set for matchFields, and not for matchExpressions.
	field   bool
	matcher *nodeaffinity.LazyErrorNodeSelector
	// met counts the nodes that meet it, once a node has failed it; until then it is -1.
	met int
	// keys and values are the label keys and this key's values that it may be a typo of.
	keys, values []string
	text         string
}

// nodeRequirements is what a pod asks of a node's labels and name.
type nodeRequirements struct {
	t        *trial
	selector []*requirement
	// terms are alternatives; all requirements of one must be met.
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
		var requirements []*requirement
		for _, r := range term.MatchExpressions {
			requirements = append(requirements, w.compile(r, i, false))
		}
		for _, r := range term.MatchFields {
			requirements = append(requirements, w.compile(r, i, true))
		}
		if len(requirements) == 0 {
			empty := w.compile(corev1.NodeSelectorRequirement{}, i, false)
			empty.text = "an empty term, which matches no node"
			requirements = append(requirements, empty)
		}
		w.terms = append(w.terms, requirements)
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

func (w *nodeRequirements) meets(n *kube.Node, required *requirement) bool {
	if required.term < 0 {
		value, ok := n.Labels[required.Key]
		return ok && value == required.Values[0]
	}
	w.scratch.Name, w.scratch.Labels = "", n.Labels
	if required.field {
		w.scratch.Name = n.Name
	}
	// As in the scheduler, a requirement that does not parse matches nothing.
	ok, _ := required.matcher.Match(&w.scratch)
	return ok
}

// unmet returns the requirements that n fails: of the terms, those of the one that it comes closest to.
func (w *nodeRequirements) unmet(n *kube.Node) []*requirement {
	if n == w.last {
		return w.lastUnmet
	}
	failing := func(requirements []*requirement) (unmet []*requirement) {
		for _, required := range requirements {
			if !w.meets(n, required) {
				unmet = append(unmet, required)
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

// survey counts the nodes that meet a requirement and, if none does, looks for what was meant.
func (w *nodeRequirements) survey(required *requirement) {
	if required.met >= 0 {
		return
	}
	required.met = 0
	values := map[string]bool{}
	for _, n := range w.t.nodes {
		if w.meets(n, required) {
			required.met++
		} else if value, ok := n.Labels[required.Key]; ok {
			values[value] = true
		}
	}
	if required.met > 0 || required.field || required.Operator != corev1.NodeSelectorOpIn && required.Operator != corev1.NodeSelectorOpExists || w.t.proven() {
		return
	}
	for value := range values {
		mistyped := func(typed string) bool {
			return typo.Of(typed, value) || strings.HasPrefix(required.Key, inspect.RolePrefix)
		}
		if slices.ContainsFunc(required.Values, mistyped) {
			required.values = append(required.values, value)
		}
	}
	if len(values) > 0 {
		return
	}
	for _, key := range w.t.labelKeys() {
		if typo.OfKey(required.Key, key) {
			required.keys = append(required.keys, key)
		}
	}
}

// meant returns the label of n that a requirement seems to be a typo of.
func (w *nodeRequirements) meant(n *kube.Node, required *requirement) (key string, ok bool) {
	w.survey(required)
	if value, ok := n.Labels[required.Key]; ok {
		return required.Key, slices.Contains(required.values, value)
	}
	for _, key := range required.keys {
		if value, ok := n.Labels[key]; ok && (len(required.Values) == 0 || slices.Contains(required.Values, value) || inspect.ControlPlaneKey(key)) {
			return key, true
		}
	}
	return "", false
}

// narrowing returns the requirements that single some nodes out. Asking for Linux, or
// for anything but some nodes, does not.
func (w *nodeRequirements) narrowing() []*requirement {
	var requirements []*requirement
	for _, group := range append([][]*requirement{w.selector}, w.terms...) {
		for _, required := range group {
			generic := strings.HasSuffix(required.Key, "kubernetes.io/os") && slices.Contains(required.Values, "linux") ||
				strings.HasSuffix(required.Key, "kubernetes.io/arch") && slices.Contains(required.Values, "amd64")
			if !generic && required.Operator != corev1.NodeSelectorOpNotIn && required.Operator != corev1.NodeSelectorOpDoesNotExist {
				requirements = append(requirements, required)
			}
		}
	}
	return requirements
}

// asksFor reports whether the pod asks for n in particular, by its labels or
// by a device that it has. A control-plane node must be asked for as such.
func (w *nodeRequirements) asksFor(n *kube.Node, controlPlane bool) bool {
	for _, required := range w.unmet(n) {
		if _, mistyped := w.meant(n, required); !mistyped {
			return false
		}
	}
	for _, required := range w.narrowing() {
		if _, mistyped := w.meant(n, required); !mistyped && !w.meets(n, required) {
			continue
		}
		if !controlPlane || inspect.ControlPlaneKey(required.Key) || w.t.onlyControlPlaneMatches() {
			return true
		}
	}
	return !controlPlane && wantsDevice(w.t.pod, n)
}
