package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// globals are the flags that commands share. They follow kubectl's.
type globals struct {
	kubeconfig, context string
	connection          connectionFlags
	namespace           string
	allNamespaces       bool
	files               []string
	output              outputFormat
	configPath          string
	hideValues, noLogs  bool
}

func (g *globals) register(root *cobra.Command) {
	g.output = textOutput
	flags := root.PersistentFlags()
	flags.StringVar(&g.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's service account)")
	flags.StringVar(&g.context, "context", "", "kubeconfig context (for --as, --server and kubectl's other flags, see help options)")
	g.connection.register(root)
	flags.StringVarP(&g.namespace, "namespace", "n", "", "namespace (default: all)")
	flags.BoolVarP(&g.allNamespaces, "all-namespaces", "A", false, "look in all namespaces, whatever -n says")
	flags.StringArrayVarP(&g.files, "filename", "f", nil, "read the output of kubectl get -o yaml|json or cluster-info dump instead of a cluster; repeatable; - is standard input")
	flags.VarP(&g.output, "output", "o", "text or json")
	flags.StringVar(&g.configPath, "config", "", "config file")
	flags.BoolVar(&g.hideValues, "hide-values", false, "keep the values of taints and labels out of answers")
	flags.BoolVar(&g.noLogs, "no-logs", false, "do not read the logs of containers")
}

// scope is the namespace asked for, or "" for all.
func (g *globals) scope() string {
	if g.allNamespaces {
		return ""
	}
	return strings.ToLower(g.namespace)
}

type outputFormat string

const (
	textOutput outputFormat = "text"
	jsonOutput outputFormat = "json"
)

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(value string) error {
	format := outputFormat(strings.ToLower(value))
	if format != textOutput && format != jsonOutput {
		return fmt.Errorf("use %s or %s", textOutput, jsonOutput)
	}
	*f = format
	return nil
}
