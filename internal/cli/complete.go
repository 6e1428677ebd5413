package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"k8sdiag/internal/config"
	"k8sdiag/internal/report"
	"k8sdiag/kube"
)

const completionTimeout = 5 * time.Second

// completeNames offers the names of objects of these kinds, from the dumps or the cluster that the flags name.
func (g *globals) completeNames(kinds []kube.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 || slices.Contains(g.files, "-") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		cmd.SetContext(ctx)
		var narrowed config.Config
		if g.scope() != "" {
			narrowed.Namespaces = []string{g.scope()}
		}
		s, err := g.snapshot(cmd, &narrowed)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var names []string
		for _, kind := range kinds {
			for ref := range s.Refs(kind) {
				name := report.KubectlTarget(ref)
				if kind == kube.KindPod || kind == kube.KindNode {
					name = ref.Name
				}
				switch full := ref.Namespace + "/" + name; {
				case ref.Namespace != "" && g.scope() != "" && ref.Namespace != g.scope():
				case ref.Namespace != "" && g.scope() == "" && strings.HasPrefix(full, typed):
					names = append(names, full)
				case strings.HasPrefix(name, typed):
					names = append(names, name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
