package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"k8sdiag/internal/cluster/kubeconfig"
)

// connectionFlags are kubectl's flags for reaching a cluster. They come from clientcmd:
// cli-runtime has the same ones, but brings kustomize into the binary.
type connectionFlags struct {
	set       *pflag.FlagSet
	overrides clientcmd.ConfigOverrides
}

func (c *connectionFlags) register(root *cobra.Command) {
	names := clientcmd.RecommendedConfigOverrideFlags("")
	// --context and -n are among the globals.
	names.CurrentContext, names.ContextOverrideFlags.Namespace = clientcmd.FlagInfo{}, clientcmd.FlagInfo{}
	names.ClusterOverrideFlags.DisableCompression.Description = "Has no effect: responses are never compressed"
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.Timeout.Default, names.Timeout.Description = "", "How long the server may stay silent in one request, such as 30s (default: 10s, and 70s in a list)"
	c.set = pflag.NewFlagSet("connection", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(&c.overrides, c.set, names)

	// As in kubectl, they have a page of their own, which keeps every command's help short.
	root.AddCommand(&cobra.Command{
		Use: "options", Short: "kubectl's flags for reaching a cluster",
		Long: "Every command that reads a cluster takes these, as kubectl does:\n\n" + c.set.FlagUsagesWrapped(120),
	})
	c.set.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	root.PersistentFlags().AddFlagSet(c.set)
}

func (c *connectionFlags) load(path, context string) (cfg *rest.Config, name, defaultNamespace string, err error) {
	overrides := c.overrides
	overrides.CurrentContext = context
	return kubeconfig.Load(path, overrides)
}

// oneClusterFlag returns a flag that was given and holds one cluster's address or credentials, which must not go to others.
func (c *connectionFlags) oneClusterFlag() (name string) {
	forAll := []string{clientcmd.FlagImpersonate, clientcmd.FlagImpersonateGroup, clientcmd.FlagImpersonateUID, clientcmd.FlagTimeout, clientcmd.FlagDisableCompression}
	c.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains(forAll, flag.Name) {
			name = flag.Name
		}
	})
	return name
}
