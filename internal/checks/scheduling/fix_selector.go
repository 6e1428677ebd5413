package scheduling

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/checks/patch"
	"k8sdiag/kube"
)

const requiredNodesPath = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution"

func (f unmatched) remedies(t *trial, n *kube.Node) []patch.Edit {
	wish := f.wish
	if wish.field || wish.Key == "" {
		return nil
	}
	var edits []patch.Edit
	value, labelled := n.Labels[wish.Key]
	in := wish.Operator == corev1.NodeSelectorOpIn
	caution := "The pod may need what it asked for."
	// An image is built for an operating system and an architecture.
	platform := strings.HasSuffix(wish.Key, "kubernetes.io/os") || strings.HasSuffix(wish.Key, "kubernetes.io/arch")
	switch {
	case t.o.HideValues:
	case f.meant != "":
		return []patch.Edit{{Verb: "correct", What: fmt.Sprintf("%s %s to %s", wish.source(), wish.text, t.o.Label(n, f.meant)), Cost: patch.CostTypo, Spec: wish.accept(f.meant, n.Labels[f.meant])}}
	case labelled && in && !platform:
		edits = append(edits, patch.Edit{Verb: "let", What: fmt.Sprintf("%s accept %s", wish.source(), t.o.Label(n, wish.Key)), Caution: caution, Cost: patch.CostOverrides, Spec: wish.accept(wish.Key, value)})
	case !labelled && (in || wish.Operator == corev1.NodeSelectorOpExists) && mayLabel(wish.Key):
		edits = append(edits, f.labelNode(t, n))
	}
	drop := patch.Edit{Verb: "drop", What: wish.text + " from " + wish.source(), Caution: caution, Cost: patch.CostOverrides + 1, Spec: wish.drop}
	if platform {
		drop.Cost, drop.Caution = patch.CostDrastic, "The image must be built for "+t.o.Label(n, wish.Key)+"."
	}
	return append(edits, drop)
}

// mayLabel tells labels that people set from those that state a fact about the machine.
func mayLabel(key string) bool {
	if strings.HasPrefix(key, inspect.RolePrefix) {
		return !inspect.ControlPlaneKey(key)
	}
	prefix, _, _ := strings.Cut(key, "/")
	return !slices.ContainsFunc([]string{"kubernetes.io", "k8s.io", "amazonaws.com", "google.com", "gke.io", "azure.com", "karpenter.sh", "k8s.aws", "nvidia.com"},
		func(owner string) bool { return strings.HasSuffix(prefix, owner) })
}

func (f unmatched) labelNode(t *trial, n *kube.Node) patch.Edit {
	key, value := f.wish.Key, ""
	if len(f.wish.Values) > 0 {
		value = f.wish.Values[0]
	}
	edit := patch.Edit{
		Verb: "label", What: n.Name + " " + t.o.Pair(key, value),
		Caution: "Do so only if the label is true of that node.",
		Cost:    patch.CostLoosens,
		Node: func(n *kube.Node) {
			labels := map[string]string{key: value}
			maps.Copy(labels, n.Labels)
			n.Labels = labels
		},
		Commands: []string{t.o.Kubectl("", "label", "node", n.Name, key+"="+value)},
	}
	if f.wish.met > 0 {
		edit.Cost = patch.CostOverrides
	}
	return edit
}

// find returns the wish's place in a spec's node affinity.
func (wish *requirement) find(spec *corev1.PodSpec) (term *corev1.NodeSelectorTerm, index int, path string) {
	terms := nodeTerms(spec)
	if wish.term >= len(terms) {
		return nil, 0, ""
	}
	term = &terms[wish.term]
	index = slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return reflect.DeepEqual(r, wish.NodeSelectorRequirement) })
	if index < 0 {
		return nil, 0, ""
	}
	return term, index, fmt.Sprintf("%s/nodeSelectorTerms/%d/matchExpressions/%d", requiredNodesPath, wish.term, index)
}

// accept makes the wish accept the label key=value.
func (wish *requirement) accept(key, value string) func(*corev1.PodSpec) []patch.Op {
	return func(spec *corev1.PodSpec) (ops []patch.Op) {
		if wish.term < 0 {
			if _, ok := spec.NodeSelector[wish.Key]; !ok {
				return nil
			}
			if key != wish.Key {
				ops = wish.drop(spec)
			}
			spec.NodeSelector[key] = value
			return append(ops, patch.Add("/nodeSelector/"+patch.Escape(key), value)...)
		}
		term, i, path := wish.find(spec)
		if term == nil {
			return nil
		}
		r := &term.MatchExpressions[i]
		if key != r.Key {
			r.Key, ops = key, patch.Add(path+"/key", key)
		}
		if r.Operator == corev1.NodeSelectorOpIn && !slices.Contains(r.Values, value) {
			ops = append(ops, patch.Append(path+"/values", &r.Values, value)...)
		}
		return ops
	}
}

func (wish *requirement) drop(spec *corev1.PodSpec) []patch.Op {
	if wish.term < 0 {
		if _, ok := spec.NodeSelector[wish.Key]; !ok {
			return nil
		}
		delete(spec.NodeSelector, wish.Key)
		return patch.Remove("/nodeSelector/" + patch.Escape(wish.Key))
	}
	term, i, path := wish.find(spec)
	if term == nil {
		return nil
	}
	// An empty term matches no node; what is wanted is a term that matches all.
	if len(term.MatchExpressions)+len(term.MatchFields) == 1 {
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		return patch.Remove(requiredNodesPath)
	}
	term.MatchExpressions = slices.Delete(term.MatchExpressions, i, i+1)
	return patch.Remove(path)
}
