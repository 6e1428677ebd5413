package silences_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/silences"
)

func nodeEntry(paths ...string) silences.Entry {
	return silences.Entry{Kind: "Node", Writer: "agent", Paths: paths}
}

func TestANewEntryIsTidiedAndSigned(t *testing.T) {
	draft := nodeEntry("status.images", "metadata.labels[a]", "status.images")
	draft.Reason, draft.RemovedBy, draft.Removed = " sync ", "U2", noon
	got, err := silences.NewEntry(draft, "U1", noon)
	want := nodeEntry("metadata.labels[a]", "status.images")
	want.ID, want.Author, want.Reason, want.Created = got.ID, "U1", "sync", noon
	if diff := cmp.Diff(want, got); err != nil || got.ID == "" || diff != "" {
		t.Errorf("ID %q, %v\n%s", got.ID, err, diff)
	}
	if _, err := silences.NewEntry(draft, "", noon); err == nil {
		t.Error("an entry without an author was accepted")
	}
}

func TestBadEntriesAreExplained(t *testing.T) {
	for want, e := range map[string]silences.Entry{
		"needs a kind":                   {},
		"the reason is longer":           {Kind: "Node", Reason: strings.Repeat("x", 3001)},
		"write metadata.labels[team]":    nodeEntry("metadata.labels.team"),
		"is not a field path":            nodeEntry("status.*"),
		"a path is longer":               nodeEntry(strings.Repeat("x", 1001)),
		"status cannot be whitelisted":   nodeEntry("status"),
		"unschedulable cannot be whitel": nodeEntry("spec.unschedulable"),
	} {
		if _, err := silences.NewEntry(e, "U1", noon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if nodeEntry(slices.Repeat([]string{"status.images"}, 101)...).Validate() == nil {
		t.Error("101 paths were accepted")
	}
}

func TestAPathCoversWhatLiesBelowIt(t *testing.T) {
	for _, tc := range []struct {
		path, changed string
		want          bool
	}{
		{"metadata.labels", "metadata.labels[a]", true},
		{"status.node", "status.nodeInfo", false},
		{"metadata.labels[example.com/*]", "metadata.labels[example.com/a]", true},
		{"metadata.labels[example.com/*]", "metadata.labels[example.org/a]", false},
		{"status.conditions[*].lastHeartbeatTime", "status.conditions[Ready].lastHeartbeatTime", true},
		{"status.conditions[*].lastHeartbeatTime", "status.conditions[Ready].reason", false},
		{"status.conditions[*].status", "status.conditions[Ready].status", false},
	} {
		if got := nodeEntry(tc.path).Matches(silences.Write{Kind: "Node", Writers: []string{"agent"}, Paths: []string{tc.changed}}); got != tc.want {
			t.Errorf("%s covers %s: %v, want %v", tc.path, tc.changed, got, tc.want)
		}
	}
}

func TestEntriesAreEqualIfTheyNameTheSameWrites(t *testing.T) {
	e := nodeEntry("a", "b")
	if !e.Equal(silences.Entry{ID: "x", Author: "U2", Kind: "node", Writer: "agent", Paths: []string{"b", "a"}}) {
		t.Error("the author, the kind's case or the order of paths makes a difference")
	}
	for _, other := range []silences.Entry{
		nodeEntry("a"),
		{Kind: "Node", Writer: "*", Paths: e.Paths},
		{Kind: "Node", Writer: "agent", Paths: e.Paths, Name: "n1"},
		{Kind: "Node", Writer: "agent", Paths: e.Paths, Cluster: "east"},
	} {
		if e.Equal(other) {
			t.Errorf("%s equals %s", e, other)
		}
	}
}

func TestAnEntryInWords(t *testing.T) {
	for want, e := range map[string]silences.Entry{
		"agent changing a, b on any Node":                nodeEntry("a", "b"),
		"an unknown writer changing nothing on any Node": {Kind: "Node"},
		"any writer changing a on Node n1 in east":       {Kind: "Node", Writer: "*", Paths: []string{"a"}, Name: "n1", Cluster: "east"},
	} {
		if got := e.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
