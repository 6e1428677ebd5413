package diagnose_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/internal/question"
	"k8sdiag/kube"
	"k8sdiag/rules"
)

// screenText returns a report as the CLI prints it, and fails the test if that overflows one screen.
func screenText(t testing.TB, r diagnose.Report) string {
	t.Helper()
	var out strings.Builder
	if err := terminal.WriteReports(&out, r); err != nil {
		t.Fatal(err)
	}
	if lines := strings.Count(out.String(), "\n"); lines > 45 || out.Len() > 7000 {
		t.Errorf("the text has %d lines and %d bytes:\n%s", lines, out.Len(), &out)
	}
	return out.String()
}

// caseFile is a case.json. testdata/cases/README.md explains its keys.
type caseFile struct {
	Topic, Target  string
	Codes          []diagnose.Code
	Lead           []string
	MustMention    []string `json:"must_mention"`
	MustNotMention []string `json:"must_not_mention"`
	FirstFix       string   `json:"first_fix"`
	NotFirstFix    string   `json:"not_first_fix"`
}

func TestCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/cases/*/case.json")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			t.Parallel()
			var c caseFile
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal(data, &c); err != nil {
				t.Fatal(err)
			}
			reports := c.ask(t, filepath.Join(filepath.Dir(file), "cluster.yaml"))
			checkFacts(t, diagnose.Options{}, reports[0])
			var text string
			for _, r := range reports {
				text += screenText(t, r)
			}
			c.checkWords(t, reports[0], strings.ToLower(text))
			c.checkFirstFix(t, reports[0])
			if t.Failed() {
				t.Log(text)
			}
		})
	}
}

// ask returns at least one report.
func (c caseFile) ask(t *testing.T, path string) []diagnose.Report {
	t.Helper()
	dump, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer dump.Close()
	s := kube.NewSnapshot("", time.Time{})
	if err := kube.ReadDump(s, path, dump); err != nil {
		t.Fatal(err)
	}
	namespace, name, _ := strings.Cut(c.Target, "/")
	reports, err := question.Ask(t.Context(), s, question.Question{Topic: c.Topic, Target: name, Namespace: namespace, Rules: rules.Default()})
	if err != nil || len(reports) == 0 {
		t.Fatalf("no report: %v", err)
	}
	return reports
}

func (c caseFile) checkWords(t *testing.T, r diagnose.Report, lowerText string) {
	t.Helper()
	if len(c.Codes) > 0 && !slices.Contains(c.Codes, r.Cause().Code) {
		t.Errorf("the first finding is %s, want one of %v", r.Cause().Code, c.Codes)
	}
	for _, pattern := range c.Lead {
		if !matchesLoosely(pattern, r.Summary+" "+r.Cause().Message) {
			t.Errorf("the summary and first finding do not match %q", pattern)
		}
	}
	for _, fact := range c.MustMention {
		if !strings.Contains(lowerText, strings.ToLower(fact)) {
			t.Errorf("the text does not state %q", fact)
		}
	}
	for _, wrong := range append(c.MustNotMention, "disagrees") {
		if strings.Contains(lowerText, strings.ToLower(wrong)) {
			t.Errorf("the text says %q", wrong)
		}
	}
}

func (c caseFile) checkFirstFix(t *testing.T, r diagnose.Report) {
	t.Helper()
	var fix string
	if len(r.Fixes) > 0 {
		fix = r.Fixes[0].Description + " " + strings.Join(r.Fixes[0].Commands, " ")
	} else if c.Topic != question.Evicted {
		t.Error("there is no fix")
	}
	if !matchesLoosely(c.FirstFix, fix) || c.NotFirstFix != "" && matchesLoosely(c.NotFirstFix, fix) {
		t.Errorf("the first fix is %q, want %q and not %q", fix, c.FirstFix, c.NotFirstFix)
	}
}

func matchesLoosely(pattern, text string) bool {
	return regexp.MustCompile("(?is)" + pattern).MatchString(text)
}
