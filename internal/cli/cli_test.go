package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8sdiag/diagnose"
	"k8sdiag/internal/demo/slackstandin"
)

const dump = " -f ../../docs/example-dump.yaml"

// execute runs a command line, and returns all that it printed and its exit code.
func execute(t *testing.T, stdin, line string) (string, int) {
	t.Helper()
	for _, name := range []string{"KUBERNETES_SERVICE_HOST", "REDIS_URL"} {
		t.Setenv(name, "")
	}
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	var out strings.Builder
	root := newRoot()
	root.SetArgs(strings.Fields(line))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	code := run(t.Context(), root)
	return out.String(), code
}

func TestCommandLines(t *testing.T) {
	for _, tc := range []struct {
		line, want string
		code       int
	}{
		{"demo", `3 pods Pending.*worker-2: not ready.*worker-4: flapping.*6 pods evicted from worker-2.*Digest.*4 incidents fired`, 0},
		{"pending" + dump, `taint \(1 problem\)`, 0},
		{"PENDING ml/gpu-app-7d9f4b5c6-x2abc 0/1 Pending 0 5m" + dump, "Fix \\(checked\\)", 0},
		{"pending gpu -n shop" + dump, `no pod "gpu" in namespace shop; try ml/gpu-app`, 1},
		{"pending gpu --hide-values" + dump, `pool=<hidden>`, 0},
		{"pending gpu --context prod" + dump, `kubectl --context[ =]prod`, 0},
		{"pending gpu -f missing.yaml", "missing.yaml: no such file", 1},
		{"pending gpu", "no cluster is configured", 1},
		{"probes" + dump, "name what to look at", 1},
		{"evicted gpu-app-7d9f4b5c6-x2" + dump, "nothing is known.*try ml/gpu-app", 1},
		{"workload deploy/gpu-app" + dump, "nvidia.com/gpu", 0},
		{"node gpu" + dump, "gpu-1", 0},
		{"why deploy/gpu-app" + dump, "rule pod-pending alerts as warning", 0},
		{"scan --fail" + dump, "ml/gpu-app", 2},
		{"scan --fail -n shop -o json" + dump, `\[\]`, 0},
		{"scan -o yaml" + dump, "use text or json", 1},
		{"audit ../../kube/testdata/audit-1.34.3.jsonl.gz", "5 objects.*node-flapping", 0},
		{"pendng", "pending", 1},
		{"state export", "there is no store", 1},
		{"__complete pending" + dump + " gpu", "^gpu-app-7d9f4b5c6-x2abc\n", 0},
		{"__complete workload -n ml" + dump + " dep", "^deployment/gpu-app\n", 0},
		{"demo --web --listen 0.0.0.0:0", "loopback", 1},
	} {
		if out, code := execute(t, "", tc.line); code != tc.code || !regexp.MustCompile("(?s)"+tc.want).MatchString(out) {
			t.Errorf("%s exits with %d, want %d and %q:\n%s", tc.line, code, tc.code, tc.want, out)
		}
	}
}

func TestTextFromAClusterCannotSteerTheTerminal(t *testing.T) {
	hostile := strings.Replace(readFile(t, "../../docs/example-dump.yaml"), "1 node(s) had", `\e[2J\u202e1 node(s) had`, 1)
	if out, code := execute(t, hostile, "pending gpu -f -"); code != 0 || strings.ContainsAny(out, "\x1b\u202e") {
		t.Errorf("%d: %q", code, out)
	}
}

func TestTheJSONReportHasNoNulls(t *testing.T) {
	for _, question := range []string{"pending gpu", "node gpu-1", "workload gpu-app", "why gpu-app", "probes gpu", "placement gpu"} {
		out, _ := execute(t, "", question+" -o json"+dump)
		var r diagnose.Report
		if err := json.Unmarshal([]byte(out), &r); err != nil || r.Summary == "" || r.Nodes == nil || r.Fixes == nil || r.NotChecked == nil || strings.Contains(out, ": null") {
			t.Errorf("%s: %v\n%s", question, err, out)
		}
	}
}

func TestDoctorSaysHowToMendEachFailure(t *testing.T) {
	slack, err := slackstandin.Start(slackstandin.Options{Scopes: []string{"chat:write", "channels:read", "groups:read"}})
	if err != nil {
		t.Fatal(err)
	}
	defer slack.Close()
	slack.AddChannel(slackstandin.Channel{Name: "ops", WithoutBot: true})
	t.Chdir(t.TempDir())
	t.Setenv("SLACK_BOT_TOKEN", slackstandin.BotToken)
	t.Setenv("SLACK_APP_TOKEN", "xapp-revoked")
	if err := os.WriteFile("c.yaml", []byte("slack: {apiURL: "+slack.APIURL()+"}\nroutes: [{match: severity=critical, channel: ops}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	out, code := execute(t, "", "doctor --config c.yaml")
	want := `(?s)ok +Config.*failed +Cluster.*ok +Embedded store.*ok +Slack bot token.*failed +Slack app token.*connections:write.*` +
		`failed +Slack scope commands.*reinstall.*ok +Slack channel #k8s-alerts.*failed +Slack channel ops.*/invite`
	if left, _ := os.ReadDir("."); code != 1 || !regexp.MustCompile(want).MatchString(out) || strings.Contains(out, "revoked") || len(left) != 1 {
		t.Errorf("exit %d, files %v:\n%s", code, left, out)
	}
}
