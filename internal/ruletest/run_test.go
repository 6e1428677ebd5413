package ruletest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"k8sdiag/rules"
)

const defaultTests = "../../rules/testdata/default_test.yaml"

func all(string) bool { return true }

func loadText(t *testing.T, text string) (*Suite, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "t.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, "")
}

func failures(t *testing.T, suite *Suite, err error) (list []Failure) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range suite.Run(all) {
		list = append(list, result.Failures...)
	}
	return list
}

func TestDefaultRules(t *testing.T) {
	suite, err := Load(defaultTests, "")
	for _, f := range failures(t, suite, err) {
		t.Errorf("%s:%d: %s\nwant %v\n got %v", defaultTests, f.Line, f.Message, f.Want, f.Got)
	}
}

func TestEveryDefaultRuleIsNeededByATest(t *testing.T) {
	text, err := os.ReadFile(defaultTests)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rules.Default().Rules() {
		suite, err := loadText(t, string(text)+"\nrules: [{id: "+r.ID+", disabled: true}]")
		if len(failures(t, suite, err)) == 0 {
			t.Errorf("the tests pass without %s", r.ID)
		}
	}
}

func TestKeepForBridgesAGap(t *testing.T) {
	suite, err := loadText(t, `
rules: [{id: node-pressure, keepFor: 1m, message: "{{ node }}: {{ pressures }} for {{ age }}"}]
tests:
  - name: gap
    signals:
      - {signal: node-pressure, until: 1m, facts: {node: n1, pressures: DiskPressure}}
      - {signal: node-pressure, at: 90s, until: 2m, facts: {name: n1, pressures: [DiskPressure, PIDPressure]}}
    expect:
      - {at: 80s, alerts: [{rule: node-pressure, message: "n1: DiskPressure for 59s"}]}
      - {at: 100s, alerts: [{rule: node-pressure, message: "n1: DiskPressure, PIDPressure for 10s"}]}
      - {at: 179s, alerts: [{rule: node-pressure}]}
      - {at: 3m, alerts: []}
`)
	if got := failures(t, suite, err); got != nil {
		t.Errorf("%+v", got)
	}
}

func TestEachWrongExpectationFails(t *testing.T) {
	const head = "tests:\n- name: x\n  signals: [{signal: node-pressure, facts: {node: a}}, {signal: node-pressure, facts: {node: b}}]\n  expect:\n  - "
	const other = ", {rule: node-pressure, labels: {node: a}}]"
	for expect, passes := range map[string]bool{
		"alerts: [{rule: node-pressure}" + other:                     true,
		"alerts: [{rule: node-pressure, labels: {node: a}}" + other:  false,
		"alerts: [{rule: node-flapping}" + other:                     false,
		"alerts: [{rule: node-pressure, severity: critical}" + other: false,
		"alerts: [{rule: node-pressure, objects: 2}" + other:         false,
		"alerts: [{rule: node-pressure, message: hello}" + other:     false,
		"alerts: [{rule: node-pressure}]":                            false,
		"alerts: []":                                                 false,
		"digest: [{rule: node-pressure}]":                            false,
		"benign: [node-leaving]":                                     false,
	} {
		suite, err := loadText(t, head+expect)
		if got := failures(t, suite, err); (got == nil) != passes || got != nil && got[0].Line != 5 {
			t.Errorf("%s: %+v", expect, got)
		}
	}
}

func TestARunTimeErrorFailsUnlessExpected(t *testing.T) {
	const text = `
rules: [{id: tier, signal: node-pressure, when: 'int(labels.tier) > 1', verdict: benign}]
tests:
  - name: no such label
    signals: [{signal: node-pressure}]
    expect: [{at: 1s, alerts: [{rule: node-pressure}], benign: []}]
`
	suite, err := loadText(t, text)
	want := []Failure{{Line: 4, Message: "rules that failed at run time", Got: []string{"at 0s: rule tier: invalid operation: int()"}}}
	if diff := cmp.Diff(want, failures(t, suite, err), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	suite, err = loadText(t, text+"    failing: [tier]")
	if got := failures(t, suite, err); got != nil {
		t.Errorf("%+v", got)
	}
}

func TestRefusals(t *testing.T) {
	test := func(signal, expect string) string {
		return "tests:\n- name: x\n  signals: [{" + signal + "}]\n  expect: [{" + expect + "}]"
	}
	for text, want := range map[string]string{
		"":                                    "has no tests",
		"tests: [{name: x}]":                  "needs a name, signals and expect",
		"ruleFiles: [none.yml]":               "none.yml: no such file",
		test("signal: evicton", "alerts: []"): "did you mean eviction?",
		test("at: 1s", "alerts: []"):          "signal is missing",
		test("signal: eviction, facts: {nmespace: a}", "alerts: []"):                                   "did you mean namespace?",
		test("signal: eviction, facts: {flaps: 1}", "alerts: []"):                                      "t.yaml:3:47: tests[0].signals[0].facts.flaps: signal eviction has no field flaps",
		test("signal: node-update, facts: {class: noop}", "alerts: []"):                                "did you mean no-op?",
		test("signal: eviction, until: 1m", "alerts: []"):                                              "give every",
		test("signal: pod-pending, every: 1m", "alerts: []"):                                           "is a condition",
		test("signal: pod-pending, at: 2m, until: 1m", "alerts: []"):                                   "later than at",
		test("signal: eviction", "at: 1m, alerts: "):                                                   "nothing is expected",
		test("signal: eviction", "at: 1500ms, alerts: []"):                                             "whole seconds",
		"tests: [&t {name: a, signals: {signal: eviction}, expect: {at: 9w, alerts: []}}, *t, *t, *t]": "at most in one file",
		test("signal: eviction", "at: 52w, alerts: []"):                                                "too long",
		test("signal: eviction", "alerts: [{rule: evictions}]"):                                        "the nearest is eviction",
		test("signal: eviction", "alerts: []") + "\nrules: [{id: nosuch}]":                             "a new rule needs",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func TestTheManualsExamplePasses(t *testing.T) {
	page, err := os.ReadFile("../../docs/rules.md")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, block := range regexp.MustCompile("(?s)```yaml\n# (\\S+\\.yaml)\n(.*?)```").FindAllSubmatch(page, -1) {
		if err := os.WriteFile(filepath.Join(dir, string(block[1])), block[2], 0o600); err != nil {
			t.Fatal(err)
		}
	}
	suite, err := Load(filepath.Join(dir, "team_test.yaml"), "")
	if got := failures(t, suite, err); got != nil {
		t.Errorf("%+v", got)
	}
}
