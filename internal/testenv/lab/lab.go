// Package lab runs real parts on loopback for tests: Kubernetes control planes, Redis and the built
// k8sdiag, with a stand-in kubelet and a proxy that injects network faults. As root, it also runs
// real nodes and their registry, in a sealed network.
//
// Whatever a test starts ends with that test, and on Linux also when the test process is killed.
// A missing program fails the test. docs/testing.md says where programs are looked for.
package lab

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

// The Kubernetes versions that `make e2e` installs.
const (
	Newest = "1.34.3"
	Oldest = "1.17.5"
)

// Patience is how long Eventually waits. It is generous, because tests share a small machine.
const Patience = 2 * time.Minute

const pollEvery = 200 * time.Millisecond

// T is the part of testing.TB that the lab needs, so that a benchmark program can supply its own.
// Fatalf must not return.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Eventually polls check until it returns nil, and fails the test with its last error after Patience.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	Within(t, Patience, what, check)
}

// Within is Eventually with a deadline of the caller's choice.
func Within(t T, limit time.Duration, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(pollEvery) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) || errors.Is(err, errExited) {
			t.Fatalf("waiting up to %s for %s: %v", limit, what, err)
		}
	}
}

// Consistently polls check for the whole period, and fails the test at its first error.
func Consistently(t T, period time.Duration, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(period); time.Now().Before(deadline); time.Sleep(pollEvery) {
		must(t, what, check())
	}
}

func must(t T, doing string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}

// Tool returns the path of a program that belongs to no Kubernetes version, such as helm or chromium.
func Tool(t T, name string) string {
	t.Helper()
	if path, err := exec.LookPath(filepath.Join(binDir("tools"), name)); err == nil {
		return path
	}
	path, err := exec.LookPath(name)
	must(t, "finding a program (see docs/testing.md)", err)
	return path
}

// binDir must agree with scripts/lab-tools.sh and node-tools.sh.
func binDir(set string) string {
	root := os.Getenv("K8SDIAG_LAB")
	if root == "" {
		cache := os.Getenv("XDG_CACHE_HOME")
		if cache == "" {
			cache = filepath.Join(os.Getenv("HOME"), ".cache")
		}
		root = filepath.Join(cache, "k8s-lab")
	}
	return filepath.Join(root, set, "bin")
}

var handedOut sync.Map

// FreeAddr returns a loopback address that nothing listens on. Its port lies below the ephemeral
// range, so no outgoing connection takes it while a server restarts.
func FreeAddr(t T) string {
	t.Helper()
	for range 1000 {
		addr := fmt.Sprintf("127.0.0.1:%d", 11000+rand.IntN(21000))
		if _, used := handedOut.LoadOrStore(addr, true); used {
			continue
		}
		if listener, err := net.Listen("tcp", addr); err == nil {
			must(t, "freeing a port", listener.Close())
			return addr
		}
	}
	t.Fatalf("no free loopback port")
	return ""
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func writeFile(t T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, "writing "+name, os.WriteFile(path, content, 0o600))
	return path
}
