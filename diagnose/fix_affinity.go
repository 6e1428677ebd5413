package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

const (
	fixRequired  = "/requiredDuringSchedulingIgnoredDuringExecution"
	fixPreferred = "/preferredDuringSchedulingIgnoredDuringExecution"
)

// fixPodTerms is a spec's pod affinity or anti-affinity.
type fixPodTerms struct {
	path      string
	required  *[]corev1.PodAffinityTerm
	preferred *[]corev1.WeightedPodAffinityTerm
}

func fixTermsOf(spec *corev1.PodSpec, anti bool) (fixPodTerms, bool) {
	switch a := spec.Affinity; {
	case a != nil && anti && a.PodAntiAffinity != nil:
		return fixPodTerms{"/affinity/podAntiAffinity", &a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution}, true
	case a != nil && !anti && a.PodAffinity != nil:
		return fixPodTerms{"/affinity/podAffinity", &a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution}, true
	}
	return fixPodTerms{}, false
}

// fixTerm edits the required term that stands for want. It is found by content,
// since an earlier edit may have moved it.
func (t *schedTrial) fixTerm(anti bool, want schedTerm, edit func(terms fixPodTerms, i int, path string) []fixOp) func(*corev1.PodSpec) []fixOp {
	return func(spec *corev1.PodSpec) []fixOp {
		terms, ok := fixTermsOf(spec, anti)
		if !ok {
			return nil
		}
		for i := range *terms.required {
			if term := schedTermOf(t.pod, &(*terms.required)[i]); term.topologyKey == want.topologyKey && term.identity() == want.identity() {
				return edit(terms, i, fmt.Sprint(terms.path, fixRequired, "/", i))
			}
		}
		return nil
	}
}

// fixPrefer moves a required term to the preferred ones, so that the patch repeats none of it.
func fixPrefer(terms fixPodTerms, i int, path string) []fixOp {
	weight := struct {
		Weight int32 `json:"weight"`
	}{100}
	ops := fixAdd(terms.path+fixPreferred+"/-", weight)
	if len(*terms.preferred) == 0 {
		ops = []fixOp{{Op: "add", Path: terms.path + fixPreferred, Value: fixValue("[" + string(fixJSON(weight)) + "]")}}
	}
	ops = append(ops, fixOp{Op: "move", From: path, Path: fmt.Sprint(terms.path, fixPreferred, "/", len(*terms.preferred), "/podAffinityTerm")})
	*terms.preferred = append(*terms.preferred, corev1.WeightedPodAffinityTerm{Weight: weight.Weight, PodAffinityTerm: (*terms.required)[i]})
	*terms.required = slices.Delete(*terms.required, i, i+1)
	return ops
}

func (f schedAvoids) remedies(t *schedTrial, _ *kube.Node) []fixEdit {
	return []fixEdit{{
		what:    "make the podAntiAffinity over " + f.term.topologyKey + " preferred instead of required",
		caution: "Those pods may then fail together; to keep the rule, add a node.",
		cost:    fixCostLoosens + 1,
		perTerm: true,
		spec:    t.fixTerm(true, *f.term, fixPrefer),
	}}
}

func (f schedAlone) remedies(t *schedTrial, _ *kube.Node) []fixEdit {
	term := f.company.terms[f.index]
	edits := []fixEdit{{
		what:    "make the podAffinity over " + term.topologyKey + " preferred instead of required",
		caution: "The pod may then run away from the pods that it wants.",
		cost:    fixCostLoosens + 1,
		perTerm: true,
		spec:    t.fixTerm(false, term, fixPrefer),
	}}
	correct := func(what string, edit func(term *corev1.PodAffinityTerm, path string) []fixOp) []fixEdit {
		return append(edits, fixEdit{what: what, cost: fixCostSlip, spec: t.fixTerm(false, term, func(terms fixPodTerms, i int, path string) []fixOp {
			return edit(&(*terms.required)[i], path)
		})})
	}
	if meant, ok := t.meantTopology(term.topologyKey); ok {
		return correct("correct the podAffinity's topologyKey to "+meant, func(term *corev1.PodAffinityTerm, path string) []fixOp {
			term.TopologyKey = meant
			return fixAdd(path+"/topologyKey", meant)
		})
	}
	if namespaces := f.elsewhere(t); len(namespaces) == 1 {
		return correct("let the podAffinity look in namespace "+namespaces[0]+" too", func(raw *corev1.PodAffinityTerm, path string) []fixOp {
			raw.Namespaces = append(slices.Clone(term.namespaces), namespaces[0])
			return fixAdd(path+"/namespaces", raw.Namespaces)
		})
	}
	if key, value, ok := f.mistyped(t); ok && !t.o.HideValues {
		return correct("correct the podAffinity's label to "+t.pair(key, value), func(term *corev1.PodAffinityTerm, path string) []fixOp {
			term.LabelSelector.MatchLabels[key] = value
			return fixAdd(path+"/labelSelector/matchLabels/"+fixEscape(key), value)
		})
	}
	return edits
}
