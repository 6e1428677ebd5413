package alertlabels

import (
	"slices"
	"strings"

	"k8sdiag/kube"
)

// targetLabels say where a metric was scraped, which is in the namespace of the label namespace.
var targetLabels = []string{"pod", "container", "service", "instance", "endpoint", "job", "uid"}

// Censor tells what of an alert would name another namespace, or something in it, to a confined channel.
type Censor struct {
	labels  Labels
	s       *kube.Snapshot
	visible func(namespace string) bool
	// foreign holds the names that the labels show to be of another namespace.
	foreign []string
}

// Censor returns the censor for readers who see some namespaces, or all if visible is nil.
func (l Labels) Censor(s *kube.Snapshot, visible func(namespace string) bool) Censor {
	c := Censor{labels: l, s: s, visible: visible}
	if visible == nil {
		return c
	}
	for name, value := range l {
		if strings.HasSuffix(name, "namespace") && !visible(value) {
			c.foreign = append(append(c.foreign, value), l.beside(name)...)
		}
	}
	// The operator's label is NAMESPACE/NAME.
	if namespace, _, ok := strings.Cut(l["prometheus"], "/"); ok && !visible(namespace) {
		c.foreign = append(c.foreign, namespace)
	}
	if c.foreignTarget() && l["pod"] != "" {
		c.foreign = append(c.foreign, l["pod"])
	}
	return c
}

// beside returns the values of the labels that share a name's first word, as destination_app does with a mesh's destination_service_namespace.
func (l Labels) beside(name string) (values []string) {
	side, _, found := strings.Cut(name, "_")
	for other, value := range l {
		if found && strings.HasPrefix(other, side+"_") {
			values = append(values, strings.ToLower(value))
		}
	}
	return values
}

func (c Censor) foreignTarget() bool {
	return c.visible != nil && c.labels["namespace"] != "" && !c.visible(c.labels["namespace"])
}

// HidesLabel is Hides for the label with that name.
func (c Censor) HidesLabel(name string) bool {
	return c.foreignTarget() && slices.Contains(targetLabels, name) || c.Hides(c.labels[name])
}

var unescape = strings.NewReplacer("%22", " ", "%27", " ", "%2f", " ", "%3d", " ", "%7c", " ", "%20", " ", "%2c", " ")

// Hides reports whether any word of a text or URL is such a name. An annotation can be made of anything, so this errs towards hiding.
func (c Censor) Hides(text string) bool {
	if c.visible == nil {
		return false
	}
	words := strings.FieldsFunc(unescape.Replace(strings.ToLower(text)), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-'
	})
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(c.foreign, word) || c.s.Namespace(word) != nil && !c.visible(word)
	})
}
