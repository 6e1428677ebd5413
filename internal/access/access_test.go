package access_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/access"
)

func TestAudience(t *testing.T) {
	listed := []access.Channel{
		{Channel: "#shop", Namespaces: []string{"shop"}}, {Channel: "Shop", Namespaces: []string{"shop-*"}},
		{Channel: "C0SRE", Namespaces: []string{"ops", "*"}}, {Channel: "#lobby"},
	}
	withOthers := append([]access.Channel{{Channel: "*", Namespaces: []string{"public"}}}, listed...)
	for _, c := range []struct {
		name, channel string
		entries       []access.Channel
		want          []string
		applied       bool
	}{
		{"nothing is confined", "#shop", nil, nil, false},
		{"entries add up, however the name is written", "#SHOP", listed, []string{"shop", "shop-*"}, true},
		{"a star among the patterns shows all", "C0SRE", withOthers, nil, true},
		{"an entry without namespaces shows nothing", "lobby", withOthers, []string{}, true},
		{"a channel that is not listed sees all", "#random", listed, nil, false},
		{"unless there is an entry for the others", "#random", withOthers, []string{"public"}, true},
		{"which adds nothing to a listed channel", "#shop", withOthers, []string{"shop", "shop-*"}, true},
	} {
		policy := access.Policy{Channels: c.entries}
		got, applied := policy.AudienceFunc(func(listed string) bool { return access.SameChannel(listed, c.channel) })
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
		if applied != c.applied {
			t.Errorf("%s: applied is %t", c.name, applied)
		}
	}
}

func TestSees(t *testing.T) {
	for _, c := range []struct {
		patterns  []string
		namespace string
		want      bool
	}{
		{nil, "shop", true}, {nil, "", true}, {[]string{}, "shop", false},
		{[]string{"bank", "shop-*"}, "shop-eu", true}, {[]string{"shop-*"}, "shop", false}, {[]string{"shop"}, "workshop", false},
		{[]string{"**"}, "", false}, {[]string{"["}, "[", false},
	} {
		if got := access.Sees(c.patterns, c.namespace); got != c.want {
			t.Errorf("Sees(%#v, %q) = %t", c.patterns, c.namespace, got)
		}
	}
}

func TestForeign(t *testing.T) {
	for _, c := range []struct {
		label, value string
		want         bool
	}{
		{"namespace", "Shop", false}, {"namespace", "bank", true}, {"namespace", "", false}, {"workload", "bank", false},
		{"culprit", "Service/shop/db", false}, {"culprit", "Service/bank/db", true}, {"culprit", "Namespace/bank", true},
		{"culprit", "Secret/bank", false}, {"culprit", "Queue/volcano/research", false}, {"culprit", "Finalizer/example.com/keep", false},
		{"writer", "system:serviceaccount:bank:syncer", true}, {"writer", "system:serviceaccount:shop:syncer", false}, {"writer", "system:serviceaccount:", false},
	} {
		if got := access.Foreign([]string{"shop"}, c.label, c.value); got != c.want || access.Foreign(nil, c.label, c.value) {
			t.Errorf("%s=%s is foreign: %t", c.label, c.value, got)
		}
	}
}

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		patterns, other []string
		want            bool
	}{
		{nil, nil, true}, {[]string{"shop"}, nil, false}, {[]string{}, []string{}, true}, {[]string{"shop*"}, []string{"shop-eu", "shop*"}, true},
		{[]string{"shop"}, []string{"shop", "bank"}, false}, {[]string{"shop?"}, []string{"shop*"}, false},
	} {
		if got := access.Covers(c.patterns, c.other); got != c.want {
			t.Errorf("Covers(%#v, %#v) = %t", c.patterns, c.other, got)
		}
	}
}
