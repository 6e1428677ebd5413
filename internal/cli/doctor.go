package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8sdiag/bot"
	"k8sdiag/internal/alerting/incident"
	"k8sdiag/internal/backend"
	"k8sdiag/internal/cluster/watch"
	"k8sdiag/internal/config"
	"k8sdiag/internal/state/decisions"
	"k8sdiag/internal/state/departures"
	"k8sdiag/internal/state/store"
	"k8sdiag/internal/state/writecounts"
	"k8sdiag/internal/text/words"
	"k8sdiag/kube"
)

// checkResult is one line of doctor's output. Its JSON form is a promise.
type checkResult struct {
	Name string `json:"name"`
	// Status is ok, warning or failed.
	Status  string `json:"status"`
	Problem string `json:"problem,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
}

func newDoctorCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check the config, cluster access, the store, Alertmanager and Slack, and say how to mend each failure", Args: cobra.NoArgs,
		Example: "  k8sdiag doctor --config config.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			var results []checkResult
			failed := 0
			for _, c := range g.examine(cmd.Context()) {
				r := checkResult{c.Name, "ok", c.Problem, c.Remedy}
				if c.Warning {
					r.Status = "warning"
				} else if c.Problem != "" {
					r.Status = "failed"
					failed++
				}
				results = append(results, r)
			}
			if g.output != jsonOutput {
				printChecks(cmd.OutOrStdout(), results)
			} else if err := printJSON(cmd, results); err != nil {
				return err
			}
			if failed > 0 {
				return errors.New(words.Count(failed, "check") + " failed")
			}
			return nil
		},
	}
}

func printChecks(out io.Writer, results []checkResult) {
	for _, r := range results {
		fmt.Fprintf(out, "%-8s%s\n", r.Status, words.Inert(r.Name))
		for line := range strings.Lines(strings.TrimSpace(r.Problem + "\n" + r.Remedy)) {
			fmt.Fprintf(out, "%10s%s\n", "", words.Inert(strings.TrimRight(line, "\n")))
		}
	}
}

func checked(name string, err error, remedy string) bot.Check {
	if err != nil {
		return bot.Check{Name: name, Problem: err.Error(), Remedy: remedy}
	}
	return bot.Check{Name: name}
}

func (g *globals) examine(ctx context.Context) []bot.Check {
	cfg, configErr := config.Load(g.configPath)
	secrets, secretsErr := config.LoadSecrets()
	checks := []bot.Check{
		checked("Config and rules", configErr, "Mend that; the other checks depend on it. config.example.yaml shows every key."),
		checked("Secrets", secretsErr, "Mend that in the environment; the other checks depend on it."),
	}
	if configErr != nil || secretsErr != nil {
		return checks
	}
	clusters, err := g.clusters(cfg, nil)
	if err != nil {
		checks = append(checks, checked("Cluster", err, "`kubectl config get-contexts` lists what can be reached from here."))
	}
	for _, c := range clusters {
		checks = append(checks, checkCluster(ctx, c, g.namespaces(cfg), cfg.ReadLogs && !g.noLogs)...)
	}
	checks = append(checks, sampleLinks(cfg, clusters)...)
	checks = append(checks, checkStore(ctx, cfg, secrets)...)
	checks = append(checks, checkAlertmanagers(ctx, cfg, secrets)...)
	if !secrets.SlackBotToken.IsSet() {
		return append(checks, bot.Check{
			Name: "Slack", Problem: "SLACK_BOT_TOKEN is not set, so alerts go to standard output",
			Warning: !secrets.SlackAppToken.IsSet() && !secrets.SlackSigningSecret.IsSet(),
			Remedy:  "Create the app from deploy/slack-app.yaml, and set SLACK_BOT_TOKEN and SLACK_APP_TOKEN.",
		})
	}
	client := bot.NewClient(bot.Options{
		BotToken: secrets.SlackBotToken.Reveal(), AppToken: secrets.SlackAppToken.Reveal(),
		SigningSecret: secrets.SlackSigningSecret.Reveal(), APIURL: cfg.Slack.APIURL,
	})
	return append(checks, client.Check(ctx, cfg.Channels())...)
}

func checkCluster(ctx context.Context, c backend.Cluster, namespaces []string, readLogs bool) (checks []bot.Check) {
	name := strings.TrimSpace("Cluster " + c.Name)
	var readable []string
	for _, a := range kube.CheckAccess(ctx, c.Rest, namespaces) {
		what := a.Resource
		if a.Namespace != "" {
			what += " in " + a.Namespace
		}
		switch {
		case a.Unserved:
		case a.Err == nil:
			readable = append(readable, what)
		case a.Forbidden:
			check := checked(name+": "+what, a.Err, "Add this rule to the bot's role: "+kube.ForbiddenKind{Group: a.Group, Resource: a.Resource}.Rule())
			check.Warning = a.Kind != kube.KindPod
			if a.Kind == kube.KindValidatingWebhooks || a.Kind == kube.KindMutatingWebhooks {
				check.Remedy = "Without them, a webhook that is down is reported like any other workload. " + check.Remedy
			} else if check.Warning {
				check.Remedy = "Answers that need them will say so. " + check.Remedy
			}
			checks = append(checks, check)
		case a.Kind == kube.KindPod:
			return []bot.Check{checked(name, a.Err, "Check the kubeconfig's server and credentials, and the network: `kubectl get pods` must work from here.")}
		default:
			checks = append(checks, checked(name+": "+what, a.Err, "Check the API server's health."))
		}
	}
	if len(readable) > 0 {
		checks = append(checks, bot.Check{Name: name + ": can list and watch " + strings.Join(readable, ", ")})
	}
	if readLogs {
		checks = append(checks, checkLogs(ctx, c, name, namespaces)...)
	}
	return checks
}

func checkLogs(ctx context.Context, c backend.Cluster, name string, namespaces []string) (checks []bot.Check) {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceSystem}
	}
	for _, namespace := range namespaces {
		if err := watch.CheckLogAccess(ctx, c.Rest, namespace); err != nil {
			remedy := "Check the API server's health."
			if apierrors.IsForbidden(err) {
				remedy = `Answers will say that logs were not read. Set readLogs: false, or add this rule to the bot's role: {apiGroups: [""], resources: [pods/log], verbs: [get]}`
			}
			checks = append(checks, bot.Check{Name: name + ": pods/log in " + namespace, Warning: true, Problem: err.Error(), Remedy: remedy})
		}
	}
	if len(checks) == 0 {
		return []bot.Check{{Name: name + ": can get pods/log"}}
	}
	return checks
}

