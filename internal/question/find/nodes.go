package find

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"k8sdiag/internal/report"
	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/suggest"
	"k8sdiag/kube"
)

// Nodes finds the nodes that text names, and those that match the selector. A word of the text with = in it is a part of the selector.
func Nodes(ctx context.Context, s *kube.Snapshot, text, selector string) (nodes []*kube.Node, err error) {
	var terms []string
	if selector != "" {
		terms = append(terms, selector)
	}
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n,，、", r) }) {
		if word = strings.Trim(word, "`'\"“”‘’"); strings.Contains(word, "=") {
			terms = append(terms, word)
			continue
		}
		if slices.Contains([]string{"and", "node", "nodes", "please"}, strings.ToLower(word)) && s.Node(word) == nil {
			continue
		}
		n, err := Node(ctx, s, Target{Text: word})
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	if len(terms) > 0 {
		selected, err := selectNodes(s, strings.Join(terms, ","))
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, selected...)
	}
	if len(nodes) == 0 {
		return nil, errors.New("name a node, or pick some by label with KEY=VALUE")
	}
	slices.SortFunc(nodes, func(a, b *kube.Node) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(nodes), nil
}

func selectNodes(s *kube.Snapshot, text string) (nodes []*kube.Node, err error) {
	selector, err := labels.Parse(text)
	if err != nil || selector.Empty() {
		return nil, fmt.Errorf("%q is not a label selector, such as topology.kubernetes.io/zone=a", clip.Line(text, 100))
	}
	if !s.Covers(kube.KindNode) {
		return nil, errors.New("cannot find the nodes: " + s.Gap(kube.KindNode))
	}
	for _, n := range s.Nodes() {
		if selector.Matches(labels.Set(n.Labels)) {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) == 0 {
		return nil, &report.ChoiceError{Problem: fmt.Sprintf("no node matches %q", clip.Line(text, 100)), Choices: meantLabel(s, text)}
	}
	return nodes, nil
}

// meantLabel offers the label that differs in letter case, lacks its prefix or has a typo in its key. It never shows another value.
func meantLabel(s *kube.Snapshot, text string) (choices []report.Choice) {
	key, value, _ := strings.Cut(text, "=")
	var found []string
	for _, n := range s.Nodes() {
		for has, is := range n.Labels {
			if !strings.EqualFold(is, value) {
				continue
			}
			if _, near := suggest.Closest(key, []string{has, has[strings.LastIndex(has, "/")+1:]}); near {
				found = append(found, has+"="+is)
			}
		}
	}
	for _, label := range report.Distinct(found) {
		choices = append(choices, report.Choice{Cluster: s.Cluster, Target: label})
	}
	return choices
}
