package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"
)

// A golden is a txtar archive: each entry is named by a command line, and holds what that prints.
// To pin another question, add its heading to the case's text golden and run with -update.
const goldens = "testdata/reports"

// A dump of more bytes than this is converted to JSON once, or reading YAML would be most of the test's time.
const largeDump = 50_000

func TestGoldenReportsOfCases(t *testing.T) {
	cases, _ := filepath.Glob("../../diagnose/testdata/cases/*/case.json")
	pinned, _ := filepath.Glob(goldens + "/text/*.txtar")
	if len(cases) == 0 || len(pinned) > len(cases) {
		t.Fatalf("%d cases for %d goldens", len(cases), len(pinned))
	}
	for _, path := range cases {
		folder := filepath.Dir(path)
		name := filepath.Base(folder)
		t.Run(name, func(t *testing.T) {
			text := filepath.Join(goldens, "text", name+".txtar")
			questions := questionsOf(t, path, text)
			dump := filepath.Join(folder, "cluster.yaml")
			if len(readFile(t, dump)) > largeDump {
				dump = asJSON(t, dump)
			}
			checkGolden(t, text, questions, "-f", dump)
			checkGolden(t, filepath.Join(goldens, "json", name+".txtar"), questions, "-f", dump, "-o", "json")
		})
	}
}

func asJSON(t *testing.T, dump string) string {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(readFile(t, dump)))
	path := filepath.Join(t.TempDir(), "cluster.json")
	if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestGoldenAudit(t *testing.T) {
	const log = "../../kube/testdata/audit-1.34.3.jsonl.gz"
	// The command lowers the limit for the whole process.
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	checkGolden(t, goldens+"/audit.txtar", []string{"audit", "audit --all", "audit --hide-values", "audit -o json"}, log)
}

func TestGoldenDemo(t *testing.T) {
	checkGolden(t, goldens+"/demo.txtar", []string{"demo"})
}

// questionsOf lists a case's own question, a scan, and whatever else its golden pins.
func questionsOf(t *testing.T, casePath, goldenPath string) []string {
	t.Helper()
	var c struct{ Topic, Target string }
	if err := json.Unmarshal([]byte(readFile(t, casePath)), &c); err != nil {
		t.Fatal(err)
	}
	questions := []string{"scan -A"}
	if c.Topic != "scan" {
		questions = []string{c.Topic + " " + c.Target, "scan -A"}
	}
	// A new case has no golden yet, which checkGolden reports.
	golden, _ := os.ReadFile(goldenPath)
	for _, entry := range txtar.Parse(golden).Files {
		if !slices.Contains(questions, entry.Name) {
			questions = append(questions, entry.Name)
		}
	}
	return questions
}

func checkGolden(t *testing.T, path string, lines []string, moreArgs ...string) {
	t.Helper()
	var got txtar.Archive
	for _, line := range lines {
		got.Files = append(got.Files, txtar.File{Name: line, Data: transcript(t, append(strings.Fields(line), moreArgs...))})
	}
	if *update {
		if err := os.WriteFile(path, txtar.Format(&got), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	want := txtar.Parse([]byte(readFile(t, path)))
	if len(want.Files) != len(got.Files) {
		t.Fatalf("%s has %d entries, want %q", path, len(want.Files), lines)
	}
	for i, entry := range got.Files {
		if diff := cmp.Diff(strings.Split(string(want.Files[i].Data), "\n"), strings.Split(string(entry.Data), "\n")); diff != "" {
			t.Errorf("%s: %s (-golden +now); if that is meant, run go test ./internal/cli -update\n%s", path, entry.Name, diff)
		}
	}
}

// transcript runs the program, and returns its standard output, then any standard error and exit code.
func transcript(t *testing.T, args []string) []byte {
	t.Helper()
	stdout, stderr, code := runMain(t, args...)
	if stderr != "" {
		stdout += "[stderr]\n" + stderr
	}
	if code != 0 {
		stdout += fmt.Sprintf("[exit %d]\n", code)
	}
	return []byte(stdout)
}

// runMain runs Main in this process, which is several times faster than starting one.
func runMain(t *testing.T, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	folder := t.TempDir()
	t.Setenv("KUBECONFIG", filepath.Join(folder, "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("REDIS_URL", "")
	defer func(args []string, stdout, stderr *os.File) { os.Args, os.Stdout, os.Stderr = args, stdout, stderr }(os.Args, os.Stdout, os.Stderr)
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(folder, name))
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	out, errOut := create("stdout"), create("stderr")
	defer out.Close()
	defer errOut.Close()
	os.Args, os.Stdout, os.Stderr = append([]string{"k8sdiag"}, args...), out, errOut
	code = Main()
	return readFile(t, out.Name()), readFile(t, errOut.Name()), code
}
