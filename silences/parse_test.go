package silences_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/silences"
)

func TestMatchersAreReadAsShellsAndKeyboardsLeaveThem(t *testing.T) {
	east := silences.Matchers{{Key: "cluster", Op: silences.Equal, Value: "East 1"}}
	shop := silences.Matchers{{Key: "namespace", Op: silences.Equal, Value: "shop"}}
	for text, want := range map[string]silences.Matchers{
		"cluster=East 1":         east,
		"cluster=“East 1”":       east,
		"cluster = 'East 1'":     east,
		"ns==shop":               shop,
		"namespace＝shop，":        shop,
		"ns=shop,namespace=shop": shop,
		"Labels.Team!=pay":       {{Key: "label.Team", Op: silences.NotEqual, Value: "pay"}},
	} {
		got, err := silences.ParseMatchers([]string{text})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

func TestMatchersThatWouldMuteNothingAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"shop":                               `"shop" is not a matcher`,
		"namespace=":                         "has no value",
		"namespace= rule=x":                  "has no value",
		"namespace='shop":                    "the quote ' is not closed",
		"namspace=shop":                      "did you mean namespace?",
		"department=shop":                    "the keys are ",
		"workload=web-*":                     "write workload=~web-.*",
		"namespace!=a,b":                     "write namespace!~a|b",
		`node="n 1"`:                         "a node has no spaces",
		"workload=deploy/web":                "as in workload=web",
		"node=a node=b":                      "for either write node=~a|b",
		"node=~(":                            "missing closing )",
		"node=" + strings.Repeat("n", 1e5):   "the value of node is longer than",
		"node=" + strings.Repeat("n", 1<<20): "the matchers are longer than",
	} {
		if _, err := silences.ParseMatchers([]string{text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %.200v, want %q", text, err, want)
		}
	}
}
