package diagnose

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/kube"
)

const fixRequiredNodes = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution"

func (f schedUnmatched) remedies(t *schedTrial, n *kube.Node) []fixEdit {
	wish := f.wish
	if wish.field || wish.Key == "" {
		return nil
	}
	var edits []fixEdit
	value, labelled := n.Labels[wish.Key]
	in := wish.Operator == corev1.NodeSelectorOpIn
	caution := "The pod may need what it asked for."
	// An image is built for an operating system and an architecture.
	platform := strings.HasSuffix(wish.Key, "kubernetes.io/os") || strings.HasSuffix(wish.Key, "kubernetes.io/arch")
	switch {
	case t.o.HideValues:
	case f.meant != "":
		return []fixEdit{{what: fmt.Sprintf("correct %s %s to %s", wish.source(), wish.text, t.label(n, f.meant)), cost: fixCostSlip, spec: wish.accept(f.meant, n.Labels[f.meant])}}
	case labelled && in && !platform:
		edits = append(edits, fixEdit{what: fmt.Sprintf("let %s accept %s", wish.source(), t.label(n, wish.Key)), caution: caution, cost: fixCostOverrides, spec: wish.accept(wish.Key, value)})
	case !labelled && (in || wish.Operator == corev1.NodeSelectorOpExists) && fixMayLabel(wish.Key):
		edits = append(edits, f.labelNode(t, n))
	}
	drop := fixEdit{what: "drop " + wish.text + " from " + wish.source(), caution: caution, cost: fixCostOverrides + 1, spec: wish.drop}
	if platform {
		drop.cost, drop.caution = fixCostDrastic, "The image must be built for "+t.label(n, wish.Key)+"."
	}
	return append(edits, drop)
}

// fixMayLabel tells labels that people set from those that state a fact about the machine.
func fixMayLabel(key string) bool {
	if strings.HasPrefix(key, schedRolePrefix) {
		return !schedControlPlaneKey(key)
	}
	prefix, _, _ := strings.Cut(key, "/")
	return !slices.ContainsFunc([]string{"kubernetes.io", "k8s.io", "amazonaws.com", "google.com", "gke.io", "azure.com", "karpenter.sh", "k8s.aws", "nvidia.com"},
		func(owner string) bool { return strings.HasSuffix(prefix, owner) })
}

func (f schedUnmatched) labelNode(t *schedTrial, n *kube.Node) fixEdit {
	key, value := f.wish.Key, ""
	if len(f.wish.Values) > 0 {
		value = f.wish.Values[0]
	}
	edit := fixEdit{
		what:    "label " + n.Name + " " + t.pair(key, value),
		caution: "Do so only if the label is true of that node.",
		cost:    fixCostLoosens,
		node: func(n *kube.Node) {
			labels := map[string]string{key: value}
			maps.Copy(labels, n.Labels)
			n.Labels = labels
		},
		commands: []string{t.o.Kubectl("", "label", "node", n.Name, key+"="+value)},
	}
	if f.wish.met > 0 {
		edit.cost = fixCostOverrides
	}
	return edit
}

// find returns the wish's place in a spec's node affinity.
func (wish *schedWish) find(spec *corev1.PodSpec) (term *corev1.NodeSelectorTerm, index int, path string) {
	terms := schedNodeTerms(spec)
	if wish.term >= len(terms) {
		return nil, 0, ""
	}
	term = &terms[wish.term]
	index = slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return reflect.DeepEqual(r, wish.NodeSelectorRequirement) })
	if index < 0 {
		return nil, 0, ""
	}
	return term, index, fmt.Sprintf("%s/nodeSelectorTerms/%d/matchExpressions/%d", fixRequiredNodes, wish.term, index)
}

// accept makes the wish accept the label key=value.
func (wish *schedWish) accept(key, value string) func(*corev1.PodSpec) []fixOp {
	return func(spec *corev1.PodSpec) (ops []fixOp) {
		if wish.term < 0 {
			if _, ok := spec.NodeSelector[wish.Key]; !ok {
				return nil
			}
			if key != wish.Key {
				ops = wish.drop(spec)
			}
			spec.NodeSelector[key] = value
			return append(ops, fixAdd("/nodeSelector/"+fixEscape(key), value)...)
		}
		term, i, path := wish.find(spec)
		if term == nil {
			return nil
		}
		r := &term.MatchExpressions[i]
		if key != r.Key {
			r.Key, ops = key, fixAdd(path+"/key", key)
		}
		if r.Operator == corev1.NodeSelectorOpIn && !slices.Contains(r.Values, value) {
			ops = append(ops, fixAppend(path+"/values", &r.Values, value)...)
		}
		return ops
	}
}

func (wish *schedWish) drop(spec *corev1.PodSpec) []fixOp {
	if wish.term < 0 {
		if _, ok := spec.NodeSelector[wish.Key]; !ok {
			return nil
		}
		delete(spec.NodeSelector, wish.Key)
		return fixRemove("/nodeSelector/" + fixEscape(wish.Key))
	}
	term, i, path := wish.find(spec)
	if term == nil {
		return nil
	}
	// An empty term matches no node; what is wanted is a term that matches all.
	if len(term.MatchExpressions)+len(term.MatchFields) == 1 {
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		return fixRemove(fixRequiredNodes)
	}
	term.MatchExpressions = slices.Delete(term.MatchExpressions, i, i+1)
	return fixRemove(path)
}
