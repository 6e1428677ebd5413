// Package typo recognises names and keys that were probably meant to be another.
package typo

import (
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"k8sdiag/internal/checks/inspect"
	"k8sdiag/internal/text/suggest"
)

const (
	roleMaster       = inspect.RolePrefix + "master"
	roleControlPlane = inspect.RolePrefix + "control-plane"
)

// renamedKeys pairs keys that Kubernetes has renamed.
var renamedKeys = [][2]string{
	{roleMaster, roleControlPlane},
	{roleMaster, inspect.RolePrefix + "controlplane"},
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	{corev1.LabelInstanceType, corev1.LabelInstanceTypeStable},
	{"beta.kubernetes.io/os", corev1.LabelOSStable},
	{"beta.kubernetes.io/arch", corev1.LabelArchStable},
}

// OfKey reports whether a is another way to write the key b: mistyped,
// renamed, or with another prefix.
func OfKey(a, b string) bool {
	if a == b {
		return false
	}
	name := func(key string) string { return key[strings.LastIndex(key, "/")+1:] }
	return slices.Contains(renamedKeys, [2]string{a, b}) || slices.Contains(renamedKeys, [2]string{b, a}) ||
		name(a) == name(b) || Of(a, b)
}

// Of reports whether a looks like b mistyped. Names that differ on purpose
// by little do not: worker-1 and worker-2, pool-a and pool-b, cpu and gpu, amd64 and arm64.
func Of(a, b string) bool {
	if a == b || a == "" || b == "" || len(a) > len(b)+3 || len(b) > len(a)+3 {
		return false
	}
	split := func(s string) []string {
		return strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return strings.ContainsRune("-_./", r) })
	}
	x, y := split(a), split(b)
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && x[len(x)-1] == y[len(y)-1] {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	a, b = strings.Join(x, ""), strings.Join(y, "")
	if a == b {
		return true
	}
	digits := func(s string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsDigit(r) {
				return r
			}
			return -1
		}, s)
	}
	shorter := min(len(a), len(b))
	if shorter < 3 || digits(a) != digits(b) {
		return false
	}
	if len(a) == len(b) && shorter <= 5 && !slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return false
	}
	// So do gpupool and cpupool, and userpoola and userpoolb.
	if len(a) == len(b) && (a[1:] == b[1:] || a[:shorter-1] == b[:shorter-1]) {
		return false
	}
	distance := suggest.Distance(a, b)
	return distance == 1 || distance == 2 && shorter >= 8
}

// Among returns the first of the candidates, in order, of which typed is a typo.
func Among(typed string, candidates []string, resembles func(a, b string) bool) (string, bool) {
	best, found := "", false
	for _, c := range candidates {
		if (!found || c < best) && resembles(typed, c) {
			best, found = c, true
		}
	}
	return best, found
}
