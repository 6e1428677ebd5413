package lab

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// buildDir is set once Binary has had to build.
var buildDir string

var build = sync.OnceValues(func() (path string, err error) {
	if path := os.Getenv("K8SDIAG_BIN"); path != "" {
		return filepath.Abs(path)
	}
	if buildDir, err = os.MkdirTemp("", "k8sdiag-lab-"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "k8sdiag")
	if output, err := exec.Command("go", "build", "-ldflags=-w", "-o", path, "k8sdiag/cmd/bot").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

// Binary returns the path of k8sdiag: the one that K8SDIAG_BIN names, or else one built on first use.
func Binary(t T) string {
	t.Helper()
	path, err := build()
	must(t, "building k8sdiag", err)
	return path
}

// RemoveBinary deletes what Binary built. TestMain calls it last.
func RemoveBinary() {
	_ = os.RemoveAll(buildDir) // it lies in the temporary folder anyway
}

// BotOptions describe one `k8sdiag run`.
type BotOptions struct {
	// Kubeconfig is a path.
	Kubeconfig string
	// Config is the YAML of the config file, without the key listen, which the lab adds.
	Config string
	// Listen is the address to serve on. The default is a free one.
	Listen string
	// Env holds NAME=value pairs. Nothing but PATH is inherited.
	Env []string
	// Args follow `run --config FILE`.
	Args []string
	// MemoryMiB, if set, is the limit of a cgroup in which the bot runs. That needs root and cgroup v1.
	MemoryMiB int
}

// Bot is the built k8sdiag, running in a folder of its own. After Kill, Start runs it again on the
// same address and embedded store.
type Bot struct {
	*Process
	// URL is http://HOST:PORT.
	URL string
	// Dir is the working folder, where the embedded store lies by default.
	Dir        string
	ConfigFile string
}

// StartBot starts the bot and waits until it is ready.
func StartBot(t T, options BotOptions) *Bot {
	t.Helper()
	b := NewBot(t, options)
	b.Start()
	b.WaitReady()
	return b
}

// NewBot prepares a bot without starting it.
func NewBot(t T, options BotOptions) *Bot {
	t.Helper()
	speaksSlack := slices.ContainsFunc(options.Env, func(pair string) bool { return strings.HasPrefix(pair, "SLACK_") })
	if speaksSlack && !strings.Contains(options.Config, "apiURL") {
		t.Fatalf("the config must point slack.apiURL at a stand-in")
	}
	if options.Listen == "" {
		options.Listen = FreeAddr(t)
	}
	b := &Bot{URL: "http://" + options.Listen, Dir: t.TempDir()}
	b.ConfigFile = writeFile(t, b.Dir, "config.yaml", []byte(options.Config+"\nlisten: "+options.Listen+"\n"))
	b.Process = newProcess(t, b.Dir, Binary(t), append([]string{"run", "--config", b.ConfigFile}, options.Args...)...)
	b.env = append(append(b.env, "KUBECONFIG="+options.Kubeconfig), options.Env...)
	b.tail = 60
	if options.MemoryMiB > 0 {
		b.limitMemory(options.MemoryMiB)
	}
	return b
}

// WaitReady waits until /readyz answers 200.
func (b *Bot) WaitReady() {
	b.t.Helper()
	b.await(func() error {
		_, err := b.Get("/readyz")
		return err
	})
}

// Get returns the body at a path of the bot's HTTP server. Any status but 200 is an error.
func (b *Bot) Get(path string) (string, error) { return Get(b.URL + path) }

// Get returns the body at a URL. Any status but 200 is an error.
func Get(url string) (string, error) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// Metric sums the series of one name that have all the given labels, each written as key="value".
// It is an error if there is no such series.
func (b *Bot) Metric(name string, labels ...string) (float64, error) {
	page, err := b.Get("/metrics")
	if err != nil {
		return 0, err
	}
	sum, found := 0.0, false
	for line := range strings.Lines(page) {
		named := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		if !named || slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			return 0, err
		}
		sum, found = sum+value, true
	}
	if !found {
		return 0, fmt.Errorf("no series %s%v", name, labels)
	}
	return sum, nil
}
