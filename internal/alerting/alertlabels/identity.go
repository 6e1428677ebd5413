package alertlabels

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8sdiag/kube"
)

// Member is equal for the copies of one alert from a pair of Prometheus servers, and for its steps of severity.
func (l Labels) Member() string { return l.hashWithout() }

// Family is equal for the alerts that differ only in the target that they were scraped from.
func (l Labels) Family() string {
	return l.hashWithout("instance", "pod", "container", "endpoint", "uid")
}

func (l Labels) hashWithout(names ...string) string {
	rest := maps.Clone(l)
	maps.DeleteFunc(rest, func(name, _ string) bool {
		return name == "severity" || name == "prometheus" || strings.HasSuffix(strings.Trim(name, "_"), "replica") || slices.Contains(names, name)
	})
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", rest))
	return fmt.Sprintf("%x", sum[:8])
}

// podSuffix matches what controllers add to their own name: an ordinal, or five characters after perhaps a template's hash.
var podSuffix = regexp.MustCompile(`-(\d+|([bcdfghjklmnpqrstvwxz2-9]{6,10}-)?[a-z0-9]{5})$`)

// Stem is a pod's name without its own ending, and so most likely that of its workload. Any other object stays as it is.
func Stem(ref kube.Ref) kube.Ref {
	if ref.Kind == kube.KindPod {
		ref.Name = podSuffix.ReplaceAllString(ref.Name, "")
	}
	return ref
}
