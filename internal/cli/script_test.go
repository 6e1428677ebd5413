package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"

	"k8sdiag/internal/demo/slackstandin"
)

func TestMain(m *testing.M) {
	program := func() { os.Exit(Main()) }
	testscript.Main(m, map[string]func(){"k8sdiag": program, "kubectl-diag": program, "kubectl_complete-diag": program})
}

// Scripts get none of the caller's environment. $REPO is the project's root, and $DUMP the manual's example.
func TestScripts(t *testing.T) {
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true, RequireUniqueNames: true, UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPO", repo)
			env.Setenv("DUMP", filepath.Join(repo, "docs/example-dump.yaml"))
			// Under -race, a process otherwise sleeps for a second before it exits.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "resave": resave, "expand": expand, "start-slack": startSlack, "start-forbidding-cluster": startForbiddingCluster,
		},
	})
}

// exits CODE PROGRAM ARG... is exec for a program that must fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// resave crlf|bom|utf16 FROM TO copies a file as a Windows editor or shell would save it.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	text, err := ts.ReadFile(args[1]), error(nil)
	switch args[0] {
	case "crlf":
		text = strings.ReplaceAll(text, "\n", "\r\n")
	case "bom":
		text = "\ufeff" + text
	case "utf16":
		text, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	default:
		ts.Fatalf("unknown form %s", args[0])
	}
	ts.Check(errors.Join(err, os.WriteFile(ts.MkAbs(args[2]), []byte(text), 0o600)))
}

// expand FILE fills in the variables in a file.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// start-slack SCOPE... sets $SLACK_API and $SLACK_BOT_TOKEN. The bot is not in the workspace's channel ops.
func startSlack(ts *testscript.TestScript, _ bool, scopes []string) {
	slack, err := slackstandin.Start(slackstandin.Options{Scopes: scopes})
	ts.Check(err)
	ts.Defer(slack.Close)
	slack.AddChannel(slackstandin.Channel{Name: "ops", WithoutBot: true})
	ts.Setenv("SLACK_API", slack.APIURL())
	ts.Setenv("SLACK_BOT_TOKEN", slackstandin.BotToken)
}

// start-forbidding-cluster points $KUBECONFIG, with the context prod, at an API server on $CLUSTER_ADDRESS that forbids everything.
func startForbiddingCluster(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Forbidden","code":403,"message":"forbidden for this user"}`)
	}))
	ts.Defer(server.Close)
	kubeconfig := fmt.Sprintf("{current-context: prod, contexts: [{name: prod, context: {cluster: prod}}], clusters: [{name: prod, cluster: {server: %q}}]}", server.URL)
	ts.Setenv("CLUSTER_ADDRESS", server.Listener.Addr().String())
	ts.Setenv("KUBECONFIG", ts.MkAbs("kubeconfig"))
	ts.Check(os.WriteFile(ts.MkAbs("kubeconfig"), []byte(kubeconfig), 0o600))
}
