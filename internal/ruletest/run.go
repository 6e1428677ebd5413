package ruletest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8sdiag/rules"
)

// Result is the outcome of one test. It passed if it has no failures.
type Result struct {
	File     string    `json:"file"`
	Name     string    `json:"name"`
	Failures []Failure `json:"failures"`
}

// Failure is one expectation that was not met.
type Failure struct {
	Line    int      `json:"line"`
	Message string   `json:"message"`
	Want    []string `json:"want"`
	Got     []string `json:"got"`
}

// Run runs the tests whose names are chosen.
func (s *Suite) Run(chosen func(name string) bool) []Result {
	var results []Result
	for i := range s.Tests {
		if t := &s.Tests[i]; chosen(t.Name) {
			results = append(results, Result{File: s.file.Name, Name: t.Name, Failures: s.run(t)})
		}
	}
	return results
}

func (s *Suite) run(t *test) []Failure {
	var failures []Failure
	tl := newTimeline(s.rules)
	due := map[time.Duration][]*expectation{}
	for i := range t.Expect {
		due[t.Expect[i].At] = append(due[t.Expect[i].At], &t.Expect[i])
	}
	for now, end := time.Duration(0), t.end(); now <= end; now += time.Second {
		tl.step(now, t.Signals)
		for _, e := range due[now] {
			failures = append(failures, s.compare(e, tl)...)
		}
	}
	if !sameIDs(t.Failing, slices.Collect(maps.Keys(tl.errors))) {
		failures = append(failures, Failure{s.file.Line(t), "rules that failed at run time", t.Failing, slices.Sorted(maps.Values(tl.errors))})
	}
	return failures
}

func (s *Suite) compare(e *expectation, tl *timeline) (failures []Failure) {
	fail := func(what string, want, got []string) {
		failures = append(failures, Failure{s.file.Line(e), fmt.Sprintf("%s at %s", what, e.At), want, got})
	}
	if got := tl.incidents(rules.Alert); e.Alerts != nil && !pairUp(e.Alerts, got) {
		fail("alerts", describe(e.Alerts), describe(got))
	}
	if got := tl.incidents(rules.Digest); e.Digest != nil && !pairUp(e.Digest, got) {
		fail("digest", describe(e.Digest), describe(got))
	}
	if got := slices.Sorted(maps.Keys(tl.benign)); e.Benign != nil && !sameIDs(e.Benign, got) {
		fail("benign", e.Benign, got)
	}
	return failures
}

func sameIDs(a, b []string) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Sorted(slices.Values(b)))
}

// pairUp tells whether each wanted incident can have one of its own. A vague one
// may have to give its first choice up to a more exact one, hence the augmenting paths.
func pairUp(want []wanted, got []*incident) bool {
	if len(want) != len(got) {
		return false
	}
	holder := make([]*wanted, len(got))
	var assign func(w *wanted, tried []bool) bool
	assign = func(w *wanted, tried []bool) bool {
		for i, in := range got {
			if tried[i] || !w.fits(in) {
				continue
			}
			if tried[i] = true; holder[i] == nil || assign(holder[i], tried) {
				holder[i] = w
				return true
			}
		}
		return false
	}
	for i := range want {
		if !assign(&want[i], make([]bool, len(got))) {
			return false
		}
	}
	return true
}

func (w wanted) fits(in *incident) bool {
	return w.Rule == in.rule.ID && (w.Severity == "" || strings.EqualFold(w.Severity, in.severity)) &&
		(w.Labels == nil || maps.Equal(w.Labels, in.labels)) &&
		(w.Objects == 0 || w.Objects == len(in.objects)) && (w.Message == "" || w.Message == in.message)
}

// String gives YAML that can be pasted into a test.
func (w wanted) String() string {
	parts := []string{"rule: " + w.Rule}
	if w.Severity != "" {
		parts = append(parts, "severity: "+w.Severity)
	}
	if w.Labels != nil {
		var labels []string
		for _, key := range slices.Sorted(maps.Keys(w.Labels)) {
			labels = append(labels, fmt.Sprintf("%s: %q", key, w.Labels[key]))
		}
		parts = append(parts, "labels: {"+strings.Join(labels, ", ")+"}")
	}
	if w.Objects != 0 {
		parts = append(parts, fmt.Sprint("objects: ", w.Objects))
	}
	if w.Message != "" {
		parts = append(parts, fmt.Sprintf("message: %q", w.Message))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func (in *incident) String() string {
	return wanted{in.rule.ID, in.severity, in.labels, len(in.objects), in.message}.String()
}

func describe[T fmt.Stringer](list []T) []string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = item.String()
	}
	return texts
}
