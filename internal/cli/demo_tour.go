package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"k8sdiag/internal/config"
	"k8sdiag/internal/demo/recording"
	"k8sdiag/internal/link"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/internal/question"
)

// demoRoute stands in for a team's config. Its host is one that is reserved for examples.
var demoRoute = config.Route{Links: []link.Template{
	{Text: "Dashboard", URL: "https://grafana.example.com/d/apps?var-namespace={{namespace}}&var-workload={{workload}}&from={{fromMillis}}&to={{toMillisOrNow}}"},
	{Text: "Logs", URL: "https://logs.example.com/{{namespace}}/{{workload}}?since={{fromRFC3339}}"},
	{Text: "Node dashboard", URL: "https://grafana.example.com/d/nodes?var-node={{node}}&from={{fromMillis}}&to={{toMillisOrNow}}"},
}}

// demoQuestions are asked of the recorded cluster as it stands at the end.
var demoQuestions = []string{"explain db", "can-drain worker-3"}

func askDemoQuestions(cmd *cobra.Command, player *recording.Player, cfg *config.Config) error {
	out := cmd.OutOrStdout()
	fmt.Fprintln(out, "It also answers questions, in Slack and on the command line.")
	for _, typed := range demoQuestions {
		q := question.Question{Rules: cfg.Rules, OnPanic: printPanic(cmd)}
		q.Topic, q.Target, _ = strings.Cut(typed, " ")
		q.Options.HideValues = cfg.HideValues
		s := player.Cache.Snapshot()
		if !cfg.ReadLogs {
			s.SkipLogs()
		}
		reports, err := question.Ask(cmd.Context(), s, q)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\n$ k8sdiag %s\n", typed)
		if err := terminal.WriteReports(out, reports...); err != nil {
			return err
		}
	}
	return nil
}
