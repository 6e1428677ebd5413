package diagnose_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8sdiag/diagnose"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/internal/question"
	"k8sdiag/kube"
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

// Each case rebuilds a public bug report, which its case.json names. The causes are model-labelled.
func TestCasesFromPublicReports(t *testing.T) {
	files, _ := filepath.Glob("testdata/cases/*/case.json")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			var c struct {
				Topic, Target string
				Codes         []diagnose.Code
				MustMention   []string `json:"must_mention"`
			}
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal(data, &c); err != nil {
				t.Fatal(err)
			}
			dump, err := os.Open(filepath.Join(filepath.Dir(file), "cluster.yaml"))
			if err != nil {
				t.Fatal(err)
			}
			defer dump.Close()
			s := kube.NewSnapshot("", time.Time{})
			if err := kube.ReadDump(s, dump.Name(), dump); err != nil {
				t.Fatal(err)
			}
			reports, err := question.Ask(t.Context(), s, question.Question{Topic: c.Topic, Target: c.Target})
			if err != nil {
				t.Fatal(err)
			}
			r := reports[0]
			checkFacts(t, diagnose.Options{}, r)
			text := screenText(t, r)
			if !slices.Contains(c.Codes, r.Cause().Code) {
				t.Errorf("the first finding is %s, want one of %v", r.Cause().Code, c.Codes)
			}
			for _, fact := range c.MustMention {
				if !strings.Contains(text, fact) {
					t.Errorf("the text does not state %q", fact)
				}
			}
			if len(r.Fixes) == 0 && c.Topic != question.Evicted || strings.Contains(text, "disagrees") {
				t.Error("want a fix, and agreement with the scheduler")
			}
		})
	}
}
