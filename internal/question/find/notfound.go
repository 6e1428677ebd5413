package find

import (
	"fmt"
	"slices"

	"k8sdiag/internal/checks/typo"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/clip"
	"k8sdiag/internal/text/suggest"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

func (c *catalogue) notFound() error {
	mentions := c.text.mentions
	if len(mentions) == 0 || c.text.words && (len(mentions) > 1 || Ordinary(mentions[0].name)) {
		var near []kube.Ref
		for _, m := range mentions[:min(len(mentions), 20)] {
			for _, ref := range c.all {
				if ref.Kind != kube.KindPod && !Ordinary(m.name) && typo.Of(m.name, ref.Name) {
					near = append(near, ref)
				}
			}
		}
		return c.choice("that text has the name of no object"+c.where()+c.unread(), c.narrow(mention{}, near))
	}
	m, noun := mentions[0], "object"
	for _, q := range m.qualifiers {
		if kind := report.KindNamed(q); kind != "" && !c.s.Covers(kind) && !c.isNamespace(q) {
			return fmt.Errorf("cannot find %s %s: %s", kind, m.name, c.s.Gap(kind))
		} else if kind != "" {
			noun = string(kind)
		} else if i := slices.IndexFunc(c.all, func(ref kube.Ref) bool { return namesKind(q, ref.Kind) }); i >= 0 {
			noun = string(c.all[i].Kind)
		} else if slices.Contains(c.all, kube.Ref{Kind: kube.KindNamespace, Name: q}) {
			noun += " in " + q + " named"
		} else {
			return c.choice(fmt.Sprintf("%q is neither a namespace nor a kind that is read here", clip.Line(q, 100)), c.narrow(mention{}, c.byName()(m)))
		}
	}
	if namespace := c.text.namespace; namespace != "" && !c.s.ReadsNamespace(namespace) {
		return &report.ChoiceError{Problem: "namespace " + namespace + " is not among those that are read"}
	}
	near := slices.DeleteFunc(slices.Clone(c.all), func(ref kube.Ref) bool { return ref.Name != m.name })
	if len(near) == 0 {
		near = nearestNames(m.name, c.narrow(mention{qualifiers: m.qualifiers}, slices.DeleteFunc(slices.Clone(c.all), func(ref kube.Ref) bool {
			w := c.s.Workload(ref)
			return len(m.qualifiers) == 0 && (ref.Kind == kube.KindPod || w != nil && w.Owner != nil)
		})))
		near = slices.DeleteFunc(near, func(ref kube.Ref) bool { return len(m.qualifiers) == 0 && unlike(m.name, ref.Name) })
	}
	problem := fmt.Sprintf("there is no %s %q%s", noun, clip.Line(m.name, 100), c.where())
	if len(m.qualifiers) == 0 {
		problem += c.unread()
	}
	return c.choice(problem, near)
}

func (c *catalogue) where() string {
	if c.text.namespace == "" {
		return ""
	}
	return " in namespace " + c.text.namespace
}

func (c *catalogue) choice(problem string, refs []kube.Ref) error {
	choice := &report.ChoiceError{Problem: problem}
	for _, ref := range refs[:min(len(refs), maxChoices)] {
		choice.Choices = append(choice.Choices, report.Choice{Cluster: c.s.Cluster, Target: report.Target(ref)})
	}
	return choice
}

// unread keeps "there is none" from being said of kinds that the cluster does not let us list.
func (c *catalogue) unread() string {
	var kinds []string
	for _, kind := range thingKinds {
		if c.s.Live && !c.s.Covers(kind) {
			kinds = append(kinds, kind.Plural())
		}
	}
	if len(kinds) == 0 {
		return ""
	}
	return " (" + words.List(kinds, 3) + " were not read)"
}

// unlike reports a name that is too far from what was typed to be offered.
func unlike(typed, name string) bool {
	typed = typed[:min(len(typed), 40)]
	return 2*suggest.Distance(typed, name[:min(len(name), len(typed)+1)]) > len(typed)
}
