package silences_test

import (
	"strings"
	"testing"
	"time"

	"k8sdiag/silences"
)

var labels = silences.Labels{"cluster": "上海", "namespace": "shop", "workload": "web-eu", "label.team": "Pay"}

var matcherCases = map[string]bool{
	"namespace=shop": true, "Namespace=SHOP": true, "namespace=sho": false, "cluster=上海": true,
	"namespace=shop,workload!=web-eu": false, `{namespace="shop", workload=~"web-.*"}`: true, "workload=~web": false,
	"namespace=shop workload!~db.*": true, "namespace=shop node!=n1": true, "node=n1": false, "label.team=Pay": true, "label.team=pay": false,
}

func TestMatchers(t *testing.T) {
	for text, want := range matcherCases {
		m, err := silences.ParseMatchers([]string{text})
		if err != nil || m.Validate() != nil || m.Match(labels) != want {
			t.Errorf("%s: matches %v (%v), want %v", text, m.Match(labels), err, want)
		}
	}
}

func TestASilenceOfEverythingIsRefused(t *testing.T) {
	for _, text := range []string{"", "namespace!=shop", `namespace=~".*"`, `rule=~".+"`, `node=""`, `rule!~"x" node!=y`} {
		m, err := silences.ParseMatchers(strings.Fields(text))
		if err == nil {
			_, err = silences.New(m, "U1", "", time.Now(), time.Hour)
		}
		if err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestASilenceHoldsFromItsStartUntilItsEnd(t *testing.T) {
	m, _ := silences.ParseMatchers([]string{"namespace=shop"})
	start := time.Now()
	s, err := silences.New(m, "U1", "", start, time.Hour)
	if err != nil || !s.Mutes(labels, start) || !s.Mutes(labels, start.Add(time.Hour-1)) || s.Mutes(labels, start.Add(time.Hour)) {
		t.Errorf("%+v, %v", s, err)
	}
}

func FuzzMatchersReadBackAsPrinted(f *testing.F) {
	for text := range matcherCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := silences.ParseMatchers([]string{text})
		if err != nil {
			return
		}
		if again, err := silences.ParseMatchers([]string{m.String()}); err != nil || !again.Equal(m) {
			t.Errorf("%#v prints as %s, which reads as %#v (%v)", m, m, again, err)
		}
	})
}

func nodeWrite(node, writer string, paths ...string) silences.Write {
	return silences.Write{Cluster: "prod", Kind: "Node", Name: node, Writers: []string{writer}, Paths: paths}
}

const stamp = "metadata.annotations[example.com/sync]"

func TestAProposalCoversItsWritesAndNoMore(t *testing.T) {
	entry, ok := silences.Propose([]silences.Write{nodeWrite("n1", "agent", stamp)})
	if !ok || !entry.Matches(nodeWrite("n1", "agent", stamp)) {
		t.Fatalf("%+v", entry)
	}
	for _, other := range []silences.Write{
		nodeWrite("n2", "agent", stamp), nodeWrite("n1", "rival", stamp), nodeWrite("n1", "agent", stamp, "metadata.labels[tier]"),
		nodeWrite("n1", "agent", "metadata.annotations[example.com/sync2]"),
	} {
		if entry.Matches(other) {
			t.Errorf("%s covers %+v", entry, other)
		}
	}
}

func TestNoEntryCoversAnOutage(t *testing.T) {
	broad := silences.Entry{Kind: "Node", Writer: silences.AnyWriter, Paths: []string{"spec", "status", "metadata"}}
	for _, path := range []string{"status.conditions[Ready].status", "status.conditions[DiskPressure].status", "spec.taints[node.kubernetes.io/unreachable:NoExecute]", "spec.unschedulable"} {
		write := nodeWrite("n1", "node-controller", path)
		if _, proposed := silences.Propose([]silences.Write{write}); proposed || broad.Matches(write) {
			t.Errorf("%s can be whitelisted", path)
		}
	}
}
