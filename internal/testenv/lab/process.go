package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

var errExited = errors.New("the process has exited")

// Process is a server that can be killed and started again with the same arguments.
// Its methods belong to one goroutine.
type Process struct {
	t       T
	dir     string
	program string
	args    []string
	env     []string
	log     string
	tail    int // lines of the log to show when the test fails

	network  *network
	isolated bool // in namespaces of its own

	cmd    *exec.Cmd
	exited chan struct{}
}

func newProcess(t T, dir, program string, args ...string) *Process {
	p := &Process{t: t, dir: dir, program: program, args: args, tail: 5}
	p.env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	p.log = filepath.Join(dir, filepath.Base(program)+".log")
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", strings.TrimSuffix(filepath.Base(p.log), ".log"), lastLines(p.Logs(), p.tail))
		}
	})
	return p
}

// Start starts the process, which must not be running. It does not wait for it to be ready.
func (p *Process) Start() {
	p.t.Helper()
	if p.Running() {
		p.t.Fatalf("%s is already running", p.program)
	}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(p.t, "opening a log", err)
	defer func() { _ = log.Close() }()

	cmd := exec.Command(p.program, p.args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.dir, p.env, log, log, diesWithParent()
	if p.isolated {
		isolate(cmd.SysProcAttr)
	}
	started, exited := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(exited)
		// Linux sends the parent-death signal when the thread that started a child ends, so that thread waits for it.
		started <- p.network.do(func() error {
			if err := cmd.Start(); err != nil {
				return err
			}
			started <- nil
			_ = cmd.Wait() // the outcome is in ProcessState
			return nil
		})
	}()
	must(p.t, "starting a program (`make e2e` installs them)", <-started)
	p.cmd, p.exited = cmd, exited
}

// Running reports whether the process has been started and has not exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// PID returns the ID of the process last started.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill is kill -9. It returns once the process has gone.
func (p *Process) Kill() {
	if p.Running() {
		// The whole group, since a browser has children. This fails only if it has just exited.
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
		<-p.exited
	}
}

// Terminate sends SIGTERM and returns the exit code.
func (p *Process) Terminate() int {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait waits for the process to exit, and returns its exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not exit within %s", p.program, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Pause freezes the process with SIGSTOP.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.signal(syscall.SIGCONT) }

func (p *Process) signal(s syscall.Signal) {
	p.t.Helper()
	must(p.t, "signalling "+p.program, p.cmd.Process.Signal(s))
}

// Logs returns the standard output and error of all its runs so far.
func (p *Process) Logs() string {
	logs, _ := os.ReadFile(p.log) // absent before the first start
	return string(logs)
}

// await polls ready, and gives up at once if the process exits.
func (p *Process) await(ready func() error) {
	p.t.Helper()
	Eventually(p.t, filepath.Base(p.program)+" to be ready", func() error {
		if !p.Running() {
			return fmt.Errorf("%w: %s", errExited, p.cmd.ProcessState)
		}
		return ready()
	})
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// StartProcess starts a program in a folder of its own, which is also its home.
func StartProcess(t T, program string, args ...string) *Process {
	t.Helper()
	dir := t.TempDir()
	p := newProcess(t, dir, program, args...)
	p.env = append(p.env, "HOME="+dir)
	p.Start()
	return p
}
