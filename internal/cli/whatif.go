package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/internal/checks/whatif"
	"k8sdiag/internal/cluster/dump"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/internal/question"
	"k8sdiag/internal/report"
)

// maxManifestObjects is many times what the largest charts render.
const maxManifestObjects = 20_000

func setUpCanDrain(cmd *cobra.Command, g *globals) {
	selector := cmd.Flags().StringP("selector", "l", "", "also the nodes with these labels")
	cmd.Example += "\n  k8sdiag can-drain -l topology.kubernetes.io/zone=eu-west-1a --fail"
	g.askBefore(cmd, func(args []string) (question.Question, error) {
		return question.Question{Topic: question.CanDrain, Target: strings.Join(args, " "), Selector: *selector}, nil
	})
}

func setUpCanRun(cmd *cobra.Command, g *globals) {
	cmd.Example += "\n  helm template shop ./chart | k8sdiag can-run - -n shop --fail"
	g.askBefore(cmd, func(args []string) (question.Question, error) {
		manifest, err := g.readManifest(cmd, args)
		return question.Question{Topic: question.CanRun, Manifest: manifest}, err
	})
}

// askBefore makes a command answer a question about a change, and gives it --fail.
func (g *globals) askBefore(cmd *cobra.Command, read func(args []string) (question.Question, error)) {
	fail := cmd.Flags().Bool("fail", false, "exit with 2 unless the answer is yes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		q, err := read(args)
		if err != nil {
			return err
		}
		reports, err := g.ask(cmd, q)
		if err == nil && *fail && reports[0].Answer != report.Yes {
			return fmt.Errorf("%w: the answer is %q", errFindings, reports[0].Answer)
		}
		return err
	}
}

// readManifest reads files, folders or standard input. An object without a namespace gets the one that kubectl would give it.
func (g *globals) readManifest(cmd *cobra.Command, names []string) (m whatif.Manifest, err error) {
	if len(names) == 0 {
		names = []string{"-"}
		defer func() {
			if err != nil {
				err = fmt.Errorf("%w; -f is for a dump of the cluster, so name a manifest without it: k8sdiag can-run app.yaml", err)
			}
		}()
	}
	if slices.Contains(names, "-") && slices.Contains(g.files, "-") {
		return m, errors.New("only one of the two, manifest and dump, can come from standard input")
	} else if slices.Contains(names, "-") && terminal.IsTerminal(os.Stdin) {
		return m, errors.New("no manifest is piped in")
	}
	namespace := g.scope()
	if namespace == "" && len(g.files) == 0 {
		if _, _, namespace, err = g.connection.load(g.kubeconfig, g.context); err != nil {
			return m, err
		}
	}
	count := 0
	store := func(found dump.Object) {
		if count++; count > maxManifestObjects {
			return
		}
		if found.NoNamespace {
			found.Object.SetNamespace(cmp.Or(namespace, metav1.NamespaceDefault))
		}
		if found.Object != nil {
			m.Objects = append(m.Objects, found.Object)
		} else if found.Foreign != "" {
			m.Foreign = append(m.Foreign, found.Foreign)
		}
		if found.HasContainers {
			m.WithContainers = append(m.WithContainers, found.Foreign)
		}
	}
	for _, name := range names {
		if err := readObjects(cmd, name, store); err != nil {
			return m, err
		}
	}
	if count > maxManifestObjects {
		return m, fmt.Errorf("the manifest has more than the limit of %d objects", maxManifestObjects)
	}
	if m.Name = "the manifest"; len(names) == 1 && names[0] != "-" {
		m.Name = names[0]
	}
	return m, nil
}

func readObjects(cmd *cobra.Command, name string, store func(dump.Object)) error {
	named := func(name string, err error) error {
		if errors.Is(err, dump.ErrEmpty) {
			return errors.New(name + ": it is empty")
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
	if _, err := os.Stat(filepath.Join(name, "Chart.yaml")); name != "-" && err == nil {
		return fmt.Errorf("%s is a Helm chart, so render it first: helm template RELEASE %s | k8sdiag can-run -", name, report.ShellQuote(name))
	}
	if info, err := os.Stat(name); name != "-" && err == nil && info.IsDir() {
		skipped, err := dump.ReadFolder(os.DirFS(name), store)
		reportSkipped(cmd, skipped)
		return named(name, err)
	}
	return readInput(cmd, name, func(name string, r io.Reader) error { return named(name, dump.Read(r, store)) })
}