func checkStore(ctx context.Context, cfg *config.Config, secrets config.Secrets) []bot.Check {
	name, remedy := "Embedded store "+cfg.Store.Path, "Point store.path at a writable folder, or set REDIS_URL."
	if secrets.RedisURL.IsSet() {
		name, remedy = "Redis", "Check REDIS_URL and the user's rights; docs/operations.md has the forms and the commands that are used."
	} else if info, err := os.Stat(cfg.Store.Path); errors.Is(err, fs.ErrNotExist) {
		return []bot.Check{checked(name+" can be created", writable(filepath.Dir(cfg.Store.Path)), remedy)}
	} else if err == nil && info.Size() == 0 {
		return []bot.Check{{Name: name, Warning: true, Problem: "the file is empty, so the bot will start anew", Remedy: "If it held state, load a backup with `k8sdiag state import`."}}
	}
	s, err := store.Open(ctx, secrets.RedisURL.Reveal(), cfg.Store.Path, slog.New(slog.DiscardHandler))
	switch {
	case errors.Is(err, store.ErrInUse):
		return []bot.Check{{Name: name, Warning: true, Problem: err.Error(), Remedy: "That is right while the bot runs."}}
	case errors.Is(err, store.ErrDamaged), errors.Is(err, store.ErrNewerFormat):
		return []bot.Check{checked(name, err, "")} // the error has the remedy
	case err != nil:
		return []bot.Check{checked(name, err, remedy)}
	}
	defer s.Close()
	if err := checkRecords(ctx, s); err != nil {
		return []bot.Check{checked(name, err, "The bot ignores these records. To replace them, stop it and load a backup with `k8sdiag state import --overwrite`. "+
			"To drop them, take them out of a `k8sdiag state export`, and import that into an empty store.")}
	}
	probe := store.NewTable[bool](s, "doctor")
	if err = probe.Put(ctx, "probe", true, time.Now().Add(time.Minute)); err == nil {
		err = probe.Delete(ctx, "probe")
	}
	checks := []bot.Check{checked(name, err, "The store can be read but not written. Give it more disk space or Redis a higher maxmemory, and check that REDIS_URL names the primary and a user who may write.")}
	if redis, ok := s.(*store.Redis); ok {
		for _, warning := range redis.Warnings(ctx) {
			checks = append(checks, bot.Check{Name: name, Warning: true, Problem: warning})
		}
	}
	return checks
}

// checkRecords reads every record as the bot would, and names the first few that fail.
func checkRecords(ctx context.Context, s store.Store) error {
	const shown = 10
	tables := slices.Concat(incident.NewArchive(s).Tables(), decisions.New(s, nil, time.Now).Tables())
	unread, err := store.Unreadable(ctx, s, append(tables, writecounts.New(s).Table(), departures.New(s, time.Now).Table())...)
	if err != nil || len(unread) == 0 {
		return err
	}
	return fmt.Errorf("%s cannot be read:\n%w", words.Count(len(unread), "record"), errors.Join(unread[:min(len(unread), shown)]...))
}

// writable tries the folder or, if it is yet to be made, the nearest one above it.
func writable(dir string) error {
	probe, err := os.CreateTemp(dir, ".k8sdiag-doctor")
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		return writable(filepath.Dir(dir))
	} else if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}
