// Package kubeconfig finds a cluster and its credentials as kubectl does.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for auth-provider: oidc
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Load looks in the given file, else in those of KUBECONFIG, else in ~/.kube/config, else at the pod that it
// runs in. The cluster's name is that of the context, unless the overrides choose another cluster. In a pod it is empty.
func Load(path string, overrides clientcmd.ConfigOverrides) (cfg *rest.Config, name, defaultNamespace string, err error) {
	timeout, err := clientcmd.ParseTimeout(cmp.Or(overrides.Timeout, "0"))
	if err != nil || timeout < 0 {
		return nil, "", "", fmt.Errorf("--request-timeout is %q, and must be a length of time such as 30s", overrides.Timeout)
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = path, nil, false
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &overrides)
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, "", "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	contextName := cmp.Or(overrides.CurrentContext, raw.CurrentContext)
	known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(raw.Contexts)), ", "), "none")
	switch {
	case contextName != "" && raw.Contexts[contextName] == nil:
		return nil, "", "", fmt.Errorf("there is no context %q in %s (it has: %s)", contextName, files, known)
	case contextName == "" && len(raw.Contexts) > 0 && overrides.ClusterInfo.Server == "" && overrides.Context.Cluster == "":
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
	// In a pod, clientcmd drops these and the timeout, and would act as the service account without a word.
	cfg.Timeout = timeout
	if as := overrides.AuthInfo; cfg.Impersonate.UserName == "" {
		cfg.Impersonate = rest.ImpersonationConfig{UserName: as.Impersonate, UID: as.ImpersonateUID, Groups: as.ImpersonateGroups}
	}
	if overrides.ClusterInfo.Server != "" {
		server, _, err := rest.DefaultServerUrlFor(cfg)
		if err != nil {
			return nil, "", "", errors.New("--server is not a URL, nor a host and a port")
		}
		contextName = server.Host
	}
	return cfg, cmp.Or(overrides.Context.Cluster, contextName), defaultNamespace, nil
}
