package kube

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// LoadConfig finds a cluster as kubectl does: in the given file, else in those
// of KUBECONFIG, else in ~/.kube/config, else as the pod that it runs in. An
// empty context is the current one. In a pod, contextName is empty.
func LoadConfig(kubeconfig, context string) (cfg *rest.Config, contextName, defaultNamespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = kubeconfig, nil, false
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, "", "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	contextName = cmp.Or(context, raw.CurrentContext)
	known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(raw.Contexts)), ", "), "none")
	switch {
	case contextName != "" && raw.Contexts[contextName] == nil:
		return nil, "", "", fmt.Errorf("there is no context %q in %s (it has: %s)", contextName, files, known)
	case contextName == "" && len(raw.Contexts) > 0:
		return nil, "", "", fmt.Errorf("%s has no current context: choose one with --context (it has: %s)", files, known)
	}
	if cfg, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, "", "", fmt.Errorf("no cluster is configured in %s: name a kubeconfig with --kubeconfig or KUBECONFIG", files)
	}
	if err == nil {
		defaultNamespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", "", fmt.Errorf("reading the kubeconfig %s: %w", files, err)
	}
	return cfg, contextName, defaultNamespace, nil
}
