package scheduling

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// podTerm selects pods, for a spread constraint or an affinity term.
type podTerm struct {
	selector          *metav1.LabelSelector
	namespaces        []string
	namespaceSelector *metav1.LabelSelector
	topologyKey       string
}

// termOf reads a term as its owner's pod was admitted with it.
func termOf(owner *kube.Pod, term *corev1.PodAffinityTerm) podTerm {
	namespaces := term.Namespaces
	if len(namespaces) > 1 {
		namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces)))
	}
	if len(namespaces) == 0 && term.NamespaceSelector == nil {
		namespaces = []string{owner.Namespace}
	}
	selector := withLabelKeys(term.LabelSelector, owner.Labels, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
	selector = withLabelKeys(selector, owner.Labels, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	return podTerm{selector, namespaces, term.NamespaceSelector, term.TopologyKey}
}

// withLabelKeys narrows a selector to a pod's own values for keys. The API
// server may have done so already, with values that a fix has since changed.
func withLabelKeys(selector *metav1.LabelSelector, labels map[string]string, keys []string, op metav1.LabelSelectorOperator) *metav1.LabelSelector {
	if selector == nil || len(keys) == 0 {
		return selector
	}
	merged := &metav1.LabelSelector{MatchLabels: selector.MatchLabels}
	for _, e := range selector.MatchExpressions {
		if e.Operator != op || !slices.Contains(keys, e.Key) {
			merged.MatchExpressions = append(merged.MatchExpressions, e)
		}
	}
	for _, key := range keys {
		if value, ok := labels[key]; ok {
			merged.MatchExpressions = append(merged.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
		}
	}
	return merged
}

func (term podTerm) identity() string {
	return fmt.Sprint(term.selector.String(), term.namespaces, term.namespaceSelector.String())
}

func (term podTerm) selects(s *kube.Snapshot, p *kube.Pod) bool {
	if !selects(term.selector, p.Labels) {
		return false
	}
	if slices.Contains(term.namespaces, p.Namespace) {
		return true
	}
	if term.namespaceSelector == nil {
		return false
	}
	if namespace := s.Namespace(p.Namespace); namespace != nil {
		return selects(term.namespaceSelector, namespace.Labels)
	}
	return selects(term.namespaceSelector, map[string]string{corev1.LabelMetadataName: p.Namespace})
}

// needsNamespaces reports whether the term reads labels that only Namespace objects hold.
func (term podTerm) needsNamespaces() bool {
	if term.namespaceSelector == nil {
		return false
	}
	keys := slices.Collect(maps.Keys(term.namespaceSelector.MatchLabels))
	for _, e := range term.namespaceSelector.MatchExpressions {
		keys = append(keys, e.Key)
	}
	return slices.ContainsFunc(keys, func(key string) bool { return key != corev1.LabelMetadataName })
}

// selects matches without compiling the selector, which validates every
// key with a regular expression: too slow for each of 150,000 pods' own terms.
func selects(selector *metav1.LabelSelector, labels map[string]string) bool {
	if selector == nil {
		return false
	}
	for key, want := range selector.MatchLabels {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	for _, e := range selector.MatchExpressions {
		value, ok := labels[e.Key]
		if e.Operator == metav1.LabelSelectorOpIn || e.Operator == metav1.LabelSelectorOpNotIn {
			ok = ok && slices.Contains(e.Values, value)
		}
		if ok != (e.Operator == metav1.LabelSelectorOpIn || e.Operator == metav1.LabelSelectorOpExists) {
			return false
		}
	}
	return true
}

func (c *cluster) selectorText(selector *metav1.LabelSelector) string {
	if selector == nil {
		return "nothing (no labelSelector)"
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		parts = append(parts, c.o.Pair(key, selector.MatchLabels[key]))
	}
	for _, e := range selector.MatchExpressions {
		parts = append(parts, c.requirementText(e.Key, string(e.Operator), e.Values))
	}
	if len(parts) == 0 {
		return "any labels"
	}
	return strings.Join(parts, ", ")
}

func (c *cluster) requirementText(key, operator string, values []string) string {
	switch {
	case operator == "In" && len(values) == 1:
		return c.o.Pair(key, values[0])
	case operator == "Exists":
		return key
	case len(values) == 0:
		return key + " " + operator
	}
	return key + " " + operator + " (" + c.values(values) + ")"
}

// scopeText says in which namespaces a term looks.
func (c *cluster) scopeText(term podTerm) string {
	if c.o.Visible != nil && (term.namespaceSelector != nil || slices.ContainsFunc(term.namespaces, func(name string) bool { return !c.o.Sees(name) })) {
		return "in the namespaces that it selects"
	}
	if term.namespaceSelector != nil {
		return "in namespaces with " + c.selectorText(term.namespaceSelector)
	}
	return "in namespace " + words.List(term.namespaces, 3)
}

// everything is the selector that matches all labels.
var everything = &metav1.LabelSelector{}
