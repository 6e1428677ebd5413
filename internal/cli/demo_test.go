package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestTheDemoInABrowserShowsAlertsAndAnswers(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printed, out := io.Pipe()
	root := newRoot()
	root.SetArgs([]string{"demo", "--web"})
	root.SetOut(out)
	exited := make(chan int, 1)
	go func() {
		defer out.Close()
		exited <- run(ctx, root)
	}()
	line, _ := bufio.NewReader(printed).ReadString('\n')
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(line)
	if address == "" {
		t.Fatalf("no address in %q", line)
	}

	messages, version := readPanes(t, address, "")
	if !strings.Contains(messages, "3 pods Pending") {
		t.Errorf("the channel lacks the recording's first alert:\n%s", messages)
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

	stop()
	if code := <-exited; code != 0 {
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
