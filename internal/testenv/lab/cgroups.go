package lab

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroups holds a folder in each hierarchy of cgroup v1, by the hierarchy's controllers.
type cgroups map[string]string

func requireRealNodes(t T) {
	t.Helper()
	if _, err := os.Stat(cgroupRoot + "/memory/memory.limit_in_bytes"); err != nil || os.Geteuid() != 0 {
		t.Fatalf("real nodes need root, and Linux with cgroup v1 (see docs/testing.md)")
	}
}

// newCgroups names children of the test's own cgroups, whose limits therefore still hold.
func newCgroups(t T) cgroups {
	t.Helper()
	own, err := os.ReadFile("/proc/self/cgroup")
	must(t, "finding the test's cgroups", err)
	groups, name := cgroups{}, "k8sdiag-lab-"+rand.Text()[:8]
	for line := range strings.Lines(string(own)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); fields[1] != "" {
			groups[fields[1]] = filepath.Join(cgroupRoot, strings.TrimPrefix(fields[1], "name="), fields[2], name)
		}
	}
	return groups
}

// create makes the cgroups, with a limit on memory, and moves a process into them.
func (g cgroups) create(t T, memoryMiB, pid int) {
	t.Helper()
	for _, dir := range g {
		must(t, "making a cgroup", os.MkdirAll(dir, 0o755))
	}
	for _, setting := range []string{"cpuset.cpus", "cpuset.mems"} { // a new cpuset is empty
		inherited, err := os.ReadFile(filepath.Join(filepath.Dir(g["cpuset"]), setting))
		must(t, "reading "+setting, err)
		writeFile(t, g["cpuset"], setting, inherited)
	}
	writeFile(t, g["memory"], "memory.limit_in_bytes", []byte(strconv.Itoa(memoryMiB<<20)))
	for _, dir := range g {
		writeFile(t, dir, "cgroup.procs", []byte(strconv.Itoa(pid)))
	}
}

// sweep waits for its input to close, and removes a folder and cgroups. A cgroup can go only once
// its processes have, and a frozen process does not die.
const sweep = `cat; folder=$1; shift
for group; do
  tries=0
  while [ -d "$group" ]; do
    find "$group" -name freezer.state -exec sh -c 'echo THAWED >"$0"' {} \;
    find "$group" -depth -type d -delete || sleep 0.2
    [ $((tries += 1)) -lt 600 ] || exit 1
  done
done
rm -rf "$folder"`

// sweepAfter removes what outlives a node's processes, when the test ends or its process is killed.
// So the sweeper is a process, in a session where no Ctrl-C reaches it.
func (g cgroups) sweepAfter(t T, folder string) {
	t.Helper()
	sweeper := exec.Command("sh", "-c", sweep, "sweep", folder)
	for _, dir := range g {
		sweeper.Args = append(sweeper.Args, dir)
	}
	sweeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	alive, err := sweeper.StdinPipe()
	must(t, "making a pipe", err)
	must(t, "starting the sweeper", sweeper.Start())
	t.Cleanup(func() {
		_ = alive.Close()
		must(t, "removing a node's cgroups", sweeper.Wait())
	})
}

// limitMemory has the process enter a cgroup before its program starts, as a container's does.
func (p *Process) limitMemory(mebibytes int) {
	requireRealNodes(p.t)
	group := cgroups{"memory": newCgroups(p.t)["memory"]}
	group.sweepAfter(p.t, p.t.TempDir())
	p.t.Cleanup(p.Kill)
	must(p.t, "making a cgroup", os.MkdirAll(group["memory"], 0o755))
	writeFile(p.t, group["memory"], "memory.limit_in_bytes", []byte(strconv.Itoa(mebibytes<<20)))
	p.program, p.args = "sh", append([]string{"-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, group["memory"], p.program}, p.args...)
}
