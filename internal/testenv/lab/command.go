package lab

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Result is what a command printed, and how it ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Command is one run of a program. It sees no kubeconfig, token or REDIS_URL but those in Env.
type Command struct {
	Program string
	Args    []string
	// Env holds NAME=value pairs.
	Env   []string
	Stdin string
}

// Run fails the test only if the command cannot be started, or outlasts Patience.
func (c Command) Run(t T) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, c.Program, c.Args...)
	cmd.Env = append([]string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}, c.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(c.Stdin), &stdout, &stderr, 10*time.Second
	var exit *exec.ExitError
	if err := cmd.Run(); err != nil && (!errors.As(err, &exit) || ctx.Err() != nil) {
		t.Fatalf("running %s: %v\n%s", cmd, errors.Join(err, ctx.Err()), &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output returns the standard output, and fails the test unless the command succeeds.
func (c Command) Output(t T) string {
	t.Helper()
	result := c.Run(t)
	if result.ExitCode != 0 {
		t.Fatalf("%s %q exited with %d:\n%s%s", filepath.Base(c.Program), c.Args, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Command prepares a program to run as the cluster's administrator, with its kubectl first on PATH.
func (c *Cluster) Command(program string, args ...string) Command {
	return Command{Program: program, Args: args, Env: []string{
		"HOME=" + c.dir, // keeps kubectl's discovery cache between runs
		"KUBECONFIG=" + c.Kubeconfig,
		"PATH=" + binDir(c.Version) + string(os.PathListSeparator) + os.Getenv("PATH"),
	}}
}

// Kubectl runs the kubectl of the cluster's own version. It must succeed.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	return c.Command(c.program("kubectl"), args...).Output(c.t)
}

// Apply is kubectl apply of one or more YAML documents. It must succeed.
func (c *Cluster) Apply(manifests string) {
	c.t.Helper()
	apply := c.Command(c.program("kubectl"), "apply", "-f", "-")
	apply.Stdin = manifests
	apply.Output(c.t)
}

// Shell runs a command line, such as a printed fix, as a user would. The caller judges the result.
func (c *Cluster) Shell(line string) Result {
	c.t.Helper()
	return c.Command("sh", "-ec", line).Run(c.t)
}

// Diag runs the built k8sdiag against the cluster. The caller judges the result.
func (c *Cluster) Diag(args ...string) Result {
	c.t.Helper()
	return c.Command(Binary(c.t), args...).Run(c.t)
}
