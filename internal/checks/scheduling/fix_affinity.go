package scheduling

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/patch"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

// editTerm edits the required term that stands for want. It is found by content,
// since an earlier edit may have moved it.
func (t *trial) editTerm(anti bool, want podTerm, edit func(terms patch.PodTerms, i int, path string) []patch.Op) func(*corev1.PodSpec) []patch.Op {
	return func(spec *corev1.PodSpec) []patch.Op {
		terms, ok := patch.TermsOf(spec, anti)
		if !ok {
			return nil
		}
		for i := range *terms.Required {
			if term := termOf(t.pod, &(*terms.Required)[i]); term.topologyKey == want.topologyKey && term.identity() == want.identity() {
				return edit(terms, i, fmt.Sprint(terms.Path, patch.Required, "/", i))
			}
		}
		return nil
	}
}

// makePreferred moves a required term to the preferred ones, so that the patch repeats none of it.
func makePreferred(terms patch.PodTerms, i int, path string) []patch.Op {
	weight := struct {
		Weight int32 `json:"weight"`
	}{100}
	ops := patch.Add(terms.Path+patch.Preferred+"/-", weight)
	if len(*terms.Preferred) == 0 {
		ops = []patch.Op{{Op: "add", Path: terms.Path + patch.Preferred, Value: json.RawMessage("[" + string(patch.JSON(weight)) + "]")}}
	}
	ops = append(ops, patch.Op{Op: "move", From: path, Path: fmt.Sprint(terms.Path, patch.Preferred, "/", len(*terms.Preferred), "/podAffinityTerm")})
	*terms.Preferred = append(*terms.Preferred, corev1.WeightedPodAffinityTerm{Weight: weight.Weight, PodAffinityTerm: (*terms.Required)[i]})
	*terms.Required = slices.Delete(*terms.Required, i, i+1)
	return ops
}

func (f antiAffinityConflict) remedies(t *trial, _ *kube.Node) []patch.Edit {
	return []patch.Edit{{
		Verb: "make", What: "the podAntiAffinity over " + f.term.topologyKey + " preferred instead of required",
		Kind: report.FixTradeOff, GivesUp: "Keeping those pods apart: they may then fail together.",
		Cost:    patch.CostLoosens + 1,
		PerTerm: true,
		Spec:    t.editTerm(true, *f.term, makePreferred),
	}}
}

func (f affinityUnmet) remedies(t *trial, _ *kube.Node) []patch.Edit {
	term := f.affinity.terms[f.index]
	edits := []patch.Edit{{
		Verb: "make", What: "the podAffinity over " + term.topologyKey + " preferred instead of required",
		Kind: report.FixTradeOff, GivesUp: "Running beside the pods that it wants.",
		Cost:    patch.CostLoosens + 1,
		PerTerm: true,
		Spec:    t.editTerm(false, term, makePreferred),
	}}
	correct := func(verb, what string, edit func(term *corev1.PodAffinityTerm, path string) []patch.Op) []patch.Edit {
		return append(edits, patch.Edit{Verb: verb, What: what, Kind: report.FixCorrect, Cost: patch.CostTypo, Spec: t.editTerm(false, term, func(terms patch.PodTerms, i int, path string) []patch.Op {
			return edit(&(*terms.Required)[i], path)
		})})
	}
	if meant, ok := t.meantTopology(term.topologyKey); ok {
		return correct("correct", "the podAffinity's topologyKey to "+meant, func(term *corev1.PodAffinityTerm, path string) []patch.Op {
			term.TopologyKey = meant
			return patch.Add(path+"/topologyKey", meant)
		})
	}
	if namespaces := f.elsewhere(t); len(namespaces) == 1 {
		return correct("let", "the podAffinity look in namespace "+namespaces[0]+" too", func(raw *corev1.PodAffinityTerm, path string) []patch.Op {
			raw.Namespaces = append(slices.Clone(term.namespaces), namespaces[0])
			return patch.Add(path+"/namespaces", raw.Namespaces)
		})
	}
	if key, value, ok := f.mistyped(t); ok && !t.o.HideValues {
		return correct("correct", "the podAffinity's label to "+t.o.Pair(key, value), func(term *corev1.PodAffinityTerm, path string) []patch.Op {
			term.LabelSelector.MatchLabels[key] = value
			return patch.Add(path+"/labelSelector/matchLabels/"+patch.Escape(key), value)
		})
	}
	return edits
}
