package main

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// layers lists our packages from the bottom up, as path.Match patterns. Each may import only from the layers before its own.
var layers = []string{
	"testenv/memnet text/words text/suggest text/textfile text/duration text/yamlalias",
	"text/clip link access schedule state/store metrics",
	"testenv/faultystore cluster/model cluster/rawjson cluster/cow cluster/logs logcause",
	"cluster/writes cluster/dump cluster/watch cluster/kubeconfig",
	"cluster/audit cluster/observe testenv/apistandin",
	"text/yamlfile signals kube silences state/leader",
	"report",
	"checks/inspect",
	"checks/admission checks/packing checks/impact checks/patch checks/typo checks/writers",
	"checks/service",
	"checks/webhook checks/autoscaler", "checks/deletion",
	"checks/replicas checks/fleet",
	"checks/logged",
	// A check may call the entry points of those before it.
	"checks/startup checks/writes", "checks/scheduling", "checks/placement checks/containers checks/change", "checks/eviction",
	"checks/probes", "checks/controlplane checks/drain", "checks/workload checks/node", "checks/quota checks/whatif", "checks/auditlog checks/app question/find",
	"rules diagnose controllermetrics state/auditrelay state/inbox alerting/alertlabels demo/recording testenv/refload demo/slackstandin",
	"recovery testenv/slackgolden",
	"notify",
	"config alerting/detect state/departures testenv/lab demo/preview",
	"alerting/incident notify/terminal notify/alertmanager auditwebhook alertwebhook ruletest",
	"state/decisions state/writecounts alerting/delivery alerting/paging question",
	"command",
	"alerting/engine alerting/digest bot",
	"backend",
	"app",
	"cli",
	"cmd/bot testenv/bench compat deploy e2e e2e/nodes",
}

// onlyImportedBy names the one package that may use each of these.
var onlyImportedBy = map[string]string{
	"github.com/slack-go/": "bot", "github.com/expr-lang/": "rules", "go.etcd.io/bbolt": "state/store", "github.com/spf13/cobra": "cli",
	"k8sdiag/internal/testenv/lab": "testenv/bench", "k8sdiag/internal/testenv/refload": "testenv/bench",
}

func shortName(importPath string) string {
	return strings.TrimPrefix(strings.TrimPrefix(importPath, "k8sdiag/"), "internal/")
}

func layerOf(importPath string) int {
	return slices.IndexFunc(layers, func(layer string) bool {
		return slices.ContainsFunc(strings.Fields(layer), func(pattern string) bool {
			matches, _ := path.Match(pattern, shortName(importPath))
			return matches
		})
	})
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
