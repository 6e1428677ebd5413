package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists our packages from the bottom up. Each may import only from the layers before its own.
var layers = []string{
	"words suggest textfile span",
	"schedule store metrics",
	"yamlfile kube silences leader",
	"rules diagnose counters auditrelay recording refload slackstandin",
	"config bot detect exits lab preview",
	"incident terminal auditwebhook ruletest",
	"quiet tally delivery answer",
	"engine digest",
	"desk",
	"app",
	"cli",
	"cmd/bot bench deploy e2e",
}

// onlyImportedBy names the one package that may use each of these.
var onlyImportedBy = map[string]string{
	"github.com/slack-go/": "bot", "github.com/expr-lang/": "rules", "go.etcd.io/bbolt": "store", "github.com/spf13/cobra": "cli",
	"k8sdiag/internal/lab": "bench", "k8sdiag/internal/refload": "bench",
}

func shortName(path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(path, "k8sdiag/"), "internal/")
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return slices.Contains(strings.Fields(layer), shortName(path)) })
}

func TestImportsGoDownward(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "k8sdiag/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		if layerOf(paths[0]) < 0 {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, "k8sdiag/") && layerOf(imported) >= layerOf(paths[0]) {
				t.Errorf("%s imports %s, which is not below it", paths[0], imported)
			}
			for prefix, user := range onlyImportedBy {
				if strings.HasPrefix(imported, prefix) && shortName(paths[0]) != user {
					t.Errorf("%s imports %s, which is for %s alone", paths[0], imported, user)
				}
			}
		}
	}
}
