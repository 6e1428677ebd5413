package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// startPreview runs demo --web. stop interrupts it, and returns its exit code.
func startPreview(t *testing.T, flags ...string) (address string, stop func() int) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	root := newRoot()
	root.SetArgs(append([]string{"demo", "--web"}, flags...))
	root.SetOut(out)
	root.SetErr(io.Discard)
	exited := make(chan int, 1)
	go func() {
		defer out.Close()
		exited <- run(ctx, root)
	}()
	stop = sync.OnceValue(func() int {
		cancel()
		return <-exited
	})
	t.Cleanup(func() { stop() })
	line, _ := bufio.NewReader(printed).ReadString('\n')
	if address = regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(line); address == "" {
		t.Fatalf("no address in %q", line)
	}
	return address, stop
}

func TestALivePreviewPagesNobody(t *testing.T) {
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer cluster.Close()
	pager := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("Alertmanager got %s %s", r.Method, r.URL) }))
	defer pager.Close()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	path := filepath.Join(t.TempDir(), "config.yaml")
	settings := "{groupWait: 0s, rules: [{id: cluster-unreachable, for: 0s}], alertmanager: {urls: ['" + pager.URL + "']}}"
	if err := os.WriteFile(path, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	address, stop := startPreview(t, "--live", "--server", cluster.URL, "--config", path)
	for messages, version, changes := "", "", 0; !strings.Contains(messages, "1 reply"); changes++ {
		if changes == 10 {
			t.Fatalf("the cluster's refusal was not posted:\n%s", messages)
		}
		messages, version = readPanes(t, address, version)
	}
	stop()
}

func TestTheDemoInABrowserShowsAlertsAndAnswers(t *testing.T) {
	address, stop := startPreview(t)
	messages, version := readPanes(t, address, "")
	if !strings.Contains(messages, "3 pods Pending") {
		t.Errorf("the channel lacks the recording's first alert:\n%s", messages)
	}
	if !strings.Contains(messages, `href="https://grafana.example.com/d/apps?var-namespace=ml&amp;var-workload=gpu-app&amp;`) {
		t.Errorf("that alert lacks a button for its dashboard:\n%s", messages)
	}
	response, err := http.Post(address+"act", "application/json", strings.NewReader(`{"do":"type","value":"/k8sdiag help"}`))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		t.Fatalf("typing a command: %s", response.Status)
	}
	for changes := 0; !strings.Contains(messages, "Why does it not run?"); changes++ {
		if changes == 10 {
			t.Fatalf("help was not answered:\n%s", messages)
		}
		messages, version = readPanes(t, address, version)
	}

	if code := stop(); code != 0 {
		t.Errorf("an interrupt ends it with %d", code)
	}
}

// readPanes waits for the page to differ from a version of it.
func readPanes(t *testing.T, address, version string) (messages, newVersion string) {
	t.Helper()
	response, err := http.Get(address + "panes?version=" + version)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var panes struct {
		Version string
		HTML    map[string]string
	}
	if err := json.NewDecoder(response.Body).Decode(&panes); err != nil {
		t.Fatal(err)
	}
	return panes.HTML["messages"], panes.Version
}
