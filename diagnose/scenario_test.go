package diagnose_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

var updateScenarios = flag.Bool("update", false, "rewrite the answers in testdata/scenarios")

// TestScenarios builds the clusters of testdata/scenarios, whose README gives the format,
// and asks their questions through the exported API alone.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/scenarios/*.txtar")
	if len(files) == 0 {
		t.Fatal("no scenarios")
	}
	common, err := txtar.ParseFile("testdata/scenarios/common.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			defined := definitionsIn(common, archive)
			for i, section := range archive.Files {
				if !isDefinition(section) {
					t.Run(section.Name, func(t *testing.T) { archive.Files[i].Data = runScenario(t, defined, string(section.Data)) })
				}
			}
			if *updateScenarios {
				if err := os.WriteFile(file, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

// runScenario returns the scenario with today's answers under its questions.
func runScenario(t *testing.T, defined definitions, scenario string) []byte {
	cluster := buildCluster(t, defined, statementsOf(scenario))
	var answered strings.Builder
	for line := range strings.Lines(scenario) {
		if strings.HasPrefix(line, "|") {
			continue
		}
		answered.WriteString(line)
		question, isQuestion := strings.CutPrefix(strings.TrimSpace(line), "? ")
		if !isQuestion {
			continue
		}
		question, want, _ := strings.Cut(question, " => ")
		a := cluster.ask(question)
		// What follows => is never rewritten, so -update cannot bless a wrong cause.
		if got := a.verdict(); got != want {
			t.Errorf("%s: got %s, want %s", question, got, want)
		}
		for text := range strings.Lines(a.text.String()) {
			answered.WriteString("| " + text)
		}
	}
	if cluster.asked == 0 {
		t.Error("the scenario asks nothing")
	}
	if got := answered.String(); got != scenario && !*updateScenarios {
		t.Errorf("the answers changed (-want +got); if that is meant, run with -update:\n%s", cmp.Diff(strings.Split(scenario, "\n"), strings.Split(got, "\n")))
	}
	return []byte(answered.String())
}
