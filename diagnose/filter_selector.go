package diagnose

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// schedWish is one entry of a nodeSelector, or one requirement of a node affinity term.
type schedWish struct {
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

// schedNodeWishes is what a pod asks of a node's labels and name.
type schedNodeWishes struct {
	t        *schedTrial
	selector []*schedWish
	// terms are alternatives; all wishes of one must be met.
	terms [][]*schedWish
	// scratch is the form of a node that the library's matchers take.
	scratch corev1.Node
	// last and lastUnmet save the work when several filters ask about one node.
	last      *kube.Node
	lastUnmet []*schedWish
}

func newSchedNodeWishes(t *schedTrial) *schedNodeWishes {
	w := &schedNodeWishes{t: t}
	spec := t.pod.Spec
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		in := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{spec.NodeSelector[key]}}
		w.selector = append(w.selector, w.wish(in, -1, false))
	}
	for i, term := range schedNodeTerms(&spec.PodSpec) {
		var wishes []*schedWish
		for _, r := range term.MatchExpressions {
			wishes = append(wishes, w.wish(r, i, false))
		}
		for _, r := range term.MatchFields {
			wishes = append(wishes, w.wish(r, i, true))
		}
		if len(wishes) == 0 {
			empty := w.wish(corev1.NodeSelectorRequirement{}, i, false)
			empty.text = "an empty term, which matches no node"
			wishes = append(wishes, empty)
		}
		w.terms = append(w.terms, wishes)
	}
	return w
}

func schedNodeTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

func (w *schedNodeWishes) wish(r corev1.NodeSelectorRequirement, term int, field bool) *schedWish {
	alone := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{r}}
	text := w.t.requirementText(r.Key, string(r.Operator), r.Values)
	if field {
		alone = corev1.NodeSelectorTerm{MatchFields: alone.MatchExpressions}
		text = r.Key + " " + string(r.Operator) + " (" + words.List(r.Values, 3) + ")"
	}
	matcher := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{alone}})
	return &schedWish{NodeSelectorRequirement: r, term: term, field: field, matcher: matcher, met: -1, text: text}
}

func (w *schedNodeWishes) meets(n *kube.Node, wish *schedWish) bool {
	w.scratch.Name, w.scratch.Labels = "", n.Labels
	if wish.field {
		w.scratch.Name = n.Name
	}
	// As in the scheduler, a requirement that does not parse matches nothing.
	ok, _ := wish.matcher.Match(&w.scratch)
	return ok
}

// unmet returns the wishes that n fails: of the terms, those of the one that it comes closest to.
func (w *schedNodeWishes) unmet(n *kube.Node) []*schedWish {
	if n == w.last {
		return w.lastUnmet
	}
	failing := func(wishes []*schedWish) (unmet []*schedWish) {
		for _, wish := range wishes {
			if !w.meets(n, wish) {
				unmet = append(unmet, wish)
			}
		}
		return unmet
	}
	var best []*schedWish
	for i, term := range w.terms {
		if unmet := failing(term); i == 0 || len(unmet) < len(best) {
			best = unmet
		}
	}
	w.last, w.lastUnmet = n, append(failing(w.selector), best...)
	return w.lastUnmet
}

// survey counts the nodes that meet a wish and, if none does, looks for what was meant.
func (w *schedNodeWishes) survey(wish *schedWish) {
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
			return schedTypo(typed, value) || strings.HasPrefix(wish.Key, schedRolePrefix)
		}
		if slices.ContainsFunc(wish.Values, slip) {
			wish.values = append(wish.values, value)
		}
	}
	if len(values) > 0 {
		return
	}
	for _, key := range w.t.labelKeys() {
		if schedKeySlip(wish.Key, key) {
			wish.keys = append(wish.keys, key)
		}
	}
}

// meant returns the label of n that a wish seems to be a slip for.
func (w *schedNodeWishes) meant(n *kube.Node, wish *schedWish) (key string, ok bool) {
	w.survey(wish)
	if value, ok := n.Labels[wish.Key]; ok {
		return wish.Key, slices.Contains(wish.values, value)
	}
	for _, key := range wish.keys {
		if value, ok := n.Labels[key]; ok && (len(wish.Values) == 0 || slices.Contains(wish.Values, value) || schedControlPlaneKey(key)) {
			return key, true
		}
	}
	return "", false
}

// narrowing returns the wishes that single some nodes out. Asking for Linux, or
// for anything but some nodes, does not.
func (w *schedNodeWishes) narrowing() []*schedWish {
	var wishes []*schedWish
	for _, group := range append([][]*schedWish{w.selector}, w.terms...) {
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
