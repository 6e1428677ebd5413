package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"k8sdiag/internal/app"
	"k8sdiag/internal/config"
	"k8sdiag/internal/state/store"
)

func newRunCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use: "run", Short: "Watch clusters, and tell Slack or the terminal", Args: cobra.NoArgs,
		Long: "Secrets come from the environment, or from the file that NAME_FILE names: SLACK_BOT_TOKEN, SLACK_APP_TOKEN (Socket Mode),\n" +
			"SLACK_SIGNING_SECRET (HTTP), REDIS_URL, AUDIT_TOKEN and ALERTMANAGER_TOKEN. With no Slack token, alerts go to standard output.",
		Example: "  k8sdiag run --config config.yaml",
		RunE:    func(cmd *cobra.Command, _ []string) error { return g.run(cmd) },
	}
}

func (g *globals) run(cmd *cobra.Command) error {
	if len(g.files) > 0 {
		return errors.New("run watches a cluster; to look at a dump, use scan -f")
	}
	cfg, err := config.Load(g.configPath)
	if err != nil {
		return err
	}
	secrets, err := config.LoadSecrets()
	if err != nil {
		return err
	}
	if !secrets.SlackBotToken.IsSet() && (secrets.SlackAppToken.IsSet() || secrets.SlackSigningSecret.IsSet()) {
		return errors.New("SLACK_BOT_TOKEN is not set, and without it nothing can be posted")
	}
	log := newLogger(cmd.ErrOrStderr(), cfg.Log)
	limitMemory(log)
	clusters, err := g.clusters(cfg, log)
	if err != nil {
		return err
	}
	state, err := store.Open(cmd.Context(), secrets.RedisURL.Reveal(), cfg.Store.Path, log)
	if err != nil {
		return err
	}
	defer state.Close()

	bot := app.New(app.Options{Config: g.withFlags(cfg), Secrets: secrets, Clusters: clusters, Store: state, Out: cmd.OutOrStdout(), Log: log, Now: time.Now})
	defer g.watchConfig(cmd.Context(), cfg, bot)()
	return bot.Serve(cmd.Context())
}

// watchConfig reloads until the function that it returns is called.
func (g *globals) watchConfig(ctx context.Context, cfg *config.Config, bot *app.App) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		config.Watch(ctx, cfg, func(next *config.Config, err error) { bot.Reload(g.withFlags(next), err) })
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func (g *globals) withFlags(cfg *config.Config) *config.Config {
	if cfg != nil && g.hideValues {
		cfg.HideValues = true
	}
	return cfg
}

func newLogger(out io.Writer, c config.Log) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(c.Level)) // checked at load
	options := &slog.HandlerOptions{Level: level}
	log := slog.New(slog.NewTextHandler(out, options))
	if c.Format == "json" {
		log = slog.New(slog.NewJSONHandler(out, options))
	}
	klog.SetSlogLogger(log)
	return log
}
