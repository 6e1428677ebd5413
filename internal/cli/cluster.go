package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"k8sdiag/internal/backend"
	"k8sdiag/internal/config"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// snapshot reads the dumps that -f names or else the cluster, once.
func (g *globals) snapshot(cmd *cobra.Command, cfg *config.Config) (*kube.Snapshot, error) {
	if len(g.files) > 0 {
		s := kube.NewSnapshot("", time.Time{})
		for _, name := range g.files {
			if err := readDump(cmd, s, name); err != nil {
				return nil, err
			}
		}
		return s, nil
	}
	client, contextName, defaultNamespace, err := g.connection.load(g.kubeconfig, g.context)
	if err != nil {
		return nil, err
	}
	progress := newProgressLine(cmd)
	defer progress.clear()
	progress.show("Reading the cluster")
	// Other namespaces' pods fill the nodes too, so all are read where that is allowed.
	s, err := kube.Fetch(cmd.Context(), client, kube.FetchOptions{Cluster: contextName, Namespaces: cfg.Namespaces})
	if apierrors.IsForbidden(err) && len(cfg.Namespaces) == 0 {
		return kube.Fetch(cmd.Context(), client, kube.FetchOptions{Cluster: contextName, Namespaces: []string{cmp.Or(g.scope(), defaultNamespace)}})
	}
	return s, err
}

// readDump adds a file, a folder or standard input to a snapshot.
func readDump(cmd *cobra.Command, s *kube.Snapshot, name string) error {
	if info, err := os.Stat(name); name == "-" || err != nil || !info.IsDir() {
		return readInput(cmd, name, func(name string, r io.Reader) error { return kube.ReadDump(s, name, r) })
	}
	skipped, err := kube.ReadDumpFolder(s, name, os.DirFS(name))
	reportSkipped(cmd, skipped)
	return err
}

func reportSkipped(cmd *cobra.Command, skipped []string) {
	if len(skipped) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "k8sdiag: skipped, because they hold no Kubernetes objects: %s\n", words.Inert(words.List(skipped, 5)))
	}
}

// readInput opens a file, or standard input for "-".
func readInput(cmd *cobra.Command, name string, read func(name string, r io.Reader) error) error {
	if name == "-" {
		return read("standard input", cmd.InOrStdin())
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(name, file)
}

// namespaces are those to watch, or none for all.
func (g *globals) namespaces(cfg *config.Config) []string {
	if len(cfg.Namespaces) == 0 && g.scope() != "" {
		return []string{g.scope()}
	}
	return cfg.Namespaces
}

// clusters prepares a cache for each cluster of the config, or for the one that the flags name.
func (g *globals) clusters(cfg *config.Config, log *slog.Logger) ([]backend.Cluster, error) {
	wanted := cfg.Clusters
	if len(wanted) == 0 {
		wanted = []config.Cluster{{Context: g.context}}
	} else if g.context != "" {
		return nil, errors.New("--context and the config key clusters both say what to watch; keep one")
	} else if flag := g.connection.oneClusterFlag(); flag != "" {
		return nil, fmt.Errorf("--%s is for one cluster, and cannot be used with the config key clusters", flag)
	}
	var clusters []backend.Cluster
	for _, c := range wanted {
		client, contextName, _, err := g.connection.load(cmp.Or(c.Kubeconfig, g.kubeconfig), c.Context)
		if err != nil && c.Name != "" {
			err = fmt.Errorf("cluster %s: %w", c.Name, err)
		}
		if err != nil {
			return nil, err
		}
		name := cmp.Or(c.Name, contextName)
		cache, err := kube.NewCache(client, kube.CacheOptions{Cluster: name, Namespaces: g.namespaces(cfg), Also: cfg.WatchKinds, Log: log, SkipLogs: g.noLogs})
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, backend.Cluster{Name: name, Context: c.Context, Cache: cache, Rest: client})
	}
	return clusters, nil
}
