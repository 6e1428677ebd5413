package cli

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"k8sdiag/internal/metrics"
	"k8sdiag/rules"
)

var update = flag.Bool("update", false, "rewrite the goldens, and the manual's examples and tables")

// manual returns the pages by their paths, and moves to the project's root.
func manual(t *testing.T) map[string]string {
	t.Chdir("../..")
	pages := map[string]string{}
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			pages[path] = readFile(t, path)
		}
	}
	return pages
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func fieldTable() string {
	var fields []rules.Field
	signals := map[string][]string{}
	for _, kind := range rules.Kinds() {
		for _, f := range rules.Fields(kind) {
			if signals[f.Name] = append(signals[f.Name], "`"+kind+"`"); len(signals[f.Name]) == 1 {
				fields = append(fields, f)
			}
		}
	}
	table, group := "", ""
	for _, f := range fields {
		of := strings.Join(signals[f.Name], ", ")
		if len(signals[f.Name]) == len(rules.Kinds()) {
			of = "every signal"
		}
		if of != group {
			table, group = table+"\nOf "+of+":\n\n| Field | Type | Is |\n|---|---|---|\n", of
		}
		table += fmt.Sprintf("| `%s` | %s | %s |\n", f.Name, f.Type, f.Doc)
	}
	return table + "\n"
}

func TestTheManualShowsWhatTheProgramPrints(t *testing.T) {
	example := regexp.MustCompile("(?s)```console\n\\$ k8sdiag ([^\n]*)\n.*?```")
	for path, page := range manual(t) {
		fresh := example.ReplaceAllStringFunc(page, func(block string) string {
			line := example.FindStringSubmatch(block)[1]
			stdout, stderr, _ := runMain(t, strings.Fields(line)...)
			return "```console\n$ k8sdiag " + line + "\n" + stderr + stdout + "```"
		})
		fresh = regexp.MustCompile("(?s)<!-- fields -->.*<!-- end -->").ReplaceAllLiteralString(fresh, "<!-- fields -->\n"+fieldTable()+"<!-- end -->")
		if *update {
			if err := os.WriteFile(path, []byte(fresh), 0o600); err != nil {
				t.Fatal(err)
			}
		} else if diff := cmp.Diff(page, fresh); diff != "" {
			t.Errorf("%s is out of date; run go test ./internal/cli -update\n%s", path, diff)
		}
	}
}

func captured(pattern, text string) (names []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// documentedDetails reads the first column of each table of details, and each sentence that says "detail is".
func documentedDetails(findings string) []string {
	tables := strings.Join(captured(`(?m)^(\| Detail \|.*\n(?:\|.*\n)+)`, findings), "")
	names := slices.Concat(captured(`(?m)^\|([^|]*)`, tables), captured("detail is (`[^.]*)", findings))
	return captured("`([a-z-]+)`", strings.Join(names, " "))
}

func TestTheManualListsWhatTheCodeHas(t *testing.T) {
	pages, findings := manual(t), ""
	for path, page := range pages {
		if strings.HasPrefix(path, "docs/findings/") {
			findings += page
		}
	}
	var commands []string
	for _, cmd := range newRoot().Commands() {
		commands = append(commands, cmd.Name())
	}
	codes := readFile(t, "internal/report/codes.go")
	checks, _ := filepath.Glob("internal/checks/*/*.go")
	for _, path := range checks {
		codes += readFile(t, path)
	}
	_, classes, _ := strings.Cut(pages["docs/findings/writes.md"], "| Class |")
	for what, lists := range map[string][2][]string{
		"finding codes": {captured(`Code = "(.*)"`, codes), captured("(?m)^### `(.*)`", findings)},
		"details":       {captured(`Detail = "(.*)"`, codes), documentedDetails(findings)},
		"metrics":       {slices.Sorted(slices.Values(metrics.New().Names())), captured("`(k8sdiag_\\w+)`", pages["docs/operations.md"])},
		"commands":      {slices.Sorted(slices.Values(append(commands, "completion"))), captured("(?m)^\\| `([a-z-]+)", strings.Split(pages["docs/commands.md"], "\n## ")[0])},
		"write classes": {captured(`WriteClass = "(.*)"`, readFile(t, "internal/cluster/writes/write.go")), captured("`([a-z-]+)`", strings.Split(classes, "\n## ")[0])},
	} {
		if diff := cmp.Diff(lists[0], lists[1]); diff != "" || len(lists[0]) == 0 {
			t.Errorf("%s (-code +manual):\n%s", what, diff)
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for _, path := range slices.Sorted(maps.Keys(pages)) {
		for _, link := range captured(`\]\(([^):]+)\)`, pages[path]) {
			file, anchor, _ := strings.Cut(link, "#")
			if file = filepath.Join(filepath.Dir(path), file); strings.HasPrefix(link, "#") {
				file = path
			}
			heading := regexp.MustCompile("(?mi)^#+ `?" + strings.ReplaceAll(anchor, "-", "[. -]+") + "`?$")
			if _, err := os.Stat(file); err != nil || anchor != "" && !heading.MatchString(pages[file]) {
				t.Errorf("%s links to %s", path, link)
			}
		}
	}
}
