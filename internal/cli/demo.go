package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"k8sdiag/internal/app"
	"k8sdiag/internal/backend"
	"k8sdiag/internal/config"
	"k8sdiag/internal/demo/preview"
	"k8sdiag/internal/demo/recording"
	"k8sdiag/internal/demo/slackstandin"
	"k8sdiag/internal/state/store"
)

type demoFlags struct {
	web, live bool
	listen    string
}

func newDemoCommand(g *globals) *cobra.Command {
	var f demoFlags
	cmd := &cobra.Command{
		Use: "demo", Short: "Replay a recorded cluster through the real rules, in the terminal or a browser", Args: cobra.NoArgs,
		Example: "  k8sdiag demo\n  k8sdiag demo --web\n  k8sdiag demo --web --live --config config.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(g.configPath)
			if err != nil {
				return err
			}
			// A demo never touches the real store, the real Slack, Alertmanager or the bot's ports.
			o := app.Options{Config: g.withFlags(cfg), Store: store.NewMemory(), Out: cmd.OutOrStdout(), Now: time.Now, Unpaced: true, NoPaging: true,
				Log: newLogger(cmd.ErrOrStderr(), config.Log{Level: "warn"})}
			f.live = f.live || g.kubeconfig != "" || g.context != "" || g.connection.oneClusterFlag() != ""
			if g.configPath == "" && !f.live {
				o.Config.Routes = []config.Route{demoRoute}
			}
			switch {
			case f.live && !f.web:
				return errors.New("to see your own cluster's alerts in the terminal, use run without a Slack token; in a browser, add --web")
			case f.web:
				return g.previewInBrowser(cmd, f, o)
			}
			player, err := recording.NewPlayer()
			if err != nil {
				return err
			}
			fmt.Fprintf(o.Out, "Replaying %s.\n\n", player)
			if _, err = replay(cmd.Context(), player, o); err != nil {
				return err
			}
			return askDemoQuestions(cmd, player, o.Config)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.web, "web", false, "show the messages as Slack would, in a page on loopback")
	flags.BoolVar(&f.live, "live", false, "with --web, watch your own cluster in place of the recording")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:0", "with --web, the page's address (default: a free port)")
	return cmd
}

func replay(ctx context.Context, player *recording.Player, o app.Options) (*app.App, error) {
	o.Now, o.Clusters = player.Now, []backend.Cluster{{Name: recording.Cluster, Cache: player.Cache}}
	bot := app.New(o)
	for player.Advance(time.Second) {
		if err := errors.Join(bot.Step(ctx), ctx.Err()); err != nil {
			return nil, err
		}
	}
	return bot, bot.PostDigest(ctx)
}

func (g *globals) previewInBrowser(cmd *cobra.Command, f demoFlags, o app.Options) error {
	listener, err := preview.Listen(f.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	page := preview.Page{Source: "your cluster", Now: time.Now, Suggestions: []string{"explain ns/kube-system", "help", "scan", "pending", "incidents", "silences", "digest"}}
	var player *recording.Player
	if !f.live {
		if player, err = recording.NewPlayer(); err != nil {
			return err
		}
		page.Source, page.Now = "a recording", player.Now
		page.Suggestions = slices.Concat(demoQuestions, []string{"what is wrong with invoices?"}, page.Suggestions[1:], []string{"node worker-4", "why deploy/gpu-app"})
	}
	if page.Slack, err = slackstandin.Start(slackstandin.Options{NoRateLimits: true, Now: page.Now}); err != nil {
		return err
	}
	defer page.Slack.Close()
	o.Secrets = config.Secrets{SlackBotToken: config.NewSecret(slackstandin.BotToken), SlackAppToken: config.NewSecret(slackstandin.AppToken)}
	o.Config.Slack.APIURL = page.Slack.APIURL()
	addChannels(page.Slack, o.Config.Channels())

	ctx, cancel := context.WithCancel(cmd.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	if f.live {
		if o.Clusters, err = g.clusters(o.Config, o.Log); err != nil {
			return err
		}
		bot := app.New(o)
		defer g.watchConfig(ctx, o.Config, bot)()
		running.Go(func() { bot.Run(ctx) })
	} else {
		bot, err := replay(ctx, player, o)
		if err != nil {
			return err
		}
		running.Go(func() { bot.ServeSlack(ctx) })
		running.Go(func() { keepStepping(ctx, bot, player) })
	}
	if err := page.Slack.Wait(ctx, func() bool { return page.Slack.Connections() > 0 }); err != nil {
		return err
	}
	fmt.Fprintf(o.Out, "A preview of %s is at http://%s/ (Ctrl-C ends it).\n", page.Source, listener.Addr())
	return page.Serve(ctx, listener)
}

func addChannels(slack *slackstandin.Server, channels []string) {
	for _, channel := range channels {
		c := slackstandin.Channel{Name: strings.ToLower(strings.TrimPrefix(channel, "#"))}
		if channel == strings.ToUpper(channel) && !strings.HasPrefix(channel, "#") {
			c.ID = channel
		}
		if !slices.ContainsFunc(slack.Channels(), func(known slackstandin.Channel) bool { return known.Name == c.Name }) {
			slack.AddChannel(c)
		}
	}
}

// keepStepping lets clicks take effect after the recording has ended. Its clock only creeps, or every node would seem to have gone silent.
func keepStepping(ctx context.Context, bot *app.App, player *recording.Player) {
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	for bot.Step(ctx) == nil {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			player.Advance(time.Microsecond)
		}
	}
}
