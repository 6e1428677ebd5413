package rules

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func mustLoad(t *testing.T, text string) *Set {
	t.Helper()
	set, err := Load(File{Name: "r.yaml", Data: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestOverrideChangesOnlyTheKeysGiven(t *testing.T) {
	set := mustLoad(t, "rules:\n- id: Node-Not-Ready\n  for: 0s\n")
	want := *Default().Rule("node-not-ready")
	if want.For == 0 {
		t.Fatal("the override changed the default rule itself")
	}
	want.For, want.Origin = 0, "r.yaml:2"
	if diff := cmp.Diff(want, *set.Rule("node-not-ready"), cmpopts.IgnoreUnexported(Rule{})); diff != "" {
		t.Error(diff)
	}
	if len(set.Rules()) != len(Default().Rules()) {
		t.Error("the override added a rule")
	}
}

func TestNewRulesComeFirstInTheOrderOfTheirFiles(t *testing.T) {
	set, err := Load(
		File{Name: "config.yaml", Shared: true, Data: []byte("listen: x\nrules: [{id: a, signal: eviction, verdict: Alert}]")},
		File{Name: "more.yaml", Data: []byte("- {id: 支付, signal: node-pressure, verdict: digest}")},
	)
	if err != nil {
		t.Fatal(err)
	}
	want := []*Rule{
		{ID: "a", Signal: Eviction, Verdict: Alert, Severity: Warning, KeepFor: 5 * time.Minute, GroupBy: []string{"namespace", "workload"}, Origin: "config.yaml:2"},
		{ID: "支付", Signal: NodePressure, Verdict: Digest, Severity: Warning, GroupBy: []string{"node"}, Origin: "more.yaml:1"},
	}
	if diff := cmp.Diff(want, set.Rules()[:2], cmpopts.IgnoreUnexported(Rule{})); diff != "" {
		t.Error(diff)
	}
}

func TestAnOverrideOfPodUnreadyHoldsForAFailedRelease(t *testing.T) {
	failed := Signal{Kind: PodUnready, Common: Common{Age: 3 * time.Minute}, Pod: PodFacts{ReleaseFailed: true}}
	for override, want := range map[string]time.Duration{"severity: critical": 2 * time.Minute, "for: 30m": 30 * time.Minute, "for: 30m, shorterFor: 5m": 5 * time.Minute} {
		rule := mustLoad(t, "- {id: pod-unready, "+override+"}").Classify(failed).Rule
		if rule.ID != "pod-unready" || rule.Wait(failed) != want {
			t.Errorf("with %s, rule %s waits %s; want pod-unready and %s", override, rule.ID, rule.Wait(failed), want)
		}
	}
	if rule := mustLoad(t, "- {id: pod-unready, disabled: true}").Classify(failed).Rule; rule != nil {
		t.Errorf("rule %s stands in for the disabled one", rule.ID)
	}
}

func TestAUsersRuleKeepsAnIDThatADefaultHasToo(t *testing.T) {
	set := mustLoad(t, "- {id: eviction-loop, signal: eviction, verdict: alert, count: 3, window: 10m}")
	for kind, want := range map[string]string{Eviction: "eviction-loop", EvictionLoop: "default.eviction-loop"} {
		if rule := set.Classify(Signal{Kind: kind}).Rule; rule == nil || rule.ID != want {
			t.Errorf("signal %s has rule %v, want %s", kind, rule, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const pending = "- id: pod-pending\n  "
	for text, want := range map[string]string{
		pending + `when: namespce == "a"`:                           `r.yaml:2:9: rules[pod-pending].when: unknown field namespce; did you mean namespace?`,
		pending + `when: "name == \"生产\" && restrats > 1"`:          `r.yaml:2:28: rules[pod-pending].when: unknown field restrats; did you mean restarts?`,
		pending + "when: >\n    scheduled &&\n      helpOnway":      `r.yaml:4:7: rules[pod-pending].when: unknown field helpOnway; did you mean helpOnWay?`,
		pending + `when: flaps > 1`:                                 `signal pod-pending has no field flaps; it belongs to drain-blocked, node-not-ready`,
		pending + `when: namespace == shop`:                         `unknown field shop (text needs quotes)`,
		pending + `when: age > duration("1x")`:                      `r.yaml:2:15: rules[pod-pending].when: duration("1x"): "1x" is not a duration`,
		pending + `when: age > duraton("1m")`:                       `did you mean the function duration?`,
		pending + `when: age > 300`:                                 `write a duration as duration("5m")`,
		pending + `when: age > 5m`:                                  `write a duration as duration("5m")`,
		pending + `when: namespace = "a"`:                           `compare with ==`,
		pending + `when: namespace == “a`:                           `use straight quotes`,
		pending + `when: namespace`:                                 `must be true or false`,
		pending + `when: name matches "("`:                          `missing closing )`,
		pending + `when: now().Hour() > 9`:                          `now() is not available`,
		pending + `when: restarts in 1..5`:                          `ranges are not allowed`,
		pending + `when: 'all([1], all([1], all([1], true)))'`:      `nested 2 deep at most`,
		pending + `when: any(keys(labels), # == "a")`:               `put the whole value in single quotes`,
		pending + `when: ! scheduled`:                               `YAML reads a leading ! as a tag`,
		pending + `when: confidence in ["confirmed", "inferrd"]`:    `confidence is never "inferrd"; did you mean "inferred"?`,
		pending + `message: "in {{ namespace }}: {{ .worklod }}"`:   `r.yaml:2:37: rules[pod-pending].message: unknown field worklod; did you mean workload?`,
		pending + `message: "a {{ name"`:                            `{{ is not closed`,
		pending + `message: {{ name }} waits`:                       `r.yaml:2: `,
		pending + `for: 3x`:                                         `r.yaml:2:8: rules[pod-pending].for: "3x" is not a duration`,
		pending + `for: 180`:                                        `needs a unit`,
		pending + `keep_for: 1m`:                                    `r.yaml:2:3: rules[pod-pending]: unknown key "keep_for"; did you mean keepFor?`,
		pending + `verdict: alret`:                                  `did you mean alert?`,
		pending + `severity: page`:                                  `one of critical, warning, info`,
		pending + `groupBy: [writer]`:                               `signal pod-pending has no writer`,
		pending + `groupBy: [pod, team]`:                            `groupBy[1]: unknown value "team"`,
		pending + `count: 3`:                                        `use for, not count`,
		pending + `signal: eviction`:                                `a new id`,
		pending + `runbook: wiki/pending`:                           `not an http or https address`,
		pending + "for: 1m\n- id: pod-pending":                      `given twice; it first stands at r.yaml:1`,
		"- {id: eviction, for: 1m}":                                 `use count and window`,
		"- {id: eviction, count: 2}":                                `a count needs a window`,
		"- {id: eviction, window: 2m}":                              `a window needs a count`,
		"- {id: eviction, count: -1}":                               `count must be from 1`,
		"- {id: pod-unready, longerFor: 1h}":                        `go together`,
		"- {id: pod-pendng, for: 1m}":                               `no default rule is called pod-pendng; did you mean pod-pending?`,
		"- {id: mine, when: nosuch > 1}":                            `unknown field nosuch`,
		"- {id: mine}":                                              `a new rule needs a signal`,
		"- {id: mine, signal: evictoin, verdict: alert}":            `did you mean eviction?`,
		"- {id: my rule, signal: eviction, verdict: alert}":         `an id has`,
		"- {signal: eviction, verdict: alert}":                      `rules[0]: a rule needs an id`,
		"rule: []":                                                  `did you mean rules?`,
		pending + "when: " + strings.Repeat("true && ", 4000) + "1": `longer than 16 KiB`,
	} {
		if _, err := Load(File{Name: "r.yaml", Data: []byte(text)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func TestEveryProblemIsReportedOnce(t *testing.T) {
	_, err := Load(
		File{Name: "a.yaml", Data: []byte("- id: pod-pending\n  for: x\n  when: nme == wrkload\n  verdict: [a]")},
		File{Name: "b.yaml", Data: []byte("- id: eviction\n  cuont: 1")},
	)
	var places []string
	for line := range strings.Lines(err.Error()) {
		places = append(places, strings.Fields(line)[0])
	}
	if diff := cmp.Diff([]string{"a.yaml:2:8:", "a.yaml:3:9:", "a.yaml:3:16:", "a.yaml:4:12:", "b.yaml:2:3:"}, places); diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(defaultYAML)
	f.Add([]byte("- &a {id: a, signal: eviction, verdict: alert, when: 'int(labels.x) > 1', message: '{{ age }}'}\n- {<<: *a, id: b}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := Load(File{Name: "r.yaml", Data: data})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "r.yaml:") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		for _, kind := range Kinds() {
			if d := set.Classify(Signal{Kind: kind}); d.Rule != nil && len(d.Errors) > 0 && d.Rule.Verdict == Benign {
				t.Fatalf("benign after %v", d.Errors)
			}
		}
	})
}
