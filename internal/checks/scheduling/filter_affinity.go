package scheduling

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// topologyDomain is the nodes that share one value of a topology label.
type topologyDomain struct {
	key, value string
}

func domainOf(n *kube.Node, key string) (topologyDomain, bool) {
	value, ok := n.Labels[key]
	return topologyDomain{key, value}, ok
}

func affinityTerms(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
	if a := spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func (t *trial) terms(required []corev1.PodAffinityTerm) []podTerm {
	terms := make([]podTerm, len(required))
	for i := range required {
		terms[i] = termOf(t.pod, &required[i])
		if terms[i].needsNamespaces() && !t.s.Covers(kube.KindNamespace) {
			t.notChecked("The namespaceSelector of an affinity term", kube.KindNamespace)
		}
	}
	return terms
}

// podAffinity is a pod's required affinity and the pods that satisfy it.
// The scheduler counts only a pod that matches all terms at once.
type podAffinity struct {
	terms []podTerm
	pods  []placedPod
	// texts says what each term asks for.
	texts []string
}

func (c *podAffinity) matches(t *trial, p *kube.Pod) bool {
	return !slices.ContainsFunc(c.terms, func(term podTerm) bool { return !term.selects(t.s, p) })
}

func (t *trial) affinityFilter() filter {
	affinity := &podAffinity{terms: t.terms(affinityTerms(&t.pod.Spec.PodSpec))}
	if len(affinity.terms) == 0 {
		return nil
	}
	t.affinity = affinity
	for _, term := range affinity.terms {
		affinity.texts = append(affinity.texts, "required podAffinity wants a pod with "+t.selectorText(term.selector)+" "+t.scopeText(term)+" in the same "+term.topologyKey)
	}
	counts, total := map[topologyDomain]int{}, 0
	for _, p := range t.placed(affinity.terms[0]) {
		if !affinity.matches(t, p.pod) {
			continue
		}
		affinity.pods = append(affinity.pods, p)
		for _, term := range affinity.terms {
			if domain, ok := domainOf(t.node(p.node), term.topologyKey); ok {
				counts[domain]++
				total++
			}
		}
	}
	selfMatch := affinity.matches(t, t.pod)
	return func(n *kube.Node, d podDelta, out []failure) []failure {
		change := 0
		for _, p := range d.added {
			if affinity.matches(t, p) {
				change++
			}
		}
		for _, p := range d.removed {
			if affinity.matches(t, p) {
				change--
			}
		}
		// The first of a group of pods that want each other may go anywhere.
		first := selfMatch && total+change*len(affinity.terms) <= 0
		for i, term := range affinity.terms {
			if domain, ok := domainOf(n, term.topologyKey); !ok || counts[domain]+change <= 0 && !first {
				out = append(out, affinityUnmet{affinity, i, !ok})
			}
		}
		return out
	}
}

// affinityUnmet is a node with none of the pods near it that an affinity term wants.
type affinityUnmet struct {
	affinity *podAffinity
	index    int
	noLabel  bool
}

func (affinityUnmet) reason() reason { return reasonAffinity }

func (f affinityUnmet) alike() string { return fmt.Sprint("affinity ", f.index, f.noLabel) }

func (f affinityUnmet) distance() int {
	if len(f.affinity.pods) == 0 {
		return distanceCrowded
	}
	return distanceOtherZone
}

func (f affinityUnmet) describe(t *trial, n *kube.Node) string {
	text := f.affinity.texts[f.index]
	switch {
	case f.noLabel:
		return text + ", a label " + t.missingTopology(n, f.affinity.terms[f.index].topologyKey)
	case len(f.affinity.pods) > 0:
		return text + ", and there is none in that of " + n.Name
	case len(f.affinity.terms) > 1:
		return text + ", and no pod on any node matches all of the terms at once"
	}
	return text + ", and no such pod is on any node"
}

func (f affinityUnmet) details(t *trial, _ *kube.Node) []string {
	term := f.affinity.terms[f.index]
	if len(f.affinity.pods) > 0 {
		var where []string
		for _, p := range f.affinity.pods {
			where = append(where, t.podName(p.pod)+" on "+p.node.Name)
		}
		slices.Sort(where)
		return []string{"The pods that it wants: " + words.List(where, 3) + "."}
	}
	var waiting []string
	for _, p := range t.s.PendingPods() {
		if p.NodeName == "" && !t.isSubject(p) && term.selects(t.s, p) {
			waiting = append(waiting, t.podName(p))
		}
	}
	if slices.Sort(waiting); len(waiting) > 0 {
		return []string{"It wants " + words.List(waiting, 2) + ", which is Pending too: solve that first."}
	}
	if namespaces := f.elsewhere(t); len(namespaces) > 0 {
		return []string{"Such pods run in namespace " + words.List(namespaces, 3) + ", but a term looks only in the pod's own namespace unless it lists others."}
	}
	if key, value, ok := f.mistyped(t); ok {
		return []string{"There are pods with " + t.o.Pair(key, value) + ", probably what was meant."}
	}
	return nil
}

// elsewhere lists the visible namespaces that have pods with the wanted labels, if the term finds none.
func (f affinityUnmet) elsewhere(t *trial) []string {
	term := f.affinity.terms[f.index]
	if len(t.placed(term)) > 0 {
		return nil
	}
	found := map[string]bool{}
	for _, p := range t.placed(podTerm{selector: term.selector, namespaceSelector: everything}) {
		if t.o.Sees(p.pod.Namespace) {
			found[p.pod.Namespace] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// mistyped finds a label of other pods that the term's matchLabels seem to be a typo of.
func (f affinityUnmet) mistyped(t *trial) (key, value string, ok bool) {
	term := f.affinity.terms[f.index]
	if term.selector == nil || len(t.placed(term)) > 0 {
		return "", "", false
	}
	wanted := maps.Clone(term.selector.MatchLabels)
	term.selector = everything
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		values := map[string]bool{}
		for _, p := range t.placed(term) {
			if t.o.Sees(p.pod.Namespace) {
				values[p.pod.Labels[key]] = true
			}
		}
		if value, ok := typo.Among(wanted[key], slices.Collect(maps.Keys(values)), typo.Of); ok && !values[wanted[key]] {
			return key, value, true
		}
	}
	return "", "", false
}
