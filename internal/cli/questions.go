package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"k8sdiag/diagnose"
	"k8sdiag/internal/config"
	"k8sdiag/internal/notify/terminal"
	"k8sdiag/internal/question"
	"k8sdiag/internal/recovery"
	"k8sdiag/internal/report"
	"k8sdiag/internal/text/words"
)

func newQuestionCommands(g *globals) (commands []*cobra.Command) {
	for _, topic := range question.Topics {
		example := "k8sdiag " + topic.Name + " " + topic.Example
		cmd := &cobra.Command{
			Use: strings.TrimSpace(topic.Name + " " + topic.Argument), Short: topic.Short, Example: "  " + example,
			RunE: func(cmd *cobra.Command, args []string) error {
				if len(args) == 0 && topic.NeedsTarget() {
					return errors.New("name what to look at, as in: " + example)
				}
				// A pasted row of kubectl get arrives as several arguments.
				_, err := g.ask(cmd, question.Question{Topic: topic.Name, Target: strings.Join(args, " ")})
				return err
			},
		}
		if topic.Completes != nil {
			cmd.ValidArgsFunction = g.completeNames(topic.Completes)
		}
		switch topic.Name {
		case question.Scan:
			setUpScan(cmd, g)
		case question.Reconcile:
			setUpReconcile(cmd, g)
		case question.CanDrain:
			setUpCanDrain(cmd, g)
		case question.CanRun:
			setUpCanRun(cmd, g)
		}
		commands = append(commands, cmd)
	}
	return commands
}

func setUpScan(cmd *cobra.Command, g *globals) {
	fail := cmd.Flags().Bool("fail", false, "exit with 2 if anything is found")
	cmd.Args = cobra.NoArgs
	cmd.Example += "\n  kubectl get nodes,pods,deploy,rs,events -A -o json | k8sdiag scan -f -"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		found, err := g.ask(cmd, question.Question{Topic: question.Scan})
		if err == nil && *fail && len(found) > 0 {
			return errFindings
		}
		return err
	}
}

// printPanic is the log of a command that has none.
func printPanic(cmd *cobra.Command) recovery.Handler {
	return func(err error) {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(cmd.ErrOrStderr(), words.Inert(strings.TrimSpace(line)))
		}
	}
}

// ask completes a question from the flags and the config, and prints its answer.
func (g *globals) ask(cmd *cobra.Command, q question.Question) ([]report.Report, error) {
	cfg, err := config.Load(g.configPath)
	if err != nil {
		return nil, err
	}
	s, err := g.snapshot(cmd, cfg)
	if err != nil {
		return nil, err
	}
	if g.noLogs || !cfg.ReadLogs {
		s.SkipLogs()
	}
	q.Namespace, q.Rules, q.Whitelist, q.OnPanic = g.scope(), cfg.Rules, cfg.Whitelist, printPanic(cmd)
	q.Options = diagnose.Options{HideValues: g.hideValues || cfg.HideValues, Context: g.context, QuoteLogs: true}
	reports, err := question.Ask(cmd.Context(), s, q)
	if err != nil {
		return nil, err
	}
	if gaps := question.ScanGaps(s); q.Topic == question.Scan && len(gaps) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "k8sdiag: not checked, because they were not read: %s\n", words.List(gaps, len(gaps)))
	}
	if q.Lists() && q.Namespace == "" && !s.Live && !s.AllNamespaces() {
		fmt.Fprintf(cmd.ErrOrStderr(), "k8sdiag: the dump may lack namespaces, unless it was taken with -A; it has pods of %s\n", words.Inert(cmp.Or(words.List(s.PodNamespaces(), 5), "none")))
	}
	if q.Topic == question.Why {
		report.Admit(&reports[0], report.Gap{Source: report.SourceBot, Reason: report.Unread}, "what was posted, and silences: the running bot knows, so ask it in Slack")
	}
	switch {
	case !q.Lists():
		err = g.printReport(cmd, reports[0])
	case g.output == jsonOutput:
		err = g.printReports(cmd, reports)
	case len(reports) > 0:
		err = terminal.WriteByCause(cmd.OutOrStdout(), reports)
	default:
		asked, _ := question.Named(q.Topic)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), asked.None)
	}
	return reports, err
}
