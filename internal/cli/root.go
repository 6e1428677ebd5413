// Package cli is the command line: one file for each command or family of commands.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"k8sdiag/internal/text/words"
)

// Main runs the command that os.Args names, and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// After the first signal, a second one ends a command that is blocked on its input.
	context.AfterFunc(ctx, stop)

	root := newRoot()
	switch program := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"); program {
	case "kubectl-diag":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl diag"}
	case "kubectl_complete-diag":
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	return run(ctx, root)
}

func run(ctx context.Context, root *cobra.Command) int {
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	prefix := "k8sdiag: "
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(root.ErrOrStderr(), prefix+words.Inert(line))
		prefix = ""
	}
	return exitCode(err)
}

func newRoot() *cobra.Command {
	cobra.EnableCaseInsensitive = true
	g := &globals{}
	root := &cobra.Command{
		Use:           "k8sdiag",
		Short:         "Says why something happened in a Kubernetes cluster, and which command fixes it",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	g.register(root)
	root.AddCommand(newQuestionCommands(g)...)
	root.AddCommand(
		newRunCommand(g),
		newDemoCommand(g),
		newDoctorCommand(g),
		newStateCommand(g),
		newRulesCommand(g),
		newAuditCommand(g),
		newVersionCommand(),
	)
	return root
}
