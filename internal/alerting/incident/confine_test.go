package incident

import (
	"fmt"
	"strings"
	"testing"

	"k8sdiag/diagnose"
	"k8sdiag/kube"
	"k8sdiag/rules"
	"k8sdiag/silences"
)

func TestAViewHidesAWriterAndAnEntryOfAnotherNamespace(t *testing.T) {
	const writer = "system:serviceaccount:bank:syncer"
	in := &Incident{Parts: []*Part{{
		Rule: "noise", Signal: rules.ObjectUpdate, Count: 9, About: []kube.Ref{{Kind: "ConfigMap", Namespace: "shop", Name: "state"}},
		Group: map[string]string{"writer": writer}, Labels: silences.Labels{"writer": writer, "namespace": "shop"},
		Writes:      []silences.Write{{Kind: "ConfigMap", Name: "shop/state", Writers: []string{writer}, Paths: []string{"data"}}},
		Whitelisted: &silences.Entry{ID: "e", Kind: "ConfigMap", Writer: "*", Author: "UBOB", Reason: "for bank"},
		Explanation: Explanation{Code: diagnose.CodeUnknown, Cause: writer + " wrote.", Audience: []string{"shop", "bank"}},
	}}}
	text := func(in *Incident) string {
		a := in.Alert()
		return fmt.Sprintf("%+v %#v %#v", a, a.Proposal, a.WhitelistedBy)
	}
	before := text(in)
	view := in.For([]string{"sh*"})
	if got := text(view); strings.Contains(got, "bank") || !strings.Contains(got, "UBOB") || view.Alert().Scope.String() != "rule=noise namespace=shop" {
		t.Errorf("shop sees %s", got)
	}
	if got := text(in.For([]string{"sh*", "bank"})); !strings.Contains(got, writer+" wrote.") {
		t.Errorf("shop and bank see %s", got)
	}
	if in.For([]string{"bank"}) != nil || text(in) != before {
		t.Errorf("bank sees it, or a view changed it to %s", text(in))
	}
}
