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
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const requiredNodesPath = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution"

func (f unmatched) remedies(t *trial, n *kube.Node) []patch.Edit {
	required := f.required
	if required.field || required.Key == "" {
		return nil
	}
	var edits []patch.Edit
	value, labelled := n.Labels[required.Key]
	in := required.Operator == corev1.NodeSelectorOpIn
	givesUp := "Running only on nodes with " + required.text + ", which the pod may need for its hardware or its isolation."
	// An image is built for an operating system and an architecture.
	platform := strings.HasSuffix(required.Key, "kubernetes.io/os") || strings.HasSuffix(required.Key, "kubernetes.io/arch")
	switch {
	case t.o.HideValues && f.meant != "":
		return nil // a command would show the value
	case t.o.HideValues:
	case f.meant != "":
		return []patch.Edit{{Verb: "correct", What: fmt.Sprintf("%s %s to %s", required.source(), required.text, t.o.Label(n, f.meant)), Kind: report.FixCorrect, Cost: patch.CostTypo, Spec: required.accept(f.meant, n.Labels[f.meant])}}
	case labelled && in && !platform:
		edits = append(edits, patch.Edit{Verb: "let", What: fmt.Sprintf("%s accept %s", required.source(), t.o.Label(n, required.Key)), Kind: report.FixTradeOff, GivesUp: givesUp, Cost: patch.CostOverrides, Spec: required.accept(required.Key, value)})
	case !labelled && (in || required.Operator == corev1.NodeSelectorOpExists) && mayLabel(required.Key):
		edits = append(edits, f.labelNode(t, n))
	}
	drop := patch.Edit{Verb: "drop", What: required.text + " from " + required.source(), Kind: report.FixTradeOff, GivesUp: givesUp, Cost: patch.CostOverrides + 1, Spec: required.drop}
	if platform {
		drop.Cost, drop.Caution = patch.CostDrastic, "The image must be built for "+t.o.Label(n, required.Key)+"."
	}
	return append(edits, drop)
}

// mayLabel is true for labels that people set, and false for those that state a fact about the machine.
func mayLabel(key string) bool {
	if strings.HasPrefix(key, inspect.RolePrefix) {
		return !inspect.ControlPlaneKey(key)
	}
	prefix, _, _ := strings.Cut(key, "/")
	return !slices.ContainsFunc([]string{"kubernetes.io", "k8s.io", "amazonaws.com", "google.com", "gke.io", "azure.com", "karpenter.sh", "k8s.aws", "nvidia.com"},
		func(owner string) bool { return strings.HasSuffix(prefix, owner) })
}

func (f unmatched) labelNode(t *trial, n *kube.Node) patch.Edit {
	key, value := f.required.Key, ""
	if len(f.required.Values) > 0 {
		value = f.required.Values[0]
	}
	edit := patch.Edit{
		Verb: "label", What: n.Name + " " + t.o.Pair(key, value),
		Kind: report.FixTradeOff, GivesUp: "What the label stands for, unless it is true of that node: every pod that selects it may then go there.",
		Cost: patch.CostLoosens,
		Node: func(n *kube.Node) {
			labels := map[string]string{key: value}
			maps.Copy(labels, n.Labels)
			n.Labels = labels
		},
		Commands: []string{t.o.Kubectl("", "label", "node", n.Name, key+"="+value)},
	}
	if f.required.met > 0 {
		edit.Cost = patch.CostOverrides
	}
	return edit
}

// find returns the requirement's place in a spec's node affinity.
func (required *requirement) find(spec *corev1.PodSpec) (term *corev1.NodeSelectorTerm, index int, path string) {
	terms := nodeTerms(spec)
	if required.term >= len(terms) {
		return nil, 0, ""
	}
	term = &terms[required.term]
	index = slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		return reflect.DeepEqual(r, required.NodeSelectorRequirement)
	})
	if index < 0 {
		return nil, 0, ""
	}
	return term, index, fmt.Sprintf("%s/nodeSelectorTerms/%d/matchExpressions/%d", requiredNodesPath, required.term, index)
}

// accept makes the requirement accept the label key=value.
func (required *requirement) accept(key, value string) func(*corev1.PodSpec) []patch.Op {
	return func(spec *corev1.PodSpec) (ops []patch.Op) {
		if required.term < 0 {
			if _, ok := spec.NodeSelector[required.Key]; !ok {
				return nil
			}
			if key != required.Key {
				ops = required.drop(spec)
			}
			spec.NodeSelector[key] = value
			return append(ops, patch.Add("/nodeSelector/"+patch.Escape(key), value)...)
		}
		term, i, path := required.find(spec)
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

func (required *requirement) drop(spec *corev1.PodSpec) []patch.Op {
	if required.term < 0 {
		if _, ok := spec.NodeSelector[required.Key]; !ok {
			return nil
		}
		delete(spec.NodeSelector, required.Key)
		return patch.Remove("/nodeSelector/" + patch.Escape(required.Key))
	}
	term, i, path := required.find(spec)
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
