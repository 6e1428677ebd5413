//go:build nodes

package nodes

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8sdiag/internal/testenv/lab"
)

// TestAKilledTestLeavesNoNodeBehind runs itself again, to be killed while its node has a pod and a frozen runtime.
func TestAKilledTestLeavesNoNodeBehind(t *testing.T) {
	if os.Getenv("K8SDIAG_TO_BE_KILLED") != "" {
		runNodeAndDie(t)
	}
	t.Parallel()
	dir := t.TempDir()
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "K8SDIAG_TO_BE_KILLED=1", "TMPDIR="+dir)
	output, _ := victim.CombinedOutput() // it ends by a signal
	cgroup := regexp.MustCompile(`:memory:(.*/k8sdiag-lab-\w+)`).FindSubmatch(output)
	if cgroup == nil {
		t.Fatalf("the node did not come up:\n%s", output)
	}
	lab.Eventually(t, "the node to be gone", func() error {
		// A cgroup cannot go before its processes, and the disk goes last.
		if _, err := os.Stat("/sys/fs/cgroup/memory" + string(cgroup[1])); err == nil {
			return fmt.Errorf("%s is still there", cgroup[1])
		}
		return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if filepath.Base(path) == "disk" {
				return fmt.Errorf("%s is still there", path)
			}
			return err
		})
	})
}

func runNodeAndDie(t *testing.T) {
	c := lab.StartCluster(t, lab.ClusterOptions{Machines: []lab.MachineOptions{{Name: "n1"}}})
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "outside") }))
	image := c.Registry.Push("team/app:1", lab.Image{User: "1000", Entrypoint: []string{"/app/run"}, Files: map[string][]byte{
		"/app/run": []byte("#!/bin/sh\necho $(id -u) reached $(wget -qO- http://" + c.Expose(outside.Listener.Addr().String()) + ")\nsleep 999\n"),
	}})
	c.Kubectl("run", "app", "--image", image)
	lab.Eventually(t, "the pod's log", func() error {
		if got := c.Shell("kubectl logs app"); got.Stdout != "1000 reached outside\n" {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})
	node := c.Machine("n1")
	node.FreezeRuntime()
	// Seen from outside, the node's cgroup has its full name.
	cgroups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", node.PID()))
	if err != nil {
		t.Fatal(err)
	}
	fmt.Println(strings.TrimSpace(string(cgroups)))
	self, _ := os.FindProcess(os.Getpid()) // never fails on Unix
	t.Fatal(self.Kill())
}
