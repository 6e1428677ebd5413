package rules

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func TestARuleWaitsLongerOnlyWhileItsConditionHolds(t *testing.T) {
	rule := mustLoad(t, `- {id: mine, signal: pod-pending, verdict: alert, for: 1m, longerFor: 5m, longerWhen: 'int(labels.tier) > 1'}`).Rule("mine")
	// A tier that is no number makes the condition fail.
	for tier, want := range map[string]time.Duration{"1": time.Minute, "2": 5 * time.Minute, "gold": time.Minute} {
		aged := func(age time.Duration) Signal {
			return Signal{Kind: PodPending, Common: Common{Age: age, Labels: map[string]string{"tier": tier}}}
		}
		if got := rule.Wait(aged(0)); got != want || rule.Due(aged(want-1)) || !rule.Due(aged(want)) {
			t.Errorf("tier %s waits %s, want it due at %s exactly", tier, got, want)
		}
	}
}

func TestAClockThatIsAheadDelaysNoImmediateRule(t *testing.T) {
	if !new(Rule).Due(Signal{Common: Common{Age: -time.Minute}}) {
		t.Error("not due")
	}
}

func TestLabelsAreTheValuesOfTheGroupByKeys(t *testing.T) {
	s := Signal{
		Common: Common{Cluster: "east", Namespace: "shop", Workload: "web", NodeName: "n1", ObjectKind: "Pod", Name: "web-1", Cause: "taint"},
		Node:   NodeFacts{Zone: "a"}, Update: UpdateFacts{Writer: "agent"},
	}
	for key, value := range map[string]string{
		"namespace": "shop", "workload": "web", "node": "n1", "zone": "a", "kind": "Pod", "name": "web-1", "writer": "agent", "cause": "taint",
	} {
		if diff := cmp.Diff(map[string]string{key: value}, (&Rule{GroupBy: []string{key}}).Labels(s)); diff != "" {
			t.Error(diff)
		}
	}
}

func render(t *testing.T, message string, s Signal) (string, error) {
	t.Helper()
	return mustLoad(t, fmt.Sprintf("- {id: mine, signal: %s, verdict: alert, message: %q}", s.Kind, message)).Rule("mine").Render(s)
}

func TestMessagesShowValuesAsPeopleWriteThem(t *testing.T) {
	s := Signal{
		Kind:   NodePressure,
		Common: Common{Name: "n1", Age: 2 * time.Hour, Labels: map[string]string{"b": "2", "a": "1"}},
		Node:   NodeFacts{Pods: 3, Pressures: []string{"DiskPressure", "PIDPressure"}},
	}
	for message, want := range map[string]string{
		"":                                  "",
		"{{ name }} has {{.pods}} pods.":    "n1 has 3 pods.",
		"for {{ age }}":                     "for 2h",
		"{{ pressures }}":                   "DiskPressure, PIDPressure",
		"{{ labels }}":                      "a=1, b=2",
		"{{ [name, age] }}":                 "n1, 2h",
		`<{{ cordoned ? "closed" : nil }}>`: "<>",
	} {
		if got, err := render(t, message, s); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", message, got, err, want)
		}
	}
}

func TestALongValueIsClipped(t *testing.T) {
	got, err := render(t, "{{ name }}", Signal{Kind: PodPending, Common: Common{Name: strings.Repeat("上", 3*maxMessageLength)}})
	if n := utf8.RuneCountInString(got); err != nil || n == 0 || n > maxMessageLength || !utf8.ValidString(got) {
		t.Errorf("%d characters, %v", n, err)
	}
}

func TestAMessageThatFailsNamesItsRule(t *testing.T) {
	_, err := render(t, "{{ int(name) }}", Signal{Kind: PodPending, Common: Common{Name: "web"}})
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.Rule != "mine" || !errors.Is(err, failure.Err) || !strings.HasPrefix(err.Error(), "rule mine: message: ") {
		t.Errorf("got %v", err)
	}
}
